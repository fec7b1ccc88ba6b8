"""The `outfold` command. Commands import their work only when they run, so --help is instant."""

from ensemble.cli import files, models, recipes
from ensemble.cli.root import main

for command in (*files.COMMANDS, *recipes.COMMANDS, *models.COMMANDS):
    main.add_command(command)

__all__ = ["main"]
