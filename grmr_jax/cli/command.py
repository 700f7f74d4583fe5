"""What all commands share: their handling of mistakes, and some options."""

import signal
from pathlib import Path
from typing import Any

import click

from grmr_jax.cli.display import printable
from grmr_jax.cli.logs import configure_logs
from grmr_jax.errors import Interrupted, UserError
from grmr_jax.files import expanded


class _Path(click.Path):
    def convert(self, value: Any, *context: Any) -> Any:
        return super().convert(expanded(value), *context)


PATH = _Path(path_type=Path)
data_option = click.option(
    "--data", required=True, metavar="DATA", help="A file, or a split: coqa:dev."
)
json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print unrounded scores as JSON."
)
overrides_option = click.option(
    "--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Change a setting. Repeatable."
)


class _Mistake(click.ClickException):
    exit_code = 2


class Command(click.Command):
    def invoke(self, ctx: click.Context) -> Any:
        configure_logs()
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Click ends quietly on it.
        except (UserError, OSError) as error:
            raise _Mistake(printable(str(error))) from error
        except (MemoryError, RuntimeError) as error:
            if not (isinstance(error, MemoryError) or "RESOURCE_EXHAUSTED" in str(error)):
                raise
            raise _Mistake(
                "Out of memory. Give less or shorter text, or lower train.batch_size."
            ) from error
        except KeyboardInterrupt:
            ctx.exit(128 + signal.SIGINT)
        except Interrupted as stop:
            click.echo(stop, err=True)
            ctx.exit(128 + stop.signal)  # As a shell reports a process that the signal ended.
