"""GRMR on a pretrained encoder, with feedback, and with a rule that adds a loss."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from commands import as_options, grmr, train_tiny
from processes import journal, last_state
from samples import ENCODERS, STORY, own_file, saved_lines

import grmr_jax
from grmr_jax.data import sources
from grmr_jax.layers.weight_names import load_pretrained
from grmr_jax.memory.rules import name_of
from grmr_jax.memory.slots import Slots
from grmr_jax.readers.grmr.context import Aligner
from grmr_jax.text.encoders import fetch, read_tokenizer
from grmr_jax.text.tokens import Tokenizer


class Costly(Slots):
    def traces(self, memory):
        return {"loss": jnp.float32(1000)}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    changes = {
        "model.encoder": ENCODERS / "distilbert",
        "model.positions": 16,
        "model.feedback": "gold",
        "model.memory": name_of(Costly),
        "train.average_decay": 0.5,
    }
    return train_tiny("grmr", tmp_path_factory.mktemp("run"), changes)


@pytest.fixture(scope="module")
def reader(run):
    return grmr_jax.load(run)


def test_a_rules_loss_counts_for_real_turns_only(run):
    assert 1000 < journal(run)[0]["loss"] < 1020


def test_a_frozen_encoder_keeps_its_weights_and_has_no_optimiser_state(run, reader):
    trained = reader.trained
    spec, _, files = fetch(trained.config.model.encoder)
    pretrained = load_pretrained(files, spec.architecture, trained.model.model_def.shapes)
    assert len(pretrained) > 10
    for name, weight in pretrained.items():
        np.testing.assert_array_equal(trained.weights[name], weight)
    optimiser = str(jax.tree.structure(last_state(run)["training"]["optimizer"]))
    assert "mix.logits" in optimiser and "encoder." not in optimiser
    assert np.any(trained.weights["mix.logits"])


def test_a_dialog_equals_the_batch_and_the_scores_name_their_history(run, reader, tmp_path):
    [(passage, questions)] = batch = [(STORY * 2, ["Who built a raft?", "When?", "And what?"])]
    dialog = reader.start(passage)
    for question, batched in zip(questions, reader.predict(batch)[0], strict=True):
        dialog.save(tmp_path / "state")
        answer = (dialog := reader.resume(tmp_path / "state")).ask(question)
        assert (answer.text, answer.score) == (batched.text, pytest.approx(batched.score, abs=1e-5))
    assert json.loads((run / "result.json").read_text())["scores"]["dev"]["history"] == "gold"
    assert reader.trained.config.model.heard("predicted") == "predicted"


def test_the_encoder_reads_only_its_known_positions(reader, tmp_path):
    reader_type = reader.trained.model.reader_type
    features = reader_type.featurise(sources.load(saved_lines(tmp_path / "d", own_file()[:1])))
    [example] = reader_type.examples([features])
    windows, length = example.inputs(example.shape).passage.pieces.ids.shape
    assert windows > 1 and length == 16


def test_a_gold_answer_reaches_later_turns_alone(reader, tmp_path):
    model, records = reader.trained.model, own_file()[:1]
    run = jax.jit(model.logits)

    def logits(history):
        features = model.reader_type.featurise(sources.load(saved_lines(tmp_path / "d", records)))
        [own] = model.reader_type.rounds([features], pytest.fail, None)
        [example] = model.reader_type.examples([features]) if history == "gold" else own
        batch = jax.tree.map(lambda leaf: leaf[None], example.inputs(example.shape))
        return np.asarray(run(reader.trained.weights, batch).start[0])

    gold, predicted = logits("gold"), logits("predicted")
    records[0]["turns"][1]["answer"] = "in May"
    assert (logits("gold") != gold).any(axis=1).tolist() == [False, False, True]
    np.testing.assert_array_equal(logits("predicted"), predicted)


@pytest.mark.thorough
def test_fine_tuning_can_free_the_encoder_and_change_the_feedback(run, reader, tmp_path):
    changes = {
        "train.init_from": run,
        "data.train": run.with_name("data.jsonl"),
        "model.feedback": "predicted",
        "model.tuning_rate": 0.01,
        "train.max_steps": 1,
        "train.batch_size": 2,
        "train.warmup": 0,
        "train.shard_state": True,
    }
    grmr("train", "finetune", "--workdir", tmp_path, *as_options(changes))
    before, after = reader.trained.arrays(), last_state(tmp_path)["weights"]
    moved = {name: np.abs(after[name] - before[name]).max() for name in before}
    # Adamax's first step moves a weight by its learning rate.
    assert moved["encoder.blocks.0.expand.kernel"] == pytest.approx(0.01 * 0.004, rel=0.05)
    assert moved["rule.span_mark"] == pytest.approx(0.004, rel=0.05)


def test_it_exports_a_graph(run, tmp_path):
    assert "within" in grmr("export", run, "--out", tmp_path / "out", "--format=stablehlo").stdout


@pytest.mark.parametrize("family", ["bert", "roberta"])
@pytest.mark.parametrize("padding", [0, 1, 50])
def test_each_token_finds_its_first_piece_in_any_window(family, padding):
    tokenizer = read_tokenizer(ENCODERS / family)
    [tokens], [pieces] = Tokenizer("blank:en").passages([STORY]), tokenizer.passages([STORY])
    aligner = Aligner(tokenizer, window=12)
    aligned = aligner.align(STORY, tokens.offsets)
    ids, mask, firsts = aligner.inputs(aligned, aligner.length(aligned) + padding)
    found = firsts[: len(tokens.words)]
    assert ids.shape[1] == 12 and mask.ravel()[found].all()
    for (start, _), piece in zip(tokens.offsets, ids.ravel()[found], strict=True):
        assert piece == next(i for i, (a, b) in zip(*pieces, strict=True) if a <= start < b)
