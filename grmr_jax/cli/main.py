"""The commands. Each imports what it needs when it runs, so that help and scoring start quickly."""

import json
import signal
import sys
from contextlib import nullcontext
from typing import Any, Literal

import click

from grmr_jax import api
from grmr_jax.api import Changes
from grmr_jax.cli import check, lab, talk
from grmr_jax.cli.cluster import cluster_options, join_cluster
from grmr_jax.cli.command import PATH, Command, data_option, json_option, set_option
from grmr_jax.cli.display import printable, score_table
from grmr_jax.cli.process import configure_for, configure_jax, load, restart_with_huge_pages
from grmr_jax.locations import AnyPath


@click.group(
    commands=[
        *(check.check, talk.chat, talk.serve),
        *(lab.sweep, lab.track, lab.compare, lab.report, lab.space),
    ]
)
@click.version_option(package_name="grmr-jax")
def main() -> None:
    """Conversational question answering in JAX."""


def run(*command: str) -> None:
    """As a process's whole work. `command` stands ahead of the arguments."""
    arguments = [*command, *sys.argv[1:]]
    if arguments[:1] in (["train"], ["eval"], ["predict"], ["check"]):
        restart_with_huge_pages()
    if arguments[:1] in (["predict"], ["export"]):  # So that they remove their drafts.
        signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    main(arguments, prog_name="grmr")


@main.command(cls=Command)
@click.argument("config", default="demo")
@click.option("--workdir", metavar="DIR", help="The run's folder.  [default: runs/CONFIG]")
@set_option
@cluster_options
def train(config: str, workdir: str | None, changes: Changes, **cluster: Any) -> None:
    """Train a model, or resume its run.

    CONFIG is a YAML file or a preset's name. The default is the demo, which downloads nothing.
    """
    from grmr_jax.runs.finetune import config_to_train

    settings = config_to_train(config, changes, workdir or api.default_workdir(config))
    speaks = join_cluster(**cluster)
    configure_jax(settings.model.max_cpu_devices)
    run = api.train(config, changes, workdir=workdir)
    if speaks:
        from grmr_jax.cli.summary import summarise_run

        click.echo(printable(summarise_run(settings, run)))


@main.command(cls=Command)
@click.argument("config")
@set_option
def prepare(config: str, changes: Changes) -> None:
    """Compute a run's features ahead of it.

    Prints their folders, which can stand for the data on a host that has no spaCy.
    """
    from grmr_jax.runs import reader_types
    from grmr_jax.runs.finetune import Parent, config_to_train
    from grmr_jax.runs.splits import open_run_splits

    settings = config_to_train(config, changes)
    parent = Parent.of(settings)
    reader_type = parent.reader_type_for(settings) if parent else reader_types.to_train(settings)
    for name, split in open_run_splits(settings, reader_type).items():
        for part in split.parts:
            click.echo(printable(f"data.{name}: {part.folder}"))


@main.command("eval", cls=Command)
@click.argument("model")
@data_option
@click.option("--predictions", type=PATH, help="Write the answers here, in the data's format.")
@click.option(
    "--history",
    type=click.Choice(["gold", "predicted"]),
    default="gold",
    show_default=True,
    help="Whose earlier answers a reader sees. GRMR sees none unless model.feedback is set.",
)
@set_option
@json_option
@cluster_options
def evaluate(
    model: str,
    data: str,
    predictions: "AnyPath | None",
    history: Literal["gold", "predicted"],
    changes: Changes,
    as_json: bool,
    **cluster: Any,
) -> None:
    """Score a trained model.

    MODEL is `ready`, a bundle, a name on the Hugging Face Hub, or a run's folder. A run gives its
    best checkpoint, or its last if none was evaluated.
    """
    speaks = join_cluster(**cluster)
    configure_for(model)
    scores = api.evaluate(model, data, changes, history=history, predictions=predictions)
    if speaks:
        click.echo(json.dumps(scores) if as_json else score_table(scores))


@main.command(cls=Command)
@data_option
@click.option("--predictions", type=PATH, help="A file in the data's format.")
@click.option("--human", is_flag=True, help="Score the references against each other instead.")
@json_option
def score(data: str, predictions: "AnyPath | None", human: bool, as_json: bool) -> None:
    """Score predictions as the official scripts do."""
    if human == (predictions is not None):
        raise click.UsageError("Give either --predictions FILE or --human.")
    scores = api.score(data, predictions, human=human)
    click.echo(json.dumps(scores) if as_json else score_table(scores))


@main.command(cls=Command)
@click.argument("model")
@data_option
@click.option("--out", required=True, type=PATH, help="A file, or - for standard output.")
@set_option
def predict(model: str, data: str, out: AnyPath, changes: Changes) -> None:
    """Answer the questions in a file.

    DATA needs no answers: the model's own are the history. They are written in DATA's order and
    in the format that goes with its layout.
    """
    from grmr_jax.data import sources
    from grmr_jax.data.layouts import LAYOUTS
    from grmr_jax.files import writing
    from grmr_jax.progress import progress

    if not (is_printed := str(out) == "-"):
        sources.require_room_for_predictions(out)
    dataset = sources.load(data, answers=False)
    stream = load(model, changes).stream(dataset, origin=data)
    answered = progress(stream, "Predicting", "conversations", total=len(dataset.conversations))
    with nullcontext(sys.stdout.buffer) if is_printed else writing(out) as file:
        for text in LAYOUTS[dataset.layout].format_predictions(answered):
            file.write(text.encode())
            file.flush()


@main.command(cls=Command)
@click.argument("model")
@click.option("--out", required=True, type=PATH, help="A new folder, or an earlier export.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["bundle", "stablehlo", "onnx"]),
    default="bundle",
    show_default=True,
    help="The other two are a bundle with graphs that run without this project.",
)
@click.option(
    "--weights",
    type=click.Choice(["whole", "adapters", "merged"]),
    default="whole",
    show_default=True,
    help="For a model with adapters: leave its encoder out, or fold them into it.",
)
@click.option("--card", type=PATH, help="A Markdown file to add to the model card.")
@set_option
def export(
    model: str, out: AnyPath, form: str, weights: Any, card: "AnyPath | None", changes: Changes
) -> None:
    """Write a trained model to a folder that stands alone."""
    from grmr_jax.exporting.folder import export

    configure_for(model)
    click.echo(printable(export(model, out, form, changes, weights, card)))
