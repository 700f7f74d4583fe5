"""The commands for experiments."""

import json
from typing import Any

import click

from grmr_jax.api import Changes, default_workdir
from grmr_jax.cli.cluster import cluster_options
from grmr_jax.cli.command import PATH, Command, data_option, json_option, set_option
from grmr_jax.cli.display import printable
from grmr_jax.cli.process import configure_for
from grmr_jax.errors import UserError
from grmr_jax.locations import AnyPath

_SLICINGS = "history", "turn", "kind", "domain", "distance"
_split = click.option(
    "--split",
    type=click.Choice(["dev", "test"]),
    default="dev",
    show_default=True,
    help="Whose scores.",
)
_moved = click.option("--data", multiple=True, help="Where the split's file is, if it has moved.")


def _gpu_names(_context: click.Context, _option: click.Parameter, given: str | None) -> list[str]:
    names = [] if given is None else [name.strip() for name in given.split(",")]
    if not all(names):
        raise click.BadParameter("It takes a list such as 0,1,2,3.")
    return names


_gpus = click.option(
    "--gpus",
    metavar="0,1,...",
    callback=_gpu_names,
    help="Make one run on each of these GPUs at a time.",
)


@click.command(cls=Command)
@click.argument("file")
@click.option("--workdir", metavar="DIR", help="The sweep's folder.  [default: runs/FILE]")
@click.option("--config", help="Start from this config, and not from the one that FILE names.")
@set_option
@click.option("--index", type=click.IntRange(0), help="Make only this run, as in a job array.")
@click.option("--list", "listing", is_flag=True, help="Number the runs, and start none.")
@_gpus
@cluster_options
def sweep(
    file: str,
    workdir: str | None,
    config: str | None,
    changes: Changes,
    index: int | None,
    listing: bool,
    gpus: list[str],
    **cluster: object,
) -> None:
    """Train a grid of settings and seeds, or resume it, and compare the runs.

    FILE is a YAML file, or one of grmr_table2, impfeat_table2, impfeat_table3 and probe_rules.
    """
    from grmr_jax.cli.tables import comparison
    from grmr_jax.lab import compare, results, sweep

    options = [f"--{name}={value}" for name, value in cluster.items() if value is not None]
    if gpus and options:
        raise click.UsageError("--gpus is for a single host.")
    jobs, workdir = sweep.plan(file, changes, config), workdir or default_workdir(file)
    if listing:
        click.echo(printable("\n".join(f"{n}\t{job.folder}" for n, job in enumerate(jobs))))
        return
    failed = sweep.run(jobs, workdir, index, gpus=gpus, options=options)
    if index is None and len(failed) < len(jobs) and sweep.share_dev_data(jobs):
        groups = results.open_groups([workdir], "dev")
        click.echo(comparison(compare.compare(groups, ()), "text"))
    _require_none(failed)


@click.command(cls=Command)
@click.argument("rules", nargs=-1, required=True)
@click.option(
    "--workdir", metavar="DIR", default="runs/tracks", show_default=True, help="For all the runs."
)
@set_option
@click.option(
    "--seeds", type=click.IntRange(1, 100), default=1, show_default=True, help="How many."
)
@_split
@_gpus
def track(
    rules: tuple[str, ...], workdir: str, changes: Changes, seeds: int, split: Any, gpus: list[str]
) -> None:
    """Put memory rules on both tracks, beside those that ship.

    Each of RULES is module:Class, or a shipped rule's name. Repeat the command to resume it.
    """
    from grmr_jax.cli.tables import track_table
    from grmr_jax.lab.recorded import TRACKS
    from grmr_jax.lab.tracks import Entrants

    entrants = Entrants(rules, changes, seeds, workdir)
    if split == "test" and not entrants.has_test:
        raise UserError("data.test is empty. Name it with --set, or leave out --split test.")
    _require_none(entrants.train(gpus))
    click.echo("\n\n".join(track_table(entrants.table(each, split), split) for each in TRACKS))


def _require_none(failed: list[str]) -> None:
    if failed:
        raise click.ClickException(printable(f"These runs failed: {', '.join(failed)}"))


@click.command(cls=Command)
@click.argument("runs", nargs=-1, required=True)
@_split
@_moved
@click.option("--by", multiple=True, type=click.Choice(_SLICINGS), help="Only these breakdowns.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "markdown", "csv", "json"]),
    default="text",
    show_default=True,
    help="CSV and JSON have an interval for every slice.",
)
def compare(
    runs: tuple[str, ...], split: str, data: tuple[str, ...], by: tuple[str, ...], form: str
) -> None:
    """Compare finished runs, or the runs of sweeps.

    Runs that differ only by seed are averaged. Differences are from the first.
    """
    from grmr_jax.cli.tables import comparison
    from grmr_jax.lab import compare, results

    groups = results.open_groups(runs, split, data)
    click.echo(comparison(compare.compare(groups, by or _SLICINGS), form))


@click.command(cls=Command)
@click.argument("run")
@click.argument("other", required=False)
@click.option("--out", type=PATH, default="report.html", show_default=True, help="The page.")
@_split
@_moved
@click.option(
    "--conversations",
    type=click.IntRange(1),
    default=25,
    show_default=True,
    help="How many are shown.",
)
@set_option
def report(
    run: str,
    other: str | None,
    out: AnyPath,
    split: str,
    data: tuple[str, ...],
    conversations: int,
    changes: Changes,
) -> None:
    """Write a page that shows a finished run, or two side by side."""
    if out.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"--out is {out}. Choose a name that ends in .html.")

    from grmr_jax.files import write_text
    from grmr_jax.lab.report import is_report, render
    from grmr_jax.lab.results import open_result
    from grmr_jax.outputs import require_replaceable

    require_replaceable(out, "earlier report", is_report)
    results = [open_result(each, split, data) for each in (run, other) if each]
    configure_for(run)
    write_text(out, render(results, split, conversations, changes))
    click.echo(printable(f"Wrote {out}."))


@click.command(cls=Command)
@data_option
@click.option(
    "--encoder",
    default="google-bert/bert-base-uncased",
    show_default=True,
    help="Whose word pieces are counted. Its weights are not fetched.",
)
@json_option
def space(data: str, encoder: str, as_json: bool) -> None:
    """Measure the room that each way of giving a history takes."""
    from grmr_jax.cli.tables import table
    from grmr_jax.data import sources
    from grmr_jax.lab.space import input_sizes, stored_sizes

    dataset = sources.load(data)
    sources.require_answers(dataset, data)
    parts = {
        "stored": lambda: stored_sizes(dataset, data),
        "input": lambda: input_sizes(dataset, encoder),
    }
    if as_json:
        click.echo(json.dumps({k: [size._asdict() for size in own()] for k, own in parts.items()}))
        return
    for title, measure in parts.items():  # The first needs no download.
        sizes = measure()
        rows = [
            [
                form,
                f"{size / 1024:,.0f}",
                f"{size / sizes[0].bytes:.2f}x",
                f"{tokens:,}" if tokens else "",
            ]
            for form, size, tokens in sizes
        ]
        click.echo(table([title, "KB", "multiple", "tokens encoded"], rows) + "\n")
