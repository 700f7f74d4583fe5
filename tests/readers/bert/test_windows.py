from dataclasses import replace
from functools import cache

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import ENCODERS, bert_type

from grmr_jax.data.conversations import Answer, Conversation, Dataset, Kind, Turn
from grmr_jax.data.plan import Shape
from grmr_jax.layers.pointer import KINDS
from grmr_jax.readers.bert.config import BertConfig
from grmr_jax.readers.bert.history.methods import METHODS, chosen_methods
from grmr_jax.readers.bert.windows import NO_ANSWER, Transcript, by_turn, report_cuts
from grmr_jax.text.encoders import read_tokenizer
from grmr_jax.text.windows import cut_windows

SHAPE = Shape(64, 1, 1)
VOCABULARY = (ENCODERS / "bert/vocab.txt").read_text().split()
ALPHABET = " ".join("abcdefghijklmnopqrstuvwxyz")  # A piece for each word.


@cache
def tokenizer(family):
    return read_tokenizer(ENCODERS / family)


def transcript(passage, turns, family="bert", **settings):
    config = BertConfig(**{"window": 64, "question_tokens": 12, "stride": 16} | settings)
    [pieces] = tokenizer(family).passages([passage])
    methods = chosen_methods(config, tokenizer(family))
    return Transcript(Conversation("", passage, turns), pieces, config, tokenizer(family), methods)


def span(passage, start, end):
    return Answer(passage[start:end], Kind.SPAN, start, end)


def letters(*answers):
    """Question n is the digit n, and its answer some letters of the alphabet."""
    return tuple(
        Turn(str(n), str(n), span(ALPHABET, start := ALPHABET.index(text), start + len(text)))
        for n, text in enumerate(answers, 1)
    )


def last_window(history, turns, **settings):
    *_, [window] = transcript(ALPHABET, turns, history=history, **settings).with_gold_history()
    return window


def spelled(ids):
    return "".join(VOCABULARY[each] for each in ids if each)


def target_text(window):
    start, end = window.targets[0, :2] - len(KINDS)
    return window.passage[window.offsets[start, 0] : window.offsets[end, 1]]


@given(st.integers(1, 300), st.integers(1, 60), st.integers(1, 90))
def test_windows_cover_every_token(length, room, stride):
    windows = [range(length)[part] for part in cut_windows(length, room, stride)]
    assert set().union(*windows) == set(range(length))
    assert all(len(window) == room and window[-1] < length - 1 for window in windows[:-1])
    assert all(np.diff([window[0] for window in windows]) == min(stride, room))


WORDS = ["the", "İz", "e\u0301a", "🙂", "漢", "[SEP]", "</s>", "<1>", "CANNOTANSWER", "ß,", "x9"]
GAPS = [" ", "  ", "\n", "\u00a0", "\t "]
words = st.lists(st.tuples(st.sampled_from(WORDS), st.sampled_from(GAPS)), min_size=1, max_size=40)


@pytest.mark.parametrize("family", ["bert", "roberta"])
@given(words, st.data(), st.integers(1, 70), st.sampled_from(["none", "markers", "phqa"]))
def test_every_span_maps_back_to_its_characters(family, words, data, stride, history):
    passage = "".join(word + gap for word, gap in words)
    starts = np.cumsum([0, *(len(word + gap) for word, gap in words)]).tolist()
    chosen = data.draw(st.lists(st.integers(0, len(words) - 1), min_size=1, max_size=3))
    turns = tuple(
        Turn("", "what?", span(passage, starts[n], starts[n] + len(words[n][0]))) for n in chosen
    )
    own = transcript(passage, turns, family, stride=stride, history=history)
    frame = tokenizer(family).frame
    for turn, windows in zip(turns, own.with_gold_history(), strict=True):
        seen = np.concatenate([window.text().sources for window in windows])
        assert set(seen[seen >= 0]) == set(range(len(own.pieces.ids)))
        for window in windows:
            assert len(window.text().ids) == window.shape.tokens <= 64
            assert np.isin(window.text().ids, np.concatenate(frame)).sum() == frame.size
        found = {target_text(window) for window in windows if window.target != NO_ANSWER}
        if stride <= 16:  # Windows that overlap less can cut a word in two.
            assert found == {turn.answer.text}
        assert windows[0].target != NO_ANSWER and turn.answer.text.startswith(found.pop())


@pytest.mark.parametrize("method", METHODS)
@given(
    st.text("abcdefg", min_size=4, max_size=4),
    st.text("uvwxyz", min_size=4, max_size=4),
    st.integers(0, 3),
)
def test_no_method_sees_the_current_or_a_later_answer(method, first, second, now):
    def inputs(answers):
        own = transcript(ALPHABET, letters(*answers), history=method)
        return [
            np.concatenate(list(map(np.ravel, jax.tree.leaves(window.inputs(SHAPE)))))
            for [window] in own.with_gold_history()
        ]

    changed = [
        (a != b).any()
        for a, b in zip(inputs(first), inputs(first[:now] + second[now:]), strict=True)
    ]
    assert not any(changed[: now + 1])
    assert changed[now + 1 :][:1] in ([], [method != "none"])


TURNS = letters("a b", "d", "b c", "z")


@pytest.mark.parametrize(
    ("history", "settings", "start"),
    [
        ("none", {}, "[CLS]4[SEP]abc"),
        ("phqa", {}, "[CLS]2d3bc4[SEP]abc"),
        ("phqa", {"question_tokens": 3}, "[CLS]bc4[SEP]abc"),
        ("pha", {}, "[CLS]dbc4[SEP]abc"),
        ("pha", {"history_turns": 3}, "[CLS]abdbc4[SEP]abc"),
        ("markers", {}, "[CLS]4[SEP]<3>a<1>b<3>c<1><2>d<2>ef"),
        (["markers", "pha"], {"history_turns": 1}, "[CLS]bc4[SEP]a<1>bc<1>def"),
    ],
)
def test_what_a_method_writes(history, settings, start):
    window = last_window(history, TURNS, **settings)
    assert spelled(window.text().ids).startswith(start)
    assert target_text(window) == "z"


def test_what_a_method_hands_its_layer():
    names = ["hae", "poshae", "att_phqa", "att_pha", "impfeat"]
    inputs = last_window(names, TURNS, turn_tokens=2).inputs(SHAPE)
    assert inputs.history["hae"][:9].tolist() == [0, 0, 0, 2, 2, 2, 2, 1, 1]
    assert inputs.history["poshae"][:9].tolist() == [0, 0, 0, 4, 2, 2, 3, 1, 1]
    assert spelled(inputs.history["att_phqa"].ids[0]) == "43bc2d"
    assert spelled(inputs.history["att_pha"].ids[0]) == "4bcdab"
    assert list(map(spelled, inputs.history["impfeat"][0].ids)) == ["3b", "2d", "1a", ""]
    assert inputs.segments[:5].tolist() == [0, 0, 0, 1, 1]
    assert (inputs.mask.sum(), inputs.in_passage.sum()) == (30, 26)


def test_a_long_question_keeps_its_start_and_drops_all_history():
    turns = (*TURNS[:3], replace(TURNS[3], question="9 8 7 6 5"))
    window = last_window("phqa", turns, question_tokens=3)
    assert spelled(window.text().ids).startswith("[CLS]987[SEP]")


@pytest.mark.parametrize(
    ("settings", "report"),
    [
        ({}, None),
        ({"history": "phqa", "question_tokens": 4}, "Histories/model.question_tokens: 2"),
        ({"history": "impfeat", "turn_tokens": 4}, "Histories/model.turn_tokens: 1"),
        ({"history": "none", "question_tokens": 1}, "Questions/model.question_tokens: 1"),
        ({"history": "none", "question_tokens": 2, "window": 9}, "Gold spans/model.window: 1"),
    ],
)
def test_whatever_is_cut_is_counted(caplog, settings, report):
    first, second, third = letters("a b c", "f g h i j k", "z")
    own = transcript(ALPHABET, (first, second, replace(third, question="3 3")), **settings)
    list(own.with_gold_history())
    report_cuts([own])
    expected = [report.replace("/", " that are cut to fit ") + "."] if report else []
    assert caplog.messages == expected


def test_yes_is_the_target_only_where_its_rationale_is():
    turns = (Turn("", "?", Answer("yes", Kind.YES, 48, 51)),)
    [windows] = transcript(ALPHABET, turns, window=17, stride=13).with_gold_history()
    assert [(each.part.start, KINDS[each.target.start]) for each in windows] == [
        (13, Kind.YES),
        (0, Kind.UNKNOWN),
    ]


@pytest.mark.parametrize(("share", "least", "most"), [(0, 40, 40), (0.25, 90, 150), (1, 360, 360)])
def test_training_keeps_the_answers_window_and_a_share_of_the_rest(share, least, most):
    settings = {"window": 14, "question_tokens": 1, "stride": 2, "other_windows": share}
    reader_type = bert_type(**settings)
    dataset = Dataset("quac", (Conversation("", ALPHABET, letters(*"azzy" * 10)),))
    windows = reader_type.training_examples([reader_type.open(dataset)], seed=0)
    assert least <= len(windows) <= most
    assert len({each.turns[0].id for each in windows if each.target != NO_ANSWER}) == 40


def test_predicted_history_is_the_readers_own_and_is_batched():
    said = {"1": Answer("x", Kind.SPAN, 46, 47), "2": Answer("?", Kind.UNKNOWN)}
    both = [transcript(ALPHABET, turns, history="phqa") for turns in (TURNS[:3], TURNS[3:])]
    rounds = by_turn(both, lambda turn: said.get(turn.question, said["1"]))
    asked = [[spelled(window.prompt.lead[1:-1]) for window in windows] for windows in rounds]
    assert asked == [["1", "4"], ["1x2"], ["1x2?3"]]
