"""`gridjob reliability`."""

import textwrap
from typing import Annotated

import typer

from gridjob.cli.context import Config, Json, open_job
from gridjob.cli.newest import District, Limit
from gridjob.cli.output import print_json, print_rows
from gridjob.errors import InputError
from gridjob.reports import reliability as words
from gridjob.store.planning import feeder_names
from gridjob.store.reliability import read_indices
from gridjob.wording import listed, tagged

Year = Annotated[
    int | None,
    typer.Option(min=1, max=9999, help="For districts and feeders. Default: the last whole year."),
]


def reliability(
    year: Year = None,
    district: District = None,
    limit: Limit = 10,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Show SAIFI, SAIDI, CAIDI and MAIFI by year, and the worst-served feeders."""
    job = open_job(config)
    with job.database.snapshot() as connection:
        indices = read_indices(connection, limit, year, district)
        districts = feeder_names(connection, "district")
    if not indices.years and district not in (None, *districts):
        raise InputError(f"There is no district {district!r}. There are: {listed(districts, 20)}.")
    if not indices.years:
        raise InputError("No unplanned interruption is known yet. Import faults, or run the job.")
    if indices.year not in (years := [row.year for row in indices.years]):
        raise InputError(f"There are no records of {year}. There are of {listed(years, 30)}.")
    if as_json:
        parts = {name: getattr(indices, name) for name in ("years", "districts", "feeders")}
        document = {name: [row._asdict() for row in rows] for name, rows in parts.items()}
        print_json(document | {"forecast": indices.forecast and indices.forecast._asdict()})
        return
    tags = list(filter(None, [district, "simulated data" * job.settings.simulated]))
    for title, rows in words.tables(indices).items():
        print_rows(tagged(title, tags), rows)
        print()
    notes = [words.forecast(indices, job.settings.zone), *words.notes(indices), words.MEANING]
    print("\n\n".join(textwrap.fill(note, 100) for note in notes if note))
