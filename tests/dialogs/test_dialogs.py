"""The Python API, `grmr predict` and `grmr chat`, for both readers."""

import json
import os
import pty
import random
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import click
import jax
import pytest
from commands import grmr, python_without
from samples import ENCODERS, STORED, STORY, coqa_file, own_file, quac_file, saved, saved_lines

import grmr_jax
from grmr_jax.cli.chat import Chat, sentence_around
from grmr_jax.data import sources
from grmr_jax.data.plan import Shape
from grmr_jax.dialogs import reader as reader_module
from grmr_jax.dialogs import saved as states
from grmr_jax.dialogs.dialog import Dialog
from grmr_jax.text.encoders import read_tokenizer

CONVERSATIONS = [(each["passage"], [t["question"] for t in each["turns"]]) for each in own_file()]
PASSAGE, QUESTIONS = CONVERSATIONS[1]


@pytest.fixture(scope="module", params=["grmr", "bert"])
def model(request):
    return STORED / f"{request.param}-bundle-1"


@pytest.fixture(scope="module")
def reader(model):
    return grmr_jax.load(model)


def talk(dialog, questions):
    return [dialog.ask(question) for question in questions]


def gist(answers):
    return [(a.text, a.kind, a.start, a.end, pytest.approx(a.score, abs=1e-5)) for a in answers]


def exact(answers):
    return [(a.text, a.kind, a.start, a.end, a.score) for a in answers]


def test_turn_by_turn_equals_the_batch(reader, monkeypatch):
    monkeypatch.setattr(reader_module, "CHUNK", 2)
    conversations = [*CONVERSATIONS, ("Raft", []), ("Raft", ["", "What?"])]
    for (passage, questions), batched in zip(
        conversations, reader.predict(conversations), strict=True
    ):
        assert exact(talk(reader.start(passage), questions)) == gist(batched)
        assert all(a.text == passage[a.start : a.end] for a in batched if a.kind == "span")


@pytest.mark.parametrize("model", ["bert"], indirect=True)
def test_the_unknown_threshold_decides_what_later_turns_see(reader, tmp_path):
    trained, data = reader.trained, saved_lines(tmp_path / "data.jsonl", own_file()[1:2])
    features = trained.model.reader_type.featurise(sources.load(data))

    def margins(threshold):
        choices = trained.model.answer(trained.rounded, features, threshold)
        return [choices[turn.id].unknown_margin for turn in features.dataset.turns()]

    after_unknowns, after_spans = margins(-1e6), margins(1e6)
    assert after_unknowns[0] == after_spans[0] and after_unknowns[1] != after_spans[1]


@pytest.mark.parametrize(
    ("model", "kernel"),
    [("bert", "encoder.blocks.0.expand.kernel"), ("grmr", "interact.fuse_rnn.kernels.1")],
    indirect=["model"],
)
def test_weights_that_are_rounded_ahead_give_the_same_answers(model, kernel):
    ahead, late = (grmr_jax.load(model, {"model.precision": "bfloat16"}) for _ in range(2))
    late.trained.rounded = late.trained.weights
    assert ahead.trained.rounded[kernel].dtype == "bfloat16"
    assert exact(ahead.predict(CONVERSATIONS)[1]) == gist(late.predict(CONVERSATIONS)[1])


def test_an_answer_depends_on_the_history(reader):
    later, first = (
        talk(reader.start(PASSAGE), QUESTIONS)[-1],
        reader.start(PASSAGE).ask(QUESTIONS[-1]),
    )
    assert later.score != first.score


def test_a_state_holds_in_a_fork_a_file_and_another_process(reader, model, tmp_path):
    expected, dialog = talk(reader.start(PASSAGE), QUESTIONS)[2:], reader.start(PASSAGE)
    talk(dialog, QUESTIONS[:2])
    dialog.save(state := tmp_path / "my.state")
    fork = dialog.fork()
    dialog.ask("Something else?")
    assert talk(fork, QUESTIONS[2:]) == talk(reader.resume(state), QUESTIONS[2:]) == expected
    output = python_without(
        [], "chat", model, "--resume", state, "--json", input="\n".join(QUESTIONS[2:])
    )
    said = [json.loads(line) for line in output.splitlines()]
    assert [(a["answer"], a["kind"], a["start"], a["end"], a["score"]) for a in said] == gist(
        expected
    )


def test_threads_share_a_reader(reader):
    orders = [random.Random(seed).sample(QUESTIONS, len(QUESTIONS)) for seed in range(8)]

    def converse(questions):
        return talk(reader.start(PASSAGE), questions), reader.predict([(PASSAGE, questions)])

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(converse, orders)) == list(map(converse, orders))


def test_alternatives_are_distinct_and_ranked(reader):
    best = reader.start(PASSAGE).ask("When?", alternatives=20)
    scores = [each.score for each in (best, *best.alternatives)]
    assert scores == sorted(scores, reverse=True) and sum(scores) == pytest.approx(1)
    assert len({(each.kind, each.start, each.end) for each in (best, *best.alternatives)}) == 21


def test_a_foreign_or_damaged_state_is_refused(reader, tmp_path, monkeypatch):
    dialog, path = reader.start(PASSAGE), tmp_path / "state"
    dialog.ask("When?")
    dialog.save(path)
    whole = path.read_bytes()
    contents, parts = states.read(path, reader.trained.fingerprint)

    def refusal():
        with pytest.raises(grmr_jax.UserError) as caught:
            reader.resume(path)
        return str(caught.value)

    for damaged in b"", whole[:-5], whole.replace(b"April", b"Avril"), whole[:-1] + b"\x07":
        path.write_bytes(damaged)
        assert "damaged" in refusal()
    states.write(path, contents, parts, "0" * 64)
    assert "another model" in refusal()
    states.write(path, contents, parts, reader.trained.fingerprint)
    monkeypatch.setattr(states, "FORMAT", 0)
    assert "Upgrade" in refusal()


def test_mistakes_in_python_are_named(reader):
    for call, message in [
        (lambda: reader.start(" "), "blank"),
        (lambda: reader.start(None), "must be a str"),
        (lambda: reader.start(PASSAGE).ask("?", alternatives=-1), "from 0 to 20"),
        (lambda: reader.predict([(PASSAGE, "When?")]), "a list of questions"),
        (lambda: reader.resume("absent.state"), "no file"),
    ]:
        with pytest.raises(grmr_jax.UserError, match=message):
            call()


def test_few_shapes_serve_all_lengths():
    shapes = {tokens: Shape(tokens, 1, 1 + tokens % 32).coarse() for tokens in range(1, 2049)}
    assert len(set(shapes.values())) == 18
    assert all(tokens <= shape.tokens <= max(2 * tokens, 64) for tokens, shape in shapes.items())


def test_lengths_of_one_size_share_their_compilations(reader, caplog):
    reader.start("raft " * 5).ask("What?")
    with jax.log_compiles():
        jax.jit(lambda: 1)()  # The count below can see a compilation.
        for length in range(1, 8):
            talk(reader.start("raft " * length), ["who " * length] * 3)
    assert sum(message.startswith("Compiling") for message in caplog.messages) == 1


def test_predict_keeps_ids_and_order_and_needs_no_answers(reader, model, tmp_path):
    records = [*own_file(), {"id": "silent", "passage": "Raft", "turns": []}]
    for turn in (turn for record in records for turn in record["turns"]):
        turn.pop("answer", None)
    data = saved_lines(tmp_path / "data.jsonl", records)
    lines = list(
        map(json.loads, grmr("predict", model, "--data", data, "--out", "-").stdout.splitlines())
    )
    assert [line["id"] for line in lines] == ["raft", 7, "silent"]
    said = [(t["answer"], t["start"]) for t in lines[1]["turns"]]
    assert said == [(a.text, a.start) for a in talk(reader.start(PASSAGE), QUESTIONS)]
    assert (
        "no earlier file of predictions"
        in grmr("predict", model, "--data", data, "--out", data, status=2).stderr
    )


def test_predict_refuses_a_passage_before_it_answers_any(reader, model, tmp_path, monkeypatch):
    monkeypatch.setattr(reader_module, "CHUNK", 1)
    unreadable = "a " * 60_000 if reader.trained.config.model.reader == "grmr" else "\u200b"
    records = [own_file()[0], own_file()[1] | {"passage": unreadable}]
    data = saved_lines(tmp_path / "data.jsonl", records)
    result = grmr("predict", model, "--data", data, "--out", "-", status=2)
    assert result.stdout == "" and ".jsonl: the passage of 7 has" in result.stderr


def test_predict_writes_what_eval_does_in_an_official_format(reader, model, tmp_path):
    file = coqa_file() if reader.trained.config.model.reader == "grmr" else quac_file()
    data, predicted, evaluated = saved(tmp_path / "data.json", file), tmp_path / "p", tmp_path / "e"
    grmr("predict", model, "--data", data, "--out", predicted)
    grmr("eval", model, "--data", data, "--history", "predicted", "--predictions", evaluated)
    assert predicted.read_text() == evaluated.read_text()
    dataset = sources.load(data)
    assert len(sources.read_predictions(predicted, dataset)) == len(list(dataset.turns()))

    grmr("predict", tmp_path / "absent", "--data", data, "--out", predicted, status=2)
    assert predicted.read_text() == evaluated.read_text() and len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize("model", ["bert"], indirect=True)
def test_a_quac_model_hears_unknown_in_its_own_word(model, tmp_path):
    reader = grmr_jax.load(model, {"answers.unknown_threshold": -1e3})
    assert reader.start(STORY).ask("Who helped?").text == "unknown"
    turns = [{"question": "Who helped?", "answer": "unknown"}] * 2
    inputs, _ = reader.batch(saved(tmp_path / "data", {"passage": "Raft", "turns": turns}))
    tokenizer, (ids, mask) = read_tokenizer(ENCODERS / "bert"), inputs.history["impfeat"][0]
    assert ids[mask].tolist() == tokenizer.phrase("Who helped? CANNOTANSWER").tolist()


@pytest.mark.parametrize("model", ["grmr"], indirect=True)
def test_the_memory_does_not_grow(reader, tmp_path):
    dialog, sizes = reader.start(PASSAGE), set()
    for question in QUESTIONS * 3:
        dialog.ask(question)
        dialog.save(tmp_path / "state")
        sizes.add((tmp_path / "state").stat().st_size)
    assert len(sizes) == 1


@pytest.mark.parametrize("model", ["grmr"], indirect=True)
def test_chat_undoes_resets_and_saves(reader, model, tmp_path):
    (passage := tmp_path / "passage.txt").write_text(PASSAGE, encoding="utf-8-sig")
    state, (one, two, three) = tmp_path / "my state", QUESTIONS[:3]
    script = [
        "\ufeff" + one,
        three,
        "/undo",
        "",
        two,
        f"/save {state}",
        "/reset",
        one,
        "/quit",
        two,
    ]
    output = grmr("chat", model, "--passage", passage, "--json", input="\r\n".join(script)).stdout
    said = [json.loads(line)["score"] for line in output.splitlines()]
    expected = [answer.score for answer in talk(reader.start(PASSAGE), QUESTIONS[:3])]
    assert [said[0], said[2], reader.resume(state).ask(three).score] == expected
    assert said[3:] == [said[0]]
    refused = grmr("chat", model, "--passage", passage, input=f"/save {passage}", status=2)
    assert "no saved dialog" in refused.stderr and "April" in passage.read_text(encoding="utf-8")


@pytest.mark.parametrize("model", ["bert"], indirect=True)
def test_chat_in_a_terminal_marks_the_answer_and_outlives_a_typo(model, tmp_path):
    (passage := tmp_path / "passage.txt").write_text("Nora \x1b[2J built a raft")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"/undoo\nWhat?\n/more\n/quit\n")
    command = [sys.executable, "-m", "grmr_jax", "chat", model, "--passage", passage]
    result = subprocess.run(command, stdin=terminal, capture_output=True, text=True, timeout=200)
    os.close(keyboard), os.close(terminal)
    assert result.returncode == 0 and "none of the commands" in result.stderr
    sentences = [line for line in result.stdout.splitlines() if line.startswith("    ")]
    assert len(sentences) == 4 and "\x1b" not in result.stdout
    bare = {line.replace("[", "").replace("]", "").strip() for line in sentences}
    assert bare == {r"Nora \x1b2J built a raft"}


@pytest.mark.parametrize(
    ("span", "expected"),
    [
        ("raft", ("Nora built a ", " in May. ")),
        ("May.", ("Nora built a raft in ", " ")),
        ("She", (" ", STORY[30:])),
    ],
)
def test_an_answers_sentence(span, expected):
    assert sentence_around(STORY, STORY.index(span), STORY.index(span) + len(span)) == expected


@pytest.mark.parametrize("model", ["grmr"], indirect=True)
def test_chat_keeps_few_states_and_can_undo_to_its_start(reader, monkeypatch, capsys):
    questions, alive, fork = QUESTIONS * 6, weakref.WeakSet(), Dialog.fork
    monkeypatch.setattr(Dialog, "fork", lambda self: alive.add(new := fork(self)) or new)
    counts = []

    def typed():
        yield from questions
        counts.append(len(alive))
        yield from ["/undo"] * (len(questions) - 2)
        yield questions[2]

    monkeypatch.setattr(click, "open_file", lambda *_, **__: typed())
    Chat(reader.start(PASSAGE), as_json=True).run()
    said = capsys.readouterr().out.splitlines()
    assert counts[0] < 10 and said[-1] == said[2]


@pytest.mark.parametrize("model", ["bert"], indirect=True)
def test_chat_outlives_what_its_terminal_cannot_spell(model, tmp_path):
    (passage := tmp_path / "passage.txt").write_text("語 Nora\u2019s raft 語", encoding="utf-8")
    plain = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    result = subprocess.run(
        [sys.executable, "-m", "grmr_jax", "chat", model, "--passage", passage],
        input="What?\n/save 語".encode(),
        env=os.environ | plain | {"PYTHONIOENCODING": "latin-1"},
        capture_output=True,
        cwd=tmp_path,
    )
    assert rb"\u8a9e" in result.stdout and b"Traceback" not in result.stderr
    assert result.returncode == 2 and b"can't be a file's name" in result.stderr


@pytest.mark.parametrize(
    "mode",
    [
        lambda: jax.enable_x64(True),
        lambda: jax.set_mesh(jax.make_mesh((2,), ("mine",))),
        lambda: jax.numpy_dtype_promotion("strict"),
        lambda: jax.numpy_rank_promotion("raise"),
    ],
    ids=["x64", "mesh", "dtypes", "ranks"],
)
def test_a_programs_own_modes_change_no_answer(reader, model, mode, tmp_path):
    with mode():
        loaded = grmr_jax.load(model)
        (dialog := loaded.start(PASSAGE)).ask(QUESTIONS[0])
        dialog.save(tmp_path / "state")
        found = talk(loaded.resume(tmp_path / "state"), QUESTIONS[1:])
        [batched] = loaded.predict([(PASSAGE, QUESTIONS)])
    assert exact(found) == gist(talk(reader.start(PASSAGE), QUESTIONS)[1:]) == exact(batched[1:])
