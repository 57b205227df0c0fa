"""Planners' questions, beside a run that scores one slot with a stored model.

    python -m benchmarks.questions [--feeders 2000] [--years 3]

The grid is simulated, with every input. Each command takes the quickest of three tries. CPU time
includes the server's.
"""

import argparse
import tempfile
from pathlib import Path

import psycopg

from benchmarks.commands import DAY, TODAY, Cost, grid_size, run_command, run_named
from benchmarks.server import Server, throwaway_server
from benchmarks.timing import print_table

QUESTIONS = ("explain-now", "whatif", "work")
TRIES = 3


def copy_database(server: Server, source: str, target: str) -> None:
    with psycopg.connect(server.database.address.url, dbname="postgres", autocommit=True) as admin:
        admin.execute(f"DROP DATABASE IF EXISTS {target} WITH (FORCE)")
        admin.execute(f"CREATE DATABASE {target} TEMPLATE {source}")


def prepare(server: Server, folder: Path, grid: str) -> None:
    for name in ("simulate", "import", "train"):
        run_named(server, folder, name, grid)
    # A database's first slot also fills the copies of the inputs, which would flatter the rest.
    run_command(server, folder, f"backfill --from {TODAY - DAY} --to {TODAY - DAY}")
    server.settle()
    copy_database(server, "gridjob", "trained")


def costs(server: Server, folder: Path) -> dict[str, Cost]:
    """Of one try, from the database as it was before today's slot."""
    copy_database(server, "trained", "gridjob")
    return {name: run_named(server, folder, name) for name in ("run", *QUESTIONS)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--feeders", type=int, default=2000)
    parser.add_argument("--years", type=int, default=3)
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, throwaway_server(Path(scratch)) as server:
        prepare(server, Path(scratch), grid_size(asked.feeders, asked.years))
        tries = [costs(server, Path(scratch)) for _ in range(TRIES)]
    best = {name: min(one[name] for one in tries) for name in tries[0]}
    run = best["run"]
    print_table(
        f"{asked.feeders:,} feeders, {asked.years} years of records",
        ["command", "seconds", "share of the run's", "CPU seconds", "share of the run's"],
        [(n, c.seconds, c.seconds / run.seconds, c.cpu, c.cpu / run.cpu) for n, c in best.items()],
    )


if __name__ == "__main__":
    main()
