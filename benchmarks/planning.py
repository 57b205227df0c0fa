"""What planners wait for: the views, the cookbook's queries and the commands that answer them.

    python -m benchmarks.planning [--feeders 200 2000] [--slots 365]

Grids are simulated, with every input, three years of records and three horizons. Stored results
are one real slot's, repeated for earlier days. Queries take the quickest of five runs.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.commands import grid_size, run_named
from benchmarks.server import Server, throwaway_server
from benchmarks.timing import print_table, timed
from gridjob.store.database import value
from tests.cookbook import add_earlier_slots, cookbook_queries

WEEK = 7
_NEWEST = "WHERE as_of = (SELECT as_of FROM gridjob.newest_slot)"
_FEEDER = "WHERE feeder_id = '042'"
QUERIES = {
    **{
        f"{view}, whole": f"SELECT * FROM gridjob.{view}"
        for view in (
            *("current_risk", "current_priority", "work_list", "feeder_per_km", "current_plan"),
            *("reliability_index", "find_rate", "maintenance_effect", "health"),
        )
    },
    **{
        f"{view}, newest slot": f"SELECT * FROM gridjob.{view} {_NEWEST}"
        for view in ("daily_outlook", "risk_change", "forecast_reason", "work_list_history")
    },
    **{
        f"{view}, one feeder": f"SELECT * FROM gridjob.{view} {_FEEDER}"
        for view in ("work_list", "feeder_forecast", "work_list_history", "forecast_before_fault")
    },
    "work_list, first 20": "SELECT * FROM gridjob.work_list ORDER BY rank LIMIT 20",
    **{f"cookbook {name}": query for name, query in cookbook_queries().items()},
}
ANSWERS = (
    *("explain", "explain-now", "whatif", "work"),
    *("outlook", "plan", "reliability", "report", "export"),
)
TABLES = ("forecast", "feeder_outlook", "work_item", "area_outlook", "slot_precedent")


def query_times(server: Server) -> dict[str, float]:
    """In milliseconds, with the rows fetched."""
    with server.database.snapshot() as connection:
        feeder = value(connection, "SELECT min(feeder_id) FROM gridjob.current_risk")
        asked = {name: query.replace("'042'", f"'{feeder}'") for name, query in QUERIES.items()}
        return {
            name: 1000 * timed(lambda q=query: connection.execute(q).fetchall(), 5).seconds
            for name, query in asked.items()
        }


def print_sizes(server: Server, feeders: int) -> None:
    with server.database.snapshot() as connection:
        rows = value(connection, "SELECT count(*) FROM gridjob_store.feeder_outlook")
        size = "SELECT pg_total_relation_size('gridjob_store.' || %s)"
        sizes = [(table, round(value(connection, size, [table]) / rows)) for table in TABLES]
    title = f"Stored per feeder and slot, with indexes, at {feeders:,} feeders"
    print_table(title, ["table", "bytes"], sizes)


def print_columns(title: str, columns: dict[str, dict[str, float]]) -> None:
    names = next(iter(columns.values()))
    rows = [(name, *(column.get(name, "") for column in columns.values())) for name in names]
    print_table(title, ["", *columns], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--feeders", type=int, nargs="+", default=[200, 2000])
    parser.add_argument("--slots", type=int, default=365)
    asked = parser.parse_args()
    commands, queries = {}, {}
    for feeders in asked.feeders:
        with tempfile.TemporaryDirectory() as scratch, throwaway_server(Path(scratch)) as server:
            folder = Path(scratch)
            for name in ("simulate", "import", "train"):
                run_named(server, folder, name, grid_size(feeders, 3))
            server.settle()
            scoring = {"a run that scores one slot": run_named(server, folder, "run").seconds}
            for slots, more in ((WEEK, WEEK - 1), (asked.slots, asked.slots - WEEK)):
                add_earlier_slots(server.database, more)
                server.settle()
                column = f"{feeders:,} feeders, {slots} slots"
                commands[column] = scoring if slots == WEEK else {}
                commands[column] |= {n: run_named(server, folder, n).seconds for n in ANSWERS}
                queries[column] = query_times(server)
            print_sizes(server, feeders)
    print_columns("Commands, in seconds", commands)
    print_columns("Queries, in milliseconds", queries)


if __name__ == "__main__":
    main()
