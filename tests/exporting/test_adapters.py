"""Adapters, the bundles that they allow, and models by their names on the Hub."""

import fnmatch
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from commands import ROOT, as_options, grmr, train_tiny
from safetensors.numpy import load_file
from samples import ENCODERS, STORED, STORY, own_file, saved_lines

import grmr_jax
from grmr_jax import cache
from grmr_jax.errors import UserError
from grmr_jax.layers.adapters import is_adapter
from grmr_jax.runs.config import load_config
from grmr_jax.runs.stores import find_model

SCAN, COMMIT = STORED / "scan-bundle-3", "0123456789" * 4


class Hub:
    """A stand-in for the Hub's client, with a cache of its own."""

    def __init__(self, folder):
        self.folder, self.asked = folder, []
        self.models = {"some/bert": ENCODERS / "bert", "some/squad": ENCODERS / "distilbert"}

    def __call__(self, name, *, revision, allow_patterns, local_files_only):
        snapshot = self.folder / name / COMMIT
        if not local_files_only:
            self.asked.append(name)
            if name not in self.models or revision not in (None, COMMIT):
                raise OSError("not found")
            snapshot.mkdir(parents=True, exist_ok=True)
            for file in self.models[name].iterdir():
                if any(fnmatch.fnmatch(file.name, each) for each in allow_patterns):
                    shutil.copy(file, snapshot)
        return snapshot


@pytest.fixture
def hub(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.snapshot_download", client := Hub(tmp_path / "hub"))
    monkeypatch.chdir(tmp_path)
    return client


def first_answer(model, settings=None):
    return grmr_jax.load(model, settings).start(STORY).ask("What did Nora build?")


def test_a_small_bundle_pins_its_encoder_and_loads_from_the_hub(hub):
    grmr("export", SCAN, "--out", "small", "--weights=adapters", "--set=model.encoder=some/bert")
    own = [name for name in load_file("small/model.safetensors") if name.startswith("encoder.")]
    assert own and all(map(is_adapter, own)) and not Path("small/tokenizer.json").exists()
    assert f"encoder: some/bert@{COMMIT}" in Path("small/config.yaml").read_text()

    hub.models["me/mine"], hub.asked = Path("small"), []
    assert first_answer("me/mine") == first_answer(SCAN)
    assert set(hub.asked) == {"me/mine"}  # The encoder is here already.

    shutil.rmtree(hub.folder)
    hub.models["some/bert"] = ENCODERS / "distilbert"
    with pytest.raises(UserError, match="not the encoder that this model was trained on"):
        grmr_jax.load("small")
    shutil.rmtree(hub.folder)
    hub.models.clear()
    with pytest.raises(UserError, match=f"hf download some/bert --revision {COMMIT}"):
        grmr_jax.load("small")
    grmr_jax.load("small", {"model.encoder": ENCODERS / "bert"})


def test_merged_adapters_compute_the_same(tmp_path):
    reader = grmr_jax.load(grmr_jax.export(SCAN, tmp_path / "merged", weights="merged"))
    arrays, before = reader.trained.arrays(), grmr_jax.load(SCAN).trained.arrays()
    kernel = "encoder.blocks.0.expand.kernel"
    assert not any(map(is_adapter, arrays)) and not np.array_equal(arrays[kernel], before[kernel])
    found, expected = reader.start(STORY).ask("What did Nora build?"), first_answer(SCAN)
    assert (found.text, found.score) == (expected.text, pytest.approx(expected.score, abs=1e-6))


def test_a_card_takes_the_users_own_text(tmp_path):
    (tmp_path / "more.md").write_text("## Limits\n\nIt knows one story.\n")
    grmr("export", SCAN, "--out", tmp_path / "out", "--card", tmp_path / "more.md")
    card = (tmp_path / "out/README.md").read_text()
    assert "## Terms" in card and card.endswith("\n\n## Limits\n\nIt knows one story.\n")


def test_only_a_model_with_adapters_has_those_forms(tmp_path):
    options = "--out", tmp_path / "out", "--weights=merged"
    assert "model.adapters" in grmr("export", STORED / "bert-bundle-3", *options, status=2).stderr
    with pytest.raises(UserError, match="needs a pretrained"):
        load_config("demo", {"model.adapters": 4})


@pytest.mark.thorough
@pytest.mark.parametrize("reader", ["grmr", "bert"])
def test_any_reader_trains_its_adapters_alone(reader, tmp_path):
    changes = {"model.encoder": ENCODERS / "bert", "model.adapters": 2, "data.dev": "null"}
    run = train_tiny(reader, tmp_path, changes)
    grmr("export", run, "--out", tmp_path / "small", "--weights=adapters")  # It compares the rest.
    assert load_file(tmp_path / "small/model.safetensors")["encoder.blocks.0.expand.up"].any()


def test_fine_tuning_goes_on_from_a_name(hub):
    grmr_jax.export(SCAN, "small", {"model.encoder": "some/bert"}, weights="adapters")
    hub.models["me/mine"] = Path("small")
    data = saved_lines(Path("data.jsonl"), own_file()[:1])
    settings = {"train.init_from": "me/mine", "data.train": data, "train.max_steps": 1}
    grmr("train", "finetune", *as_options(settings))
    assert "init_from: me/mine" in Path("runs/finetune/config.yaml").read_text()
    grmr("export", "runs/finetune", "--out", "again", "--weights=adapters")
    old, new = (load_file(f"{each}/model.safetensors") for each in ("small", "again"))
    changes = [np.abs(old[name] - new[name]).max() for name in filter(is_adapter, old)]
    assert 0 < max(changes) < 0.002


def test_a_squad_model_hears_no_history(hub):
    reader = grmr_jax.load("some/squad")
    (dialog := reader.start(STORY)).ask("What did Nora build?")
    assert (answer := dialog.ask("When?", alternatives=20)) == reader.start(STORY).ask(
        "When?", alternatives=20
    )
    assert {each.kind for each in (answer, *answer.alternatives)} <= {"span", "unknown"}
    with pytest.raises(UserError, match="can't answer questions yet"):
        grmr_jax.load("some/bert")


def test_a_bundle_on_the_hub_is_a_strangers(hub):
    hub.models["them/theirs"] = theirs = shutil.copytree(SCAN, Path("theirs"))
    config = theirs / "config.yaml"
    config.write_text(config.read_text().replace("memory: gated", "memory: their_code:Rule"))
    with pytest.raises(UserError, match="may be code of its own"):
        grmr_jax.load("them/theirs")


def test_a_folder_comes_before_a_name(hub):
    Path("runs").mkdir()
    with pytest.raises(UserError, match="holds no run and no bundle"):
        grmr_jax.load("runs/typo")
    assert not hub.asked
    with pytest.raises(UserError, match="the Hugging Face Hub did not supply it"):
        grmr_jax.load("no/such")
    shutil.copytree(SCAN, "ready")
    assert find_model("ready").path == Path("ready")


def test_the_ready_model_is_small_whole_and_made_by_its_preset():
    store = find_model("ready")
    assert store.path == ROOT / "grmr_jax/ready"
    assert sum(file.stat().st_size for file in store.path.iterdir()) < 10**7
    sums = cache.checksums(store.path)
    assert json.loads((store.path / "bundle.json").read_text())["files"].items() < sums.items()
    stored, preset = store.read()[0], load_config("ready")
    assert stored.train == preset.train
    assert stored.model == preset.model.model_copy(update={"remat": stored.model.remat})
