"""From what a user names as data or predictions to the data model, and back."""

import logging
import re
from collections.abc import Sequence

from grmr_jax import limits, outputs
from grmr_jax.data import hard_probe, layouts, probe, synthetic
from grmr_jax.data.conversations import Dataset, Predictions
from grmr_jax.data.layouts import LAYOUTS
from grmr_jax.data.offsets import place_answers
from grmr_jax.data.records import Faults, first_few, require_unique
from grmr_jax.errors import UserError
from grmr_jax.files import write_text
from grmr_jax.locations import AnyPath, locate

log = logging.getLogger(__name__)

SPLIT = re.compile(
    r"(?P<name>coqa|quac|demo|hard_probe|probe(?P<reach>[0-9]{1,6})?):(?P<split>[a-z]*)"
    r"(\[(?P<first>[0-9]{1,9})?:(?P<stop>[0-9]{1,9})?\])?"
)


def is_split(source: str) -> bool:
    return SPLIT.fullmatch(source) is not None


def load(source: str, *, answers: bool = True, report: bool = False) -> Dataset:
    """Read a file, a split such as `coqa:dev`, or a part such as `coqa:dev[50:125]`.

    `report` logs the answers whose place in the passage had to be guessed.
    """
    named = SPLIT.fullmatch(source)
    dataset = _split(named) if named else layouts.read_file(locate(source), answers=answers)
    if not any(dataset.turns()):
        raise UserError(f"{source} holds no questions. Give data that has some.")
    dataset, ambiguous, not_found = place_answers(dataset)
    for ids, problem in (
        (ambiguous, "stand in several places, of which the likeliest is taken"),
        (not_found, "are not found word for word, so the closest words are taken"),
    ):
        if ids and report:
            message = "%s: %d answers without offsets %s: %s."
            log.warning(message, source, len(ids), problem, first_few(ids))
    return dataset


def _split(named: re.Match[str]) -> Dataset:
    if named["name"] == "demo":
        whole = synthetic.load(named["split"])
    elif named["name"] == "hard_probe":
        whole = hard_probe.load(named["split"])
    elif named["name"].startswith("probe"):
        whole = probe.load(named["split"], int(named["reach"] or probe.REACH))
    else:
        from grmr_jax.data import official  # TFDS is slow to import, and not on every host.

        whole = official.load(named["name"], named["split"])
    return Dataset(whole.layout, whole.conversations[part_of(named)])


def part_of(named: re.Match[str]) -> slice:
    return slice(*(named[end] and int(named[end]) for end in ("first", "stop")))


def require_answers(dataset: Dataset, origin: str) -> None:
    if lacking := [turn.id for turn in dataset.turns() if turn.answer is None]:
        raise UserError(
            f"{origin} has no answer to {len(lacking):,} of its questions: {first_few(lacking)}. "
            "Training and scoring need one to every question, if only 'unknown'."
        )


def combine(datasets: Sequence[Dataset], origin: str) -> Dataset:
    """Several data sets as one that can be scored."""
    if len({dataset.layout for dataset in datasets}) > 1:
        raise UserError(f"{origin} mixes layouts, whose scores or predictions differ. Keep one.")
    conversations = tuple(each for dataset in datasets for each in dataset.conversations)
    combined = Dataset(datasets[0].layout, conversations)
    Faults(layouts.repeated_ids(combined)).refuse(origin, "ids that differ from file to file")
    return combined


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


def require_room_for_predictions(path: AnyPath) -> None:
    """Only a file that has the very form of written predictions is replaced."""

    def is_earlier(path: AnyPath) -> bool:
        for form in {re.compile(each.WRITTEN.encode()) for each in LAYOUTS.values()}:
            with path.open("rb") as file:
                lines = iter(lambda: file.readline(limits.FILE.most), b"")
                if all(form.fullmatch(line.rstrip(b"\r\n")) for line in lines):
                    return True
        return False

    outputs.require_replaceable(path, "earlier file of predictions", is_earlier)
