"""A conversation in the terminal, or with questions that are piped in."""

import contextlib
import json
import re
import sys
from collections import deque
from collections.abc import Iterator

import click

from grmr_jax.cli.display import printable
from grmr_jax.data.conversations import ScoredAnswer
from grmr_jax.data.jsonl import describe
from grmr_jax.data.offsets import SENTENCE_END
from grmr_jax.dialogs.reader import Dialog
from grmr_jax.errors import UserError
from grmr_jax.locations import locate

HELP = """\
/more       show the next best answers to the last question
/undo       take back the last question
/reset      forget all questions
/save FILE  save the dialog, for --resume
/quit       leave, as Ctrl-D does"""
_KEPT = 8  # States to go back to. Each may take megabytes, so earlier ones are computed again.
_CONTEXT = 200  # The most characters that are shown on either side of an answer.


class Chat:
    def __init__(self, dialog: Dialog, *, as_json: bool) -> None:
        self._as_json = as_json
        self._begin(dialog)

    def run(self) -> None:
        """A typing mistake only gets a message. In a pipe it ends the command."""
        interactive = sys.stdin.isatty()
        if interactive:
            _tell("Ask about the passage. /help lists the commands.")
        for line in filter(None, map(str.strip, _typed() if interactive else _piped())):
            if line in ("/quit", "/exit"):
                break
            try:
                self._obey(line) if line.startswith("/") else self._show(line, self._ask(line))
            except (UserError, OSError) as error:
                if not interactive:
                    raise
                _tell(str(error))

    def _begin(self, dialog: Dialog) -> None:
        self._dialog, self._first = dialog, dialog.fork()
        self._questions: list[str] = []
        self._latest = deque[tuple[Dialog, ScoredAnswer]](maxlen=_KEPT)  # Each with the one before.

    def _ask(self, question: str) -> ScoredAnswer:
        before = self._dialog.fork()
        answer = self._dialog.ask(question, alternatives=3)
        self._questions.append(question)
        self._latest.append((before, answer))
        return answer

    def _undo(self) -> str:
        (self._dialog, _), question = self._latest.pop(), self._questions.pop()
        if not self._latest:
            questions = self._questions
            self._begin(self._first)
            for each in questions:
                self._ask(each)
        return question

    def _obey(self, command: str) -> None:
        match command.split(maxsplit=1):
            case ["/help"]:
                _tell(HELP)
            case ["/more" | "/undo"] if not self._questions:
                _tell("No question has been asked yet.")
            case ["/more"]:
                for other in self._latest[-1][1].alternatives:
                    self._show(self._questions[-1], other)
            case ["/undo"]:
                _tell(f"Taken back: {self._undo()}")
            case ["/reset"]:
                self._begin(self._dialog.reader.start(self._dialog.passage))
                _tell("Starting again.")
            case ["/save", name]:
                self._dialog.save(path := locate(name.strip("'\"")))
                _tell(f"Saved in {path}.")
            case ["/save"]:
                raise UserError("Name a file: /save FILE")
            case _:
                raise UserError(f"{command} is none of the commands:\n{HELP}")

    def _show(self, question: str, answer: ScoredAnswer) -> None:
        if self._as_json:
            click.echo(json.dumps(describe(question, answer)))
            return
        score = click.style(f"({answer.score:.0%})", dim=True)
        click.echo(f"{click.style(_one_line(answer.text), bold=True)}  {score}")
        if answer.start is not None and answer.end is not None:
            before, after = map(
                _one_line, sentence_around(self._dialog.passage, answer.start, answer.end)
            )
            marked = click.style(f"[{_one_line(answer.text)}]", fg="green", bold=True)
            click.echo(f"    {before.lstrip()}{marked}{after.rstrip()}")


def sentence_around(passage: str, start: int, end: int) -> tuple[str, str]:
    """The rest of the sentence on either side of a span."""
    left, right = max(start - _CONTEXT, 0), min(end + _CONTEXT, len(passage))
    opens = [found.end() for found in SENTENCE_END.finditer(passage, left, start)]
    closes = SENTENCE_END.search(passage, end - 1, right)
    before = passage[opens[-1] : start] if opens else "…" * (left > 0) + passage[left:start]
    after = passage[end : closes.end()] if closes else passage[end:right]
    return before, after + "…" * (not closes and right < len(passage))


def _one_line(text: str) -> str:
    return printable(re.sub(r"\s+", " ", text))


def _tell(message: str) -> None:
    click.echo(printable(message), err=True)


def _typed() -> Iterator[str]:
    with contextlib.suppress(ImportError):
        import readline  # noqa: F401  It gives `input` line editing and a history.
    with contextlib.suppress(EOFError, KeyboardInterrupt):
        while True:
            if not sys.stdout.isatty():  # The answers go to a file, and the prompt must not.
                click.echo("> ", err=True, nl=False)
            try:
                yield input("> " * sys.stdout.isatty())
            except UnicodeDecodeError as error:
                _tell(f"That line is not {error.encoding}, which is this terminal's encoding.")
    _tell("")


def _piped() -> Iterator[str]:
    try:
        yield from click.open_file("-", encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError("The questions are not UTF-8. Save them as UTF-8.") from error
