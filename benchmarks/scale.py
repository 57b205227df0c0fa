"""The real commands on simulated grids, small and large: time and peak memory.

    python -m benchmarks.scale [--feeders 200 2000] [--history 1000] [--frequent 50]

--feeders: grids with three years of daily readings. --history: so many feeders with one year of
records and with ten. --frequent: so many with a year of 15-minute readings and an alarm storm.
Give an option no number to leave its grids out. CPU time includes the server's; memory does not.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stdout
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from benchmarks.server import Server, throwaway_server
from benchmarks.timing import print_table

COMMANDS = {
    "import": ["import", "."],
    "train": ["train"],
    "score": ["run"],
    "idle run": ["run"],
    "report": ["report", "--output", "report.html"],
}
STORM = 500_000


class Cost(NamedTuple):
    seconds: float
    cpu: float
    megabytes: float


def run(server: Server, folder: Path, arguments: list[str]) -> Cost:
    own = {name: value for name, value in os.environ.items() if not name.startswith("GRIDJOB_")}
    before, start = server.cpu(), time.perf_counter()
    with (folder / "output.log").open("w") as log:
        command = [sys.executable, "-m", "gridjob", *arguments]
        process = subprocess.Popen(command, cwd=folder, env=own, stdout=log, stderr=log)
        _, process.returncode, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if process.returncode:
        raise SystemExit((folder / "output.log").read_text())
    cpu = usage.ru_utime + usage.ru_stime + server.cpu() - before
    return Cost(seconds, cpu, usage.ru_maxrss / 1024)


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


def measure(feeders: int, years: int, *options: str) -> dict[str, Cost]:
    first = datetime.now(UTC).date() - timedelta(days=round(365.25 * years))
    simulate = f"simulate . --feeders {feeders} --from {first} --score-every day".split()
    horizons = [f"--horizon={days}" for days in (7, 30, 365)]
    with tempfile.TemporaryDirectory() as scratch, throwaway_server(Path(scratch)) as server:
        run(server, Path(scratch), [*simulate, *horizons, *options])
        costs = {}
        for name, arguments in COMMANDS.items():
            costs[name] = run(server, Path(scratch), arguments)
            if name == "import":
                server.settle()
        inputs, results = stored_bytes(server)
        print(
            f"{feeders:,} feeders, {years} year(s): inputs take {inputs / 2**20:,.0f} MB, and "
            f"results {results / feeders:,.0f} bytes per feeder and slot."
        )
        return costs


def show(title: str, grids: dict[str, dict[str, Cost]]) -> None:
    """Each cost, and the last grid's over that of the one before it."""
    rows, costs = [], list(grids.values())
    for name in COMMANDS if costs else ():
        row: list[object] = [name]
        row += ["{:.1f} s, {:.1f} s CPU, {:.0f} MB".format(*cost[name]) for cost in costs]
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
    sizes = parser.parse_args()
    with redirect_stdout(None):
        measure(30, 1)  # fills numba's cache
    show("Three years of records", {f"{n:,} feeders": measure(n, 3) for n in sizes.feeders})
    for n in sizes.history:
        show(f"{n:,} feeders", {"1 year": measure(n, 1), "10 years": measure(n, 10)})
    options = "--reading-minutes=15", f"--alarm-storm={STORM}"
    show(
        f"A year of 15-minute readings, and {STORM:,} alarms on one feeder",
        {f"{n:,} feeders": measure(n, 1, *options) for n in sizes.frequent},
    )


if __name__ == "__main__":
    main()
