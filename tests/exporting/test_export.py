"""Bundles, and fine-tuning from them."""

import json
import logging
import shutil
import signal

import numpy as np
import pytest
import spacy
from commands import as_options, grmr, train_tiny
from samples import ENCODERS, STORY, own_file, quac_file, saved, saved_lines

import grmr_jax
from grmr_jax.exporting import bundling
from grmr_jax.runs.trained import Trained
from grmr_jax.text.encoders import read_tokenizer
from grmr_jax.training.step import Stepper

only_grmr = pytest.mark.parametrize("exported", ["grmr"], indirect=True)
only_bert = pytest.mark.parametrize("exported", ["bert"], indirect=True)


@pytest.fixture(scope="module", params=["grmr", "bert"])
def exported(request, tmp_path_factory):
    """A folder with a run and its bundle."""
    folder = tmp_path_factory.mktemp(request.param)
    grmr("export", train_tiny(request.param, folder), "--out", folder / "bundle")
    return folder


def contents(folder):
    return {f.relative_to(folder): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


def test_a_bundle_stands_alone_and_gives_its_runs_predictions(exported, tmp_path, empty_cache):
    [data], [expected] = exported.glob("data.*"), exported.glob("run/predictions.dev.*")
    data, expected = shutil.copy(data, tmp_path), expected.read_text()
    bundle, hidden = shutil.copytree(exported / "bundle", tmp_path / "moved"), tmp_path / "hidden"
    exported.rename(hidden)
    try:
        grmr("eval", bundle, "--data", data, "--predictions", tmp_path / "out")
    finally:
        hidden.rename(exported)
    assert (tmp_path / "out").read_text() == expected
    for private in exported, ENCODERS:
        assert not any(bytes(private) in each for each in contents(bundle).values())
    card = (bundle / "README.md").read_text()
    assert "| training | `data.json" in card and "- dev: F1 " in card and "## Terms" in card


def test_the_same_weights_give_the_same_bytes(exported, tmp_path):
    grmr("export", shutil.copytree(exported / "run", tmp_path / "copy"), "--out", tmp_path / "out")
    assert contents(tmp_path / "out") == contents(exported / "bundle")
    grmr("export", tmp_path / "out", "--out", tmp_path / "out")
    assert contents(tmp_path / "out") == contents(exported / "bundle")


@only_grmr
def test_an_export_destroys_nothing(exported, tmp_path, monkeypatch):
    out = shutil.copytree(exported / "bundle", tmp_path / "out")
    (out / "vectors/notes.txt").write_text("mine")
    for taken in out, exported / "run", exported / "vectors.txt":
        assert "Choose a new" in grmr("export", exported / "run", "--out", taken, status=2).stderr
    (out / "vectors/notes.txt").unlink()
    (out / "README.md").write_text("mine")
    assert "was edited" in grmr("export", exported / "run", "--out", out, status=2).stderr
    shutil.copy(exported / "bundle/README.md", out)

    save = bundling.save
    monkeypatch.setattr(bundling, "save", lambda ws: save({n: 2 * w for n, w in ws.items()}))
    assert "not kept" in grmr("export", exported / "run", "--out", out, status=2).stderr
    assert contents(out) == contents(exported / "bundle") and list(tmp_path.iterdir()) == [out]


@only_grmr
@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("model.safetensors", b"F32", b"I32", "model.safetensors is damaged"),
        ("vectors/words.json", b"nora", b"nova", "words.json is damaged"),
        ("config.yaml", b"hidden: 4", b"hidden: 5", "doesn't fit config.yaml"),
        ("config.yaml", b"blank:en", b"blank:de", "needs the spaCy pipeline blank:en"),
        ("bundle.json", b'"format": ', b'"format": 9', "Upgrade grmr-jax"),
    ],
)
def test_a_changed_bundle_is_refused(exported, tmp_path, file, old, new, message):
    path = shutil.copytree(exported / "bundle", tmp_path / "out") / file
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(grmr_jax.UserError, match=message):
        grmr_jax.load(tmp_path / "out")


def fine_tune(parent, workdir, changes, preset="finetune", status=0):
    """One step, too small to move a weight."""
    settings = {"train.init_from": parent, "train.max_steps": 1, "train.learning_rate": 1e-20}
    settings |= {"train.batch_size": 2, **changes}
    return grmr("train", preset, "--workdir", workdir, *as_options(settings), status=status)


def unchanged(doc):
    return doc


def tagging_pipeline(folder, tags, others=()):
    pipeline = spacy.blank("en")
    for name, labels in ("tagger", tags), ("ner", ["PERSON"]):
        component = pipeline.add_pipe(name)
        for label in labels:
            component.add_label(label)
    pipeline.add_pipe("lemmatizer", config={"mode": "lookup"})
    for name in others:
        pipeline.add_pipe(name)
    pipeline.initialize()
    pipeline.to_disk(folder)
    return folder


@only_grmr
@pytest.mark.thorough
def test_fine_tuning_on_the_other_data_set_with_other_features(exported, tmp_path, caplog):
    changes = {
        "data.train": saved(tmp_path / "quac.json", quac_file()),
        "features.vectors": "random:5",
        "features.spacy": tagging_pipeline(tmp_path / "pipeline", ["NN", "VB"]),
    }
    with caplog.at_level(logging.INFO):
        fine_tune(exported / "run", tmp_path / "run", changes)
    before, after = Trained(exported / "run").arrays(), Trained(tmp_path / "run").arrays()
    [new] = (
        line[len("New: ") : -1].split(", ") for line in caplog.messages if line.startswith("New:")
    )
    assert new == [
        *(f"answer.{act}.{part}" for act in ("followup", "yesno") for part in ("bias", "kernel")),
        *("interact.match_rnn.kernels.1", "passage_rnn.kernels.0", "question_rnn.kernels.0"),
    ]
    assert "Taken in part: 1 of 3 rows of pos.embedding." in caplog.messages
    for name in after.keys() - new:
        np.testing.assert_allclose(after[name][: len(before[name])], before[name], atol=1e-12)

    grmr("export", tmp_path / "run", "--out", tmp_path / "bundle")
    assert (
        "| training, before this run | `data.jsonl`" in (tmp_path / "bundle/README.md").read_text()
    )
    (tmp_path / "pipeline").rename(tmp_path / "elsewhere")
    with pytest.raises(grmr_jax.UserError, match="spacy download en_pipeline"):
        grmr_jax.load(tmp_path / "bundle")
    assert grmr_jax.load(tmp_path / "bundle", {"features.spacy": str(tmp_path / "elsewhere")})


@only_grmr
def test_a_custom_pipeline_is_named_once_for_its_run_and_again_for_a_bundle(exported, tmp_path):
    spacy.Language.component("plug_in", func=unchanged)
    named = {"features.spacy": str(tagging_pipeline(tmp_path / "mine", ["NN"], ["plug_in"]))}
    data = saved(tmp_path / "quac.json", quac_file())
    fine_tune(exported / "run", tmp_path / "run", named | {"data.train": data})
    grmr("export", tmp_path / "run", "--out", tmp_path / "bundle")
    with pytest.raises(grmr_jax.UserError, match="may be code of its own"):
        grmr_jax.load(tmp_path / "bundle")
    assert Trained(tmp_path / "bundle", named).fingerprint == Trained(tmp_path / "run").fingerprint


@only_bert
def test_word_pieces_keep_their_vectors_in_another_vocabulary(exported, tmp_path):
    encoder = shutil.copytree(ENCODERS / "bert", tmp_path / "encoder")
    pieces = (encoder / "vocab.txt").read_text().splitlines()
    (encoder / "vocab.txt").write_text("\n".join([*pieces[:5], "oar", *pieces[:5:-1]]))
    changes = {"data.train": saved_lines(tmp_path / "mine.jsonl", own_file())}
    fine_tune(exported / "bundle", tmp_path / "run", changes | {"model.encoder": encoder})
    before, after = (
        Trained(each / "run").arrays()["encoder.words"] for each in (exported, tmp_path)
    )
    for piece, row in read_tokenizer(encoder).rows().items():
        if piece != "oar":
            np.testing.assert_allclose(after[row], before[pieces.index(piece)], atol=1e-12)


@only_bert
def test_fine_tuning_needs_no_encoder_and_resumes_without_its_parent(
    exported, tmp_path, monkeypatch
):
    parent, run = shutil.copytree(exported / "bundle", tmp_path / "parent"), tmp_path / "run"
    long_answer = {"question": "What?", "answer": STORY * 2}
    data = saved_lines(
        tmp_path / "mine.jsonl", [{"id": 1, "passage": STORY * 2, "turns": [long_answer]}]
    )
    changes, take_step = {"data.train": data, "train.max_steps": 3}, Stepper.__call__

    def interrupted(self, state, batch, step):
        if step == 1:
            signal.raise_signal(signal.SIGINT)
        return take_step(self, state, batch, step)

    with monkeypatch.context() as patch:
        patch.setattr(Stepper, "__call__", interrupted)
        fine_tune(parent, run, changes, status=130)
    shutil.rmtree(parent)
    assert (
        "holds no run and no bundle" in fine_tune(tmp_path / "typo", run, changes, status=2).stderr
    )
    assert "step 3" in fine_tune(parent, run, changes).stdout
    assert json.loads((run / "run.json").read_text())["max_answer_tokens"] > 40
    assert Trained(run).unknown_threshold == 5  # The parent's, as there is no dev data.


@only_grmr
@pytest.mark.parametrize(
    ("preset", "changes", "message"),
    [
        ("finetune", {"train.init_from": ""}, "Name the model"),
        ("demo", {}, "It has model.hidden=4"),
        ("impfeat_quac", {}, "has model.reader=grmr"),
        ("finetune", {"train.init_from": "absent"}, "absent holds no run and no bundle"),
    ],
)
def test_a_parent_that_does_not_fit_is_refused(exported, tmp_path, preset, changes, message):
    changes = {
        "data.train": exported / "data.jsonl",
        "data.dev": "null",
        "data.test": "null",
        **changes,
    }
    assert message in fine_tune(exported / "bundle", tmp_path / "run", changes, preset, 2).stderr
    assert not (tmp_path / "run").exists()


@only_bert
def test_fine_tuning_that_harms_keeps_the_parent(exported, tmp_path):
    def mine(name, answer):
        turns = [{"question": "What?", "answer": answer}]
        return saved_lines(tmp_path / name, [{"id": 1, "passage": STORY, "turns": turns}])

    parent = grmr_jax.load(exported / "bundle")
    [[said]] = parent.predict([(STORY, ["What?"])])
    changes = {
        "data.train": mine("train", "Fair" if "Fair" not in said.text else "Nora"),
        "data.dev": mine("dev", said.text),
        "train.learning_rate": 0.05,
        "train.max_steps": 3,
    }
    shown = fine_tune(exported / "bundle", tmp_path / "run", changes).stdout
    assert "Dev F1 was 100.0 before fine-tuning, and lower" in shown
    child = Trained(tmp_path / "run")
    assert (child.step, child.fingerprint) == (0, parent.trained.fingerprint)
    assert child.manifest.hears_unknown_as == "CANNOTANSWER"


@only_grmr
def test_fine_tuning_keeps_the_longest_answer_and_says_what_went_unchecked(exported, tmp_path):
    quac = {"data.train": saved(tmp_path / "quac.json", quac_file()), "train.dialog_act_weight": 0}
    fine_tune(exported / "run", tmp_path / "quac", quac)
    assert grmr_jax.load(tmp_path / "quac").start(STORY).ask("Did she?").yesno is None
    shown = fine_tune(tmp_path / "quac", tmp_path / "own", {"data.train": exported / "data.jsonl"})
    assert "Nothing checked the result" in shown.stdout
    assert Trained(tmp_path / "own").model.max_tokens == 35
