"""What all commands share: their handling of mistakes, and some options."""

import signal
import sys
from io import TextIOWrapper
from typing import Any

import click

from grmr_jax.cli.display import printable
from grmr_jax.cli.logs import configure_logs
from grmr_jax.errors import Interrupted, UserError
from grmr_jax.locations import locate


class _Path(click.ParamType):
    name = "path"

    def convert(self, value: Any, *context: Any) -> Any:
        try:
            return locate(value)
        except UserError as error:
            self.fail(printable(str(error)), *context)


PATH = _Path()
data_option = click.option(
    "--data", required=True, metavar="DATA", help="A file, or a split: coqa:dev."
)
json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print unrounded scores as JSON."
)
set_option = click.option(
    "--set", "changes", multiple=True, metavar="KEY=VALUE", help="Change a setting. Repeatable."
)


class _Mistake(click.ClickException):
    exit_code = 2


class Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Click would keep the last of two values in silence."""
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option in given:
            takes_one = isinstance(option, click.Option) and not (option.multiple or option.is_flag)
            if takes_one and given.count(option) > 1:
                raise click.UsageError(f"{option.opts[0]} takes one value. Give it once.", ctx)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        configure_logs()
        if isinstance(sys.stdout, TextIOWrapper):  # What its encoding lacks is spelled out.
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            if "changes" in ctx.params:
                from grmr_jax.runs.overrides import parse_overrides

                ctx.params["changes"] = parse_overrides(ctx.params["changes"])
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
