"""The `outfold` command, and `python -m outfold`."""

import sys

from outfold.shadowing import refuse_shadowing


def main() -> None:
    try:
        refuse_shadowing()
    except ImportError as error:
        sys.exit(f"Error: {error}")
    from ensemble import cli

    cli.main(prog_name="outfold")


if __name__ == "__main__":
    main()
