"""`gridjob import` against pandas' read_csv and to_sql, on simulated readings.

    python -m benchmarks.importing            # the race
    python -m benchmarks.importing 2000000    # gridjob's time and memory at that many rows

Both fill the same empty, indexed table of a throwaway cluster. CPU time includes the server's,
which is read from /proc, so this needs Linux.
"""

import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.server import Server, throwaway_server
from benchmarks.timing import Timed, print_race, print_table, timed
from gridjob.importing.load import import_paths
from gridjob.settings import Settings
from gridjob.store.database import Database, value

FEEDERS = 2_000
ROWS = 730_000  # a year of daily readings
ROWS_AT_ONCE = 200_000


def write_readings(folder: Path, n_rows: int) -> Path:
    random = np.random.default_rng(0)
    ids = pl.Series("feeder_id", [f"F-{number:05}" for number in range(FEEDERS)])
    ids.to_frame().write_csv(folder / "feeders.csv")
    with (folder / "grid_states.csv").open("wb") as file:
        for start in range(0, n_rows, ROWS_AT_ONCE):
            row = np.arange(start, min(start + ROWS_AT_ONCE, n_rows))
            days = pl.duration(days=pl.Series(row // FEEDERS))
            pl.select(
                ids.gather(row % FEEDERS),
                observed_at=datetime(1990, 1, 1, tzinfo=UTC) + days,
                **{name: random.gamma(9, 20, len(row)).round(2) for name in ("kw", "amps", "kv")},
            ).write_csv(file, include_header=not start, datetime_format="%FT%T%:z")
    return folder / "grid_states.csv"


def with_pandas(database: Database, file: Path) -> None:
    import pandas as pd
    from sqlalchemy import NullPool, create_engine

    engine = create_engine("postgresql+psycopg://", creator=database.connect, poolclass=NullPool)
    rows = pd.read_csv(file, dtype={"feeder_id": str}, parse_dates=["observed_at"])
    rows.to_sql("grid_state", engine, schema="grid", if_exists="append", index=False)


def with_server(server: Server, work: Callable[[], object]) -> Timed:
    before, run = server.cpu(), timed(work)
    return run._replace(cpu=run.cpu + server.cpu() - before)


def empty(database: Database, expected: int) -> None:
    with database.transaction() as connection:
        assert value(connection, "SELECT count(*) FROM grid.grid_state") == expected
        connection.execute("TRUNCATE grid.grid_state")


def race(server: Server, folder: Path) -> None:
    database = server.database
    file = write_readings(folder, ROWS)
    import_paths(database, Settings(), [folder])
    empty(database, ROWS)
    ours = with_server(server, lambda: import_paths(database, Settings(), [file]))
    empty(database, ROWS)
    theirs = with_server(server, lambda: with_pandas(database, file))
    empty(database, ROWS)
    print_race("Import, against pandas", [(f"{ROWS:,} readings", ours, theirs)])


def command(database: Database, folder: Path) -> resource.struct_rusage:
    process = subprocess.Popen(
        [sys.executable, "-m", "gridjob", "import", "."],
        cwd=folder,
        env=os.environ | {"GRIDJOB_DATABASE_URL": database.address.url},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage


def scale(server: Server, folder: Path, n_rows: int) -> None:
    database, results = server.database, []
    for size in (n_rows // 10, n_rows):
        write_readings(folder, size)
        for which in ("first import", "the same again"):
            run = with_server(server, lambda: command(database, folder))
            cpu = run.cpu + run.result.ru_utime + run.result.ru_stime
            results.append((f"{size:,}", which, run.seconds, cpu, run.result.ru_maxrss // 1024))
        empty(database, size)
    print_table("gridjob import", ["rows", "", "seconds", "CPU seconds", "peak MB"], results)


def main(n_rows: int | None = None) -> None:
    with tempfile.TemporaryDirectory() as scratch, throwaway_server(Path(scratch)) as server:
        if n_rows:
            scale(server, Path(scratch), n_rows)
        else:
            race(server, Path(scratch))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
