"""PHQA and PHA: earlier turns, written before the question."""

from grmr_jax.readers.bert.history.method import History, HistoryMethod, join
from grmr_jax.text.pieces import Ids


class Phqa(HistoryMethod):
    TURNS = 2

    def question(self, question: Ids, history: History) -> Ids:
        return join([*(join([turn.question, turn.answer]) for turn in history[::-1]), question])


class Pha(HistoryMethod):
    TURNS = 2

    def question(self, question: Ids, history: History) -> Ids:
        return join([*(turn.answer for turn in history[::-1]), question])
