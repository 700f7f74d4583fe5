"""A conversation as the BERT reader meets it: one question at a time, in windows of the passage."""

import copy
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np
from jaxtyping import Int

from grmr_jax.data.conversations import Answer, Conversation, Kind, Turn
from grmr_jax.data.plan import Shape
from grmr_jax.progress import progress
from grmr_jax.readers.bert.config import BertConfig
from grmr_jax.readers.bert.history.method import (
    NOT_PASSAGE,
    History,
    HistoryMethod,
    PastTurn,
    Text,
    join,
)
from grmr_jax.readers.bert.model import Inputs
from grmr_jax.readers.examples import Example, Targets, pad
from grmr_jax.text.pieces import Ids, Pieces, PieceTokenizer
from grmr_jax.text.spans import Offsets, evidence_span
from grmr_jax.text.windows import cut_windows

log = logging.getLogger(__name__)

NO_ANSWER = Targets.of(Answer("", Kind.UNKNOWN), None)


class Prompt(NamedTuple):
    """What all windows of one question share."""

    transcript: "Transcript"
    turn: Turn
    question: Ids
    history: History
    lead: Ids  # All that stands before the passage.
    passage: Text


@dataclass(frozen=True)
class Window:
    """Its arrays are made when a batch needs them, since a data set has very many windows."""

    granularity: ClassVar[Shape] = Shape(tokens=32, turns=1, question_tokens=1)
    has_many_shapes: ClassVar[bool] = False  # None is longer than model.window.

    prompt: Prompt
    part: slice  # Of the prompt's passage.
    target: Targets = NO_ANSWER

    @property
    def passage(self) -> str:
        return self.prompt.transcript.conversation.passage

    @property
    def turns(self) -> tuple[Turn]:
        return (self.prompt.turn,)

    @property
    def offsets(self) -> Offsets:
        """Those of a token that isn't of the passage are an empty span."""
        sources, known = self.text().sources, self.prompt.transcript.pieces.offsets
        offsets = np.zeros((len(sources), 2), known.dtype)
        offsets[sources >= 0] = known[sources[sources >= 0]]
        return offsets

    @property
    def targets(self) -> Int[np.ndarray, "1 4"]:
        return np.array([self.target], np.int32)

    @property
    def shape(self) -> Shape:
        after = self.prompt.transcript.tokenizer.frame.after
        return Shape(
            len(self.prompt.lead) + len(self.prompt.passage.ids[self.part]) + len(after), 1, 1
        )

    def text(self) -> Text:
        lead, after = self.prompt.lead, self.prompt.transcript.tokenizer.frame.after
        ids, sources = (column[self.part] for column in self.prompt.passage)
        margins = len(lead), len(after)
        return Text(join([lead, ids, after]), np.pad(sources, margins, constant_values=NOT_PASSAGE))

    def inputs(self, shape: Shape) -> Inputs:
        prompt, (ids, sources) = self.prompt, self.text()
        sources = np.pad(sources, (0, shape.tokens - len(ids)), constant_values=NOT_PASSAGE)
        padded, places = Text(pad(ids, shape.tokens), sources), np.arange(shape.tokens)
        history = {
            name: method.inputs(padded, prompt.question, prompt.history[: method.turns])
            for name, method in prompt.transcript.methods.items()
        }
        segments = (places >= len(prompt.lead)).astype(np.int32)
        return Inputs._make([padded.ids, segments, places < len(ids), sources >= 0, history])


class Transcript:
    """Holds the answers that have been recorded so far, be they gold or predicted."""

    def __init__(
        self,
        conversation: Conversation,
        pieces: Pieces,
        config: BertConfig,
        tokenizer: PieceTokenizer,
        methods: Mapping[str, HistoryMethod],
        unknown: str | None = None,
    ) -> None:
        self._unknown = unknown
        self.conversation, self.pieces = conversation, pieces
        self.config, self.tokenizer, self.methods = config, tokenizer, methods
        self._whole = Text(pieces.ids, np.arange(len(pieces.ids), dtype=np.int32))
        self._history: tuple[PastTurn, ...] = ()
        self.cuts = Counter[tuple[str, str]]()  # By what was cut, and for which setting.

    def fork(self) -> "Transcript":
        forked = copy.copy(self)
        forked.cuts = Counter()
        return forked

    def windows(self, turn: Turn) -> list[Window]:
        """For the next question. They have no targets."""
        limit, frame = self.config.question_tokens, self.tokenizer.frame
        whole = self.tokenizer.phrase(turn.question)
        question = asked = whole[:limit]
        passage = self._whole
        for method in self.methods.values():
            seen = self._history[: method.turns]
            asked, passage = method.question(asked, seen), method.passage(passage, seen)
            if setting := method.cut_by(question, seen):
                self.cuts["Histories", setting] += 1
        self.cuts["Questions", "model.question_tokens"] += len(whole) > limit
        self.cuts["Histories", "model.question_tokens"] += len(asked) > limit
        lead = join([frame.before, asked[-limit:], frame.between])
        prompt = Prompt(self, turn, question, self._history, lead, passage)
        room = self.config.window - len(lead) - len(frame.after)
        parts = cut_windows(len(passage.ids), room, self.config.stride)
        return [Window(prompt, part) for part in parts]

    def record(self, turn: Turn, answer: Answer) -> tuple[int, int] | None:
        """Add a turn to the history. Gives the pieces of its answer, or of its rationale."""
        span = evidence_span(self.conversation.passage, self.pieces.offsets, answer)
        text = (answer.kind is Kind.UNKNOWN and self._unknown) or answer.text
        question, said = map(self.tokenizer.phrase, (turn.question, text))
        past = PastTurn(question, said, span if answer.kind is Kind.SPAN else None)
        self._history = past, *self._history
        return span

    def with_gold_history(self) -> Iterator[list[Window]]:
        """Each question's windows, with their targets. Those that hold the answer come first."""
        for turn in self.conversation.turns:
            assert turn.answer
            windows = self.windows(turn)
            yield _labelled(windows, turn.answer, self.record(turn, turn.answer))


def by_turn(
    transcripts: Sequence[Transcript], answer_to: Callable[[Turn], Answer]
) -> Iterator[list[Example]]:
    """The windows of all first questions, then those of all second ones, and so on."""
    longest = max(len(each.conversation.turns) for each in transcripts)
    for number in progress(range(longest), "Conversing", "turns", leave=False):
        asked = [
            (each, turn) for each in transcripts for turn in each.conversation.turns[number:][:1]
        ]
        yield [window for transcript, turn in asked for window in transcript.windows(turn)]
        for transcript, turn in asked:
            transcript.record(turn, answer_to(turn))
    report_cuts(transcripts)


def report_cuts(transcripts: Iterable[Transcript]) -> None:
    for (what, setting), count in sum((each.cuts for each in transcripts), Counter()).items():
        log.warning("%s that are cut to fit %s: %d.", what, setting, count)


def _labelled(windows: list[Window], answer: Answer, span: tuple[int, int] | None) -> list[Window]:
    if span is None:
        return [replace(window, target=Targets.of(answer, None)) for window in windows]
    lead, sources = windows[0].prompt.lead, windows[0].prompt.passage.sources
    first, last = (int(np.argmax(sources == piece)) for piece in span)
    # An answer that no window holds whole is cut to what the best of them holds.
    reach = max(window.part.stop for window in windows if window.part.start <= first)
    windows[0].prompt.transcript.cuts["Gold spans", "model.window"] += last >= reach
    last = int(np.flatnonzero(sources[: min(last + 1, reach)] >= 0)[-1])

    def context(window: Window) -> int:
        """The fewest tokens on either side of the answer. Negative if it isn't all there."""
        return min(first - window.part.start, window.part.stop - 1 - last)

    def label(window: Window) -> Window:
        shift = len(lead) - window.part.start
        target = Targets.of(answer, (first + shift, last + shift))
        return replace(window, target=target) if context(window) >= 0 else window

    return list(map(label, sorted(windows, key=context, reverse=True)))
