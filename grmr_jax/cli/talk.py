"""The commands with which a user talks to a model."""

import os

import click

from grmr_jax.api import Changes
from grmr_jax.cli.command import PATH, Command, set_option
from grmr_jax.cli.process import load
from grmr_jax.errors import UserError
from grmr_jax.locations import AnyPath


@click.command(cls=Command)
@click.argument("model", default="ready")
@click.option(
    "--passage",
    "paths",
    type=PATH,
    multiple=True,
    help="A text to ask about, or a folder of text and Markdown files. Repeatable.",
)
@click.option("--resume", type=PATH, help="Go on from a saved dialog instead.")
@click.option("--json", "as_json", is_flag=True, help="Print each answer as a line of JSON.")
@set_option
def chat(
    model: str,
    paths: "tuple[AnyPath, ...]",
    resume: "AnyPath | None",
    as_json: bool,
    changes: Changes,
) -> None:
    """Talk to a model about your documents.

    Type the questions, or pipe them in, one a line. /help lists the commands. Without MODEL, the
    ready model answers.
    """
    if bool(paths) == (resume is not None):
        raise click.UsageError("Give either --passage FILE or --resume FILE.")

    from grmr_jax.cli.chat import Chat
    from grmr_jax.data.documents import read_documents

    documents = read_documents(paths)
    is_one_file = len(paths) == 1 and not paths[0].is_dir()
    passage = documents[str(paths[0])] if is_one_file else documents
    reader = load(model, changes)
    Chat(reader.resume(resume) if resume else reader.start(passage), as_json=as_json).run()


@click.command(cls=Command)
@click.argument("model", default="ready")
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="Any address but this machine's own needs a token, which is made and printed.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    help="0 takes any free one.",
)
@click.option(
    "--allow-host",
    "names",
    multiple=True,
    metavar="NAME",
    help="Another name by which clients reach it, such as a proxy's. It needs the token too.",
)
@set_option
def serve(model: str, host: str, port: int, names: tuple[str, ...], changes: Changes) -> None:
    """Serve a model as a web page and an HTTP API.

    Without MODEL, the ready model answers. Set GRMR_TOKEN to choose the token yourself.
    """
    try:
        from grmr_jax.server.listener import Listener
    except ModuleNotFoundError as error:
        raise UserError(
            f"grmr serve needs {error.name}. In a clone, run: pip install '.[serve]'"
        ) from error

    listener = Listener(host, port, names, os.environ.get("GRMR_TOKEN"))
    listener.serve(load(model, changes), click.echo)
