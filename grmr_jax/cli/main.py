"""The commands. Each imports what it needs when it runs, so that help and scoring start quickly."""

import json
from pathlib import Path
from typing import Any, Literal

import click

from grmr_jax.cli.allocator import reuse_freed_memory
from grmr_jax.cli.cluster import cluster_options, join_cluster
from grmr_jax.cli.display import printable, score_table
from grmr_jax.cli.logs import configure_logs
from grmr_jax.errors import Interrupted, UserError

_PATH = click.Path(path_type=Path)
_data = click.option("--data", required=True, metavar="DATA", help="A file, or a split: coqa:dev.")
_json = click.option("--json", "as_json", is_flag=True, help="Print unrounded scores as JSON.")
_overrides = click.option(
    "--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Change a setting. Repeatable."
)


class _Mistake(click.ClickException):
    exit_code = 2


class _Command(click.Command):
    def invoke(self, ctx: click.Context) -> Any:
        configure_logs()
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Click ends quietly on it.
        except (UserError, OSError) as error:
            raise _Mistake(printable(str(error))) from error
        except Interrupted as stop:
            click.echo(stop, err=True)
            ctx.exit(128 + stop.signal)  # As a shell reports a process that the signal ended.


@click.group()
@click.version_option(package_name="grmr-jax")
def main() -> None:
    """Conversational question answering in JAX."""


@main.command(cls=_Command)
@click.argument("config", default="demo")
@click.option("--workdir", metavar="DIR", help="The run's folder.  [default: runs/CONFIG]")
@_overrides
@cluster_options
def train(config: str, workdir: str | None, overrides: tuple[str, ...], **cluster: Any) -> None:
    """Train a model, or resume its run.

    CONFIG is a YAML file or a preset's name. The default is the demo, which downloads nothing.
    """
    from grmr_jax.runs.config import load_config

    settings = load_config(config, overrides)
    workdir = workdir or f"runs/{Path(config).stem}"
    if settings.model.reader == "bert":  # GRMR would take more memory, and be no faster.
        reuse_freed_memory()
    speaks = join_cluster(**cluster)

    from grmr_jax.cli.summary import summarise_run
    from grmr_jax.runs.train import train

    result = train(settings, workdir)
    if speaks:
        click.echo(summarise_run(settings, workdir, result))


@main.command(cls=_Command)
@click.argument("config")
@_overrides
def prepare(config: str, overrides: tuple[str, ...]) -> None:
    """Compute a run's features ahead of it.

    Prints their folders, which can stand for the data on a host that has no spaCy.
    """
    from grmr_jax.runs.config import load_config
    from grmr_jax.runs.recipes import recipe_to_train
    from grmr_jax.runs.splits import open_run_splits

    settings = load_config(config, overrides)
    for name, split in open_run_splits(settings, recipe_to_train(settings)).items():
        for part in split.parts:
            click.echo(f"data.{name}: {part.folder}")


@main.command("eval", cls=_Command)
@click.argument("model")
@_data
@click.option("--predictions", type=_PATH, help="Write the answers here, in the official format.")
@click.option(
    "--history",
    type=click.Choice(["gold", "predicted"]),
    default="gold",
    show_default=True,
    help="Whose earlier answers a reader sees. GRMR reads none, so both give the same scores.",
)
@_overrides
@_json
@cluster_options
def evaluate(
    model: str,
    data: str,
    predictions: Path | None,
    history: Literal["gold", "predicted"],
    overrides: tuple[str, ...],
    as_json: bool,
    **cluster: Any,
) -> None:
    """Score a trained model.

    MODEL is a run's folder. Its best checkpoint is used, or the last if none was evaluated.
    """
    from grmr_jax.data.sources import write_predictions
    from grmr_jax.runs.evaluate import evaluate

    predictions = predictions and predictions.expanduser()
    if predictions and predictions.resolve() == Path(data).expanduser().resolve():
        raise UserError(f"--predictions would overwrite the data, {data}. Choose another file.")
    reuse_freed_memory()
    speaks = join_cluster(**cluster)
    dataset, answers, scores = evaluate(model, data, overrides, history)
    if speaks:
        if predictions:
            write_predictions(predictions, dataset, answers)
        click.echo(json.dumps(scores) if as_json else score_table(scores))


@main.command(cls=_Command)
@_data
@click.option("--predictions", type=_PATH, help="A file in the data set's official format.")
@click.option("--human", is_flag=True, help="Score the references against each other instead.")
@_json
def score(data: str, predictions: Path | None, human: bool, as_json: bool) -> None:
    """Score predictions as the official scripts do."""
    if human == (predictions is not None):
        raise click.UsageError("Give either --predictions FILE or --human.")

    from grmr_jax.data import sources
    from grmr_jax.metrics import scoring

    dataset = sources.load(data)
    sources.require_answers(dataset, data)
    if predictions is None:
        scores = scoring.score_humans(dataset)
    else:
        scores = scoring.score(dataset, sources.read_predictions(predictions.expanduser(), dataset))
    click.echo(json.dumps(scores) if as_json else score_table(scores))
