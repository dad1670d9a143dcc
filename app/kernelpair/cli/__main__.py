"""Entry point of `python -m kernelpair.cli`, which works without installing the package."""

from kernelpair.cli.main import main

main(prog_name="kernelpair")
