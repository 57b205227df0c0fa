"""A real browser, and a small grid whose every text is awkward."""

import csv
import os
import shutil
from datetime import UTC, date, datetime, timedelta
from types import SimpleNamespace

import pytest
from selenium import webdriver
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

from gridjob.importing.load import import_paths
from gridjob.reports.page import write_report
from gridjob.runtime.job import Job
from gridjob.settings import Settings
from gridjob.settings.planning import Planning
from tests.conftest import backfill, query

SCRIPT = "</script><script>window.hacked=1</script>"
IMAGE = "<img src=x onerror='window.hacked=1'>"
AWKWARD_IDS = [
    *("007", "7", "1E5", "3-4", "2024-01-02", "-12", "12345678901234567890", "TRUE"),
    *("=1+1", "{=A1}", "@SUM(A1)", "+A1", "a;=B2", "'=kept", "<r>x</r>", "_x0041_"),
    *(
        SCRIPT,
        "<!--",
        'say "hi", twice',
        "__proto__",
        "50% & #1",
        "Øst-Żółć 変電所 ⚡",
        "{{ 7*7 }}",
    ),
]
FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
)


def _write(path, header, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header.split(), *rows])


@pytest.fixture(scope="session")
def awkward(server, migrated, tmp_path_factory):
    """One backfilled slot and one horizon. No positions, and an alarm feed that fell silent."""
    folder = tmp_path_factory.mktemp("awkward")
    start = datetime(2024, 1, 1, 12, tzinfo=UTC)

    def events(days, *texts):
        return [
            (
                AWKWARD_IDS[day**2 % 7],
                (start + timedelta(days=day)).isoformat(),
                texts[day % len(texts)],
            )
            for day in days
        ]

    districts = (IMAGE, "=cmd|' /C calc'!A0", "01")
    _write(
        folder / "feeders.csv",
        "feeder_id name substation district",
        [(id, f"{id} line", SCRIPT, districts[n % 3]) for n, id in enumerate(AWKWARD_IDS)],
    )
    faults = events(range(0, 182, 3), IMAGE, "Planned", "tree", "tree")
    _write(folder / "faults.csv", "feeder_id occurred_at cause", faults)
    _write(folder / "alarms.csv", "feeder_id occurred_at kind", events(range(60), IMAGE))
    _write(
        folder / "maintenance.csv", "feeder_id performed_at kind", events(range(0, 182, 5), SCRIPT)
    )
    settings = Settings.model_validate(
        {
            "timezone": "Pacific/Auckland",
            "forecast": {"horizons_days": [30]},
            "faults": {"merge_within": "30m"},
        }
    )
    database = server.new_database(like=migrated)
    import_paths(database, settings, [folder])
    backfill(Job(database, settings), date(2024, 7, 1), date(2024, 7, 1))
    return SimpleNamespace(database=database, settings=settings)


PLANNING = Planning.model_validate(
    {
        "currency": "EUR",
        "cost_per_fault": 3000,
        "cost_per_customer_minute": 0.2,
        "remedies": [{"name": "trim <trees>", "cost": 900, "removes": {"trees": 0.6}}],
    }
)


@pytest.fixture(scope="session")
def report(backfilled, grid_settings, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_report(backfilled, grid_settings.model_copy(update={"planning": PLANNING}), path)
    return path


@pytest.fixture(scope="session")
def current_report(server, awkward, tmp_path_factory):
    """Its next forecast is due tomorrow."""
    database = server.new_database(like=awkward.database)
    query(database, "UPDATE gridjob_store.slot SET stale_at = now() + interval '1 day'")
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_report(database, awkward.settings, path)
    return path


def ranked(database, days=30):
    statement = "SELECT * FROM gridjob.current_priority WHERE horizon_days = %s ORDER BY rank"
    return query(database, statement, [days])


def ids(rows):
    return [row.feeder_id for row in rows]


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("chromium and chromedriver are not both on PATH")

    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in (*FLAGS, f"--user-data-dir={tmp_path_factory.mktemp('chromium')}"):
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium does not start as root with one
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


class Page:
    """A report, as a reader meets it."""

    def __init__(self, browser):
        self.browser = browser

    def open(self, path, *, width=1366, height=768, scripts=True, address=""):
        self.browser.get("about:blank")
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.devtools("Emulation.setDeviceMetricsOverride", **screen)
        self.devtools("Emulation.setScriptExecutionDisabled", value=not scripts)
        self.devtools("Emulation.setEmulatedMedia", media="")
        self.browser.get(path.as_uri() + address)
        return self

    def devtools(self, command, **arguments):
        return self.browser.execute_cdp_cmd(command, arguments)

    def run(self, script, *arguments):
        return self.browser.execute_script(script, *arguments)

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def click(self, selector):
        element = self.find(selector)
        self.run("arguments[0].scrollIntoView({block: 'center'})", element)
        element.click()

    def press(self, keys):
        """Wherever the focus is."""
        webdriver.ActionChains(self.browser).send_keys(keys).perform()

    def wait_until(self, condition):
        WebDriverWait(self.browser, 10, poll_frequency=0.02).until(lambda _: condition())

    def boxes(self, selector):
        """Where on the screen the matching elements that can be seen are."""
        return self.run(
            "return [...document.querySelectorAll(arguments[0])]"
            ".filter((e) => e.checkVisibility()).map((e) => e.getBoundingClientRect().toJSON())",
            selector,
        )

    def texts(self, selector):
        """Of the matching elements that can be seen."""
        return self.run(
            "return [...document.querySelectorAll(arguments[0])]"
            ".filter((e) => e.checkVisibility()).map((e) => e.innerText ?? e.textContent)",
            selector,
        )

    def text(self, selector):
        return " ".join(" ".join(self.texts(selector)).split())

    def rows(self, selector):
        return [
            [" ".join(cell.split()) for cell in row.split("\t")] for row in self.texts(selector)
        ]

    def column(self, field):
        return self.texts(f"#ranking-table tbody [data-field={field}]")

    def choose(self, selector, words):
        menu = Select(self.find(selector))
        menu.select_by_index(
            self.run(
                "return [...arguments[0].options].map((o) => o.text)", self.find(selector)
            ).index(words)
        )


@pytest.fixture
def page(browser):
    yield Page(browser)
    # A script's error is logged, and so is any request, which the page's policy refuses.
    assert browser.get_log("browser") == []
