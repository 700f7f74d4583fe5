"""The demo's data: generated conversations whose follow-up questions need the history.

A passage gives a few facts about each of three people. A question either names one of them, or
says "they" and means whoever was named last. Without a memory, that is a guess among three.
"""

import random
from collections.abc import Iterable
from typing import NamedTuple

from grmr_jax.data.conversations import Answer, Conversation, Dataset, Kind, Turn
from grmr_jax.data.coqa import KIND_TEXTS, turn_id
from grmr_jax.errors import UserError

DOMAIN = "synthetic"
SPLIT_SIZES = {"train": 2400, "dev": 96, "test": 192}
TURNS = 6


class Topic(NamedTuple):
    statement: str
    question: str
    values: str


NAMES = "Ada Bo Cleo Dev Edda Finn Gus Hana Ivo Juno Kit Lior Mara Nils Oona Pia Quin Rafa"
HOME = Topic("lives in", "Where {} live?", "Oslo,Lima,Cairo,Quito,New York,Cape Town,Hanoi,Perth")
PET = Topic("keeps a", "What pet {} keep?", "cat,parrot,goat,tortoise,guinea pig,ferret,gecko")
HOBBY = Topic("plays", "What {} play?", "chess,tennis,cricket,ice hockey,golf,poker,water polo")
TOPICS = HOME, PET, HOBBY

Facts = dict[tuple[str, Topic], Answer]


def load(split: str) -> Dataset:
    if split not in SPLIT_SIZES:
        raise UserError(f"demo has no split {split!r}. Choose from {', '.join(SPLIT_SIZES)}.")
    ids = (f"demo-{split}-{number}" for number in range(SPLIT_SIZES[split]))
    return Dataset("coqa", tuple(map(generate, ids)))


def is_follow_up(turn: Turn) -> bool:
    return " they " in turn.question


def generate(conversation_id: str) -> Conversation:
    rng = random.Random(conversation_id)
    people = rng.sample(NAMES.split(), 3)
    passage, facts = _describe(people, rng)
    turns = []
    for number in range(1, TURNS + 1):
        if number == 1 or rng.random() < 0.3:
            person = rng.choice(people)
            subject = f"does {person}"
        else:
            subject = "do they"
        question, answer = _ask(person, subject, facts, rng)
        turns.append(Turn(turn_id(conversation_id, number), question, answer, (answer.text,)))
    return Conversation(conversation_id, passage, tuple(turns), DOMAIN)


def _describe(people: list[str], rng: random.Random) -> tuple[str, Facts]:
    """A passage in random order, with one fact left out so that some answers are unknown."""
    values = {
        (person, topic): value
        for topic in TOPICS
        for person, value in zip(people, rng.sample(topic.values.split(","), 3), strict=True)
    }
    stated = rng.sample(list(values), len(values) - 1)
    return write_passage((person, topic, values[person, topic]) for person, topic in stated)


def write_passage(statements: Iterable[tuple[str, Topic, str]]) -> tuple[str, Facts]:
    """A sentence for each subject, topic and value, and where each value stands."""
    passage, facts = "", {}
    for subject, topic, value in statements:
        passage += f"{subject} {topic.statement} "
        facts[subject, topic] = Answer(value, Kind.SPAN, len(passage), len(passage) + len(value))
        passage += f"{value}. "
    return passage.rstrip(), facts


def _ask(person: str, subject: str, facts: Facts, rng: random.Random) -> tuple[str, Answer]:
    if rng.random() < 0.1 and (person, HOME) in facts:
        own = facts[person, HOME].text
        city = rng.choice([own, rng.choice(HOME.values.split(","))])
        kind = Kind.YES if city == own else Kind.NO
        return f"And {subject} live in {city}?", Answer(KIND_TEXTS[kind], kind)
    topic = rng.choice(TOPICS)
    unknown = Answer(KIND_TEXTS[Kind.UNKNOWN], Kind.UNKNOWN)
    return topic.question.format(subject), facts.get((person, topic), unknown)
