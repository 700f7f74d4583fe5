"""A bundle or a state from a stranger runs no code, reads nothing outside, and stays small."""

import json
import os
import shutil

import numpy as np
import pytest
import spacy
import yaml
from commands import grmr
from samples import STORED, STORY

import grmr_jax
from grmr_jax import cache
from grmr_jax.data.conversations import Answer, Turn
from grmr_jax.dialogs import saved
from grmr_jax.errors import UserError
from grmr_jax.inference import predictor
from grmr_jax.readers.examples import collate
from grmr_jax.runs.trained import Trained


def forged(folder, reader="grmr", settings=(), change=lambda bundle, header: None):
    """With checksums that fit."""
    bundle = shutil.copytree(STORED / f"{reader}-bundle-2", folder / "bundle")
    config = yaml.safe_load((bundle / "config.yaml").read_text())
    for key, value in dict(settings).items():
        section, name = key.split(".")
        config[section][name] = value
    (bundle / "config.yaml").write_text(yaml.safe_dump(config))
    header = json.loads((bundle / "bundle.json").read_text())
    change(bundle, header)
    (bundle / "bundle.json").write_text(json.dumps(header | {"files": cache.checksums(bundle)}))
    return bundle


@pytest.mark.parametrize("name", ["{bundle}/en_core_web_sm", "./en_core_web_sm", "en_core_web_sm"])
def test_its_own_pipeline_is_not_loaded(tmp_path, monkeypatch, name):
    bundle = forged(tmp_path, settings={"features.spacy": name.format(bundle=tmp_path / "bundle")})
    spacy.blank("en").to_disk(bundle / "en_core_web_sm")
    monkeypatch.chdir(bundle)
    monkeypatch.setattr(spacy, "load", pytest.fail)
    with pytest.raises(UserError, match="may be code of its own"):
        grmr_jax.load(bundle)
    tuning = "train", "finetune", f"--set=train.init_from={bundle}", "--set=data.train=demo:dev"
    assert "may be code of its own" in grmr(*tuning, status=2).stderr


@pytest.mark.parametrize("here", ["/proc/self/cwd", "/dev/fd/../cwd"])
def test_nor_is_one_that_came_beside_it(tmp_path, monkeypatch, here):
    bundle = forged(tmp_path, settings={"features.spacy": f"{here}/pipeline"})
    spacy.blank("en").to_disk(tmp_path / "pipeline")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(spacy, "load", pytest.fail)
    with pytest.raises(UserError, match="may be code of its own"):
        grmr_jax.load(bundle)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('factory = "sentencizer"', 'factory = "transformer"'),
        ('factory = "sentencizer"', 'source = "another"'),
        ("spacy.Tokenizer.v1", "plugin.Tokenizer.v1"),
        ("after_creation = null", 'after_creation = {"\\u0040callbacks": "spacy.any.v1"}'),
        ("spacy.Tokenizer.v1", "tests.Tokenizer.v1"),
        ("[nlp]", "[nlp"),
    ],
)
def test_one_elsewhere_has_only_standard_parts(tmp_path, monkeypatch, old, new):
    spacy.registry.tokenizers.register("tests.Tokenizer.v1", func=forged)  # As a plug-in would.
    bundle = forged(tmp_path, settings={"features.spacy": str(tmp_path / "en_core_web_sm")})
    pipeline = spacy.blank("en")
    pipeline.add_pipe("sentencizer")
    pipeline.to_disk(tmp_path / "en_core_web_sm")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(spacy, "load", pytest.fail)
    assert Trained(bundle).config.features.spacy.endswith("en_core_web_sm")

    config = tmp_path / "en_core_web_sm/config.cfg"
    config.write_text(config.read_text().replace(old, new))
    with pytest.raises(UserError, match="may be code of its own"):
        grmr_jax.load(bundle)


def test_nor_is_that_of_a_run(tmp_path):
    config = shutil.copytree(STORED / "run-2", tmp_path / "run") / "config.yaml"
    config.write_text(config.read_text().replace("blank:en", "run/pipeline"))
    with pytest.raises(UserError, match="may be code of its own"):
        grmr_jax.load(tmp_path / "run")


def test_its_vectors_are_its_own(tmp_path):
    bundle = forged(tmp_path, settings={"features.vectors": str(tmp_path / "private.txt")})
    assert grmr_jax.load(bundle).trained.config.features.vectors == str(bundle / "vectors")


def sizes(**changes):
    return lambda bundle, header: header["manifest"]["features"]["architecture"].update(changes)


def objects(bundle, _header):
    np.save(bundle / "vectors/table.npy", np.array([[{}]]), allow_pickle=True)


def vast_table(bundle, _header):
    with (bundle / "vectors/table.npy").open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (10**12, 3)}
        np.lib.format.write_array_header_1_0(file, header)


def rows_past_the_table(bundle, _header):
    (bundle / "vectors/words.json").write_text('{"raft": 1000}')


@pytest.mark.parametrize(
    ("reader", "settings", "change", "message"),
    [
        ("grmr", {"model.encoder": "someone/else"}, None, "another model.reader or model.encoder"),
        ("grmr", {"model.hidden": 60_000}, None, "doesn't fit config.yaml"),
        ("grmr", {"model.memory": "slots", "model.memory_settings": {"slots": 10**9}}, None, "256"),
        ("grmr", {}, objects, "table.npy is damaged"),
        ("grmr", {}, vast_table, "table.npy is damaged"),
        ("grmr", {}, rows_past_the_table, "doesn't fit words.json"),
        ("bert", {"model.turn_tokens": 10**9}, None, "model.turn_tokens"),
        ("bert", {"model.history_turns": 10**9}, None, "model.history_turns"),
        ("bert", {}, sizes(layers=10**9), "layers"),
        ("bert", {}, sizes(vocabulary=10**9), "encoder.words doesn't fit"),
    ],
)
def test_a_forged_bundle(tmp_path, reader, settings, change, message):
    with pytest.raises(UserError, match=message):
        grmr_jax.load(forged(tmp_path, reader, settings, change or (lambda *_: None)))


def test_vast_weights_are_not_read_and_a_vast_batch_is_not_made(tmp_path, monkeypatch):
    bundle, rows = forged(tmp_path, settings={"train.batch_size": 60_000}), []
    monkeypatch.setattr(predictor, "MAX_CPU_ROWS", 2)
    monkeypatch.setattr(predictor, "collate", lambda *all: rows.append(all[2]) or collate(*all))
    grmr_jax.load(bundle).predict([("Raft", ["Who?"])] * 7)
    assert rows == [range(4)] * 2  # On two devices.
    os.truncate(bundle / "model.safetensors", 2**36)
    with pytest.raises(UserError, match=r"larger than config\.yaml calls for"):
        grmr_jax.load(bundle)


def test_a_forged_state(tmp_path):
    far = [Turn("", "Who?", Answer("Nora", start=10**12, end=10**13))]
    for name, change, message in (
        ("grmr", lambda c: c._replace(arrays=c.arrays | {"length": np.int32(10**9)}), "its length"),
        ("grmr", lambda c: c._replace(passage=STORY * 5000), "100,000 characters"),
        ("bert", lambda c: c._replace(turns=far), "no answer from its passage"),
    ):
        reader = grmr_jax.load(STORED / f"{name}-bundle-1")
        contents, parts = saved.read(STORED / f"{name}-dialog-1.state", reader.trained.fingerprint)
        saved.write(tmp_path / "state", change(contents), parts, reader.trained.fingerprint)
        with pytest.raises(UserError, match=message):
            reader.resume(tmp_path / "state")
    os.truncate(tmp_path / "state", 2**36)
    with pytest.raises(UserError, match="500,000,000 bytes"):
        reader.resume(tmp_path / "state")
