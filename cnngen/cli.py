"""The command line. Each command is a module of commands/, imported when it is called."""

import gc
import importlib
import sys
from functools import partial
from pathlib import Path
from typing import Any

import click

from .output.write import OutputError
from .runtime.common.errors import InputError, print_any_name
from .spec.problems import SpecError

BAD_INPUT = 2


class Commands(click.Group):
    """The group of commands. It imports each on demand, and turns bad input into a message and exit status 2."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        modules = Path(__file__).with_name("commands").glob("[a-z]*.py")
        return sorted(path.stem.removesuffix("_") for path in modules)  # `import` lives in import_.py

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = f"{cmd_name}_" if cmd_name == "import" else cmd_name
        command: click.Command = importlib.import_module(f".commands.{module}", __package__).command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        print_any_name()
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly on it
        except OSError as error:
            click.echo(f"{error.filename}: {error.strerror}" if error.filename else error, err=True)
        except (SpecError, OutputError, InputError) as error:
            click.echo(error, err=True)
        sys.exit(BAD_INPUT)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="cnngen")
@click.pass_context
def main(ctx: click.Context) -> None:
    """Turns a few lines of TOML about a convolutional network into plain PyTorch source.

    Exit status: 0 done, 1 a check found something, 2 bad input.
    """
    # A command keeps most of what it makes, so frequent collections only cost time. But audit decodes every image,
    # and a decoder's reference cycles can hold the whole file.
    if ctx.invoked_subcommand != "audit":
        ctx.call_on_close(partial(gc.set_threshold, *gc.get_threshold()))
        gc.set_threshold(100_000)
