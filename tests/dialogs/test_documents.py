"""Several documents, corrections, and writing a chat out as training data."""

import json

import pytest
from commands import grmr
from samples import STORED, STORY

import grmr_jax
from grmr_jax.data import sources
from grmr_jax.data.conversations import Kind, ScoredAnswer
from grmr_jax.data.documents import in_its_document, joined, read_documents
from grmr_jax.dialogs.undoable import KEPT, Undoable
from grmr_jax.errors import UserError
from grmr_jax.runs.splits import Split

SCAN = STORED / "scan-bundle-3"
DOCUMENTS = {"note": "It rained 🌧️ in April.", "story": STORY}


@pytest.fixture(scope="module", params=[SCAN, STORED / "bert-bundle-3"], ids=["scan", "bert"])
def reader(request):
    return grmr_jax.load(request.param)


def test_answers_have_offsets_in_their_own_document(reader, tmp_path):
    answer = (dialog := reader.start(DOCUMENTS)).ask("What did Nora build?", alternatives=20)
    spans = [each for each in (answer, *answer.alternatives) if each.kind == "span"]
    assert spans and all(DOCUMENTS[a.document][a.start : a.end] == a.text for a in spans)
    dialog.save(tmp_path / "state")
    resumed = reader.resume(tmp_path / "state")
    assert resumed.documents == DOCUMENTS and resumed.ask("When?") == dialog.ask("When?")


def test_an_answer_ends_with_its_document():
    passage, parts = joined({"a": "One two ", "b": "Three"})
    answer = in_its_document(ScoredAnswer(passage[4:], Kind.SPAN, 4, len(passage)), parts)
    assert (answer.text, answer.document, answer.start, answer.end) == ("two", "a", 4, 7)


@pytest.mark.parametrize(
    ("documents", "message"),
    [
        ({}, "no documents"),
        ({"a": " "}, "'a' is blank"),
        ({1: "x"}, "name must be a str"),
        ({"a": "x" * 600_000, "b": "x" * 600_000}, "more than 1,000,000 characters"),
    ],
)
def test_faulty_documents(documents, message):
    with pytest.raises(UserError, match=message):
        joined(documents)


def test_a_folder_gives_its_text_and_markdown(tmp_path):
    texts = {"b.MD": "\ufeffB\r\n", "in/a.txt": "A", ".git/c.txt": "C", "d.pdf": "D", "e.md": "\n"}
    for name, text in texts.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
    (tmp_path / "in/loop").symlink_to(tmp_path)
    found = read_documents([tmp_path, tmp_path / "in/a.txt"])
    assert found == {str(tmp_path / "b.MD"): "B\n", str(tmp_path / "in/a.txt"): "A"}
    (tmp_path / "empty").mkdir()
    with pytest.raises(UserError, match="holds no file that ends in"):
        read_documents([tmp_path / "empty"])


def test_a_correction_is_heard_as_a_gold_answer_is(reader, tmp_path):
    (dialog := reader.start(STORY)).ask("What did Nora build?")
    uncorrected = dialog.fork()
    dialog.correct("something that floats")
    dialog.save(tmp_path / "state")
    assert reader.resume(tmp_path / "state").passage == STORY
    assert dialog.correct("A  raft").start == STORY.index("a raft")
    answer = dialog.ask("When?")
    assert answer.score != uncorrected.ask("When?").score

    (tmp_path / "data.jsonl").write_text(json.dumps(dialog.record()))
    model, dataset = reader.trained.model, sources.load(str(tmp_path / "data.jsonl"))
    split = Split("", [model.reader_type.featurise(dataset)])
    found = model.evaluate(reader.trained.rounded, split, reader.trained.unknown_threshold)
    *_, expected = map(found.predictions.get, (turn.id for turn in dataset.turns()))
    assert (answer.text, answer.score) == (expected.text, pytest.approx(expected.score, abs=1e-6))


def test_a_correction_needs_a_question_and_some_text(reader):
    dialog = reader.start(STORY)
    with pytest.raises(UserError, match="no answer to correct"):
        dialog.correct("a raft")
    dialog.ask("Did she sail?")
    with pytest.raises(UserError, match="blank"):
        dialog.correct(" ")
    assert dialog.correct("No.").kind == "no"


def test_undoing_far_back_keeps_corrections(reader):
    talk = Undoable(reader.start(STORY))
    talk.ask("What?", 0)
    talk.correct("Reed Fair")
    expected = talk.dialog.fork().ask("When?")
    for _ in range(KEPT + 1):
        talk.ask("Who?", 0)
    for _ in range(KEPT + 1):
        talk.undo()
    assert talk.ask("When?", 0) == expected


def test_a_chat_about_a_folder_is_written_as_training_data(tmp_path):
    (folder := tmp_path / "texts").mkdir()
    for name, text in DOCUMENTS.items():
        (folder / f"{name}.md").write_text(text, encoding="utf-8")
    out, options = tmp_path / "mine.jsonl", ("--passage", folder, "--json")
    said = grmr("chat", SCAN, *options, input=f"What?\n/more\n/correct a raft\n/write {out}\n")
    assert any(json.loads(line).get("document") for line in said.stdout.splitlines())
    out.write_bytes(out.read_bytes().rstrip())
    grmr("chat", SCAN, *options, input=f"Did it?\n/correct yes\n/write {out}\n")
    first, second = sources.load(str(out)).turns()
    assert (first.answer.text, second.answer.kind) == ("a raft", "yes")
    refused = grmr("chat", SCAN, *options, input=f"What?\n/write {folder}/note.md\n", status=2)
    assert "exists and is no file with a conversation" in refused.stderr
