"""`gridjob simulate`: write a simulated grid as input files."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Literal

import typer

from gridjob import simulation
from gridjob.cli.context import day_option, option
from gridjob.settings import Schedule
from gridjob.simulation.folder import check_free


def simulate(
    folder: Annotated[Path, typer.Argument(help="Where to write. No file is overwritten.")],
    feeders: Annotated[int, typer.Option(min=1, help="How many feeders.")] = 300,
    first_day: Annotated[
        datetime | None, day_option("--from", "First day of the records. Default: 3 years earlier.")
    ] = None,
    last_day: Annotated[
        datetime | None, day_option("--to", "Last day of the records. Default: yesterday.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same grid.")] = 0,
    mechanisms: Annotated[
        Literal[
            "default", "seasonal", "mostly_quiet", "frequent", "stormy", "maintained", "random"
        ],
        typer.Option(help="What drives faults. 'random' draws the strengths from the seed."),
    ] = "default",
    reading_minutes: Annotated[
        int, typer.Option(min=1, max=1440, help="Minutes between load readings.")
    ] = 1440,
    alarm_storm: Annotated[
        int, typer.Option(min=0, help="Extra alarms on one feeder as the records end.")
    ] = 0,
    forecast_days: Annotated[
        int, typer.Option(min=0, help="How far ahead the weather is forecast. 0: not at all.")
    ] = 7,
    damage: Annotated[
        list[str] | None,
        option(
            "KIND:DAYS[:AREA]", "Spoil a feed's last days, as in faults_stop:90. May be repeated."
        ),
    ] = None,
    score_every: Annotated[
        Literal["day", "week", "month", "quarter"], typer.Option(help="For gridjob.toml.")
    ] = "week",
    horizon: Annotated[
        list[int] | None,
        typer.Option(
            min=1, max=3660, show_default="30", help="Days, for gridjob.toml. May be repeated."
        ),
    ] = None,
    truth: Annotated[
        bool, typer.Option("--truth", help="Also write each slot's true probabilities.")
    ] = False,
) -> None:
    """Write the input files and settings of a simulated grid whose true probabilities are known."""
    check_free(folder)
    last = (last_day or datetime.now(UTC) - timedelta(days=1)).date()
    first = first_day.date() if first_day else last - timedelta(days=3 * 365)
    strengths = simulation.PRESETS.get(mechanisms) or simulation.Mechanisms.random(seed)
    every = timedelta(minutes=reading_minutes)
    failures = [simulation.Damage.parse(text, last) for text in damage or ()]
    grid = simulation.simulate(
        feeders, first, last, seed, strengths, every, alarm_storm, forecast_days
    )
    rows = simulation.write_folder(
        grid.damaged(*failures),
        folder,
        schedule=Schedule(score_every=score_every, retrain_every="quarter"),
        horizons_days=horizon or [30],
        truth=truth,
    )
    typer.echo(f"Simulated {first} to {last} in {folder}:")
    for name, count in rows.items():
        typer.echo(f"  {name:<22}{count:>12,} rows")
    typer.echo("  gridjob.toml")
