"""The command group, its error handling, and the options that commands share."""

import functools
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from oof import progress
from oof.errors import OutfoldError, UserCodeError

INTERRUPTED = 130  # the exit status that shells give Ctrl-C
PATH = click.Path(path_type=Path)
force_option = click.option(
    "--force", is_flag=True, help="Replace a file that is not an earlier output of this kind."
)


class Commands(click.Group):
    def main(self, *args: Any, **keywords: Any) -> Any:
        """Quoted globs stay globs on Windows too."""
        return super().main(*args, windows_expand_args=False, **keywords)

    def invoke(self, ctx: click.Context) -> Any:
        progress.to_stderr()
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            click.echo("\nStopped. Finished work is kept; run again to go on.", err=True)
            if any(not thread.daemon for thread in threading.enumerate()[1:]):
                os._exit(INTERRUPTED)  # a plain exit would wait for each stacker to end its fit
            ctx.exit(INTERRUPTED)
        except UserCodeError as error:
            raise click.ClickException(str(error)) from error
        except OutfoldError as error:
            raise click.ClickException(" ".join(str(error).splitlines())) from error
        except BrokenPipeError:
            raise
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            problem = (
                f"{place}{error.strerror or error}; finished work is kept, so fix it and rerun"
            )
            raise click.ClickException(problem) from error
        except MemoryError as error:
            raise click.ClickException("out of memory; use a lower --jobs, or less data") from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="outfold")
def main() -> None:
    """From labels and images to a checked submission, with a score that holds."""


def wrote(output: Path, what: str) -> None:
    """Where the output is a pipe, this line stays out of it."""
    from oof.store.atomic import is_stream

    click.echo(f"Wrote {output}: {what}", err=is_stream(output))


def runs_recipe(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the recipe and `run`'s options, gathered as its first argument."""

    @click.argument("recipe", type=PATH)
    @click.option("--workdir", type=PATH, help="Default: outfold-work, beside the recipe.")
    @click.option("--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Override a key.")
    @click.option("--jobs", type=click.IntRange(1), help="Workers. Default: one per core.")
    @click.option("--scheduler", metavar="ADDR", help="Run on this Dask scheduler.")
    @click.option("--dry-run", is_flag=True, help="Say what would run, why, and for how long.")
    @functools.wraps(command)
    def gathered(**given: Any) -> None:
        from ensemble.pipeline.options import Options

        names = ("recipe", "workdir", "overrides", "jobs", "scheduler", "dry_run")
        command(Options(*(given.pop(name) for name in names)), **given)

    return gathered
