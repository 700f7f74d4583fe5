"""The shipped rules' scores on the tracks, and whether a run can be held against them."""

from importlib.resources import files
from typing import Literal

from grmr_jax.runs.config import Config, load_config
from grmr_jax.runs.folder import deciding_settings
from grmr_jax.settings import Settings

TRACKS = "track_questions", "track_answers"
FLOOR = "none"
FILE = files("grmr_jax.lab") / "recorded.json"

ScoredSplit = Literal["dev", "test"]
_FREE = "model.memory", "model.memory_settings", "train.seed"


class Entry(Settings):
    track: str
    name: str  # A rule's, or else that of the reader which is the mark to beat.
    history: str | None
    totals: dict[ScoredSplit, list[list[float]]]  # For each seed and conversation.


class Recorded(Settings):
    data: dict[str, list[str]]  # The fingerprints of each split's data sets.
    turns: dict[ScoredSplit, list[int]]  # The scored ones of each conversation.
    entries: list[Entry]

    @staticmethod
    def read() -> "Recorded":
        return Recorded.model_validate_json(FILE.read_bytes())

    def of(self, track: str) -> list[Entry]:
        return [each for each in self.entries if each.track == track]

    def track_of(self, config: Config, data: dict[str, list[str]]) -> str | None:
        """The one whose entries had this data, and these settings but for the rule and the seed."""
        same = (track for track in TRACKS if _conditions(load_config(track)) == _conditions(config))
        return next(same, None) if data == self.data else None


def _conditions(config: Config) -> dict[str, object]:
    settings = deciding_settings(config) | {"model.encoder": config.model.encoder}
    return {key: value for key, value in settings.items() if key not in _FREE}
