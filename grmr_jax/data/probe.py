"""The probe: generated conversations in which "they" were named a chosen number of turns ago.

Questions about things fill the turns between, and each conversation has two such parts, mostly
about different people. Without a memory, the answer is a guess among three people.
"""

import random
from collections.abc import Iterator

from grmr_jax.data.conversations import Conversation, Dataset, Turn
from grmr_jax.data.coqa import turn_id
from grmr_jax.data.synthetic import HOME, NAMES, PET, Topic, is_follow_up, write_passage
from grmr_jax.errors import UserError

DOMAIN = "probe"
SPLIT_SIZES = {"train": 2400, "dev": 96, "test": 480}
REACH, MAX_REACH = 6, 50

THINGS = "the door,the boat,the kite,the tent,the lamp,the fence"
COLOUR = Topic("is painted", "What colour is {}?", "red,blue,green,white,black,grey,pink,brown")


def load(split: str, reach: int = REACH) -> Dataset:
    """Distances run from 1 to `reach`, and each is as frequent as the others."""
    if split not in SPLIT_SIZES:
        raise UserError(f"probe has no split {split!r}. Choose from {', '.join(SPLIT_SIZES)}.")
    if not 1 <= reach <= MAX_REACH:
        raise UserError(f"probe{reach}: choose a distance from 1 to {MAX_REACH}.")
    numbers = range(SPLIT_SIZES[split])
    return Dataset(
        "coqa", tuple(_generate(f"probe-{split}-{n}", 1 + n % reach, reach) for n in numbers)
    )


def distances(conversation: Conversation) -> Iterator[int | None]:
    """For each turn, how far back its person was named. None unless it says "they"."""
    named_at = 0
    for number, turn in enumerate(conversation.turns):
        if " does " in turn.question:
            named_at = number
        yield number - named_at if is_follow_up(turn) else None


def _generate(conversation_id: str, distance: int, reach: int) -> Conversation:
    rng = random.Random(conversation_id)
    people, things = rng.sample(NAMES.split(), 3), rng.sample(THINGS.split(","), 3)
    statements = [
        (subject, topic, value)
        for subjects, topic in ((people, HOME), (people, PET), (things, COLOUR))
        for subject, value in zip(subjects, rng.sample(topic.values.split(","), 3), strict=True)
    ]
    passage, facts = write_passage(rng.sample(statements, len(statements)))

    asked = []
    # The two distances add up alike, so all conversations are equally long.
    for own in distance, reach + 1 - distance:
        person, (first, second) = rng.choice(people), rng.sample([HOME, PET], 2)
        asked.append((first.question.format(f"does {person}"), facts[person, first]))
        for thing in rng.choices(things, k=own - 1):
            asked.append((COLOUR.question.format(thing), facts[thing, COLOUR]))
        asked.append((second.question.format("do they"), facts[person, second]))
    turns = (
        Turn(turn_id(conversation_id, number), question, answer, (answer.text,))
        for number, (question, answer) in enumerate(asked, start=1)
    )
    return Conversation(conversation_id, passage, tuple(turns), DOMAIN)
