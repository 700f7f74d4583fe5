import bz2
import gzip
import re
import zipfile

import numpy as np
import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st
from samples import STORY

from grmr_jax.data.conversations import Answer, Kind
from grmr_jax.errors import UserError
from grmr_jax.text import pipelines, vectors
from grmr_jax.text.spans import gold_span
from grmr_jax.text.tokens import Tokenizer, exact_matches

GLOVE = "the 1 2\nParis 3 4\n. . . 5 6\nno\u00a0gap 7 8\nthe 9 9\n"


@pytest.fixture(scope="module")
def tokenizer():
    return Tokenizer("blank:en")


@given(st.text(st.sampled_from("aİß'.- \n\t\u00a0é\u0301😀語"), max_size=30))
def test_tokens_are_cut_from_the_text_at_their_offsets(tokenizer, text):
    [tokens] = tokenizer.passages([text])
    assert [text[start:end] for start, end in tokens.offsets] == tokens.words
    assert "".join(tokens.words) == "".join(text.split())


def test_matches_by_word_lower_case_and_lemma(tokenizer):
    [passage] = tokenizer.passages(["Nora Sails built rafts"])
    [question] = tokenizer.questions(["Did Nora build sails?"])
    matches = exact_matches(passage, question).astype(int).tolist()
    assert (matches[0], matches[1][:2], *matches[2:]) == ([1, 1, 1], [0, 1], [0, 0, 1], [0, 0, 0])


def test_tags_and_lemmas_come_from_the_pipeline(tmp_path):
    pipeline = spacy.blank("en")
    pipeline.add_pipe("tagger").add_label("NNP")
    pipeline.get_pipe("tagger").add_label("VBD")
    pipeline.add_pipe("lemmatizer", config={"mode": "lookup"})
    pipeline.add_pipe("ner").add_label("GPE")
    pipeline.initialize()
    # Rules stand in for training.
    pipeline.add_pipe("attribute_ruler").add([[{"ORTH": "left"}]], {"TAG": "VBD", "LEMMA": "go"})
    pipeline.get_pipe("attribute_ruler").add([[{"ORTH": "Paris"}]], {"TAG": "NNP"})
    ruler = pipeline.add_pipe("entity_ruler", config={"overwrite_ents": True})
    ruler.add_patterns([{"label": "GPE", "pattern": "Paris"}])
    pipeline.to_disk(tmp_path)

    tokenizer = Tokenizer(str(tmp_path))
    [passage], [question] = tokenizer.passages(["left Paris"]), tokenizer.questions(["go"])
    assert [tokenizer.pos_tags[tag] for tag in passage.pos] == ["VBD", "NNP"]
    assert tokenizer.ner_tags[passage.ner[1]] == "GPE"
    assert exact_matches(passage, question)[0].tolist() == [False, False, True]


def test_a_missing_or_partial_pipeline_is_an_error_with_the_command(tmp_path):
    with pytest.raises(UserError, match="python -m spacy download xx_absent_sm"):
        pipelines.fingerprint("xx_absent_sm")
    spacy.blank("en").to_disk(tmp_path)
    with pytest.raises(UserError, match="no tagger and no ner"):
        Tokenizer(str(tmp_path))
    with pytest.raises(UserError, match="spacy download en_core_web_lg"):
        vectors.load(str(tmp_path))(["the"])


@pytest.mark.parametrize(
    ("text", "rationale", "expected"),
    [
        ("a raft", "a raft", "a raft"),
        ("A raft!", "Nora built a raft in May", "raft"),
        ("built in May", "Nora built a raft in May", "built a raft in May"),
        ("She didn't", "She didn't sail it", "She didn't"),
        ("wellknown", "the well-known “Reed", "well-known"),
        ("spring", "n Ma", "in May"),
        ("May", "Nora built", "Nora built"),
        ("in may", None, "in May"),
        ("spring", None, None),
    ],
)
def test_gold_span(tokenizer, text, rationale, expected):
    [tokens] = tokenizer.passages([STORY])
    bounds = (STORY.index(rationale), STORY.index(rationale) + len(rationale)) if rationale else ()
    span = gold_span(STORY, tokens.offsets, Answer(text, Kind.SPAN, *bounds))
    assert (span and STORY[tokens.offsets[span[0], 0] : tokens.offsets[span[1], 1]]) == expected


@pytest.mark.parametrize("form", ["plain", "windows", "header", "zip"])
def test_glove(tmp_path, form):
    path = tmp_path / ("vectors.zip" if form == "zip" else "vectors.txt")
    if form == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("vectors.txt", GLOVE)
    elif form == "windows":
        path.write_text(GLOVE + "\n", encoding="utf-8-sig", newline="\r\n")
    else:
        path.write_text("5 2\n" * (form == "header") + GLOVE, encoding="utf-8")
    found = vectors.load(str(path))(["The", "Paris", "paris", ". . .", "no\u00a0gap"])
    assert found.tolist() == [[1, 2], [3, 4], [0, 0], [5, 6], [7, 8]]


@pytest.mark.parametrize("line", ["cut 1", "word 1 x", "word 1 nan"])
def test_a_faulty_glove_line_is_named(tmp_path, line):
    (tmp_path / "v.txt").write_text(f"the 1 2\n{line}\n")
    with pytest.raises(UserError, match=r"v\.txt, line 2"):
        vectors.load(str(tmp_path / "v.txt"))(["the"])


def test_missing_glove_gives_the_command():
    with pytest.raises(UserError, match=r"curl .*glove\.840B\.300d\.zip"):
        vectors.fingerprint("nowhere/glove.txt")


def test_vectors_from_a_pipeline(tmp_path):
    pipeline = spacy.blank("en")
    pipeline.vocab.set_vector("raft", np.array([1, 2, 3], np.float32))
    pipeline.to_disk(tmp_path)
    assert vectors.load(str(tmp_path))(["Raft", "oar"]).tolist() == [[1, 2, 3], [0, 0, 0]]


def test_random_vectors_belong_to_their_words():
    raft, oar = vectors.load("random:64")(["raft", "oar"])
    assert (raft != oar).any()
    np.testing.assert_array_equal(vectors.load("random:64")(["語", "Raft"])[1], raft)


def binary(text):
    rows = [line.split(" ") for line in text.splitlines()]
    vectors = (word.encode() + b" " + np.array(row, "<f4").tobytes() + b"\n" for word, *row in rows)
    return b"2 3\n" + b"".join(vectors)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("v.txt", lambda text: re.sub(r"(?<=[a-zé]) ", "\t", text).encode()),
        ("v.tsv", lambda text: text.replace(" ", "\t").encode()),
        ("v.txt", lambda text: text.replace(" ", "  ").encode()),
        ("v.vec", lambda text: f"3 3\n  7 8 9 \n{text}".encode()),  # A space is a word there.
        ("v.vec.gz", lambda text: gzip.compress(text.encode())),
        ("v.txt.bz2", lambda text: bz2.compress(text.encode())),
        ("v.bin", binary),
        ("v.bin.gz", lambda text: gzip.compress(binary(text))),
    ],
)
def test_vectors_as_other_tools_write_them(tmp_path, name, write):
    (tmp_path / name).write_bytes(write("Ada 0.5 1 2\ncafé 3 4 -5e0\n"))
    assert vectors.load(str(tmp_path / name))(["Ada", "café"]).tolist() == [[0.5, 1, 2], [3, 4, -5]]


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("v.csv", b"Ada,0.5,1\n", "parted by spaces or tabs"),
        ("v.kv", b"\x80\x04\x95gensim.models", "save_word2vec_format"),
        ("cc.en.bin", b"\xba\x16O/\x0c\0\0\0", r"its \.vec file"),
        ("v.txt", "café 1 2\n".encode("latin-1"), "Save it as UTF-8"),
    ],
)
def test_vectors_that_cannot_be_read_get_advice(tmp_path, name, content, advice):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=advice):
        vectors.load(str(tmp_path / name))


def test_a_tokenizer_keeps_no_new_word(monkeypatch):
    pipeline = pipelines.load("blank:en", "")
    monkeypatch.setattr(pipelines, "load", lambda *_, **__: pipeline)
    tokenizer, before = Tokenizer("blank:en"), len(pipeline.vocab.strings)
    [first], [second] = (tokenizer.questions([f"Quorble{n} zib"]) for n in (1, 2))
    assert exact_matches(first, second)[:, 0].tolist() == [False, True]
    assert len(pipeline.vocab.strings) == before
