"""`gridjob init` and `check`."""

import typer

commands = typer.Typer()
