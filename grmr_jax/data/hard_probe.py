"""The hard probe: generated conversations in which several people hold roles, which change hands.

One kind of question gives a role to a person, as in "Where does Ada, the guest, live?". The other
names only the role, and is the only kind that is scored. Without a memory, its answer is a guess.
"""

import random
import re
from collections.abc import Iterator

from grmr_jax.data.conversations import Conversation, Dataset, Turn
from grmr_jax.data.coqa import turn_id
from grmr_jax.data.synthetic import HOME, NAMES, PET, write_passage
from grmr_jax.errors import UserError

DOMAIN = "hard_probe"
SPLIT_SIZES = {"train": 2400, "dev": 96, "test": 480}
ROLES = "guest", "cook", "pilot"
PEOPLE, TURNS = 4, 12
GIVING = 0.4  # The share of questions that give a role anew.


def load(split: str) -> Dataset:
    if split not in SPLIT_SIZES:
        raise UserError(f"hard_probe has no split {split!r}. Choose from {', '.join(SPLIT_SIZES)}.")
    ids = (f"hard_probe-{split}-{number}" for number in range(SPLIT_SIZES[split]))
    return Dataset("coqa", tuple(map(_generate, ids)))


def distances(conversation: Conversation) -> Iterator[int | None]:
    """For each turn, how far back its role was last given. None if it gives one."""
    given_at = dict[str, int]()
    for number, turn in enumerate(conversation.turns):
        [role] = re.findall("|".join(ROLES), turn.question)
        if not turn.references:
            given_at[role] = number
        yield number - given_at[role] if turn.references else None


def _generate(conversation_id: str) -> Conversation:
    rng = random.Random(conversation_id)
    people = rng.sample(NAMES.split(), PEOPLE)
    statements = [
        (person, topic, value)
        for topic in (HOME, PET)
        for person, value in zip(people, rng.sample(topic.values.split(","), PEOPLE), strict=True)
    ]
    passage, facts = write_passage(rng.sample(statements, len(statements)))

    holders, turns = dict[str, str](), []
    for number in range(1, TURNS + 1):
        role, topic = rng.choice(ROLES), rng.choice([HOME, PET])
        if gives := role not in holders or rng.random() < GIVING:
            holders[role] = rng.choice(people)
        subject = f"does {holders[role]}, the {role}," if gives else f"does the {role}"
        answer = facts[holders[role], topic]
        references = () if gives else (answer.text,)
        question = topic.question.format(subject)
        turns.append(Turn(turn_id(conversation_id, number), question, answer, references))
    return Conversation(conversation_id, passage, tuple(turns), DOMAIN)
