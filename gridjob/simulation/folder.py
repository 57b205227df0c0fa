"""Write a simulated grid as a folder that `gridjob import` reads."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from pathlib import Path

import polars as pl

from gridjob.errors import InputError, JobError
from gridjob.inputs import INSPECTION, WEATHER_FORECAST, InputTable
from gridjob.settings import Forecast, Schedule, Settings
from gridjob.simulation.grid import SIMULATED, Grid
from gridjob.slots import day_start, slots_between

_SETTINGS = """\
simulated = true
timezone = "UTC"

[schedule]
score_every = "{schedule.score_every}"
retrain_every = "{schedule.retrain_every}"
wait_for_data = "{wait_minutes:g}m"

[forecast]
horizons_days = {horizons}

[faults]
exclude_causes = ["planned"]

[planning]
currency = "EUR"
cost_per_fault = 4000
cost_per_customer_minute = 0.2

[[planning.remedies]]
name = "trim trees"
cost = 1000
cost_per_km = 400
lasts_years = 3
removes = {{ trees = 0.6, weather = 0.2 }}

[[planning.remedies]]
name = "inspect and repair"
cost = 6000
lasts_years = 4
recorded_as = ["joint replacement", "renewal"]
removes = {{ equipment = 0.35, animals = 0.2 }}

[[planning.remedies]]
name = "fit a recloser"
cost = 40000
lasts_years = 20
cuts_customers = 0.3
suits = {{ overhead_share = {{ min = 0.5 }} }}
"""
_WEEKLY = Schedule(score_every="week", retrain_every="quarter")


def write_folder(
    grid: Grid,
    folder: Path,
    *,
    schedule: Schedule = _WEEKLY,
    horizons_days: Iterable[int] = (30,),
    truth: bool = False,
    until: datetime | None = None,
) -> dict[str, int]:
    """Write the input files and gridjob.toml, or nothing. Returns each CSV file's row count.

    With `truth`, truth.csv holds the true probability over the shortest horizon at every slot.
    With `until`, later rows are left for `write_period`.
    """
    forecast = Forecast(horizons_days=tuple(horizons_days))
    files = {f"{table.file}.csv": grid.chunks(table, end=until) for table in _kept(grid)}
    # An asset register holds dates.
    files["feeders.csv"] = iter([grid.feeders.with_columns(pl.col(pl.Datetime).dt.date())])
    if truth:
        if schedule.score_every == "hour":
            raise InputError("The truth is known only at midnight, so not for hourly slots.")
        files["truth.csv"] = _truth_by_slot(grid, Settings(schedule=schedule, forecast=forecast))
    settings = _SETTINGS.format(
        schedule=schedule,
        wait_minutes=schedule.wait_for_data / timedelta(minutes=1),
        horizons=list(forecast.horizons_days),
    )

    check_free(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        try:
            rows = {name: _write_csv(chunks, folder / name) for name, chunks in files.items()}
            (folder / "gridjob.toml").write_text(settings)
        except BaseException:
            for path in _paths(folder):
                path.unlink(missing_ok=True)
            raise
    except OSError as error:
        raise JobError(f"Cannot write to {folder}: {error.strerror or error}.") from None
    return rows


def write_period(grid: Grid, folder: Path, start: datetime, end: datetime | None) -> None:
    """A new folder with the rows from `start` to before `end`, as a later delivery."""
    folder.mkdir()
    for table in _kept(grid):
        if table.clock:
            _write_csv(grid.chunks(table, start, end), folder / f"{table.file}.csv")


def _kept(grid: Grid) -> list[InputTable]:
    """Not every utility keeps inspections or forecasts."""
    optional = (INSPECTION, WEATHER_FORECAST)
    return [t for t in SIMULATED if t not in optional or len(getattr(grid, t.file))]


def check_free(folder: Path) -> None:
    """Refuse a folder where anything would be overwritten, or mixed with another grid's truth."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder.")
    if taken := [path.name for path in _paths(folder) if path.exists() or path.is_symlink()]:
        raise InputError(f"{folder} already holds {', '.join(taken)}. Name another folder.")


def _paths(folder: Path) -> list[Path]:
    names = [f"{table.file}.csv" for table in SIMULATED]
    return [folder / name for name in (*names, "truth.csv", "gridjob.toml")]


def _truth_by_slot(grid: Grid, settings: Settings) -> Iterator[pl.DataFrame]:
    first = day_start(grid.first_day, settings.zone)
    last = day_start(grid.last_day + timedelta(days=1), settings.zone)
    yield pl.DataFrame(schema=["feeder_id", "as_of", "truth"])
    for as_of in slots_between(first, last, settings):
        truth = grid.truth(as_of, settings.forecast.horizons_days[0])
        yield truth.select("feeder_id", pl.lit(as_of).alias("as_of"), "truth")


def _write_csv(chunks: Iterator[pl.DataFrame], path: Path) -> int:
    rows = 0
    with path.open("xb") as file:
        for position, chunk in enumerate(chunks):
            chunk.write_csv(
                file, include_header=position == 0, datetime_format="%Y-%m-%dT%H:%M:%SZ"
            )
            rows += chunk.height
    return rows
