"""The most that is read of each kind of input. All lie well above real use."""

from typing import NamedTuple

from grmr_jax.errors import UserError


class Limit(NamedTuple):
    of: str
    most: int
    unit: str
    remedy: str

    def check(self, found: int, what: object) -> None:
        if found > self.most:
            raise self.refusal(what)

    def refusal(self, what: object) -> UserError:
        return UserError(f"{what} has more than {self.most:,} {self.unit}. {self.remedy}")


FILE = Limit("A file of data or predictions, or a saved state", 500_000_000, "bytes", "Split it.")
HEADER = Limit("`run.json` or `bundle.json`", 50_000_000, "bytes", "Restore it from a copy.")
CONFIG = Limit(
    "A config, a sweep or the text for a card", 200_000, "bytes", "Is it the right file?"
)
VALUES = Limit("The same, with its aliases written out", 100_000, "values", "Use fewer aliases.")
NESTING = Limit("JSON or YAML", 64, "levels of nesting", "Flatten it.")
LINE = Limit("A line of word vectors", 1_000_000, "characters", "Is it the right file?")

PASSAGE = Limit("A passage", 1_000_000, "characters", "Split it.")
GRMR_PASSAGE = Limit(
    "A passage for GRMR", 100_000, "characters", "Split it, or use the BERT reader."
)
GRMR_TOKENS = GRMR_PASSAGE._replace(most=24_576, unit="tokens")
GRMR_MARKS = GRMR_PASSAGE._replace(
    most=1_000, unit="punctuation marks in a row", remedy="Cut some."
)
DOCUMENTS = Limit("A dialog", 1_000, "documents", "Choose fewer.")
NAME = Limit("A document's name", 1_000, "characters", "Shorten it.")
QUESTION = Limit("A question", 5_000, "characters", "Shorten it.")
ANSWER = Limit("A gold answer", 20_000, "characters", "Shorten it.")
REFERENCES = Limit("A turn", 100, "reference answers", "Keep fewer.")
HISTORY = Limit("ImpFeat's padded history", 65_536, "word pieces", "Lower one of them.")
TURNS = Limit("A conversation in a file or a batch", 1_000, "turns", "Split it.")

BODY = Limit("A request to the server", 8_000_000, "bytes", "Send less.")
DIALOGS = Limit("The server", 1_000, "open dialogs", "Close one, or wait until one has expired.")
HELD = Limit("The server's open dialogs", 4_000_000, "characters of text", DIALOGS.remedy)
SERVED_TURNS = Limit("A dialog on the server", 200, "turns", "Start a new one.")
IDLE = Limit("A dialog's idle time on the server", 1_800, "seconds", "Start a new one.")
