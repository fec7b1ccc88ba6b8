"""Commands that run a recipe."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ensemble.cli.root import PATH, force_option, runs_recipe, wrote

if TYPE_CHECKING:
    from ensemble.pipeline.job import Job
    from ensemble.pipeline.options import Options

as_json = click.option("--json", "as_json", is_flag=True, help="Print a JSON list.")
from_name = click.option("--from", "name", help="Use this board entry, not the chosen one.")


def job_or_plan(options: "Options", name: str | None = None, output: Path | None = None) -> "Job":
    """Under --dry-run, print the plan and end the command."""
    from ensemble.commands.actions import dry_run
    from ensemble.commands.opening import open_job

    if name:
        options = options.choosing(name)
    job = open_job(options, output)
    if options.dry_run:
        click.echo("\n".join(dry_run(job)))
        click.get_current_context().exit()
    return job


@click.command()
@runs_recipe
def run(options: "Options") -> None:
    """Bring every stage of a recipe up to date."""
    from ensemble.commands.actions import update

    update(job := job_or_plan(options))
    for name, folder in job.published().items():
        click.echo(f"{name}: {folder}")
    click.echo(job.board())


@click.command()
@runs_recipe
@as_json
def board(options: "Options", as_json: bool) -> None:
    """Show each candidate's cross-fitted score, and the choice."""
    from ensemble.commands.actions import update

    update(job := job_or_plan(options))
    result = job.board()
    click.echo(json.dumps(result.model_dump()["entries"], indent=1) if as_json else result)


@click.command()
@runs_recipe
@click.option("-o", "--output", type=PATH, required=True)
@from_name
@click.option("--probabilities", is_flag=True, help="Write the id and a column per label.")
@force_option
def submit(
    options: "Options", output: Path, name: str | None, probabilities: bool, force: bool
) -> None:
    """Write a checked submission."""
    from ensemble.commands import actions

    rows = actions.submit(job := job_or_plan(options, name, output), output, probabilities, force)
    wrote(output, f"{rows:,} rows from {job.board().summary()}")


@click.command()
@runs_recipe
@click.option("-o", "--output", type=PATH, required=True, help="A folder.")
@from_name
@force_option
def tables(options: "Options", output: Path, name: str | None, force: bool) -> None:
    """Write the chosen candidate's OOF and test tables, to stack on."""
    from ensemble.commands import actions

    files = actions.write_tables(job := job_or_plan(options, name), output, force)
    click.echo(f"Wrote {' and '.join(map(str, files))}: {job.board().summary()}")


@click.command()
@runs_recipe
@click.option("--grid", multiple=True, required=True, metavar="KEY=A,B", help="Values to try.")
@as_json
def sweep(options: "Options", grid: tuple[str, ...], as_json: bool) -> None:
    """Try a grid of recipe values, and rank the results."""
    from ensemble.commands import sweep
    from ensemble.commands.actions import dry_run

    jobs = sweep.open_grid(options, grid)
    if options.dry_run:
        for name, job in jobs.items():
            click.echo("\n  ".join([name, *dry_run(job)]))
        return
    ranking = sweep.sweep(jobs)
    click.echo(json.dumps(ranking.model_dump()["entries"], indent=1) if as_json else ranking)


@click.command()
@runs_recipe
@click.option("--yes", is_flag=True, help="Do not ask.")
@click.option("--forget-missing", is_flag=True, help="Also free the stages of deleted recipes.")
def clean(options: "Options", yes: bool, forget_missing: bool) -> None:
    """Free the stages that no recipe uses."""
    from ensemble.commands.cleaning import Cleaning
    from ensemble.commands.opening import open_job
    from oof.errors import some

    cleaning = Cleaning(open_job(replace(options, dry_run=True)), forget_missing)
    unused = cleaning.unused()
    for stage in unused:
        click.echo(f"{stage.size / 1e6:10.1f} MB  {stage.title}")
    if not forget_missing and (missing := cleaning.missing_recipes()):
        click.echo(f"Kept for {some(missing)}, perhaps moved; if deleted, pass --forget-missing")
    total = f"{sum(stage.size for stage in unused) / 1e6:,.1f} MB in {len(unused)} stages"
    if not unused or options.dry_run:
        click.echo(f"Unused: {total}")
    elif yes or click.confirm(f"Delete {total}?"):
        cleaning.free(unused)
        click.echo(f"Freed {total}")


@click.command()
@click.argument("recipe", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--leaderboard",
    type=(str, float),
    metavar="NUMBER|FILE SCORE",
    help="Add the leaderboard's score to a submission.",
)
@click.option("--workdir", type=PATH, help="Holds the ledger of a recipe in a read-only folder.")
@as_json
def ledger(
    recipe: Path, leaderboard: tuple[str, float] | None, workdir: Path | None, as_json: bool
) -> None:
    """List submissions, with your score beside the leaderboard's."""
    from ensemble.pipeline import ledger

    path = ledger.path_for(recipe, workdir)
    if leaderboard:
        ledger.add_leaderboard(path, *leaderboard)
    records = ledger.read(path)
    listed = [record.model_dump() for record in records]
    click.echo(json.dumps(listed, indent=1) if as_json else ledger.table(records))


@click.command()
@runs_recipe
@click.option("-o", "--output", type=PATH, help="Default: report.html, beside the recipe.")
@force_option
def report(options: "Options", output: Path | None, force: bool) -> None:
    """Write one self-contained HTML page about the results."""
    from ensemble.commands import actions

    output = output or options.recipe.with_name("report.html")
    actions.report(job := job_or_plan(options), output, force)
    wrote(output, job.board().summary())


COMMANDS = (run, board, submit, tables, report, sweep, clean, ledger)
