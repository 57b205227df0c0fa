"""A short record of what a run read, so that a later change can be traced to its table."""

import polars as pl

from gridjob.states.records import Records

# A polars release may change its hashes, so the digests say which one made them.
Digests = dict[str, dict[str, int | str]]


def input_digests(records: Records) -> Digests:
    def hashed(name: str) -> str:
        parts = (records.tables, records.totals, records.activity)
        return " ".join(f"{p[name].hash_rows().to_numpy().sum():x}" for p in parts if name in p)

    return {
        name: {
            "rows": frame.height,
            "hash": hashed(name),
            "polars": pl.__version__,
        }
        for name, frame in records.tables.items()
    }


def changes(then: Digests, now: Digests) -> list[str]:
    found = []
    for name in sorted(then.keys() & now.keys()):
        old, new = then[name], now[name]
        if old["rows"] != new["rows"]:
            found.append(f"{name}: {old['rows']:,} rows were read then, and {new['rows']:,} now.")
        elif old["hash"] != new["hash"] and old["polars"] == new["polars"]:
            found.append(f"{name}: as many rows were read, but their contents have changed.")
    return found
