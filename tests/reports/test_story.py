"""The report tells one story: one work list, and headings and counts that are true."""

from datetime import date, timedelta
from types import SimpleNamespace
from urllib.parse import quote

import pytest

from gridjob.reports import answers, crews
from gridjob.store.planning.work import current_list
from tests.conftest import query
from tests.reports.conftest import PLANNING

NEWEST = "as_of = (SELECT as_of FROM gridjob.newest_slot)"


@pytest.fixture(scope="module")
def work_list(backfilled):
    """As `gridjob work` prints it, at the report's costs."""
    with backfilled.snapshot() as connection:
        return current_list(connection, PLANNING, 1000, None)


def listed(page):
    fields = (page.texts(f"#crews-table [data-field={name}]") for name in ("feeder_id", "action"))
    return list(zip(*fields, strict=True))


def actions(rows):
    return [(row.feeder_id, row.action) for row in rows if row.basis != "held"][: answers.CREW_LIST]


@pytest.mark.parametrize("scripts", [False, True])
def test_the_first_screen_names_only_the_work_list(page, report, backfilled, work_list, scripts):
    page.open(report, scripts=scripts)
    assert listed(page) == actions(work_list)
    assert not page.texts("#summary .feeder")
    first_row = "document.querySelector('#crews-table tbody tr').getBoundingClientRect()"
    assert page.run(f"return {first_row}.bottom") < 768
    rates = query(backfilled, "SELECT * FROM gridjob.find_rate")
    said = page.text("#find-rate")
    assert all(f"{row.n_found} of {row.n_visits}" in said for row in rates)
    assert ("not known" in said) == (not rates)


def test_a_sheet_has_its_action_and_no_figure_of_its_pattern(page, report, backfilled, work_list):
    names = dict(
        query(backfilled, f"SELECT feeder_id, name FROM gridjob.feeder_pattern WHERE {NEWEST}")
    )
    for row in (work_list[0], work_list[-1]):
        page.open(report, address=f"#feeder={quote(row.feeder_id)}")
        said = page.text("#detail-action")
        assert row.action in said and row.reason[1:] in said and f"No. {row.rank} of" in said
        assert page.text("#detail [data-field=pattern]") == names[row.feeder_id]


def test_a_district_prints_its_own_lists_under_true_headings(page, report, backfilled, work_list):
    rows = work_list
    district = next(row.district for row in rows if row.district != rows[0].district)
    page.open(report).choose("#crews-district", district)
    page.choose("#order", "By customer-minutes")
    page.devtools("Emulation.setEmulatedMedia", media="print")
    assert listed(page) == actions(row for row in rows if row.district == district)
    own = query(backfilled, "SELECT feeder_id FROM gridjob.feeder WHERE district = %s", [district])
    assert set(page.texts(".feeder")) <= {feeder_id for (feeder_id,) in own}
    assert page.text("h1") == f"Feeder fault risk in {district}"
    assert page.text("#ranking h2") == f"Feeders in {district} over 30 days, by customer-minutes"
    smallest = page.run(
        """return Math.min(...[...document.querySelectorAll("main *")]
           .filter((e) => e.checkVisibility() && e.innerText)
           .map((e) => parseFloat(getComputedStyle(e).fontSize) * e.currentCSSZoom))"""
    )
    assert smallest * 72 / 96 >= 9


def test_the_record_counts_faults_and_areas_carry_the_horizons_warning(page, report, backfilled):
    (record,) = query(
        backfilled,
        f"""SELECT * FROM gridjob.calibration_report
            WHERE {NEWEST} AND (horizon_days, model, segment) = (30, 'published', 'all')""",
    )
    said = page.open(report).text("#record [data-basis]")
    assert record.n_fault_days < record.n_faults
    assert f"against {record.n_fault_days} faults" in said
    assert "All the forecasts were replayed" in said
    assert "extrapolated" not in page.text("#areas")
    page.click("[data-choose='365']")
    assert "extrapolated" in page.text("#areas")


def test_the_first_screen_gives_the_plans_first_year(page, report):
    _, jobs, cost, *_ = page.open(report).rows("#plan tbody tr")[0]
    assert f"{jobs} jobs, for {cost} EUR" in page.text("#next-year")


def test_an_outlook_ends_before_a_current_report_does(page, current_report):
    current, _, bad_day = page.open(current_report).texts("#summary .headline")
    assert current.startswith("Current") and bad_day == "Not known now"


def test_a_record_says_how_much_of_it_was_replayed():
    assert answers.replayed(900, 300).startswith("600 of the forecasts were replayed")
    assert answers.replayed(900, 900) == "All were published at the time."


@pytest.mark.parametrize(
    ("bad", "has_weather", "is_stale", "headline"),
    [
        (None, True, False, "None is forecast"),
        (None, False, False, "Cannot tell"),
        (0, True, False, "None is forecast"),
        (2, True, False, "Yes: Wed 2 Oct"),
        (2, True, True, "Not known now"),
    ],
)
def test_a_calm_week_is_promised_only_on_a_weather_forecast(bad, has_weather, is_stale, headline):
    days = [
        SimpleNamespace(
            day=date(2024, 9, 30) + timedelta(n),
            district=None,
            is_bad_day=n == bad,
            has_weather_forecast=has_weather,
            expected_faults=9 if n == bad else 1,
            usual_faults=1,
            faults_low=0,
            faults_high=15,
        )
        for n in range(7)
    ]
    assert answers.week_ahead(days, days[1].day, is_stale=is_stale).headline == headline
    assert answers.week_ahead(days, date(2024, 10, 7), is_stale=False).headline == "Not known now"


def test_crews_are_not_sent_where_they_have_just_been_or_by_a_flat_ranking():
    rows = [SimpleNamespace(basis=basis, district=None) for basis in ("defect", "risk", "held")]
    assert crews.worth_a_visit(rows, 10, is_flat=False) == rows[:2]
    assert crews.worth_a_visit(rows, 10, is_flat=True) == rows[:1]
