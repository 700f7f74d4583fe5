"""What the readers share whose only features are a pretrained encoder's word pieces."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

from grmr_jax.data.conversations import Conversation, Dataset, own_answers
from grmr_jax.errors import UserError
from grmr_jax.readers.config import PieceSpec
from grmr_jax.readers.contract import Features, ReaderType
from grmr_jax.text.coverage import Coverage
from grmr_jax.text.pieces import Pieces

MAX_ANSWER_PIECES = 40


class OnPieces(ReaderType):
    SPEC = PieceSpec

    def __init__(self, *settings: Any) -> None:
        super().__init__(*settings)
        assert self.encoder
        self.spec, self.tokenizer = PieceSpec(**dict(self.encoder.spec)), self.encoder.tokenizer

    @abstractmethod
    def prepared(self, conversation: Conversation, passage: Pieces) -> Any:
        """A conversation in the reader's own form."""

    def featurise(self, dataset: Dataset) -> Features:
        def coverage() -> Iterator[Coverage]:
            rows = self.tokenizer.rows()
            unknown = rows.get("[UNK]", rows.get("<unk>", -1))
            return (Coverage(each.offsets, each.ids != unknown) for each in passages)

        conversations = dataset.with_turns()
        passages = self.tokenizer.passages([each.passage for each in conversations])
        lengths = map(len, map(self.tokenizer.phrase, own_answers(dataset)))
        own = list(map(self.prepared, conversations, passages))
        return Features(dataset, self.spec, own, max([MAX_ANSWER_PIECES, *lengths]), coverage)

    def check_passage(self, passage: str, what: str) -> None:
        # The first 80 characters nearly always hold a word, which spares tokenising the rest.
        if not any(len(self.tokenizer.phrase(part)) for part in (passage[:80], passage)):
            raise UserError(f"{what} has no words that the encoder can read. Give other text.")
