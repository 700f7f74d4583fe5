"""The command that proves the hardware before a long run."""

import json
from typing import Any

import click

from grmr_jax.api import Changes
from grmr_jax.cli.cluster import cluster_options, join_cluster
from grmr_jax.cli.command import PATH, Command, set_option
from grmr_jax.cli.display import printable
from grmr_jax.cli.process import configure_jax
from grmr_jax.locations import AnyPath


@click.command(cls=Command)
@click.argument("config", default="demo")
@click.option(
    "--workdir",
    type=PATH,
    default="runs",
    show_default=True,
    help="Where a checkpoint is tried, and removed again.",
)
@set_option
@click.option("--json", "as_json", is_flag=True, help="Print a record for a bug report.")
@cluster_options
def check(config: str, workdir: AnyPath, changes: Changes, as_json: bool, **cluster: Any) -> None:
    """Prove this hardware, and forecast a run.

    It takes a few steps of CONFIG's model on made-up text of the real sizes, and downloads neither
    data nor weights. Its exit status is 1 if a check fails.
    """
    from grmr_jax.checking.check import check
    from grmr_jax.runs.config import load_config
    from grmr_jax.runs.finetune import config_to_train

    settings = load_config(config, changes)
    if settings.train.init_from:
        settings = config_to_train(config, changes)
    speaks = join_cluster(**cluster)
    configure_jax(settings.model.max_cpu_devices)
    record = check(settings, workdir)
    if speaks:
        click.echo(json.dumps(record) if as_json else printable(_as_text(record)))
    click.get_current_context().exit(0 if record["passed"] else 1)


def _as_text(record: dict[str, Any]) -> str:
    step, forecast = record["step"], record["forecast"]
    hours = forecast["hours"]
    duration = f"{hours:.1f} hours" if hours > 1.5 else f"{60 * hours:.1f} minutes"
    return "\n".join(
        [
            f"On {record['devices']}, in {record['precision']}:",
            *(
                f"  {'ok' if each['passed'] else 'FAILED':<8}{each['name']:<30}{each['detail']}"
                for each in record["findings"]
            ),
            "",
            f"The run takes {forecast['steps']:,} steps, at {step['units'] / step['seconds']:.3g} "
            f"{step['unit']} a second. Expect:",
            f"  {duration}, once its data is prepared",
            f"  {forecast['peak_memory_bytes'] / 2**30:.1f} GiB of memory on a device",
            f"  {forecast['disk_bytes'] / 2**30:.2f} GiB on the disk, for its checkpoints",
            *(f"\n{note}" for note in record["notes"]),
        ]
    )
