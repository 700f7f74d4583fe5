"""From what a user names as data or predictions to the data model, and back."""

import re
from collections.abc import Sequence
from pathlib import Path

from grmr_jax import limits
from grmr_jax.data import coqa, jsonl, probe, quac, synthetic
from grmr_jax.data.conversations import Conversation, Dataset, Predictions
from grmr_jax.data.records import require_passage, require_text, require_unique
from grmr_jax.errors import UserError
from grmr_jax.files import AnyPath, expanded, parse_json, read_text, write_text

LAYOUTS = {"coqa": coqa, "quac": quac, "jsonl": jsonl}

_SPLIT = re.compile(
    r"(?P<name>coqa|quac|demo|probe(?P<reach>[0-9]{1,6})?):(?P<split>[a-z]*)(\[:(?P<count>[0-9]{1,9})\])?"
)


def is_split(source: str) -> bool:
    return _SPLIT.fullmatch(source) is not None


def load(source: str) -> Dataset:
    """Read a file, a split such as `coqa:dev`, or a split's start such as `coqa:dev[:50]`."""
    named = _SPLIT.fullmatch(source)
    if named is None:
        return checked(read_file(expanded(source)), source)
    if named["name"] == "demo":
        whole = synthetic.load(named["split"])
    elif named["name"].startswith("probe"):
        whole = probe.load(named["split"], int(named["reach"] or probe.REACH))
    else:
        from grmr_jax.data import official  # TFDS is slow to import, and not on every host.

        whole = official.load(named["name"], named["split"])
    count = int(named["count"]) if named["count"] else None
    return checked(Dataset(whole.layout, whole.conversations[:count]), source)


def read_file(path: Path) -> Dataset:
    text = read_text(path)
    first_line, _, other_lines = text.strip().partition("\n")
    if not first_line or (other_lines and _is_json(first_line)):
        return jsonl.parse(text, path)
    match value := parse_json(text, path):
        case {"turns": _} | {"passage": _} if not other_lines:
            return jsonl.parse(text, path)
        case {"data": [{"paragraphs": _}, *_]}:
            return quac.parse(value, path)
        case {"data": [{"story": _}, *_] | [{"questions": _}, *_] | []}:
            return coqa.parse(value, path)
    raise UserError(
        f"{path} is in neither CoQA's layout nor QuAC's, which have a list under 'data' whose "
        "records have a 'story' or 'paragraphs'. Nor is it JSON Lines, with a whole conversation "
        f"on each line: {jsonl.EXAMPLE}"
    )


def _is_json(line: str) -> bool:
    try:
        parse_json(line, "")
    except UserError:
        return False
    return True


def checked(dataset: Dataset, origin: str) -> Dataset:
    require_unique((each.id for each in dataset.conversations), "the conversation", origin)
    require_unique((turn.id for turn in dataset.turns()), "the question", origin)
    if not any(dataset.turns()):
        raise UserError(f"{origin} holds no questions. Give data that has some.")
    for conversation in dataset.conversations:
        require_readable(conversation, f"{origin}: conversation {conversation.id!r}")
    return dataset


def require_readable(conversation: Conversation, what: str) -> None:
    require_text(f"{conversation.id}{conversation.domain}", f"{what}: the id or domain")
    require_passage(conversation.passage, f"{what}: the passage")
    limits.TURNS.check(len(conversation.turns), what)
    for number, turn in enumerate(conversation.turns, start=1):
        require_text(turn.id, f"{what}: the id of turn {number}")
        require_text(turn.question, f"{what}: question {number}")
        limits.REFERENCES.check(len(turn.references), f"{what}: turn {number}")
        for text in {*turn.references, turn.answer.text if turn.answer else ""}:
            require_text(text, f"{what}: answer {number}", limits.ANSWER)


def require_answers(dataset: Dataset, origin: str) -> None:
    for turn in dataset.turns():
        if turn.answer is None:
            raise UserError(
                f"{origin}: question {turn.id!r} has no answer. "
                "Training and scoring need one to every question, if only 'unknown'."
            )


def combine(datasets: Sequence[Dataset], origin: str) -> Dataset:
    """Several data sets as one that can be scored."""
    if len({dataset.layout for dataset in datasets}) > 1:
        raise UserError(f"{origin} mixes layouts, whose scores or predictions differ. Keep one.")
    conversations = tuple(each for dataset in datasets for each in dataset.conversations)
    return checked(Dataset(datasets[0].layout, conversations), origin)


def read_predictions(path: AnyPath, dataset: Dataset) -> Predictions:
    """Read predictions in the format that goes with `dataset`."""
    pairs = list(LAYOUTS[dataset.layout].parse_predictions(path, dataset))
    require_unique((turn_id for turn_id, _ in pairs), "a prediction for", path)
    predictions = dict(pairs)
    if not any(turn.id in predictions for turn in dataset.turns()):
        raise UserError(f"{path} answers none of the data's questions. Is it for another file?")
    return predictions


def write_predictions(path: AnyPath, dataset: Dataset, predictions: Predictions) -> None:
    answered = (
        (each, [predictions[turn.id] for turn in each.turns]) for each in dataset.conversations
    )
    write_text(path, "".join(LAYOUTS[dataset.layout].format_predictions(answered)))
