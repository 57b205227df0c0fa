"""The report in Chromium. What it shows is compared with the views, or with the input tables."""

import base64
import re
from datetime import date
from urllib.parse import quote

import pytest

from benchmarks.report import multiply
from gridjob.reports import contents
from gridjob.reports.page import write_report
from gridjob.runtime.job import Job
from gridjob.settings import Settings
from gridjob.store.database import Database
from tests.conftest import backfill, query
from tests.reports.conftest import AWKWARD_IDS, IMAGE, SCRIPT, ids, ranked


@pytest.fixture(scope="module")
def awkward_report(awkward, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_report(awkward.database, awkward.settings, path)
    return path


def number(text):
    return float(re.sub(r"[^\d.]", "", text))


def test_the_first_screen_needs_no_scripts_and_they_change_none_of_it(page, report, backfilled):
    top = ranked(backfilled)[:20]
    (record,) = query(
        backfilled,
        "SELECT verdict FROM gridjob.calibration_report WHERE horizon_days = 30 "
        "AND model = 'published' AND segment = 'all' ORDER BY as_of DESC LIMIT 1",
    )
    page.open(report, scripts=False)
    assert page.texts(".answer h2") == ["IS IT CURRENT?", "CAN I TRUST IT?", "IS A BAD DAY COMING?"]
    assert page.texts("#summary .headline")[::2] == ["Out of date", "Not known now"]
    assert page.text("#crews .caution").startswith("Get a newer forecast")
    assert record.verdict in page.text("#summary")
    assert (
        page.run("return document.getElementById('summary').getBoundingClientRect().bottom") < 600
    )
    assert "Simulated data" in page.text(".caution") and "simulated" in page.browser.title
    assert page.column("feeder_id") == ids(top)
    assert page.column("chance") == [f"{row.probability:.1%}" for row in top]
    assert not page.texts(".controls")
    without = page.text("#summary"), page.rows("#ranking-table tbody tr")
    page.open(report)
    assert (page.text("#summary"), page.rows("#ranking-table tbody tr")) == without


def test_the_ranking_pages_filters_sorts_and_follows_the_horizon(page, report, backfilled):
    rows = ranked(backfilled)
    page.open(report).click("#next")
    assert page.column("feeder_id") == ids(rows[20:40])

    district = rows[0].district
    local = [row for row in rows if row.district == district]
    page.choose("#page-size", "200 rows")
    page.choose("#district", district)
    assert page.column("feeder_id") == ids(local)
    assert page.text("#shown") == f"1 to {len(local)} of {len(local)} feeders in {district}"

    page.choose("#order", "By cost")
    costs = [3000 * row.expected_faults + 0.2 * row.expected_customer_minutes for row in local]
    shown = list(map(number, page.column("cost")))
    assert shown == pytest.approx(sorted(costs, reverse=True), rel=0.005)
    page.click("[data-order=cost]")
    assert list(map(number, page.column("cost"))) == shown[::-1]

    page.choose("#order", "By change")
    changes = [-number(c) if "▼" in c else number(c) for c in page.column("change")]
    assert changes == sorted(changes, reverse=True) and len(set(changes)) > 1

    page.choose("#order", "By chance of a fault")
    page.choose("#district", "All districts")
    page.click("[data-choose='365']")
    yearly = ranked(backfilled, 365)
    assert page.column("feeder_id") == ids(yearly)
    assert "365 days" in page.text("#ranking h2") and "Nothing to judge yet" in page.text("#record")

    page.find("#search").send_keys(rows[5].name.upper())
    assert page.column("feeder_id") == ids(row for row in yearly if rows[5].name in row.name)
    page.find("#search").send_keys("zz")
    assert not page.column("feeder_id") and page.text("#shown").startswith("No feeders matching")


def test_a_feeders_sheet_sets_its_risk_against_its_faults_alarms_and_work(page, report, backfilled):
    past_year = "{0} >= as_of - interval '364 days' AND {0} < as_of"
    (feeder,) = query(
        backfilled,
        f"""
        SELECT * FROM gridjob.current_priority p WHERE horizon_days = 30 AND EXISTS (
            SELECT FROM gridjob.forecast_before_fault WHERE feeder_id = p.feeder_id
            AND occurred_at < p.as_of
        ) AND EXISTS (
            SELECT FROM grid.maintenance WHERE feeder_id = p.feeder_id
            AND {past_year.format("performed_at")}
        ) ORDER BY rank LIMIT 1
        """,
    )

    def own(statement):
        return query(backfilled, statement, feeder._asdict())

    page.open(report).find("#search").send_keys(feeder.feeder_id)
    page.click("#ranking-table tbody td.chance")
    assert page.text("#detail h2") == f"Feeder {feeder.feeder_id}"
    assert "Simulated data" in page.text("#detail .caution")

    forecast = "feeder_id = %(feeder_id)s AND horizon_days = 30"
    reasons = own(
        f"SELECT * FROM gridjob.forecast_reason WHERE {forecast} "
        "AND as_of = %(as_of)s ORDER BY rank"
    )
    shown = page.rows("[data-rows=reasons] tr")
    assert [words.lower() for words, _ in shown] == [row.reason.lower() for row in reasons]
    assert [number(f) for _, f in shown] == pytest.approx([r.factor for r in reasons], rel=0.03)

    def tips(shape):
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        return [number(tip.split(": ")[1]) for tip in page.run(script, f"#timeline .{shape} title")]

    risks = own(f"SELECT probability FROM gridjob.feeder_forecast WHERE {forecast} ORDER BY as_of")
    assert tips("point") == pytest.approx([100 * p for (p,) in risks], abs=0.051)
    for shape, table, clock in (
        ("faults", "gridjob.counted_fault", "occurred_at"),
        ("alarms", "grid.alarm_event", "occurred_at"),
        ("work", "grid.maintenance", "performed_at"),
    ):
        within = past_year.format(clock).replace("as_of", "%(as_of)s")
        ((count,),) = own(
            f"SELECT count(*) FROM {table} WHERE feeder_id = %(feeder_id)s AND {within}"
        )
        assert sum(tips(shape)) == count > 0

    (said,) = own(
        f"SELECT * FROM gridjob.forecast_before_fault WHERE {forecast} "
        "ORDER BY occurred_at DESC LIMIT 1"
    )
    assert [f"replayed {said.probability:.1%}", str(said.rank)] in [
        row[2:] for row in page.rows("[data-rows=faults] tr")
    ]
    page.click("[data-close]")
    assert not page.texts("#detail")


def test_a_dot_on_the_map_opens_its_feeder(page, report, backfilled):
    feeder = ranked(backfilled)[30]
    page.open(report).find("#search").send_keys(feeder.name)
    assert page.column("feeder_id") == [feeder.feeder_id]
    page.click("#map canvas")  # in its middle, where a lone feeder lies
    assert page.text("#detail h2") == f"Feeder {feeder.feeder_id}"


def test_the_sections_quote_the_views(page, report, backfilled):
    newest = "horizon_days = 30 AND as_of = (SELECT as_of FROM gridjob.newest_slot)"
    page.open(report)
    areas = {row[0]: row for row in page.rows("#areas tbody tr")}
    for row in query(backfilled, f"SELECT * FROM gridjob.district_risk WHERE {newest}"):
        _, feeders, faults, _, likely, *_ = areas[row.district]
        assert (int(feeders), likely) == (row.n_feeders, f"{row.faults_low} to {row.faults_high}")
        assert number(faults) == pytest.approx(row.expected_faults, abs=0.006)
    (riser,) = query(
        backfilled,
        f"SELECT * FROM gridjob.risk_change WHERE {newest} ORDER BY change DESC NULLS LAST LIMIT 1",
    )
    assert areas[riser.feeder_id][1:3] == [
        f"{p:.1%}" for p in (riser.previous_probability, riser.probability)
    ]

    record = {row[0]: row for row in page.rows("#record tbody tr")}
    for model, label in (
        ("published", "This forecast"),
        ("history", "Worst-feeder list (fault history)"),
    ):
        (row,) = query(
            backfilled,
            f"SELECT * FROM gridjob.calibration_report WHERE {newest} "
            "AND segment = 'all' AND model = %s",
            [model],
        )
        assert record[label][2:] == [
            f"{row.capture_20:.0%}",
            f"{row.skill:.3f}",
            f"{row.auc:.2f}",
            row.verdict,
        ]
    reliability, capture = page.texts("#record figure svg")
    assert "Chance that was forecast" in reliability and "Worst-feeder list" in capture

    assert "Net present value (EUR)" in page.text("#plan-jobs")
    assert "Benefit (EUR)" in page.text("#plan figure")
    assert "trim <trees>: costs 900 EUR per visit" in page.text("#plan")
    assert "60%" in page.text("#plan")
    counted, excluded = page.texts("#causes dd")
    assert "planned" in excluded and "planned" not in counted and "equipment" in counted


def test_it_fits_a_phone_and_prints_without_its_controls(page, report):
    page.open(report, width=360, height=740)
    overflow = "return document.documentElement.scrollWidth - document.documentElement.clientWidth"
    assert page.run(overflow) == 0
    assert (
        page.run("return document.getElementById('ranking-table').getBoundingClientRect().right")
        <= 360
    )
    page.choose("#order", "By customer-minutes")
    assert len(page.column("minutes")) == 20 and not page.column("cost")

    page.open(report).devtools("Emulation.setEmulatedMedia", media="print")
    assert not page.texts(".toolbar, .controls, #next")
    assert "Simulated data" in page.text(".caution") and len(page.column("chance")) == 20
    pdf = base64.b64decode(page.devtools("Page.printToPDF")["data"])
    assert 3 <= len(re.findall(rb"/Type /Page\b", pdf)) <= 16


def test_users_text_stays_text(page, awkward_report):
    page.open(awkward_report).choose("#page-size", "50 rows")
    assert sorted(page.column("feeder_id")) == sorted(AWKWARD_IDS)
    assert IMAGE in page.text("#causes") and SCRIPT in page.text("#areas")
    page.choose("#district", IMAGE)
    assert sorted(page.column("feeder_id")) == sorted(AWKWARD_IDS[::3])
    for typed, first in (("7", "7"), ("007", "007"), ("øst-zołc", "Øst-Żółć 変電所 ⚡")):
        page.open(awkward_report).find("#search").send_keys(typed)
        assert page.column("feeder_id")[0] == first
    for feeder in (SCRIPT, "50% & #1", "__proto__", "+A1", "007"):
        page.open(awkward_report, address=f"#feeder={quote(feeder)}")
        assert page.text("#detail h2") == f"Feeder {feeder}"
    assert SCRIPT in page.text("[data-rows=work]")
    assert page.run("return [window.hacked, document.scripts.length, document.images.length]") == [
        None,
        2,
        0,
    ]


def test_one_backfilled_slot_with_a_silent_feed_says_what_is_missing(page, awkward_report):
    page.open(awkward_report)
    assert (
        page.text(".masthead p")
        == f"{len(AWKWARD_IDS)} feeders in the grid · 30 days from 1 Jul 2024"
    )
    summary = page.text("#summary")
    assert "Too early to tell" in summary and "worked out afterwards" in summary
    assert "Alarms: Silent, or nearly, since 2024-03-01" in summary
    assert "Simulated" not in page.text("body")
    assert not page.texts("#map, .horizons, #record figure")
    assert "There is no map" in page.text("#ranking")
    assert "Customer-minutes cannot be estimated" in page.text("#ranking")
    assert "no earlier forecast" in page.text("#areas")
    assert not re.search(r"\b(None\b(?! supplied)|null|undefined|NaN|nan)\b", page.text("main"))

    page.click("#ranking-table tbody .feeder")
    assert "The alarm feed is silent" in page.text("#detail")
    # Before each of the three feeds began, and since the alarms stopped.
    assert page.texts("#timeline text").count("no records") == 4


def test_a_current_report_says_so_until_the_readers_clock_passes_the_next_slot(
    page, current_report
):
    page.open(current_report)
    assert page.texts(".headline")[0].startswith("Current") and not page.texts(".caution")
    later = page.devtools(
        "Page.addScriptToEvaluateOnNewDocument",
        source="{ const now = Date.now(); Date.now = () => now + 2 * 86400e3; }",
    )
    page.open(current_report).devtools("Page.removeScriptToEvaluateOnNewDocument", **later)
    assert page.texts("#summary .headline")[::2] == ["Out of date", "Not known now"]
    assert page.text("#crews .caution").startswith("Get a newer forecast")
    assert page.text(".caution").startswith("Out of date")


def test_a_large_grid_keeps_every_feeder_but_bounds_the_document_and_the_detail(
    page, server, backfilled, grid_settings, report, tmp_path, monkeypatch
):
    database = server.new_database(like=backfilled)
    multiply(database, 20)
    monkeypatch.setattr(contents, "MOST_DETAILED", 80)
    write_report(database, grid_settings, tmp_path / "r.html")
    rows = ranked(database)
    assert (tmp_path / "r.html").stat().st_size < report.stat().st_size + 300 * len(rows)
    page.open(tmp_path / "r.html")
    assert page.run("return document.querySelectorAll('*').length") < 8000
    assert page.text("#shown") == f"1 to 20 of {len(rows):,} feeders"
    page.click("#ranking-table tbody .feeder")
    assert page.texts("#timeline svg")
    page.click("[data-close]")
    page.click("[data-order=rank]")
    page.click("#ranking-table tbody .feeder")
    assert page.text("#detail h2") == f"Feeder {rows[-1].feeder_id}"
    assert "gridjob explain" in page.text("#detail") and not page.texts("#timeline")


def test_the_command_writes_one_file_with_no_address_and_the_slots_own_settings(
    awkward, gridjob, tmp_path
):
    database = Database(awkward.database.address.url + "&password=hunter2")
    gridjob("report", "--output", "r.html", database=database)
    html = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert [path.name for path in tmp_path.iterdir()] == ["r.html"]
    assert "hunter2" not in html and "postgresql" not in html
    assert set(re.findall(r"https?://([^/]+)", html)) <= {"www.w3.org"}  # SVG's namespaces
    # No settings file was given, and in UTC the slot would fall on 30 June.
    assert "Feeder fault risk, 1 Jul 2024" in html and "The settings have changed" in html


def test_a_grid_without_a_counted_fault_and_with_alarms_in_another_database(
    page, server, database, tmp_path, monkeypatch
):
    scada = server.new_database()
    query(
        scada,
        """
        CREATE TABLE trips AS SELECT 'a' AS circuit, at
        FROM generate_series(timestamptz '2024-01-01Z', '2024-06-30Z', '1 day') at
        """,
    )
    monkeypatch.setenv("SCADA_URL", scada.address.url)
    query(
        database,
        "INSERT INTO grid.feeder (feeder_id, latitude, longitude) VALUES ('a', 0, 0), ('b', 0, 0)",
    )
    query(
        database,
        """
        INSERT INTO grid.fault (feeder_id, occurred_at, cause) SELECT 'a', at, 'planned'
        FROM generate_series(timestamptz '2024-01-01Z', '2024-06-30Z', '1 day') at
        """,
    )
    columns = {"feeder_id": "circuit", "occurred_at": "at"}
    trips = {"table": "trips", "columns": columns, "url_variable": "SCADA_URL"}
    settings = Settings.model_validate({"sources": {"alarm_event": trips}})
    backfill(Job(database, settings), date(2024, 7, 1), date(2024, 7, 1))
    write_report(database, settings, tmp_path / "r.html")

    page.open(tmp_path / "r.html", address="#feeder=a")
    assert page.text("#crews .caution").startswith("No feeder stands out")
    assert page.texts("#causes dd") == ["No fault is on record.", "planned (182)."]
    assert "no faults on record" in page.text("#detail")
    assert len(page.texts("#timeline .alarms")) == 26
    assert not re.search(r"\b(null|undefined|NaN|nan)\b", page.text("body"))
