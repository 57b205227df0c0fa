"""`gridjob top`, `explain` and `plan`."""

import typer

commands = typer.Typer()
