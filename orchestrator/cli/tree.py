"""The tree of commands: lazy loading, other names, and how errors reach the user."""

import gc
import os
import signal
import sys
from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import click

from orchestrator.model.errors import OrchestratorError, did_you_mean

FAILED = 1
INTERRUPTED = 128 + signal.SIGINT


class Group(click.Group):
    """`lazy` holds commands as "module:attribute"; `aliases` spells a name out as other words."""

    def __init__(
        self,
        name: str | None = None,
        lazy: Mapping[str, str | click.Command] | None = None,
        aliases: Mapping[str, str] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(name, **options)
        self.lazy = lazy or {}
        self.aliases = aliases or {}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*self.commands, *(name for name in self.lazy if self._is_there(name))})

    def _is_there(self, name: str) -> bool:
        entry = self.lazy[name]
        return not isinstance(entry, str) or bool(find_spec(f"{__package__}.{entry.split(':')[0]}"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        entry = self.commands.get(cmd_name) or self.lazy.get(cmd_name)
        command = _load(entry) if isinstance(entry, str) else entry
        if command and command.add_help_option:
            _accept_verbose(command)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name = args[0].replace("_", "-")
        if name in self.aliases:
            args = [*self.aliases[name].split(), *args[1:]]
        elif name not in {*self.commands, *self.lazy} and not ctx.resilient_parsing:
            ctx.fail(f"No such command {args[0]!r}.{did_you_mean(name, self.list_commands(ctx))}")
        return super().resolve_command(ctx, args)


class Root(Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except OrchestratorError as error:
            raise click.ClickException(str(error)) from None
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)
        except BrokenPipeError:  # As after `| head`. Python would complain again when it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(128 + signal.SIGPIPE)
        except UnicodeEncodeError:
            raise click.ClickException("An argument is not UTF-8 text.") from None
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{where}{error.strerror or error}.") from None


def _load(entry: str) -> click.Command:
    module, attribute = entry.split(":")
    gc.disable()  # Imports make many objects and no garbage.
    try:
        command: click.Command = getattr(import_module(f"{__package__}.{module}"), attribute)
    finally:
        gc.enable()
    return command


def _accept_verbose(command: click.Command) -> None:
    """All of Airflow's commands take -v."""
    if not any(flag in ("-v", "--verbose") for each in command.params for flag in each.opts):
        flag = click.Option(["-v", "--verbose"], is_flag=True, hidden=True, expose_value=False)
        command.params.append(flag)
