import json
import shutil
import socket

import huggingface_hub
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from samples import ENCODERS, STORY, bert_type
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer
from tokenizers import Tokenizer

from grmr_jax.errors import UserError
from grmr_jax.layers.linear import drop
from grmr_jax.layers.model_def import ModelDef
from grmr_jax.layers.transformer import Execution
from grmr_jax.layers.weight_names import load_pretrained
from grmr_jax.readers.bert.model import Bert, Inputs
from grmr_jax.text.encoders import WEIGHTS, fetch, read_architecture, read_tokenizer

FAMILIES = "bert", "roberta", "distilbert"
PLAIN = Execution()


def load(folder, run=PLAIN):
    sizes = read_architecture(folder)
    model_def = ModelDef(lambda rngs: Bert(sizes, run, {}, dialog_acts=False, rngs=rngs))
    given = load_pretrained(fetch(str(folder)).weights, sizes, model_def.shapes)
    zeros = {name: np.zeros(each.shape, np.float32) for name, each in model_def.shapes.items()}
    return model_def.bind(jax.device_put(zeros | given))


def states(model, expected, padding=0):
    ids, segments = (np.pad(expected[name], (0, padding)) for name in ("ids", "segments"))

    @jax.jit
    def encode(ids):
        return model.encoder(model.encoder.embed(ids), segments, jnp.arange(len(ids)) < 12)

    return encode(ids)[:12]


def expected_of(family):
    return load_file(ENCODERS / family / "expected.safetensors")


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(ENCODERS / "bert", tmp_path / "encoder")


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("padding", "fused"), [(0, None), (84, None), (84, "xla")])
def test_hidden_states_equal_pytorchs(family, padding, fused):
    model, expected = load(ENCODERS / family, Execution(fused_attention=fused)), expected_of(family)
    np.testing.assert_allclose(states(model, expected, padding), expected["states"], atol=1e-5)


def test_a_span_head_is_kept():
    expected, real = expected_of("distilbert"), np.ones(12, bool)
    window = Inputs(expected["ids"], expected["segments"], real, real, {})
    logits = jax.jit(load(ENCODERS / "distilbert").read)(window, None)
    np.testing.assert_allclose(logits.start[0], expected["start"], atol=1e-5)


def test_old_names_no_prefix_and_half_precision(folder):
    def old(name):
        return name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta")

    weights = load_file(folder / WEIGHTS)
    renamed = {old(n).removeprefix("bert."): w.astype(np.float16) for n, w in weights.items()}
    save_file(renamed, folder / WEIGHTS)
    expected = expected_of("bert")
    np.testing.assert_allclose(states(load(folder), expected), expected["states"], atol=0.02)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("encoder.layer.1.attention.self.key.bias", None, "lacks the weight"),
        ("encoder.layer.2.output.dense.bias", np.zeros(16), "no place for:"),
        ("encoder.layer.0.output.dense.bias", np.zeros(3), "shape of"),
    ],
)
def test_a_faulty_weight_is_named(folder, name, value, message):
    weights = load_file(folder / WEIGHTS) | {f"bert.{name}": value}
    save_file({key: each for key, each in weights.items() if each is not None}, folder / WEIGHTS)
    with pytest.raises(UserError, match=f"{message} {name}"):
        load(folder)


def opened(encoder, **settings):
    return bert_type(encoder, **{"window": 64, "question_tokens": 20} | settings)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "gpt2"}, "model_type.*'xlm-roberta' or 'distilbert'"),
        ({"hidden_act": "relu"}, "hidden_act"),
        ({"position_embedding_type": "relative_key"}, "position_embedding_type"),
        ({"max_position_embeddings": 63}, "reads at most 63 tokens"),
        ({"vocab_size": 50}, "Save the two together"),
    ],
)
def test_an_encoder_that_would_be_misread_is_refused(folder, changes, message):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | changes))
    with pytest.raises(UserError, match=message):
        opened(folder)


@pytest.mark.parametrize("file", ["config.json", WEIGHTS, "vocab.txt"])
def test_a_missing_file_is_named(folder, file):
    (folder / file).unlink()
    with pytest.raises(UserError, match=file):
        opened(folder)


def test_a_window_must_fit_the_known_positions():
    opened(ENCODERS / "roberta", positions=64)
    with pytest.raises(UserError, match="reads at most 63 tokens"):
        opened(ENCODERS / "roberta", positions=63)


def test_a_window_needs_room_for_the_passage():
    with pytest.raises(UserError, match="no room for the passage"):
        opened(ENCODERS / "roberta", question_tokens=60)


def test_an_unreachable_hub(monkeypatch, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{closed.getsockname()[1]}"
        download = huggingface_hub.snapshot_download
        monkeypatch.setattr(
            huggingface_hub,
            "snapshot_download",
            lambda name, **rest: download(name, endpoint=endpoint, cache_dir=tmp_path, **rest),
        )
        with pytest.raises(UserError, match="'some/model' is no folder, and the Hugging Face Hub"):
            opened("some/model")


def test_dropout_of_elements_keeps_the_mean():
    dropped = drop(jnp.ones((301, 333)), 0.1, jax.random.key(0))
    assert (dropped == 0).mean() == pytest.approx(0.1, abs=0.005)
    assert dropped.mean() == pytest.approx(1, abs=0.005)
    assert len(np.unique(dropped, axis=0)) == 301


def test_xlm_r_in_shards(tmp_path):
    folder = shutil.copytree(ENCODERS / "roberta", tmp_path / "encoder")
    config = folder / "config.json"
    config.write_text(config.read_text().replace('"roberta"', '"xlm-roberta"'))
    weights, index = load_file(folder / WEIGHTS), {}
    (folder / WEIGHTS).unlink()
    for shard in "01":
        names = sorted(weights)[int(shard) :: 2]
        save_file({name: weights[name] for name in names}, folder / f"{shard}.safetensors")
        index |= dict.fromkeys(names, f"{shard}.safetensors")
    (folder / f"{WEIGHTS}.index.json").write_text(json.dumps({"weight_map": index}))
    (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "RobertaTokenizer"}')
    expected = expected_of("roberta")
    np.testing.assert_allclose(states(load(folder), expected), expected["states"], atol=1e-5)


def pieces(folder, text, **settings):
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    tokenizer = read_tokenizer(folder)
    names = {row: piece for piece, row in tokenizer.rows().items()}
    return " ".join(names[row] for row in tokenizer.passages([text])[0].ids)


@pytest.mark.parametrize("is_whole", [False, True])
@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, "a e [UNK] [UNK] x ##y"),
        ({"do_lower_case": False}, "[UNK] [UNK] [UNK] [UNK] x ##y"),
        ({"strip_accents": False}, "a [UNK] [UNK] [UNK] x ##y"),
        ({"tokenize_chinese_chars": False}, "a e [UNK] x ##y"),
        ({"added_tokens_decoder": {"109": {"content": "xy"}}}, "a e [UNK] [UNK] xy"),
    ],
)
def test_a_tokenizers_settings_prevail(folder, is_whole, settings, expected):
    if is_whole:
        (folder / "tokenizer.json").write_text(read_tokenizer(folder).to_json())
    assert pieces(folder, "A é 語語 xy", **settings) == expected


def test_byte_pairs_from_their_two_files(tmp_path):
    folder = shutil.copytree(ENCODERS / "roberta", tmp_path / "encoder")
    Tokenizer.from_file(str(folder / "tokenizer.json")).model.save(str(folder))
    (folder / "tokenizer.json").unlink()
    assert pieces(folder, "to to") == "t o Ġt o"
    assert pieces(folder, "to to", add_prefix_space=True) == "Ġt o Ġt o"
    with pytest.raises(UserError, match="its PhobertTokenizer can't be used"):
        pieces(folder, "", tokenizer_class="PhobertTokenizer")


def test_sentencepiece_from_its_own_file(folder):
    with (folder / "sentencepiece.bpe.model").open("wb") as file:
        SentencePieceTrainer.train(
            sentence_iterator=iter([STORY] * 9), model_writer=file, vocab_size=33, minloglevel=2
        )
    theirs = SentencePieceProcessor(str(folder / "sentencepiece.bpe.model"))
    text = "\uff2eora  built it"  # A wide letter, which is normalised.
    found = pieces(folder, text, tokenizer_class="XLMRobertaTokenizer")
    assert found.split() == theirs.encode(text, out_type=str)
    assert read_tokenizer(folder).rows()["a"] == theirs.piece_to_id("a") + 1
