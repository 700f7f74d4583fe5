import json

import pytest
from samples import STORY, coqa_file, quac_file, saved

from grmr_jax.data import sources, synthetic
from grmr_jax.data.conversations import Answer, Dataset, Kind, Turn
from grmr_jax.errors import UserError


def test_coqa_layout(tmp_path):
    dataset = sources.load(saved(tmp_path / "c.json", coqa_file()))
    assert [each.domain for each in dataset.conversations] == ["children_stories", "reddit"]
    first, second, third = dataset.conversations[0].turns
    gold = Answer("a raft", Kind.SPAN, 0, 17)
    assert first == Turn("raft#1", "What did Nora build?", gold, ("a raft", "raft in May"))
    assert second.answer.kind is Kind.NO
    assert third.answer == Answer("unknown", Kind.UNKNOWN)
    assert Dataset.from_json(dataset.to_json()) == dataset


def test_quac_layout(tmp_path):
    [dialog] = sources.load(saved(tmp_path / "q.json", quac_file())).conversations
    assert dialog.passage == STORY
    assert dialog.turns[0].answer == Answer("a raft", Kind.SPAN, 11, 17, "x", "m")
    assert dialog.turns[0].references == ("a raft", "built a raft")
    assert dialog.turns[2].answer == Answer("CANNOTANSWER", Kind.UNKNOWN, None, None, "x", "m")


@pytest.mark.parametrize("make", [coqa_file, quac_file])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, make):
    text = json.dumps(make(), indent=2, sort_keys=True, ensure_ascii=False)
    (path := tmp_path / "my data.JSON").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert sources.load(str(path)) == sources.load(saved(tmp_path / "clean.json", make()))


def story(file):
    return file["data"][0]


def dialog(file):
    return file["data"][0]["paragraphs"][0]


@pytest.mark.parametrize(
    ("make", "spoil", "message"),
    [
        (coqa_file, lambda f: f["data"][1].pop("story"), r"record 2, at \['story'\]: Field req"),
        (coqa_file, lambda f: story(f)["questions"].reverse(), "'raft' has its turns out of order"),
        (coqa_file, lambda f: story(f)["answers"].pop(), "'raft' don't match its turns"),
        (coqa_file, lambda f: story(f).update(id="fair"), "conversation 'fair' 2 times"),
        (
            coqa_file,
            lambda f: story(f).update(story=" ", answers=[]),
            "'raft': the passage is blank",
        ),
        (coqa_file, lambda f: f["data"].clear(), "no questions"),
        (coqa_file, lambda f: f.pop("data"), "in no known layout"),
        (
            quac_file,
            lambda f: dialog(f)["qas"][0]["orig_answer"].update(answer_start=3),
            "isn't at",
        ),
        (quac_file, lambda f: dialog(f)["qas"][0].update(id="C_raft_q#1"), "q#1' 2 times"),
    ],
)
def test_a_faulty_file_is_named_with_its_fault(tmp_path, make, spoil, message):
    spoil(file := make())
    with pytest.raises(UserError, match=f"(?s)bad.json.*{message}"):
        sources.load(saved(tmp_path / "bad.json", file))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"data": [', "not valid JSON"),
        ("{}".encode("utf-16"), "not UTF-8"),
        (b"[" * 10**6, "nesting"),
    ],
    ids=["cut short", "utf-16", "deep"],
)
def test_an_unreadable_file(tmp_path, content, message):
    (tmp_path / "bad.json").write_bytes(content)
    with pytest.raises(UserError, match=message):
        sources.load(str(tmp_path / "bad.json"))


@pytest.mark.parametrize(
    ("make", "first_record"),
    [
        (coqa_file, {"id": "raft", "turn_id": 1, "answer": "a raft"}),
        (
            quac_file,
            {
                "qid": ["C_raft_q#0", "C_raft_q#1", "C_raft_q#2"],
                "best_span_str": ["a raft", "She didn't sail it", "CANNOTANSWER"],
                "yesno": ["x", "n", "x"],
                "followup": ["m", "m", "m"],
            },
        ),
    ],
)
def test_predictions_are_written_in_the_official_format(tmp_path, make, first_record):
    dataset, path = sources.load(saved(tmp_path / "data.json", make())), tmp_path / "out"
    gold = {turn.id: turn.answer for turn in dataset.turns()}
    sources.write_predictions(path, dataset, gold)
    written = json.loads(path.read_text())
    assert (written[0] if make is coqa_file else written) == first_record
    read = sources.read_predictions(path, dataset)
    assert {key: a.text for key, a in read.items()} == {key: a.text for key, a in gold.items()}


@pytest.mark.parametrize(("ids", "message"), [(["x"], "answers none"), (["raft"] * 2, "2 times")])
def test_predictions_that_would_mislead_are_refused(tmp_path, ids, message):
    dataset = sources.load(saved(tmp_path / "data.json", coqa_file()))
    saved(tmp_path / "p.json", [{"id": each, "turn_id": 1, "answer": "raft"} for each in ids])
    with pytest.raises(UserError, match=message):
        sources.read_predictions(tmp_path / "p.json", dataset)


def test_demo_data_is_unseen_and_its_follow_ups_mean_the_person_last_named():
    train, test = sources.load("demo:train"), sources.load("demo:test")
    assert not {c.passage for c in train.conversations} & {c.passage for c in test.conversations}
    assert sources.load("demo:test[:3]").conversations == test.conversations[:3]
    for conversation in test.conversations:
        for turn in conversation.turns:
            if not synthetic.is_follow_up(turn):
                [person] = set(turn.question.split()) & set(synthetic.NAMES.split())
            if turn.answer.kind is Kind.SPAN:
                sentence = conversation.passage[: turn.answer.end].split(". ")[-1]
                assert sentence.startswith(person) and sentence.endswith(turn.answer.text)
