"""Time, memory and file size of the report and the exports, as the grid grows.

The grid is the demo's, with its year of weekly slots. Its rows are multiplied in SQL, because the
cost of training is not the question here.

    python -m benchmarks.report [DEMO_FOLDER]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import psycopg
from psycopg import sql

from benchmarks.timing import print_table, timed
from gridjob.runtime.cluster import PrivateCluster
from gridjob.store.database import Database

COPIES = (1, 17, 67)
FILES = ("report.html", "ranking.csv", "ranking.xlsx", "ranking.parquet", "ranking.geojson")

_TABLES = (
    *("gridjob_store.feeder", "gridjob_store.forecast", "gridjob_store.feeder_outlook"),
    *("gridjob_store.counted_fault", "gridjob_store.maintenance", "gridjob_store.area_outlook"),
    *("grid.feeder", "grid.fault", "grid.alarm_event", "grid.maintenance"),
)
# Copies differ, or the report would save room by holding their texts once.
_VARIED = {
    **{
        name: f"{name} || CASE WHEN copy > 0 THEN '-' || copy ELSE '' END"
        for name in ("feeder_id", "like_feeder_id", "name", "substation", "area")
    },
    "rank": "(rank - 1) * {copies} + copy + 1",
    "probability": "probability * (1 - 0.01 * copy / {copies})",
    "minutes_per_fault": "minutes_per_fault * (1 + copy / 50.0)",
    "evidence": """ARRAY(SELECT round((e * (1 + (place % 2) * copy / 50.0))::numeric, 2)
                         FROM unnest(evidence) WITH ORDINALITY AS listed(e, place))""",
    "latitude": "latitude + copy / 8 * 0.5",
    "longitude": "longitude + copy % 8 * 0.7",
}


def multiply(database: Database, copies: int) -> None:
    """Make each feeder so many, with all of its records and forecasts."""
    with database.transaction() as connection:
        for table in _TABLES:
            names = [
                c.name for c in connection.execute(f"SELECT * FROM {table} LIMIT 0").description
            ]
            values = sql.SQL(", ").join(
                sql.SQL(_VARIED[name].format(copies=copies))
                if name in _VARIED
                else sql.Identifier(name)
                for name in names
            )
            only = "WHERE copy = 0 OR area_kind = 'substation'" if "area" in names else ""
            connection.execute(
                f"""
                CREATE TEMP TABLE original AS TABLE {table}; TRUNCATE {table};
                INSERT INTO {table} SELECT {values.as_string()}
                FROM original, generate_series(0, {copies - 1}) copy {only};
                DROP TABLE original; ANALYZE {table}
                """
            )


def _measure(folder: Path, url: str, output: Path) -> tuple[float, float, float, float]:
    """Seconds, the command's own CPU seconds, its peak memory in MB, and the file's size in MB."""
    command = "report" if output.suffix == ".html" else "export"
    child = subprocess.Popen(
        [sys.executable, "-m", "gridjob", command, "--output", output],
        cwd=folder,
        env=os.environ | {"GRIDJOB_DATABASE_URL": url},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    waited = timed(lambda: os.wait4(child.pid, 0))
    _, status, usage = waited.result
    if status:
        sys.exit(f"gridjob {command} failed for {output.name}.")
    cpu = usage.ru_utime + usage.ru_stime
    return waited.seconds, cpu, usage.ru_maxrss / 1024, output.stat().st_size / 1e6


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(sys.argv[1] if sys.argv[1:] else Path(scratch) / "demo").absolute()
        if not sys.argv[1:]:
            demo = [sys.executable, "-m", "gridjob", "demo", folder]
            subprocess.run(demo, check=True, capture_output=True)
        cluster = PrivateCluster(folder / ".gridjob")
        cluster.start()
        url, rows = cluster.url.replace("/gridjob?", "/multiplied?"), []
        try:
            for copies in COPIES:
                with psycopg.connect(cluster.url, autocommit=True) as connection:
                    connection.execute("CREATE DATABASE multiplied TEMPLATE gridjob")
                    try:
                        multiply(Database(url), copies)
                        (feeders,) = connection.execute("SELECT count(*) FROM gridjob.feeder")
                        for name in FILES if copies == COPIES[-1] else FILES[:1]:
                            measured = _measure(folder, url, Path(scratch) / name)
                            rows.append((feeders[0] * copies, name, *measured))
                    finally:
                        connection.execute("DROP DATABASE multiplied")
        finally:
            cluster.stop() if sys.argv[1:] else cluster.destroy()
    print_table(
        "The report and the exports (simulated; three horizons, a year of weekly slots)",
        ["feeders", "file", "seconds", "CPU seconds, without the server's", "peak MB", "file MB"],
        rows,
    )


if __name__ == "__main__":
    main()
