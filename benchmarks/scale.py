"""Every command on simulated grids, small and large: time and peak memory.

    python -m benchmarks.scale [--feeders 200 2000] [--history 1000] [--frequent 50]
    python -m benchmarks.scale --grid 20000 [--keep FOLDER] [--only train run]

--feeders: grids with three years of daily readings. --history: so many feeders with one year of
records and with ten. --frequent: so many with a year of 15-minute readings and an alarm storm.
Give an option no number to leave its grids out. --grid: only this one, with five years of records.
Each grid has every input. A kept folder can be used again, with --only for the commands to repeat.
"""

import argparse
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.commands import COMMANDS, Cost, grid_size, run_named
from benchmarks.server import Server, kept_server
from benchmarks.timing import print_table

STORM = 500_000


def stored_bytes(server: Server) -> tuple[int, int]:
    """Of the input tables, and of those that grow with slots and feeders, with their indexes."""
    query = """
        SELECT sum(size) FILTER (WHERE relnamespace = 'grid'::regnamespace)::bigint AS inputs,
               sum(size) FILTER (WHERE attname IS NOT NULL AND n_rows >= 30)::bigint AS results
        FROM pg_class
        LEFT JOIN pg_attribute ON attrelid = pg_class.oid AND attname = 'slot_id',
        LATERAL (SELECT pg_total_relation_size(pg_class.oid), reltuples) AS t (size, n_rows)
        WHERE relkind = 'r'
    """
    server.settle()
    with server.database.snapshot() as connection:
        return connection.execute(query).fetchall()[0]


def measure(
    folder: Path, names: Sequence[str], feeders: int, years: int, options: str = ""
) -> Iterator[tuple[str, Cost]]:
    folder.mkdir(exist_ok=True)
    with kept_server(folder) as server:
        for name in names:
            yield name, run_named(server, folder, name, f"{grid_size(feeders, years)} {options}")
            if name == "import":
                server.settle()
            if name == "idle-run":
                inputs, results = stored_bytes(server)
                print(
                    f"{feeders:,} feeders, {years} year(s): inputs take {inputs / 2**20:,.0f} MB, "
                    f"and results {results / feeders:,.0f} bytes per feeder."
                )


def show(title: str, grids: dict[str, dict[str, Cost]]) -> None:
    """Each cost, and the last grid's over that of the one before it."""
    rows, costs = [], list(grids.values())
    for name in costs[0] if costs else ():
        row: list[object] = [name, *(cost[name] for cost in costs)]
        if len(costs) > 1:
            small, large = costs[-2][name], costs[-1][name]
            row += [large.seconds / small.seconds, large.cpu / small.cpu]
        rows.append(row)
    if rows:
        print_table(title, ["command", *grids, *["ratio", "by CPU time"] * (len(costs) > 1)], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"feeders": [200, 2000], "history": [1000], "frequent": [50]}.items():
        parser.add_argument(f"--{name}", type=int, nargs="*", default=default)
    parser.add_argument("--grid", type=int)
    parser.add_argument("--keep", type=Path)
    parser.add_argument("--only", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    asked = parser.parse_args()
    if asked.keep and not asked.grid:
        parser.error("--keep needs --grid")

    def costs(*grid, names=asked.only) -> dict[str, Cost]:
        with tempfile.TemporaryDirectory() as scratch:
            return dict(measure(Path(scratch), names, *grid))

    if asked.grid:
        with tempfile.TemporaryDirectory() as scratch:
            for name, cost in measure(asked.keep or Path(scratch), asked.only, asked.grid, 5):
                print(f"{name:<14}{cost}", flush=True)
        return
    costs(30, 2, names=["simulate", "import", "run"])  # fills numba's cache
    show("Three years of records", {f"{n:,} feeders": costs(n, 3) for n in asked.feeders})
    for n in asked.history:
        show(f"{n:,} feeders", {"1 year": costs(n, 1), "10 years": costs(n, 10)})
    options = f"--reading-minutes=15 --alarm-storm={STORM}"
    show(
        f"A year of 15-minute readings, and {STORM:,} alarms on one feeder",
        {f"{n:,} feeders": costs(n, 1, options) for n in asked.frequent},
    )


if __name__ == "__main__":
    main()
