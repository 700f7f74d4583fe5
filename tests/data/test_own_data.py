"""The project's JSON Lines."""

import json
import os
import threading

import pytest
from commands import grmr
from samples import STORY, own_file, saved_lines

from grmr_jax.data import sources
from grmr_jax.data.conversations import Answer, Dataset, Kind
from grmr_jax.errors import UserError
from grmr_jax.files import write_text


def load(tmp_path, records):
    return sources.load(saved_lines(tmp_path / "data.jsonl", records))


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, None),
        ({"answer": None}, None),
        ({"answer": " "}, None),
        ({"answer": "a raft"}, Answer("a raft", Kind.SPAN, 11, 17)),
        ({"answer": "a"}, Answer("a", Kind.SPAN, 11, 12)),  # Not the last letter of "Nora".
        ({"answer": "a", "start": 3}, Answer("a", Kind.SPAN, 3, 4)),
        ({"answer": "May", "end": 24}, Answer("May", Kind.SPAN, 21, 24)),
        ({"answer": ["Nora", "she"], "start": 0, "end": 4}, Answer("Nora", Kind.SPAN, 0, 4)),
        ({"answer": "her raft"}, Answer("her raft")),
        ({"answer": 1999}, Answer("1999")),
        ({"answer": "Yes.", "start": 0, "end": 17}, Answer("Yes.", Kind.YES, 0, 17)),
        ({"answer": "CANNOTANSWER"}, Answer("unknown", Kind.UNKNOWN)),
    ],
)
def test_answers(tmp_path, given, expected):
    [turn] = load(
        tmp_path, [{"id": 1, "passage": STORY, "turns": [{"question": "?", **given}]}]
    ).turns()
    assert turn.answer == expected


def test_ids_and_references_survive_the_cache(tmp_path):
    dataset = load(tmp_path, own_file())
    assert [each.id for each in dataset.conversations] == ["raft", 7]
    assert next(dataset.turns()).references == ("a raft", "raft in May")
    assert Dataset.from_json(dataset.to_json()) == dataset


def test_a_file_as_people_save_it(tmp_path):
    records = own_file()
    records[0]["passage"] += "\u2028Fin."
    lines = (json.dumps(each | {"note": 1}, ensure_ascii=False, sort_keys=True) for each in records)
    (path := tmp_path / "my data.TXT").write_text(
        "\n" + "\n\n".join(lines), encoding="utf-8-sig", newline="\r\n"
    )
    assert sources.load(str(path)) == load(tmp_path, records)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda r: r[1].pop("passage"), r"line 2, at \['passage'\]: Field required"),
        (lambda r: r[1].update(id="raft"), "conversation 'raft' 2 times"),
        (lambda r: r[0]["turns"][0].update(start=3), "turn 1 is 'a raft', but .* mark 'a buil'"),
        (lambda r: r[0].update(passage="a \ud83d"), "surrogate"),
        (lambda r: r.clear(), "no questions"),
    ],
)
def test_faults_are_named(tmp_path, spoil, message):
    spoil(records := own_file())
    with pytest.raises(UserError, match=message):
        load(tmp_path, records)


@pytest.mark.parametrize("records", [own_file(), own_file()[:1]])
def test_json_over_many_lines(tmp_path, records):
    value = records if len(records) > 1 else records[0]
    (tmp_path / "data.json").write_text(json.dumps(value, indent=1))
    assert sources.load(str(tmp_path / "data.json")) == load(tmp_path, records)


def test_without_ids_conversations_and_predictions_go_by_their_order(tmp_path):
    records = [{key: each[key] for key in ("passage", "turns")} for each in own_file()]
    assert [each.id for each in load(tmp_path, records).conversations] == [1, 2]
    said = [{"turns": []}, {"turns": [{"answer": "May"}]}]
    assert scored(tmp_path, records, said)["em"] == 100 / 8


def scored(tmp_path, records, said):
    data, said = saved_lines(tmp_path / "data", records), saved_lines(tmp_path / "said", said)
    return json.loads(grmr("score", "--data", data, "--predictions", said, "--json").stdout)


@pytest.mark.parametrize(
    ("gold", "said", "f1"),
    [
        ("CANNOTANSWER", "CANNOTANSWER", 100),
        ("unknown", "CANNOTANSWER", 100),
        ("cannotanswer", "Unknown.", 100),
        ("a raft", "CANNOTANSWER", 0),
        (["a raft", "the Reed Fair"], "Reed Fair", 100),
        (["May", "a raft", "built a raft in May"], "Nora built a raft", 100 * 4 / 7),
    ],
)
def test_the_best_of_several_answers_counts(tmp_path, gold, said, f1):
    record = {"id": 1, "passage": STORY, "turns": [{"question": "?", "answer": gold}]}
    scores = scored(tmp_path, [record], [{"id": 1, "turns": [{"answer": said}]}])
    assert scores["f1"] == pytest.approx(f1)


def test_scoring(tmp_path):
    data = saved_lines(tmp_path / "data.jsonl", own_file())
    said = [{"id": 7, "turns": [{"answer": "in May"}, {"answer": "Reed Fair"}]}]
    options = "--data", data, "--predictions", saved_lines(tmp_path / "said.jsonl", said), "--json"
    scores = json.loads(grmr("score", *options).stdout)
    assert (scores["turns"], scores["missing"], scores["em"]) == (8, 6, 100 / 8)
    assert scores["f1"] == pytest.approx(100 * (2 / 3 + 1) / 8)


def test_a_pipe_or_a_link_is_written_through_and_not_replaced(tmp_path):
    pipe, link, heard = tmp_path / "pipe", tmp_path / "link", []
    os.mkfifo(pipe)
    listener = threading.Thread(target=lambda: heard.append(pipe.read_text()), daemon=True)
    listener.start()
    write_text(pipe, "one")
    listener.join(5)
    link.symlink_to(tmp_path / "target")
    write_text(link, "two")
    assert heard == ["one"] and link.is_symlink() and link.read_text() == "two"
