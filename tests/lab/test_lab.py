"""The tutorial as it is written, and then sweeps, comparisons and reports of its runs."""

import contextlib
import csv
import io
import json
import re
import runpy
import shlex
import shutil
import sys

import pytest
from commands import ROOT, grmr, train_tiny
from samples import ENCODERS, STORED, STORY, own_file, saved_lines

import grmr_jax
from grmr_jax.data import sources
from grmr_jax.lab import sweep
from grmr_jax.runs.config import presets

HOSTILE = "🌧️ </script><img src=x onerror=\"document.title='run'\"> <b>Nora</b> built a raft."
SHORTER = """
data: {train: "probe:train[:4]", dev: dev.jsonl, test: "probe:test[:6]"}
features: {spacy: "blank:en", vectors: "random:8"}
model: {hidden: 2, precision: float32}
train: {max_steps: 2, batch_size: 2, shapes: 1, log_every: 1}
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """The tutorial's folder. A file named as the preset takes its place, and there is one seed."""
    folder, page = tmp_path_factory.mktemp("lab"), (ROOT / "docs/own-rule.md").read_text()
    (folder / "probe").write_text(SHORTER)
    turns = [{"question": "<b>Who?</b>", "answer": "Nora"}, {"question": "What?", "answer": "raft"}]
    records = [{"id": "<i>", "passage": HOSTILE, "turns": turns, "domain": "=1+1|<b>"}, *own_file()]
    saved_lines(folder / "dev.jsonl", records)
    for name, text in re.findall(r"```\w+\n# (\S+)\n(.*?)```", page, re.DOTALL):
        (folder / name).write_text(text.replace("[0, 1, 2]", "[0]"))
    with contextlib.chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        for line in "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).splitlines():
            match shlex.split(line):
                case "python", file:
                    runpy.run_path(file)
                case _, "track", *_:  # It would download. test_tracks.py has it.
                    pass
                case _, *arguments:
                    grmr(*arguments)
        yield folder


def test_a_short_rule_chats_and_exports_a_graph(lab):
    assert len((lab / "leaky.py").read_text().splitlines()) < 40
    assert grmr_jax.load("runs/leaky").trained.model.model_def.shapes["rule.recall.kernel"]
    assert "decay: 0.8" in (lab / "leaky-bundle/config.yaml").read_text()
    options = "--set", "model.memory=leaky:Leaky", "--passage", "leaky.py", "--json"
    assert json.loads(grmr("chat", "leaky-bundle", *options, input="What?").stdout)["answer"]
    assert "within" in grmr("export", "runs/leaky", "--out", "graphs", "--format=stablehlo").stdout


def test_no_folder_imports_what_the_user_has_not_named(lab, monkeypatch):
    monkeypatch.delitem(sys.modules, "leaky")
    for model in "leaky-bundle", shutil.copytree("runs/leaky", "received"):
        with pytest.raises(grmr_jax.UserError, match="If you trust it"):
            grmr_jax.load(model)
        options = f"--set=train.init_from={model}", "--set=data.train=dev.jsonl"
        assert "If you trust it" in grmr("train", "finetune", *options, status=2).stderr
    assert "leaky" not in sys.modules


def test_a_sweep_with_other_settings_leaves_its_finished_runs_alone(lab):
    before = grmr("compare", "runs/versus").stdout
    (lab / "other.yaml").write_text((lab / "versus.yaml").read_text().replace("y: none", "y: flow"))
    result = grmr("sweep", "other.yaml", "--workdir", "runs/versus", status=2)
    assert "model.memory is 'none' there and 'flow' here" in result.stderr
    assert grmr("compare", "runs/versus").stdout == before
    assert (
        "holds a single run" in grmr("sweep", "other.yaml", "--workdir=runs/leaky", status=2).stderr
    )


def test_a_sweep_goes_past_an_edited_rule_and_keeps_its_run(lab, tmp_path):
    before = (lab / "runs/versus/leaky/seed-0/result.json").stat()
    for name in "probe", "dev.jsonl", "versus.yaml":
        shutil.copy(lab / name, tmp_path)
    (tmp_path / "leaky.py").write_text((lab / "leaky.py").read_text() + "EDITED = True\n")
    with contextlib.chdir(tmp_path):
        result = grmr("sweep", "versus.yaml", "--workdir", lab / "runs/versus", status=1)
    assert "leaky/seed-0 (it keeps its earlier result)" in result.stderr
    assert (lab / "runs/versus/leaky/seed-0/result.json").stat() == before
    assert all(name in grmr("compare", "runs/versus").stdout for name in ("none", "leaky"))


def test_a_report_replaces_only_a_report(lab):
    shutil.copy("leaky.html", "again.html")
    grmr("report", "runs/leaky", "--out", "again.html", "--conversations=1")
    (lab / "index.html").write_text(mine := "<!doctype html>\n<html>")
    assert "no earlier report" in grmr("report", "runs/leaky", "--out=index.html", status=2).stderr
    assert (lab / "index.html").read_text() == mine


def test_an_edited_rule_is_another_run(lab, monkeypatch):
    (edited := lab / "edited").mkdir()
    monkeypatch.syspath_prepend(edited)
    options = "--set=model.memory=leaky:Leaky", "--set=model.memory_settings.decay=0.8"
    for change, status in ("# A comment.\n", 0), ("Leaky.query = Leaky.start\n", 2):
        (edited / "leaky.py").write_text((lab / "leaky.py").read_text() + change)
        monkeypatch.delitem(sys.modules, "leaky")
        result = grmr("train", "probe", *options, "--workdir=runs/leaky", status=status)
    assert "the code of model.memory has changed" in result.stderr


def test_an_index_is_one_run_of_the_grid(tmp_path, monkeypatch):
    file, started = tmp_path / "grid.yaml", []
    file.write_text("config: demo\nseeds: [3, 4]\ngrid: {model.hidden: [2, 8], model.cell: [lstm]}")
    monkeypatch.setattr(sweep, "train_apart", lambda runs, _: started.extend(runs.values()) or [0])
    options = "--index", 2, "--set", "train.epochs=1", "--coordinator", "auto"
    grmr("sweep", file, "--workdir", tmp_path / "out", *options)
    [(cluster, _, _, *changes, _, _)] = started
    assert cluster == "--coordinator=auto"
    expected = "train.epochs=1", "model.hidden=8", 'model.cell="lstm"', "train.seed=3"
    assert changes == [f"--set={each}" for each in expected]
    assert len(grmr("sweep", file, "--list").stdout.splitlines()) == 4
    assert "0 to 3" in grmr("sweep", file, "--index", 4, status=2).stderr
    assert "varies that key" in grmr("sweep", file, "--set", "model.hidden=1", status=2).stderr
    file.write_text("config: demo\ngrid: {model.hiden: [2]}")
    assert "model.hidden?" in grmr("sweep", file, status=2).stderr
    file.write_text("config: demo\ngrid: {model.memory: [gated, gatd]}")
    assert "no rule 'gatd'" in grmr("sweep", file, status=2).stderr


@pytest.mark.parametrize("name", presets("sweeps"))
def test_a_shipped_sweep_is_sound(name):
    jobs = sweep.plan(str(presets("sweeps")[name]), {})
    assert len(jobs) >= 3 and all(bool(job.paper) == ("table" in name) for job in jobs)


def planted(lab, name, seed, right, memory="leaky:Leaky"):
    """A copy of a run whose predictions are right for its first `right` conversations alone."""
    run = shutil.copytree(lab / "runs/leaky", lab / name)
    config = (run / "config.yaml").read_text().replace("seed: 0", f"seed: {seed}")
    (run / "config.yaml").write_text(config.replace("leaky:Leaky", memory))
    dataset = sources.load("probe:test[:6]")
    answers = {
        turn.id: turn.answer if number < right else type(turn.answer)("nothing")
        for number, each in enumerate(dataset.conversations)
        for turn in each.turns
    }
    sources.write_predictions(run / "predictions.test.json", dataset, answers)
    return run


def test_compare_averages_seeds_and_pairs_conversations(lab, caplog):
    runs = planted(lab, "a", 0, 0, "none"), planted(lab, "b", 0, 3), planted(lab, "c", 1, 6)
    lines = json.loads(grmr("compare", *runs, "--split=test", "--format=json").stdout)["lines"]
    floor, rule = lines[:2]
    assert (floor["name"], floor["f1"], floor["difference"]) == ("model.memory=none", 0, None)
    assert (rule["seeds"], rule["f1"], rule["difference"]) == (2, 75, 75)
    assert rule["spread"] == pytest.approx(50 / 2**0.5)
    assert 5 < rule["low"] < 30 and 120 < rule["high"] < 145  # The seeds' standard error is 25.
    by_distance = {each["slice"]: each["turns"] for each in lines if each["by"] == "distance"}
    assert by_distance == dict.fromkeys("123456", 2)
    assert "75.0 ± 35.4" in grmr("compare", *runs, "--split=test").stdout
    assert {each["slice"] for each in lines if each["by"] == "history"} == {
        "leans on it",
        "stands alone",
    }
    assert "distance" not in grmr("compare", runs[0]).stdout
    assert "no breakdown by distance, since only" in caplog.text
    assert "count twice" in grmr("compare", runs[0], runs[0], status=2).stderr
    assert "is a bundle" in grmr("compare", STORED / "grmr-bundle-3", status=2).stderr
    assert "different data" in grmr("compare", runs[0], STORED / "run-2", status=2).stderr
    assert "other conversations" in grmr("compare", runs[0], "--data=demo:dev", status=2).stderr


def test_names_stay_text_in_csv_and_markdown(lab):
    rows = list(csv.reader(io.StringIO(grmr("compare", "runs/leaky", "--format=csv").stdout)))
    assert ["domain", "'=1+1|<b>"] in [row[:2] for row in rows]
    assert r"=1+1\|\<b\>" in grmr("compare", "runs/leaky", "--format=markdown").stdout


def test_space_repeats_the_passage_for_each_question(tmp_path):
    data = saved_lines(tmp_path / "data.jsonl", own_file()[:1])
    found = json.loads(
        grmr("space", "--data", data, "--encoder", ENCODERS / "bert", "--json").stdout
    )
    file, bare, one, two, three = (size["bytes"] for size in found["stored"])
    assert file == (tmp_path / "data.jsonl").stat().st_size
    assert bare + 2 * len(STORY) < one < two == three
    tokens = {size["form"]: size["tokens"] for size in found["input"]}
    assert (
        tokens["GRMR's memory"] < tokens["BERT, none"] == tokens["BERT, hae"] < tokens["BERT, phqa"]
    )


@contextlib.contextmanager
def opened(browser, file):
    """Offline, and with no error in the page."""
    page, faults = browser.new_page(offline=True), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on(
        "request",
        lambda request: request.url.startswith(("file:", "data:")) or faults.append(request),
    )
    page.goto(file.as_uri())
    yield page
    assert not faults


def test_a_report_shows_text_as_text_and_marks_spans(lab, browser):
    with opened(browser, lab / "leaky.html") as page:
        first = page.locator("details").first
        assert first.locator(".passage").text_content() == HOSTILE
        assert "".join(first.locator(".passage .gold").all_text_contents()) == "Nora"
        first.locator("tbody tr").nth(1).click()
        assert "".join(first.locator(".passage .gold").all_text_contents()) == "raft"
        assert (
            page.title() == "none/seed-0 and leaky/seed-0" and not page.locator("body img").count()
        )
        page.wait_for_selector(".traces .heatmaplayer image")
        assert page.locator("#curves .scatterlayer .trace").count() == 4
        assert page.locator("#costs .scatterlayer .point").count() == 6
        assert "passage_gate" in first.locator("div.traces").text_content()


def test_a_report_can_hide_the_right_answers(lab, browser):
    options = "--set", "answers.unknown_threshold=-1e9", "--out", "unknown.html"
    grmr("report", "runs/leaky", *options)
    with opened(browser, lab / "unknown.html") as page:
        page.get_by_text("raft: 2 of 3 wrong").click()
        rows = page.locator("details").nth(1).locator("tbody tr:visible")
        assert rows.count() == 3
        page.get_by_label("Only wrong answers").check()
        assert rows.count() == 2 and "Who helped?" not in "".join(rows.all_text_contents())


@pytest.mark.thorough
def test_a_report_shades_what_the_scan_reader_read(browser, tmp_path):
    run = train_tiny("scan", tmp_path, {"model.kept_tokens": 8})
    grmr("report", run, "--out", tmp_path / "report.html")
    with opened(browser, tmp_path / "report.html") as page:
        passage = page.locator(".passage").first
        read = "".join(passage.locator(".read0").all_text_contents())
        assert 0 < len(read) < len(passage.text_content()) / 2
        assert passage.locator(".run0").count() and not passage.locator(".run0:not(.read0)").count()


def test_a_report_of_impfeat_has_its_heat_maps(browser, tmp_path):
    grmr("report", train_tiny("bert", tmp_path), "--out", tmp_path / "report.html")
    with opened(browser, tmp_path / "report.html") as page:
        assert "with gold earlier answers" in page.text_content("body")
        assert not page.locator(".attention .js-plotly-plot").count()  # No history yet.
        page.locator("tbody tr").nth(1).click()
        said = json.loads((tmp_path / "run/predictions.dev.jsonl").read_text())["best_span_str"]
        assert "".join(page.locator(".passage .run0").all_text_contents()) == said[1]
        page.wait_for_selector(".attention .heatmaplayer image")
        assert page.locator(".attention .js-plotly-plot").count() == 2
