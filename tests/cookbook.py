"""The cookbook's queries, read from the page itself."""

import re
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "reference" / "cookbook.md"


def cookbook_queries():
    """By name: "6b" is the second query of question 6."""
    sections = re.findall(r"^## (\d+)\.(.*?)(?=^## |\Z)", PAGE.read_text(), re.M | re.S)
    return {
        number + "abcdef"[place]: statement
        for number, text in sections
        for place, statement in enumerate(
            re.findall(r"^((?:SELECT|WITH) .*?);$", text, re.M | re.S)
        )
    }


def add_earlier_slots(database, count):
    """Copies of the earliest slot on each of the days before it: a long history, cheaply."""
    with database.transaction() as connection:
        (first,) = connection.execute("SELECT * FROM gridjob_store.slot ORDER BY as_of LIMIT 1")
        (last_id,) = connection.execute("SELECT max(slot_id) FROM gridjob_store.slot").fetchone()
        tables = connection.execute("""
            SELECT table_name, array_agg(column_name::text) FROM information_schema.columns
            WHERE table_schema = 'gridjob_store' GROUP BY 1 HAVING bool_or(column_name = 'slot_id')
            ORDER BY table_name <> 'slot'
        """).fetchall()
        for table, columns in tables:
            changed = {"slot_id": f"{last_id} + n", "as_of": "as_of - n * interval '1 day'"}
            connection.execute(f"""
                INSERT INTO gridjob_store.{table} ({", ".join(columns)})
                SELECT {", ".join(changed.get(column, column) for column in columns)}
                FROM generate_series(1, {count}) n, LATERAL (
                    SELECT * FROM gridjob_store.{table} WHERE slot_id = {first.slot_id} + 0 * n
                    OFFSET 0) original
            """)
