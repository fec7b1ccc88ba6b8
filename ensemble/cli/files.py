"""Commands that need no recipe."""

from pathlib import Path
from typing import Any

import click

from ensemble.cli.root import PATH, force_option

id_option = click.option("--id", help="The id column. Default: guessed.")
target_option = click.option("--target", multiple=True, help="A target column. Default: guessed.")
unknown_option = click.option("--unknown", multiple=True, help="A target cell that is no answer.")
group_option = click.option(
    "--group", help="Rows that share this column stay in one fold. Default: guessed."
)
no_group_option = click.option("--no-group", is_flag=True, help="Look for no group column.")
task_option = click.option("--task", help="The kind of task. Default: guessed.")


@click.command()
@click.argument("folder", type=PATH, default="outfold-demo")
@click.option("--task", default="multilabel", show_default=True, help="The kind of task to show.")
def demo(folder: Path, task: str) -> None:
    """Do the whole job on built-in data, offline."""
    from ensemble.commands.demo import run_demo

    click.echo(run_demo(folder, task))


@click.command()
@click.argument("labels", type=PATH, required=False)
@click.option("-o", "--output", type=PATH, default="recipe.toml", show_default=True)
@click.option("--images", type=PATH, multiple=True, help="A folder of training images.")
@click.option("--test-images", type=PATH, multiple=True, help="Default: named like --images.")
@click.option("--sample", type=PATH, help="The sample submission. Default: beside the labels.")
@click.option("--oof", type=PATH, multiple=True, help="Out-of-fold predictions: a quoted glob.")
@click.option("--test", type=PATH, multiple=True, help="Their test predictions: a quoted glob.")
@click.option("--order", type=click.Choice(["train", "fold"]), help="Of arrays without ids.")
@click.option("--metadata", type=PATH, multiple=True, help="A file with further columns, by id.")
@click.option("--metric", help="The competition's metric. Default: one that suits the sample.")
@click.option(
    "--preset",
    type=click.Choice(["fast", "best"]),
    help="Frozen backbones, or fine-tuned ones too. Default: fast, where timm is installed.",
)
@id_option
@target_option
@unknown_option
@group_option
@no_group_option
@task_option
@force_option
def init(output: Path, force: bool, **given: Any) -> None:
    """Write a starting recipe from your files."""
    from ensemble.commands.starter import Starter
    from oof.store import Output

    labels = [given["labels"]] if given["labels"] else []
    recipe = Output(output, "recipe", force, [*labels, *given["oof"], *given["test"]])
    text = Starter(output, **given).text()
    with recipe.writing() as draft:
        draft.write_text(text, encoding="utf-8")
    click.echo(f"{text}\nWrote {output}. Check the guesses, then: outfold board {output}")


@click.command()
@click.argument("labels", type=PATH)
@click.option("-o", "--output", type=PATH, required=True)
@id_option
@target_option
@unknown_option
@task_option
@click.option("-k", type=int, default=5, show_default=True, help="The number of folds.")
@group_option
@no_group_option
@click.option("--ungrouped", multiple=True, help="A value of the group column that means none.")
@click.option("--group-overlaps", is_flag=True, help="Keep overlapping images in one fold.")
@click.option("--images", type=PATH, multiple=True, help="Default: beside the labels.")
@click.option("--stratify", multiple=True, help="Balance this column too; numbers go in tenths.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@click.option("--force", is_flag=True, help="Replace other folds in the output file.")
def folds(output: Path, force: bool, **given: Any) -> None:
    """Save stratified folds as id,fold."""
    from ensemble.commands.folding import FoldMaker

    click.echo(FoldMaker(**given).write(output, force))


@click.command()
@click.argument("submission", type=PATH)
@click.option("--truth", type=PATH, required=True)
@click.option("--metric", required=True)
@click.option("--weight", metavar="COLUMN", help="A column of row weights in the truth.")
@click.option(
    "--label-weight", type=(str, float), metavar="NAME NUMBER", multiple=True, help="Default: 1."
)
@click.option("--votes", help="If the truth counts yeses: the number of voters, or its column.")
@click.option("--size", type=(int, int), metavar="H W", help="Of masks, for your own metric.")
@target_option
@unknown_option
@task_option
def score(
    submission: Path,
    truth: Path,
    metric: str,
    task: str | None,
    label_weight: tuple[tuple[str, float], ...],
    votes: str | None,
    **given: Any,
) -> None:
    """Score a submission against the truth."""
    from ensemble.commands.checking import score_file
    from oof import plugins

    plugins.search_in(Path.cwd())
    given["votes"] = int(votes) if votes and votes.isdecimal() else votes
    value = score_file(submission, truth, metric, task, label_weights=dict(label_weight), **given)
    click.echo(f"{metric} {value:{'.6g' if 0 < abs(value) < 0.01 else '.6f'}}")


@click.command()
@click.argument("submission", type=PATH)
@click.option("--sample", type=PATH, required=True)
@click.option("--labels", type=PATH, help="The training labels, to check tags and classes.")
@click.option("--images", type=PATH, multiple=True, help="Test images, for the bounds of masks.")
@click.option("--size", type=(int, int), metavar="H W", help="Or their one size.")
@task_option
def check(
    submission: Path, sample: Path, labels: Path | None, task: str | None, **sizes: Any
) -> None:
    """List all that is wrong with a submission."""
    from ensemble.commands.checking import check_file

    if problems := check_file(submission, sample, labels, task, **sizes):
        click.echo("\n".join(f"{submission}: {problem}" for problem in problems))
        click.get_current_context().exit(1)
    click.echo(f"{submission} is fine.")


COMMANDS = (demo, init, folds, score, check)
