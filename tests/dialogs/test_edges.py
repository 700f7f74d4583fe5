"""Odd text and the smallest data, in both readers."""

import json
import signal
import subprocess
import sys

import numpy as np
import pytest
from commands import ROOT, grmr, train_tiny
from hypothesis import given
from hypothesis import strategies as st
from samples import ENCODERS, STORED, STORY, coqa_file, own_file, saved, saved_lines

import grmr_jax
from grmr_jax.cli.display import printable
from grmr_jax.data.conversations import Answer
from grmr_jax.dialogs.reader import Reader
from grmr_jax.inference import predictor
from grmr_jax.readers.examples import collate
from grmr_jax.text.encoders import read_tokenizer
from grmr_jax.text.spans import gold_span
from grmr_jax.text.tokens import Tokenizer

BITS = ["raft", "İ", "ẞ", "ﬁ", "e\u0301", "👩\u200d🚀", "語", "שלום", "नमस्ते", "[SEP]", "<s>", "<1>"]
BITS += ["CANNOTANSWER", "[bold]", "\x1b[2J", " ", "\u00a0", "\u2028", "\r\n", "\t", "\u3000"]
ODD = st.lists(st.sampled_from(BITS), max_size=12).map("".join)
both_readers = pytest.mark.parametrize("reader", ["grmr", "bert"])


@pytest.fixture(scope="module", params=["spacy", "bert", "roberta"])
def offsets_of(request):
    name = request.param
    tokenizer = Tokenizer("blank:en") if name == "spacy" else read_tokenizer(ENCODERS / name)
    return lambda text: next(iter(tokenizer.passages([text]))).offsets


@given(before=ODD, after=ODD, word=st.sampled_from(["Nora", "cafe\u0301", "İz", "語"]))
def test_an_answer_amid_odd_text_keeps_its_offsets(offsets_of, before, after, word):
    passage, start = f"{before} {word} {after}", len(before) + 1
    offsets = offsets_of(passage)
    first, last = gold_span(passage, offsets, Answer(word, start=start, end=start + len(word)))
    assert (offsets[first, 0], offsets[last, 1]) == (start, start + len(word))


def test_a_very_long_passage(offsets_of):
    passage = "b 😀 " * 10_000 + "raft"
    offsets = offsets_of(passage)
    first, last = gold_span(passage, offsets, Answer("the raft"))
    assert (offsets[first, 0], offsets[last, 1]) == (40_000, 40_004)
    assert gold_span(passage, offsets, Answer("bb")) is None  # Without trying every pair of "b"s.
    passage = f"{'x ' * 999}{STORY * 40}{' x' * 999}"
    offsets = offsets_of(passage)
    first, last = gold_span(passage, offsets, Answer(f"Well, {STORY * 40}"))
    assert 1998 <= offsets[first, 0] < 2020 and 0 <= len(passage) - 1998 - offsets[last, 1] < 20


def test_an_answer_whose_first_piece_is_an_article():
    pieces = np.array([[0, 3], [4, 6], [6, 9]])
    assert gold_span("met Anwar", pieces, Answer("anwar")) == (1, 2)


def test_a_command_inside_another_program_does_not_restart_it():
    code = "import runpy, sys; print('once', flush=True); sys.argv[1:] = ['--help']; "
    code += "runpy.run_path('train.py', run_name='__main__')"
    said = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert said.stdout.startswith("once\nUsage: grmr train")


@pytest.mark.parametrize("name", ["bert", "roberta"])
def test_special_tokens_are_ordinary_text(name):
    tokenizer = read_tokenizer(ENCODERS / name)
    [pieces] = tokenizer.passages(["[SEP] [CLS] <s> </s>"])
    assert not set(pieces.ids) & {each for part in tokenizer.frame for each in part}


@both_readers
def test_answers_are_cut_from_an_odd_passage(reader):
    loaded = grmr_jax.load(STORED / f"{reader}-bundle-1")
    for passage in " ".join(BITS), "CANNOTANSWER", "Raft":
        dialog = loaded.start(passage)
        for question in "", "?", "[SEP] <1>":
            best = dialog.ask(question, alternatives=20)
            spans = [each for each in (best, *best.alternatives) if each.kind == "span"]
            assert spans and all(each.text == passage[each.start : each.end] for each in spans)


def test_only_what_could_drive_a_terminal_is_spelled_out():
    assert (
        printable("👩\u200d🚀 [bold] \x1b[2J\x9b\u202e") == "👩\u200d🚀 [bold] \\x1b[2J\\x9b\\u202e"
    )


def test_long_passages_are_answered_apart_and_alike(monkeypatch):
    reader = grmr_jax.load(STORED / "grmr-bundle-1")
    asked = [(each["passage"], ["What?", "When?"]) for each in own_file()]
    together = reader.predict(asked)
    monkeypatch.setattr(predictor, "LONG", 25)
    members = []
    monkeypatch.setattr(predictor, "collate", lambda *all: members.append(all[0]) or collate(*all))
    for own, other in zip(together, reader.predict(asked), strict=True):
        assert [(a.text, pytest.approx(a.score, abs=1e-5)) for a in own] == [
            (a.text, a.score) for a in other
        ]
    assert list(map(len, members)) == [1, 1]


@both_readers
def test_the_smallest_data_trains_and_says_what_it_has_seen(tmp_path, reader):
    def conversation(number, passage, *turns):
        turns = [{"question": question, "answer": answer} for question, answer in turns]
        return {"id": number, "passage": passage, "turns": turns}

    def file(name, answer):
        rows = conversation(1, "Raft", ("", answer)), conversation(2, "Oar")
        return saved_lines(tmp_path / name, [*rows, conversation(3, name, ("?", answer))])

    none, every = file("Raft", "Raft"), file("Sail", "unknown")
    changes = {"data.train": none, "data.dev": every, "data.test": none, "train.batch_size": 4}
    run = train_tiny(reader, tmp_path, changes | {"answers.unknown_threshold": "null"})
    dev, test = json.loads((run / "result.json").read_text())["scores"].values()
    assert (dev["f1"], dev["turns"], dev["trained_on"], test["trained_on"]) == (100, 2, 1, 2)
    assert grmr("compare", run).stdout.splitlines()[2].endswith(" 1")
    grmr("export", run, "--out", tmp_path / "bundle")
    assert "trained on 1 of" in (tmp_path / "bundle/README.md").read_text()


def test_a_bundle_knows_its_training_data_in_another_layout(tmp_path):
    data = saved(tmp_path / "data", coqa_file())
    shown = grmr("eval", STORED / "grmr-bundle-2", "--data", data).stdout
    assert "The model was trained on 2 of these conversations." in shown
    same = "--data", saved_lines(tmp_path / "own", own_file()), "--json"
    assert json.loads(grmr("eval", STORED / "grmr-bundle-1", *same).stdout)["trained_on"] == 2


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [(KeyboardInterrupt, 130, ""), (MemoryError, 2, "Out of memory")],
)
def test_a_command_that_is_cut_short_destroys_nothing(
    tmp_path, monkeypatch, error, status, message
):
    def stream(self, dataset, origin):
        yield dataset.conversations[0], [Answer("a")] * 3
        raise error

    monkeypatch.setattr(Reader, "stream", stream)
    data, out = saved_lines(tmp_path / "data", own_file()), tmp_path / "out"
    out.write_text(earlier := '{"id": 1, "turns": []}\n')
    result = grmr("predict", STORED / "bert-bundle-1", "--data", data, "--out", out, status=status)
    assert result.stderr[7:20] == message
    assert out.read_text() == earlier and len(list(tmp_path.iterdir())) == 2


def test_a_closed_pipe_and_ctrl_c_end_quietly(tmp_path, empty_cache):
    (passage := tmp_path / "passage").write_text(STORY)
    # A job in the background inherits a Ctrl-C that is ignored.
    code = "import signal as s; s.signal(s.SIGINT, s.default_int_handler); import grmr_jax.__main__"
    command = [sys.executable, "-c", code, "chat", STORED / "bert-bundle-1", "--json"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    for stop, status in (
        (lambda p: p.send_signal(signal.SIGINT), 130),
        (lambda p: p.stdout.close(), 1),
    ):
        with subprocess.Popen([*command, "--passage", passage], bufsize=0, **pipes) as process:
            process.stdin.write(b"Who?\n")
            assert b"answer" in process.stdout.readline()
            stop(process)
            process.stdin.write(b"When?\n" * (status == 1))
            assert process.wait(timeout=60) == status
            assert b"Traceback" not in (errors := process.stderr.read())
            assert (b"Error reading" in errors) == bool(errors) == (status == 1)
        # The second process finds the first one's programs damaged, and replaces them.
        programs = list(empty_cache.glob("compiled/*-cache"))
        assert programs and all(each.read_bytes() != b"damaged" for each in programs)
        for each in programs:
            each.write_bytes(b"damaged")
