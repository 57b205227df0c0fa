"""Importing a changed list of feeders does not rewrite what earlier slots could know."""

from datetime import UTC, datetime

import pytest

from gridjob.importing.files import ImportOptions
from gridjob.importing.load import import_paths
from gridjob.settings import Settings
from gridjob.store.inputs.records import fingerprints, read_records
from tests.conftest import query

PAST = datetime(2024, 6, 1, tzinfo=UTC)
HEADER = "feeder_id,name,length_km,insulation,laid\n"
OLD = HEADER + "1,Mill,12.5,paper,1961-05-01\n2,Ford,,XLPE,1990-01-01\n"
NEW = HEADER + "1,Mill Lane,9,XLPE,2024-02-01\n2,Ford,3,XLPE,1990-01-01\n"


@pytest.fixture
def load(database, tmp_path):
    def load(corrections=False, **files):
        for name, text in files.items():
            (tmp_path / f"{name}.csv").write_text(text)
        paths = [tmp_path / f"{name}.csv" for name in files]
        import_paths(database, Settings(), paths, ImportOptions(corrections=corrections))

    load(feeders=OLD)
    return load


def feeders(database, as_of=None, columns=("length_km", "insulation")):
    with database.snapshot() as connection:
        records = read_records(connection, as_of or datetime.now(UTC), Settings())
    return records.tables["feeder"].sort("feeder_id").select(columns).rows()


def test_changed_values_hold_from_the_import_on(database, load):
    def past():
        with database.snapshot() as connection:
            return fingerprints(connection, [PAST], Settings())

    before = past()
    for _ in range(2):
        load(feeders=NEW.replace("Mill Lane", "Mill"))
        assert feeders(database, PAST) == [(12.5, "paper"), (None, "XLPE")]
        assert feeders(database) == [(9, "XLPE"), (3, "XLPE")]
        assert past() == before
    assert query(database, "SELECT count(*) FROM grid.asset_change") == [(4,)]
    assert query(database, "SELECT length_km FROM gridjob.feeder ORDER BY 1") == [(3,), (9,)]


def test_a_change_that_the_import_dates_itself_keeps_that_date(database, load):
    changes = "feeder_id,changed_at,attribute,old_value\n1,2024-02-01,insulation,paper\n"
    load(feeders=NEW, asset_changes=changes)
    assert feeders(database, PAST)[0] == (12.5, "XLPE")
    assert feeders(database, PAST.replace(month=1))[0] == (12.5, "paper")


def test_corrections_reach_the_past_even_after_a_plain_import(database, load):
    load(feeders=NEW)
    load(feeders=NEW, corrections=True)
    assert feeders(database, PAST) == [(9, "XLPE"), (3, "XLPE")]


def test_a_new_column_and_a_new_name_are_not_changes(database, load):
    load(feeders="feeder_id,name,customers,soil\n1,Mill Lane,800,clay\n")
    assert feeders(database, PAST, ["name", "customers", "soil"])[0] == ("Mill Lane", 800, "clay")
