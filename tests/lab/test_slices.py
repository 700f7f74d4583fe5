"""Breakdowns and their intervals, and the probes whose distances are one of them."""

import re

import numpy as np
import pytest
from samples import STORED

import grmr_jax
from grmr_jax.data import hard_probe, probe, sources
from grmr_jax.data.conversations import Answer
from grmr_jax.lab.intervals import gain
from grmr_jax.lab.slices import leans_on_history
from grmr_jax.metrics.scoring import score
from grmr_jax.runs.splits import Split


@pytest.mark.parametrize(("seeds", "between_seeds"), [(1, 0), (3, 0), (5, 2)])
def test_an_interval_covers_the_truth_about_as_often_as_it_says(seeds, between_seeds):
    rng, turns, covered = np.random.default_rng(0), np.full(60, 10), 0
    for _ in range(200):
        level, lucky = rng.normal(50, 20, 60), rng.normal(0, between_seeds, (2, seeds, 1))
        baseline, own = 10 * (level + lucky + rng.normal(0, 1, (2, seeds, 60)))
        _, low, high = gain(own + 10 * rng.normal(1, 3, 60), baseline, turns)
        covered += low < 1 < high
    assert 0.88 < covered / 200 < 0.99


def test_which_questions_lean_on_the_history():
    assert all(map(leans_on_history, ["Why?", "What did SHE build?", "And then what happened?"]))
    assert not any(
        map(leans_on_history, ["What did Nora build?", "Is the item red?", "Wo ist Bo?"])
    )


def test_the_probes_person_is_named_only_at_its_distance():
    seen = []
    for conversation in probe.load("dev", reach=12).conversations:
        for number, distance in enumerate(probe.distances(conversation)):
            if distance:
                named, *between, asked = conversation.turns[number - distance : number + 1]
                person = named.question.split()[-2]
                fact = f"{person} (lives in|keeps a) {asked.answer.text}"
                assert re.search(fact, conversation.passage)
                assert all(turn.question.startswith("What colour") for turn in between)
                seen.append(distance)
    assert np.bincount(seen).tolist() == [0] + [16] * 12


def test_the_hard_probe_asks_for_a_roles_latest_holder():
    replaced = 0
    for conversation in hard_probe.load("dev").conversations:
        for number, distance in enumerate(hard_probe.distances(conversation)):
            if distance:
                *earlier, asked = conversation.turns[: number + 1]
                giving = rf"(\w+), the {asked.question.split()[-2]},"
                holders = [re.findall(giving, turn.question) for turn in earlier]
                assert holders[-distance] and not any(holders[number - distance + 1 :])
                fact = f"{holders[-distance][0]} (lives in|keeps a) {asked.answer.text}"
                assert re.search(fact, conversation.passage)
                replaced += len({name for each in holders for name in each}) > 1
    assert replaced > 100


def test_the_hard_probe_scores_only_what_needs_a_memory():
    dataset = sources.load("hard_probe:test")
    guesses = {}
    for each in dataset.conversations:
        for turn in each.turns:
            verb = "lives in" if "live" in turn.question else "keeps a"
            guess = Answer(re.search(rf"{verb} ([^.]+)", each.passage)[1])
            guesses[turn.id] = turn.answer if "," in turn.question else guess
    scores = score(dataset, guesses)
    assert scores["turns"] < len(guesses) / 2 and 22 < scores["f1"] < 28


def test_a_threshold_is_tuned_past_turns_that_are_not_scored():
    reader, dataset = grmr_jax.load(STORED / "grmr-bundle-3"), sources.load("hard_probe:dev[:1]")
    model = reader.trained.model
    split = Split("dev", [model.reader_type.featurise(dataset)])
    assert 0 < model.evaluate(reader.trained.weights, split, None).scores["turns"] < 12


def test_a_part_of_a_split():
    whole = sources.load("demo:dev").conversations
    assert sources.load("demo:dev[3:5]").conversations == whole[3:5]
    assert sources.load("demo:dev[90:]").conversations == whole[90:]
