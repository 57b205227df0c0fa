"""States of the page that the demo does not show."""

from gridjob.reports.page import write_report
from tests.conftest import query
from tests.reports.conftest import AWKWARD_IDS


def test_a_poor_verdict_is_on_the_first_screen_of_its_own_horizon(
    page, server, backfilled, grid_settings, tmp_path
):
    database = server.new_database(like=backfilled)
    query(database, "UPDATE gridjob_store.slot SET stale_at = now() + interval '1 day'")
    query(
        database,
        "UPDATE gridjob_store.evaluation_row SET verdict_code = 'no_skill', "
        "verdict = 'No better than a guess.' WHERE horizon_days = 30 AND model = 'published'",
    )
    write_report(database, grid_settings, tmp_path / "r.html")
    page.open(tmp_path / "r.html")
    assert page.text("#summary .tone-bad .headline") == "Has not helped"
    assert page.boxes("#summary .tone-bad")[0]["bottom"] < 768
    assert "No better than a guess." in page.text("#summary")
    assert "No better than a guess." in page.text("#record")
    assert "Do not plan from this list alone" in page.text("#crews")
    page.click("[data-choose='365']")
    assert "Has not helped" not in page.text("#summary")


def test_a_grid_without_positions_remedies_or_a_second_horizon_browses_on_a_phone(
    page, current_report
):
    page.open(current_report, width=390, address="#horizon=365&order=cost&page=99")
    assert "no horizon “365”, order “cost”" in page.text(".caution")
    assert page.text("#shown") == f"21 to {len(AWKWARD_IDS)} of {len(AWKWARD_IDS)} feeders"
    assert "add your remedies" in page.text("main") and not page.texts("#map, .horizons")
    assert page.run("return document.documentElement.scrollWidth") <= 390
    page.click("#previous")
    page.choose("#page-size", "50 rows")
    listed = page.column("feeder_id")
    for feeder in ("50% & #1", "+A1", "Øst-Żółć 変電所 ⚡"):
        page.click(f"#ranking-table tbody tr:nth-child({listed.index(feeder) + 1}) .feeder")
        assert page.text("#detail h2") == f"Feeder {feeder}"
        page.browser.back()
    assert not page.texts("#detail")
