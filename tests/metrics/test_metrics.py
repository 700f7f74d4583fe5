import json
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from grmr_jax.data import sources
from grmr_jax.data.conversations import Answer, Conversation, Dataset, Turn
from grmr_jax.errors import UserError
from grmr_jax.metrics.overlap import words
from grmr_jax.metrics.scoring import score, score_humans

NONE = "CANNOTANSWER"


def dataset(layout, *dialogs, domain="news"):
    """From each turn's references. Turns are named "dialog.turn"."""
    return Dataset(
        layout,
        tuple(
            Conversation(
                str(d),
                "",
                tuple(Turn(f"{d}.{t}", "", None, tuple(texts)) for t, texts in enumerate(dialog)),
                domain,
            )
            for d, dialog in enumerate(dialogs)
        ),
    )


def said(**texts):
    return {f"{name[1]}.{name[2]}": Answer(text) for name, text in texts.items()}


def test_normalisation():
    assert words("The well-known “An” theatre, a BOAT.") == [
        "wellknown",
        "“",
        "”",
        "theatre",
        "boat",
    ]


@pytest.mark.parametrize(
    ("references", "answer", "f1", "em"),
    [
        (["red boat"], "The red boat.", 100, 100),
        (["red boat"], "red red", 50, 0),
        (["the"], "", 100, 100),
        (["red boat", "sail"], "red boat", 50, 50),
        (["red boat", "boat", "sail"], "red boat", 100 * (2 / 3 + 1 + 1) / 3, 100 * 2 / 3),
    ],
)
def test_coqa_turn(references, answer, f1, em):
    scores = score(dataset("coqa", [references]), said(t00=answer))
    assert (scores["f1"], scores["em"]) == pytest.approx((f1, em))


def test_coqa_counts_a_missing_prediction_and_takes_any_domain():
    scores = score(dataset("coqa", [["x"], ["y"]], domain="recipes"), said(t00="x"))
    assert (scores["f1"], scores["missing"]) == (50, 1)
    assert scores["domains"] == {"recipes": {"f1": 50, "em": 50, "turns": 2}}


def test_coqa_humans():
    scores = score_humans(dataset("coqa", [["red boat", "red boat", "boat"]]))
    assert (scores["f1"], scores["em"]) == pytest.approx((100 * (2 + 2 / 3) / 3, 100 * 2 / 3))
    with pytest.raises(UserError, match="single answer"):
        score_humans(dataset("coqa", [["boat"]]))


@pytest.mark.parametrize(
    ("references", "answer", "f1"),
    [
        ([NONE, "boat"], NONE, 100),
        ([NONE, "boat"], "boat", 0),
        ([NONE], "cannotanswer", 0),
        ([NONE, "boat", "boat"], NONE, 0),
        ([NONE, "boat", "boat"], "boat", 100),
        (["the"], "the", 0),
    ],
)
def test_quac_turn(references, answer, f1):
    assert score(dataset("quac", [references]), said(t00=answer))["f1"] == f1


def test_quac_filter_and_human_equivalence():
    disputed = ["boat", "sail"]
    data = dataset("quac", [["boat"], disputed], [["red boat", "boat"], disputed], [["red boat"]])
    scores = score(data, said(t00="boat", t01="oar", t10="boat", t20="boat"))
    # Turn 0.1 is filtered out. Turn 1.1 is as disputed, but counts since it has no prediction.
    total = 100 * (1 + 5 / 6 + 2 / 3)
    assert scores == pytest.approx(
        {
            "f1": total / 4,
            "unfiltered_f1": total / 5,
            "heq_q": 50,
            "heq_d": 100 / 3,
            "human_f1": 100 * (1 + 2 / 3 + 1) / 3,
            "unanswerable_accuracy": None,
            "turns": 5,
            "missing": 1,
            "extra": 0,
        }
    )


def test_scores_equal_the_official_scripts(real_data):
    cases = json.loads((real_data / "scoring/expected.json").read_text())
    assert cases
    for case in cases:
        data, official = sources.load(str(real_data / case["data"])), case["scores"]
        if case["predictions"]:
            ours = score(data, sources.read_predictions(real_data / case["predictions"], data))
        else:
            ours = score_humans(data)
        if data.layout == "quac":
            ours["human_f1"] = round(ours["human_f1"], 1)
            assert {key: ours[key] for key in official} == pytest.approx(official, abs=1e-6)
            continue
        rows = {**ours, **ours["domains"], "overall": ours}
        for name, expected in official.items():
            row = rows.get(name, dict.fromkeys(expected, 0))
            assert {key: round(row[key], 1) for key in expected} == expected, (case, name)


TEXTS = st.lists(st.sampled_from(["raft", "Oar", "the", "sail,", "“é”", "-"]), max_size=4).map(
    " ".join
)


@given(TEXTS, st.lists(TEXTS, min_size=1, max_size=4), st.sampled_from(["coqa", "quac"]))
def test_f1_is_the_mean_best_overlap_with_each_reference_left_out(said, references, layout):
    def bag(text):
        kept = [word.strip(",-") for word in text.lower().split()]
        return [word for word in kept if word not in ("", "the")]

    def f1(reference):
        one, other = bag(said), bag(reference)
        shared = sum(min(one.count(word), other.count(word)) for word in set(one))
        return 2 * shared / len(one + other) if one or other else float(layout == "coqa")

    subsets = list(combinations(references, max(len(references) - 1, 1)))
    expected = 100 * sum(max(map(f1, subset)) for subset in subsets) / len(subsets)
    for text, order in (said, references), (f"An {said.upper()}!", references[::-1]):
        scores = score(dataset(layout, [order]), {"0.0": Answer(text)})
        assert scores.get("unfiltered_f1", scores["f1"]) == pytest.approx(expected)
