"""Dated asset data, and history carried through renames, splits and merges."""

import numpy as np
import polars as pl
import pytest

from gridjob.errors import InputError
from gridjob.settings import Settings
from gridjob.states.build import build_states
from tests.records import day, records_at
from tests.states.small_grid import SETTINGS, draw, features_of, state_at

FEEDERS = {"feeder_id": ["1", "2"], "length_km": 9.0, "cable": "XLPE", "laid": day(30)}


def feeders_at(number, *changes):
    columns = ["attribute", "old_value", "changed_at", "recorded_at"]
    rows = [(name, old, day(at), day(recorded)) for name, old, at, recorded in changes]
    table = pl.DataFrame(rows, columns, orient="row").with_columns(feeder_id=pl.lit("1"))
    records = records_at({"feeder": FEEDERS, "asset_change": table}, day(number), Settings())
    return records.tables["feeder"]


def test_a_feeder_has_the_values_of_its_time():
    changes = [("cable", "paper", 10, 10), ("Cable", "EPR", 30, 30), ("length_km", None, 30, 30)]
    changes += [("laid", "1961-05-01", 30, 30), ("no such column", "x", 30, 30)]
    seen = [feeders_at(at, *changes).select("cable", "length_km", "laid") for at in (9, 10, 30)]
    assert [rows.row(0)[:2] for rows in seen] == [("paper", None), ("EPR", None), ("XLPE", 9)]
    assert [rows["laid"][0].year for rows in seen] == [1961, 1961, 2020]
    assert seen[0].row(1) == ("XLPE", 9, None)


def test_a_change_counts_only_once_it_is_recorded():
    cables = [feeders_at(at, ("cable", "paper", 10, 20))["cable"][0] for at in (19, 20)]
    assert cables == ["paper", "XLPE"]


@pytest.mark.parametrize(("column", "old"), [("length_km", "12,5"), ("laid", "03/04/1961")])
def test_an_old_value_of_the_wrong_type_is_refused(column, old):
    with pytest.raises(InputError, match=f"feeder '1'.*{column}.*{old}"):
        feeders_at(5, (column, old, 10, 10))


def test_a_feeder_renamed_twice_has_the_history_it_would_have_had():
    tables = draw(0)
    del tables["succession"], tables["asset_change"]
    tables["fault"] = tables["fault"].drop("recorded_at")
    own, names = pl.col("feeder_id") == "005", ["005", "005a", "005b"]
    renamed, dates = dict(tables), [day(150), day(400)]
    dates = [at.astimezone(SETTINGS.zone).replace(hour=0).astimezone(at.tzinfo) for at in dates]
    for name, clock in (
        ("fault", "occurred_at"),
        ("alarm_event", "occurred_at"),
        ("maintenance", "performed_at"),
    ):
        new = pl.when(own & (pl.col(clock) >= dates[1])).then(pl.lit(names[2]))
        new = new.when(own & (pl.col(clock) >= dates[0])).then(pl.lit(names[1]))
        renamed[name] = tables[name].with_columns(feeder_id=new.otherwise("feeder_id"))
    periods = {
        "feeder_id": names,
        "in_service_from": [None, *dates],
        "in_service_to": [*dates, None],
    }
    versions = pl.concat([tables["feeder"].filter(own)] * 3).with_columns(pl.DataFrame(periods))
    renamed["feeder"] = pl.concat([tables["feeder"].filter(~own), versions])
    renamed["succession"] = {
        "feeder_id": names[1:],
        "predecessor_id": names[:2],
        "changed_at": dates,
    }

    events = ("fault", "alarm_event", "maintenance")
    features = tuple(f for f in features_of(tables) if f.table in events)
    for as_of in dates[1], day(405):
        plain, carried = (state_at(rows, as_of, features) for rows in (tables, renamed))
        assert carried.feeder_ids.filter(carried.carries_history).to_list() == ["005b"]
        np.testing.assert_allclose(carried.values, plain.values, rtol=1e-5, atol=1e-6)
        np.testing.assert_allclose(carried.days_in_service, plain.days_in_service)
        rows = np.arange(len(plain.places))
        np.testing.assert_array_equal(carried.alarm_ages(rows), plain.alarm_ages(rows))


def seen_after(*links, at=100, recorded=None):
    """Each feeder's decayed faults, in units of one. A had 8 before day 60, and B had 4."""
    settings = Settings()
    faults = {
        "feeder_id": [*"A" * 8, *"B" * 4, *"Z" * 100],
        "occurred_at": [day(n) for n in (*range(46, 54), *range(48, 52), *range(100))],
    }
    rows = pl.DataFrame(
        links, {"predecessor_id": str, "feeder_id": str, "share": float}, orient="row"
    )
    tables = {
        "feeder": {"feeder_id": [*"ABCDZ"]},
        "fault": faults,
        "succession": rows.with_columns(changed_at=day(60), recorded_at=recorded and day(recorded)),
    }
    (state,) = build_states(records_at(tables, day(100), settings), settings, [day(at)], ())
    seen = state.faults_seen[:4] * 2 ** ((at - 50) / 730)
    return seen.round(2).tolist(), "".join(state.feeder_ids.filter(state.carries_history))


@pytest.mark.parametrize(
    ("links", "seen", "flagged"),
    [
        ([("A", "C", None), ("A", "D", None)], [8, 4, 4, 4], "CD"),
        ([("A", "C", 0.75), ("A", "D", None)], [2, 4, 6, 2], "CD"),
        ([("A", "C", 1), ("B", "C", 1)], [0, 0, 12, 0], "C"),
        ([("A", "B", 0.25)], [6, 6, 0, 0], "B"),
        ([("A", "B", 1), ("B", "A", 1)], [4, 8, 0, 0], "AB"),
        ([("nobody", "C", 1)], [8, 4, 0, 0], ""),
    ],
    ids=["even split", "split", "merge", "transfer", "swap", "unlisted"],
)
def test_shares_of_history_pass_to_successors(links, seen, flagged):
    assert seen_after(*links) == (seen, flagged)


def test_a_succession_counts_only_once_it_is_known():
    untouched = [8, 4, 0, 0], ""
    assert seen_after(("A", "C", 1), at=59) == untouched
    assert seen_after(("A", "C", 1), at=60) == ([0, 4, 8, 0], "C")
    assert seen_after(("A", "C", 1), at=79, recorded=80) == untouched


def test_shares_beyond_the_whole_are_refused():
    with pytest.raises(InputError, match="shares of 'A' on 2020-03-01"):
        seen_after(("A", "C", 40), ("A", "D", 60))
