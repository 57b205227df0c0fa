"""`gridjob import` against pandas' read_csv and to_sql, on simulated readings.

    python benchmarks/importing.py [ROWS]

Both fill the same empty, indexed table of a throwaway cluster. CPU time includes the server's,
which is read from /proc, so this needs Linux.
"""

import os
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from sqlalchemy import NullPool, create_engine

from gridjob.importing.load import import_paths
from gridjob.settings import Settings
from gridjob.store.cluster import PrivateCluster
from gridjob.store.database import Database, value
from gridjob.store.migrate import migrate

FEEDERS = 2_000
REPEATS = 3


def write_files(folder: Path, n_rows: int) -> None:
    random = np.random.default_rng(0)
    ids = pl.Series("feeder_id", [f"F-{number:05}" for number in range(FEEDERS)])
    ids.to_frame().write_csv(folder / "feeders.csv")
    row = np.arange(n_rows)
    readings = {name: random.gamma(9, 20, n_rows).round(2) for name in ("load", "amps", "volts")}
    pl.DataFrame(
        {"feeder_id": ids.gather(row % FEEDERS), "day": row // FEEDERS, **readings}
    ).select(
        "feeder_id",
        (datetime(2020, 1, 1, tzinfo=UTC) + pl.duration(days="day")).alias("observed_at"),
        *readings,
    ).write_csv(folder / "grid_states.csv", datetime_format="%FT%T%:z")


def with_gridjob(database: Database, file: Path) -> None:
    import_paths(database, Settings(), [file])


def with_pandas(database: Database, file: Path) -> None:
    engine = create_engine("postgresql+psycopg://", creator=database.connect, poolclass=NullPool)
    rows = pd.read_csv(file, dtype={"feeder_id": str}, parse_dates=["observed_at"])
    rows.to_sql("grid_state", engine, schema="grid", if_exists="append", index=False)


def cpu_seconds(postmaster: int) -> float:
    time.sleep(0.5)  # a backend is counted once it has ended
    fields = Path(f"/proc/{postmaster}/stat").read_text().rpartition(")")[2].split()
    return time.process_time() + (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def compare(database: Database, folder: Path, n_rows: int) -> None:
    migrate(database)
    import_paths(database, Settings(), [folder])
    with database.snapshot() as connection:
        postmaster = int(value(connection, "SELECT pg_read_file('postmaster.pid')").split()[0])
    timings: dict[str, list[tuple[float, float]]] = {"gridjob": [], "pandas": []}
    for _ in range(REPEATS):
        for name, load in (("gridjob", with_gridjob), ("pandas", with_pandas)):
            with database.transaction() as connection:
                assert value(connection, "SELECT count(*) FROM grid.grid_state") == n_rows
                connection.execute("TRUNCATE grid.grid_state")
            cpu, start = cpu_seconds(postmaster), time.perf_counter()
            load(database, folder / "grid_states.csv")
            timings[name].append((time.perf_counter() - start, cpu_seconds(postmaster) - cpu))
    ours, theirs = (np.min(runs, axis=0) for runs in timings.values())
    for clock, own, other in zip(("wall", "CPU"), ours, theirs, strict=True):
        print(f"{clock}: gridjob {own:.2f} s, pandas {other:.2f} s, {other / own:.1f}x")


def main() -> None:
    n_rows = int(sys.argv[1]) if len(sys.argv) > 1 else 500_000
    with tempfile.TemporaryDirectory() as scratch:
        write_files(Path(scratch), n_rows)
        cluster = PrivateCluster(Path(scratch) / "home")
        cluster.start()
        try:
            compare(Database(cluster.url), Path(scratch), n_rows)
        finally:
            cluster.destroy()


if __name__ == "__main__":
    main()
