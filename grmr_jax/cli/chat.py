"""A conversation in the terminal, or with questions that are piped in."""

import contextlib
import json
import re
import sys
from collections.abc import Iterator

import click

from grmr_jax.cli.display import printable
from grmr_jax.data.conversations import Kind, ScoredAnswer
from grmr_jax.data.jsonl import add_record, describe
from grmr_jax.data.offsets import SENTENCE_END
from grmr_jax.dialogs.dialog import Dialog
from grmr_jax.dialogs.undoable import Undoable
from grmr_jax.errors import UserError
from grmr_jax.locations import locate

HELP = """\
/more          show the next best answers to the last question
/correct TEXT  put the right answer in the last one's place
/undo          take back the last question
/reset         forget all questions
/save FILE     save the dialog, for --resume
/write FILE    add the dialog to a file of training data
/quit          leave, as Ctrl-D does"""
_CONTEXT = 200  # The most characters that are shown on either side of an answer.


class Chat:
    def __init__(self, dialog: Dialog, *, as_json: bool) -> None:
        self._talk, self._as_json = Undoable(dialog), as_json

    def run(self) -> None:
        """A typing mistake only gets a message. In a pipe it ends the command."""
        interactive = sys.stdin.isatty()
        if interactive:
            _tell("Ask about the passage. /help lists the commands.")
        for line in filter(None, map(str.strip, _typed() if interactive else _piped())):
            if line in ("/quit", "/exit"):
                break
            try:
                self._obey(line)
            except (UserError, OSError) as error:
                if not interactive:
                    raise
                _tell(str(error))

    def _obey(self, line: str) -> None:
        talk = self._talk
        match line.split(maxsplit=1):
            case _ if not line.startswith("/"):
                self._show(line, talk.ask(line, alternatives=3))
            case ["/help"]:
                _tell(HELP)
            case ["/more" | "/undo"] if not talk.steps:
                _tell("No question has been asked yet.")
            case ["/more"]:
                for other in talk.last.answer.alternatives:
                    self._show(talk.last.question, other)
            case ["/undo"]:
                _tell(f"Taken back: {talk.undo()}")
            case ["/correct", text]:
                answer = talk.correct(text)
                is_absent = answer.kind is Kind.SPAN and answer.start is None
                _tell(f"Corrected to: {answer.text}" + " (not in the text)" * is_absent)
            case ["/reset"]:
                dialog = talk.dialog
                self._talk = Undoable(dialog.reader.start(dialog.documents or dialog.passage))
                _tell("Starting again.")
            case ["/save", name]:
                talk.dialog.save(path := locate(name.strip("'\"")))
                _tell(f"Saved in {path}.")
            case ["/write", name]:
                if not (record := talk.dialog.record())["turns"]:
                    raise UserError("No question has been asked yet.")
                add_record(path := locate(name.strip("'\"")), record)
                _tell(f"Added to {path}.")
            case ["/save" | "/write" as command]:
                raise UserError(f"Name a file: {command} FILE")
            case ["/correct"]:
                raise UserError("Give the right answer: /correct TEXT")
            case _:
                raise UserError(f"{line} is none of the commands:\n{HELP}")

    def _show(self, question: str, answer: ScoredAnswer) -> None:
        if self._as_json:
            click.echo(json.dumps(describe(question, answer)))
            return
        source = f", {_one_line(answer.document)}" if answer.document else ""
        score = click.style(f"({answer.score:.0%}{source})", dim=True)
        click.echo(f"{click.style(_one_line(answer.text), bold=True)}  {score}")
        if answer.start is not None and answer.end is not None:
            dialog = self._talk.dialog
            text = dialog.documents[answer.document] if answer.document else dialog.passage
            before, after = map(_one_line, sentence_around(text, answer.start, answer.end))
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
