"""The options with which a command runs on several hosts."""

import logging
import re
from collections.abc import Callable
from typing import Any

import click

from grmr_jax.cli.process import configure_jax

_OPTIONS = (
    click.option(
        "--coordinator",
        metavar="ADDRESS:PORT",
        help="Run on several hosts, which meet at the first one's address. "
        "Give 'auto' under Slurm or Open MPI, or on a TPU pod.",
    ),
    click.option("--hosts", type=click.IntRange(1), metavar="N", help="How many hosts there are."),
    click.option("--host", type=click.IntRange(0), metavar="I", help="Which one this is, from 0."),
)


def cluster_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def join_cluster(coordinator: str | None, hosts: int | None, host: int | None) -> bool:
    """Whether this host is the one that reports. The others show nothing but errors."""
    if coordinator is None:
        if hosts is not None or host is not None:
            raise click.UsageError("--hosts and --host need --coordinator.")
        return True
    if not re.fullmatch(r"auto|.+:\d+", coordinator):
        raise click.UsageError("--coordinator takes 'auto', or an address and a port: HOST:PORT.")

    from grmr_jax.training.hosts import is_first, join

    configure_jax(max_cpu_devices=1, with_other_hosts=True)
    join(coordinator, hosts, host)
    if not is_first():
        logging.getLogger("grmr_jax").setLevel(logging.ERROR)
    return is_first()
