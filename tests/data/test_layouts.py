"""SQuAD, Hugging Face's exports and spreadsheets, and offsets that are missing or a little off."""

import csv
import io
import json

import pyarrow
import pyarrow.parquet
import pytest
from commands import grmr
from samples import STORED, STORY, coqa_file, quac_file, saved, saved_lines

from grmr_jax.data import sources
from grmr_jax.data.conversations import Answer, Kind
from grmr_jax.errors import UserError
from grmr_jax.metrics.scoring import score


def squad_file(version="v2.0", passage=STORY, **answers):
    questions = [
        {
            "id": name,
            "question": "What?",
            "answers": [{"text": text, "answer_start": passage.find(text)} for text in texts],
        }
        for name, texts in answers.items()
    ]
    file = {"data": [{"paragraphs": [{"context": passage, "qas": questions}]}]}
    return file | ({"version": version} if version else {})


@pytest.mark.parametrize(
    ("version", "references", "said", "f1", "em"),
    [
        ("1.1", ["raft", "a raft in May"], "The raft", 100, 100),
        ("1.1", ["raft in May", "May"], "in May", 80, 0),
        ("1.1", ["a"], "the", 0, 100),
        ("v2.0", ["a"], "", 100, 100),
        ("v2.0", ["a", "raft"], "", 0, 0),
        ("v2.0", [], "", 100, 100),
        ("v2.0", [], "unknown", 0, 0),
    ],
)
def test_squads_scores(tmp_path, version, references, said, f1, em):
    dataset = sources.load(saved(tmp_path / "data", squad_file(version, q=references)))
    saved(tmp_path / "said", {"q": said})
    scores = score(dataset, sources.read_predictions(tmp_path / "said", dataset))
    assert (scores["f1"], scores["em"]) == pytest.approx((f1, em))


@pytest.mark.parametrize("reader", ["grmr", "bert"])
def test_squads_questions_are_independent_and_answered_by_id(tmp_path, reader):
    data, out = saved(tmp_path / "data", squad_file(a=["raft"], b=[], c=["May"])), tmp_path / "out"
    assert [len(each.turns) for each in sources.load(data).conversations] == [1, 1, 1]
    options = "--data", data, "--predictions", out, "--set=answers.unknown_threshold=-1e9"
    shown = grmr("eval", STORED / f"{reader}-bundle-2", *options).stdout
    assert json.loads(out.read_text()) == dict.fromkeys("abc", "")
    assert shown.splitlines()[2].split() == ["no_answer", "100.0", "100.0", "1"]


def test_a_file_that_could_be_either_is_squad_and_says_so(tmp_path, caplog):
    file = squad_file(None, a=["raft"], b=["May"])
    assert sources.load(saved(tmp_path / "data", file)).layout == "squad1"
    assert "give each an id" in caplog.text
    file["data"][0]["paragraphs"][0]["id"] = "raft"
    assert sources.load(saved(tmp_path / "data", file)).layout == "quac"


def columns(records, **keys):
    return {new: [each[old] for each in records] for new, old in keys.items()}


def exported_coqa():
    file = coqa_file()
    rows = []
    for number, story in enumerate(file["data"], start=1):
        story.update(id=number, additional_answers={})
        names = {"input_text": "input_text", "answer_start": "span_start", "answer_end": "span_end"}
        asked = [each["input_text"] for each in story["questions"]]
        row = {"questions": asked, "answers": columns(story["answers"], **names)}
        rows.append(row | {key: story[key] for key in ("source", "story")})
    return file, rows


def exported_quac():
    dialog = (file := quac_file())["data"][0]["paragraphs"][0]
    names, questions = {"texts": "text", "answer_starts": "answer_start"}, dialog["qas"]
    answers = [columns(each["answers"], **names) for each in questions]
    row = {
        "dialogue_id": dialog["id"],
        "context": dialog["context"],
        **columns(questions, turn_ids="id", questions="question"),
        "followups": [2, 2, 2],  # Maybe.
        "yesnos": [2, 1, 2],
        "answers": columns(answers, texts="texts", answer_starts="answer_starts"),
        "orig_answers": columns([each["orig_answer"] for each in questions], **names),
    }
    return file, [row]


def exported_squad():
    file = squad_file(a=["raft", "a raft"], b=[])
    names = {"text": "text", "answer_start": "answer_start"}
    questions = file["data"][0]["paragraphs"][0]["qas"]
    return file, [
        q | {"context": STORY, "answers": columns(q["answers"], **names)} for q in questions
    ]


@pytest.mark.parametrize("make", [exported_coqa, exported_quac, exported_squad])
def test_an_export_of_datasets_reads_as_the_official_file(tmp_path, make):
    file, rows = make()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "parquet")
    expected = sources.load(saved(tmp_path / "official", file))
    assert sources.load(saved_lines(tmp_path / "lines", rows)) == expected
    assert sources.load(str(tmp_path / "parquet")) == expected
    (tmp_path / "parquet").write_bytes((tmp_path / "parquet").read_bytes()[:-20])
    with pytest.raises(UserError, match="damaged Parquet"):
        sources.load(str(tmp_path / "parquet"))


PASSAGE = 'Nora said, "Row; now."\nThey left in May.'
ROWS = [
    ["Passage", "Question", "Answer", "Answer 2"],
    [PASSAGE, "Who spoke?", "Nora", ""],
    [PASSAGE, "When, then?", "in May", "May"],
    [STORY, "What?", "a raft", ""],
]


def sheet(tmp_path, rows, above="", **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    (tmp_path / "sheet").write_text(above + text.getvalue(), "utf-8-sig", newline="")
    return sources.load(str(tmp_path / "sheet"))


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (ROWS, {}),
        (ROWS, {"delimiter": ";", "above": "sep=;\r\nMy questions;;\r\n\r\n"}),
        (ROWS, {"delimiter": "\t", "quoting": csv.QUOTE_ALL}),
        ([*ROWS[:2], [f" {PASSAGE} ", *ROWS[2][1:]], ROWS[3]], {}),
        ([*ROWS[:2], ["", *ROWS[2][1:]], [""] * 4, ROWS[3][:3]], {}),
    ],
)
def test_a_spreadsheet(tmp_path, rows, options):
    first = [{"question": q, "answer": [*answers]} for _, q, *answers in ROWS[1:3]]
    second = [{"question": "What?", "answer": "a raft"}]
    records = {"passage": PASSAGE, "turns": first}, {"passage": STORY, "turns": second}
    assert sheet(tmp_path, rows, **options) == sources.load(saved_lines(tmp_path / "own", records))


def test_a_spreadsheets_ids_and_turns_group_its_rows(tmp_path):
    def sizes(column, *cells):
        rows = [[column, "context", "question"], *([cell, STORY, "?"] for cell in cells)]
        return [len(each.turns) for each in sheet(tmp_path, rows).conversations]

    assert sizes("Conversation ID", "a", "b", "a") == sizes("turn", 1, 2, 1) == [2, 1]
    with pytest.raises(UserError, match="line 4: turn 2 is out of order"):
        sizes("turn", 1, 3, 2)
    with pytest.raises(UserError, match="line 2 has more cells"):
        sheet(tmp_path, [["passage", "question"], ["Nora built", " a raft.", "What?"]])


def own(passage, *turns):
    return [{"passage": passage, "turns": [{"question": q, "answer": a} for q, a in turns]}]


@pytest.mark.parametrize(
    ("marked", "turns"),
    [
        ("It weighs 2,300 kg, and its keel [300 kg].", [("How much?", "300 kg")]),
        ("Of 3.5 miles she rowed [3].", [("How many?", "3")]),
        ("The rafters fell on the [raft].", [("On what?", "raft")]),
        ("Twenty-two came and [two] left.", [("How many?", "two")]),
        ("She built it in [May].", [("When?", "may!")]),
        ("她住在[北京]。", [("哪里", "北京")]),
        (
            "The oar is red. It rained. The new sail is [red].",
            [("What colour is the sail?", "red")],
        ),
        (
            "Bo is six. It rained. It hailed. It snowed. Then came Nora. She is [six].",
            [("Who came?", "Nora"), ("How old?", "six")],
        ),
    ],
)
def test_an_answer_without_offsets_is_placed(tmp_path, marked, turns):
    passage = marked.replace("[", "").replace("]", "")
    *_, last = sources.load(saved_lines(tmp_path / "data", own(passage, *turns))).turns()
    assert (last.answer.start, last.answer.end) == (marked.index("["), marked.index("]") - 1)


def test_guessed_places_are_counted(tmp_path, caplog):
    records = own("A raft, a raft and an oar.", ("?", "raft"), ("?", "oar"), ("?", "a sail"))
    sources.load(saved_lines(tmp_path / "data", records), report=True)
    ambiguous, not_found = caplog.messages
    assert "1 answers without offsets stand in several" in ambiguous and "'1#1'" in ambiguous
    assert "1 answers without offsets are not found" in not_found and "'1#3'" in not_found


@pytest.mark.parametrize(
    ("there", "given", "shift"),
    [
        ("in\u00a0May", "in May", 0),
        ("in\n May", "In May ", 0),
        ("Nora\u2019s cafe\u0301", "Nora's caf\u00e9", 0),
        ("in May", " in May", -1),
        ("in May", "in May", 2),
    ],
)
def test_a_harmless_difference_at_an_offset(tmp_path, there, given, shift):
    passage, start = f"It was {there} then.", 7 + shift
    file = squad_file("1.1", passage, q=[given])
    file["data"][0]["paragraphs"][0]["qas"][0]["answers"][0]["answer_start"] = start
    (records := own(passage, ("?", given)))[0]["turns"][0]["start"] = start
    for data in saved(tmp_path / "squad", file), saved_lines(tmp_path / "own", records):
        [turn] = sources.load(data).turns()
        assert turn.answer.text.strip() == passage[turn.answer.start : turn.answer.end].strip()
        assert turn.answer.text.strip() == there and turn.references == (given,)


def test_a_refusal_counts_all_faults_and_predict_checks_no_answer(tmp_path):
    turns = [{"question": "?", "answer": "raft", "start": 40}]
    records = [{"passage": STORY, "turns": turns}] * 8
    records[7] = records[7] | {"turns": [{"question": "?", "answer": {"text": "raft"}}]}
    data = saved_lines(tmp_path / "data", records)
    message = grmr("score", "--data", data, "--human", status=2).stderr
    assert "8 faults" in message and "line 5" in message and "and 3 more" in message
    said = grmr("predict", STORED / "grmr-bundle-2", "--data", data, "--out", "-").stdout
    assert len(said.splitlines()) == 8


def test_an_impossible_question_in_quacs_layout(tmp_path):
    question = {"id": "C_q#0", "question": "Who?", "answers": [], "is_impossible": True}
    file = {"data": [{"paragraphs": [{"context": STORY, "qas": [question]}]}]}
    [turn] = sources.load(saved(tmp_path / "data", file)).turns()
    assert turn.answer == Answer("CANNOTANSWER", Kind.UNKNOWN)
