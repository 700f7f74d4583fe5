"""Files as people save them, faults that would give a wrong score in silence, and limits."""

import json
import os
import subprocess
import sys
import zipfile

import pytest
from commands import grmr
from samples import STORED, STORY, coqa_file, own_file, quac_file, saved, saved_lines

import grmr_jax
from grmr_jax import cache, limits
from grmr_jax.data import sources
from grmr_jax.errors import UserError
from grmr_jax.runs.config import load_config
from grmr_jax.text import vectors

BUNDLE = STORED / "grmr-bundle-1"


def story(file):
    return file["data"][0]


def dialog(file):
    return file["data"][0]["paragraphs"][0]


def test_numbers_as_ids_and_extra_keys(tmp_path):
    file = coqa_file()
    story(file).update(id=12, notes={"by": ["me"]})
    said = saved(tmp_path / "said", [{"id": 12, "turn_id": "1", "answer": "raft in May", "p": 1}])
    options = "--data", saved(tmp_path / "data", file), "--predictions", said, "--json"
    scores = json.loads(grmr("score", *options).stdout)
    assert (scores["missing"], scores["em"]) == (5, pytest.approx(50 / 6))


def test_quac_from_elsewhere_lacks_what_is_optional(tmp_path):
    questions = [{"id": 1, "question": "What?", "answers": [{"text": "a raft"}]}]
    questions += [{"id": 2, "question": "Who?", "answers": None, "orig_answer": {"text": "Nora"}}]
    file = {"data": [{"paragraphs": [{"id": "raft", "context": STORY, "qas": questions}]}]}
    [read] = sources.load(saved(tmp_path / "data", file)).conversations
    assert (read.passage, [turn.references for turn in read.turns]) == (
        STORY,
        [("a raft",), ("Nora",)],
    )


@pytest.mark.parametrize("reader", ["grmr", "bert"])
def test_official_test_files_have_no_answers(tmp_path, reader):
    coqa, quac = coqa_file(), quac_file()
    for each in coqa["data"]:
        each.update(answers=None, additional_answers=None)
    dialog(quac)["qas"] = [{k: each[k] for k in ("id", "question")} for each in dialog(quac)["qas"]]
    for file, count in (coqa, 6), (quac, 3):
        data, said = saved(tmp_path / "data", file), tmp_path / "said"
        grmr("predict", STORED / f"{reader}-bundle-1", "--data", data, "--out", said)
        assert len(sources.read_predictions(said, sources.load(data))) == count
        assert "has no answer" in grmr("score", "--data", data, "--human", status=2).stderr


def test_paths_with_spaces_and_tildes(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    saved_lines(tmp_path / "my data.JSONL", own_file())
    (tmp_path / "a model").symlink_to(BUNDLE)
    (tmp_path / "~notes").write_text(STORY)
    (tmp_path / "my run.YML").write_text("train:\r\n  learning_rate: 1e-3", encoding="utf-8-sig")
    grmr("predict", "~/a model", "--data", "~/my data.JSONL", "--out", "~/new/my answers")
    scored = grmr("score", "--data", "~/my data.JSONL", "--predictions", "~/new/my answers")
    assert scored.stdout.endswith(" 8\n")
    grmr("chat", "~/a model", "--passage", "~notes", input="/save ~/my state")
    grmr("chat", "~/a model", "--resume", "~/my state", input="")
    assert load_config("~/my run.YML").train.learning_rate == 0.001


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_another_encoding_is_named(tmp_path, encoding):
    text = json.dumps(coqa_file(), ensure_ascii=encoding != "cp1252")
    (tmp_path / "data").write_text(text, encoding)
    assert (
        "Save it as UTF-8" in grmr("score", "--data", tmp_path / "data", "--human", status=2).stderr
    )


@pytest.mark.parametrize(
    ("make", "spoil", "message"),
    [
        (quac_file, lambda f: dialog(f)["qas"].reverse(), "q#2' stands before .*q#1"),
        (
            coqa_file,
            lambda f: story(f)["answers"][0].update(span_text="raft"),
            "answer 1 don't mark",
        ),
        (coqa_file, lambda f: story(f)["answers"][1].update(span_end=999), "answer 2 don't mark"),
    ],
)
def test_turns_and_offsets_that_would_mislead(tmp_path, make, spoil, message):
    spoil(file := make())
    with pytest.raises(UserError, match=message):
        sources.load(saved(tmp_path / "data", file))


def test_predictions_for_another_file(tmp_path):
    data = saved_lines(tmp_path / "data", own_file())

    def score(question, **options):
        said = [{"id": each, "turns": [{"question": question, "answer": "May"}]} for each in (7, 8)]
        return grmr(
            "score",
            "--data",
            data,
            "--predictions",
            saved_lines(tmp_path / "said", said),
            **options,
        )

    assert "answers 'Why?', but the data asks 'When?'" in score("Why?", status=2).stderr
    shown = score("When?").stdout
    assert "7 of 8 turns have no prediction" in shown and "1 predictions are for no" in shown


def test_a_key_that_stands_twice_in_a_config(tmp_path):
    (tmp_path / "c").write_text("train:\n  epochs: 2\ntrain:\n  seed: 1\n")
    with pytest.raises(UserError, match=r'(?s)duplicate key "train".*line 3'):
        load_config(str(tmp_path / "c"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("at home 0.5 0.25\nroute 66 1.5 2.5", {"at home": [0.5, 0.25], "route 66": [1.5, 2.5]}),
        ("\n2 2 \n1 2 3 \r2 4 5 \n", {"1": [2, 3], "2": [4, 5]}),
        ("the 0.5 0.25\nof 1.5 2.5 3.5\n", "line 2: expected a word and 2"),
        ("the 1 2\nof 1 2 3\n", "line 2: expected a word and 2"),
        ("3 2\nthe 1 2\nof 3 4\n", "holds 2 vectors, and its first line says 3"),
    ],
)
def test_vectors(tmp_path, text, expected):
    with zipfile.ZipFile(path := tmp_path / "V.ZIP", "w") as archive:
        for name in "a/v.txt", ".DS_Store", "__MACOSX/._v.txt":
            archive.writestr(name, text)
    if isinstance(expected, dict):
        assert vectors.load(str(path))(list(expected)).tolist() == list(expected.values())
    else:
        with pytest.raises(UserError, match=expected):
            vectors.load(str(path))


@pytest.mark.parametrize("damage", [b"mmm", b"", None])
def test_a_damaged_cache_is_built_again(empty_cache, damage):
    def folder():
        return cache.cached("test", 1, lambda new: (new / "file").write_bytes(b"abc"))

    file = folder() / "file"
    file.unlink() if damage is None else file.write_bytes(damage)
    assert (folder() / "file").read_bytes() == b"abc"


def test_two_processes_fill_one_cache(empty_cache):
    code = """
import time
from grmr_jax import cache
def build(folder):
    for letter in "abcde":
        with (folder / "file").open("a") as file:
            file.write(letter)
        time.sleep(0.1)
    print("built")
print((cache.cached("test", 1, build) / "file").read_text())"""
    both = [subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) for _ in "ab"]
    said = b"".join(each.communicate()[0] for each in both)
    assert sorted(said.split()) == [b"abcde", b"abcde", b"built"]


def line(passage=STORY, question="Who?", answer="Nora", turns=1):
    turn = {"question": question, "answer": answer}
    return json.dumps({"id": 1, "passage": passage, "turns": [turn] * turns})


def laughs(levels):
    rows = (f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, levels))
    return "\n".join(["a0: &a0 ha", *rows])


@pytest.mark.parametrize(
    ("limit", "make"),
    [
        (limits.PASSAGE, lambda size: line(passage="a" * size)),
        (limits.QUESTION, lambda size: line(question="a" * size)),
        (limits.ANSWER, lambda size: line(answer="a" * size)),
        (limits.REFERENCES, lambda size: line(answer=["a"] * size)),
        (limits.TURNS, lambda size: line(turns=size)),
        (
            limits.NESTING,
            lambda size: f'{line()[:-1]}, "x": {"[" * (size - 1)}{"]" * (size - 1)}}}',
        ),
    ],
    ids=lambda each: getattr(each, "of", ""),
)
def test_data_at_a_limit_is_read_and_past_it_refused(tmp_path, limit, make):
    (data := tmp_path / "data").write_text(make(limit.most))
    assert len(sources.load(str(data)).conversations) == 1
    data.write_text(make(limit.most + 1))
    with pytest.raises(UserError, match=f"data.* more than {limit.most:,} {limit.unit}"):
        sources.load(str(data))


@pytest.mark.parametrize(
    ("limit", "text"),
    [
        (limits.CONFIG, "#" * 200_001),
        (limits.VALUES, laughs(20)),
        (limits.NESTING, "a: " + "[" * 65 + "]" * 65),
        (limits.NESTING, "a: " + "[" * 5000),
        (limits.NESTING, "&a [*a]"),
    ],
    ids=["size", "aliases", "nested", "open", "cycle"],
)
def test_a_config_past_a_limit(tmp_path, limit, text):
    (tmp_path / "c").write_text(text)
    assert (
        f"more than {limit.most:,} {limit.unit}" in grmr("train", tmp_path / "c", status=2).stderr
    )


def test_huge_files_are_refused_unread(tmp_path):
    (file := tmp_path / "bundle.json").touch()
    os.truncate(file, 2**36)  # All a hole, which takes no room.
    assert "500,000,000 bytes" in grmr("score", "--data", file, "--human", status=2).stderr
    with pytest.raises(UserError, match="50,000,000 bytes"):
        grmr_jax.load(tmp_path)
    with pytest.raises(UserError, match="line 1, has more than 1,000,000"):
        vectors.glove.convert(file, tmp_path / "table")


def test_grmr_refuses_too_many_tokens_before_it_reads_any():
    reader, passage = grmr_jax.load(BUNDLE), "a " * (limits.GRMR_TOKENS.most + 1)
    for call in lambda: reader.start(passage), lambda: reader.predict([(passage, ["Who?"])]):
        with pytest.raises(UserError, match="more than 24,576 tokens"):
            call()
    with pytest.raises(UserError, match="1,000 punctuation marks in a row"):
        reader.start("!" * 99_000)
