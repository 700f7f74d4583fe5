"""`grmr track` on a tiny encoder, with its runs in this process, and the recorded scores."""

import contextlib
import json
import re

import numpy as np
import pytest
from commands import ROOT, as_options, grmr
from samples import TINY_SCAN, own_file, saved_lines

import grmr_jax
from grmr_jax.lab import recorded, sweep
from grmr_jax.lab.recorded import FLOOR, TRACKS, Recorded
from grmr_jax.runs.config import load_config, presets
from grmr_jax.runs.folder import RunFolder


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """Files named as the presets take their place. Gives the options, and what was printed."""
    folder = tmp_path_factory.mktemp("tracks")
    for name in *TRACKS, "track_base":
        tiny = TINY_SCAN | {"model.history_tokens": 0, "train.max_steps": 2}
        (folder / name).write_text(load_config(name, tiny).to_yaml())
    page = (ROOT / "docs/own-rule.md").read_text()
    [rule] = re.findall(r"# leaky.py\n(.*?)```", page, re.DOTALL)
    (folder / "on_track.py").write_text(rule)
    data = saved_lines(folder / "data.jsonl", own_file())
    options = as_options({f"data.{split}": data for split in ("train", "dev", "test")})

    def in_this_process(runs, _gpus):
        return [grmr("train", *arguments).exit_code for arguments in runs.values()]

    with contextlib.chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.setattr(sweep, "train_apart", in_this_process)
        own = "on_track:Leaky", "--set=model.memory_settings.decay=0.8"
        yield [*own, *options], grmr("track", *own, *options).stdout


def test_other_data_gets_a_floor_of_its_own(lab):
    ours, elsewhere, *_ = tables = lab[1].split("\n\n")
    assert len(tables) == 4 and "recorded" not in ours and "yours" not in elsewhere
    floor, rule = ours.splitlines()[2:]
    assert floor.startswith("none ") and rule.startswith("on_track:Leaky, decay=0.8 ")
    assert re.search(r" 20 +8 +\d\.\d\d +yours", rule)  # Its weights, and 512 x 4 floats.


def test_all_runs_start_from_one_base_and_leave_the_encoder_alone(lab):
    runs = sorted(each.parent for each in RunFolder("runs").path.rglob("result.json"))
    [base] = {RunFolder(run).read()[0].train.init_from for run in runs}
    assert len(runs) == 3  # One floor serves both tracks.
    before, after = (grmr_jax.load(each).trained.arrays() for each in (base, runs[0]))
    changed = {name for name in before if not np.array_equal(before[name], after[name])}
    assert {name.partition(".")[0] for name in changed} == {"bridge"}
    assert after["steering.shifts"].any() and after["guide.recall"].any()


def test_on_the_recorded_data_a_rule_stands_among_the_recorded(lab, monkeypatch, tmp_path):
    data = RunFolder("runs/tracks/track_questions/none/seed-0").read()[1].data
    turns = [len(each["turns"]) for each in own_file() if each["turns"]]
    entries = [
        {
            "track": track,
            "name": name,
            "history": None,
            "totals": {"test": [[f1 * n for n in turns]]},
        }
        for track in TRACKS
        for name, f1 in ((FLOOR, 0), ("flow", 100))
    ]
    content = {"data": data, "turns": {"test": turns}, "entries": entries}
    (file := tmp_path / "recorded.json").write_text(json.dumps(content))
    monkeypatch.setattr(recorded, "FILE", file)
    tables = grmr("track", *lab[0], "--split=test").stdout.split("\n\n")
    floor, best, own = tables[1].splitlines()[2:]
    assert len(tables) == 2 and floor.endswith("recorded") and "predicted" in own
    assert best.startswith("flow") and "+100.0" in best


def test_mistakes_are_named_before_any_run(lab):
    assert "no rule 'gatd'" in grmr("track", "gatd", status=2).stderr
    assert "choose that key" in grmr("track", "flow", "--set=train.seed=1", status=2).stderr
    untrained = "train", "track_answers", "--set=train.base=null", "--workdir=untrained"
    assert "start from a trained one" in grmr(*untrained, status=2).stderr
    options = *lab[0][:-1], "--set=data.test=null", "--split=test"
    assert "data.test is empty" in grmr("track", *options, status=2).stderr


@pytest.mark.parametrize("track", TRACKS)
def test_a_tracks_preset_has_the_rule_that_is_best_on_dev(track):
    entries = [each for each in Recorded.read().of(track) if " " not in each.name]
    best = max(entries, key=lambda each: np.mean(each.totals["dev"]))
    assert load_config(str(presets()[track])).model.memory == best.name
