"""Status, pruning, backups and the scheduled report."""

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from gridjob.errors import JobError
from gridjob.pipeline import run
from gridjob.runtime.cluster import find_binaries
from gridjob.store.migrate import migrate
from tests.conftest import backfill
from tests.jobs.conftest import DAY, NOW, Site, contents, forecasts


def test_status_for_people_scripts_and_monitors(site):
    assert "Nothing is published" in site.command("status", exits=1)
    run(site.job, lambda: NOW)
    assert "Healthy" in site.command("status")
    answer = json.loads(site.command("status", "--json").splitlines()[-1])
    items = {check["item"] for check in answer["checks"]}
    assert answer["healthy"]
    assert items == {"slot", "missed_slots", "failures", "feed", "model", "calibration"}

    lines = site.command("status", "--prometheus").splitlines()[1:]
    sample = re.compile(r'[a-z_]+(\{([a-z]+="[\w ]*",?)+\})? -?\d+')
    assert all(line.startswith("# ") or sample.fullmatch(line) for line in lines)
    assert len(lines) == len(set(lines)) and "gridjob_healthy 1" in lines
    assert (
        f'gridjob_timestamp_seconds{{item="slot",subject=""}} {site.latest.timestamp():.0f}'
        in lines
    )

    gone = {"GRIDJOB_DATABASE_URL": f"postgresql:///none?host={site.folder}"}
    assert "gridjob_healthy 0" in site.command("status", "--prometheus", exits=1, **gone)


def test_results_go_stale_by_themselves_when_the_job_stops(site):
    run(site.job, lambda: NOW - 3 * DAY)
    assert site.query("SELECT DISTINCT is_stale FROM gridjob.current_risk") == [(True,)]
    assert site.query("SELECT n FROM gridjob.health WHERE item = 'missed_slots'") == [(3,)]


@pytest.mark.parametrize("command", ["--help", "status", "top"])
def test_quick_commands_load_no_heavy_library(site, command):
    run(site.job, lambda: NOW)
    loaded = site.command(command, PYTHONPROFILEIMPORTTIME="1")
    assert not re.findall(r"\| +(numba|scipy|sklearn|matplotlib)$", loaded, re.M)


def test_pruning_deletes_only_what_was_asked_and_nothing_comes_back(site):
    site.was_down_for(9)
    run(site.job, lambda: NOW)
    edge, inputs = site.latest - 8 * DAY, contents(site.database)
    everything, kept = forecasts(site.database), forecasts(site.database, f"as_of >= '{edge}'")
    explained = "SELECT min(as_of) FROM gridjob.forecast_reason"

    site.command("prune", "--before", edge.date(), "--keep-forecasts")
    assert forecasts(site.database) == everything and site.query(explained) == [(edge,)]
    planned = site.command("prune", "--before", edge.date(), "--dry-run")
    assert site.command("prune", "--before", edge.date()) == planned.replace(
        "Would delete", "Deleted"
    )
    assert run(site.job, lambda: NOW).published == []
    assert forecasts(site.database) == kept and site.unhealthy() == set()
    (judged,) = site.query(
        "SELECT min(window_start) FROM gridjob.calibration_report WHERE segment = 'all'"
    )
    assert judged == (edge,)

    before = contents(site.database)
    assert "in the future" in site.command("prune", "--before", (NOW + 2 * DAY).date(), exits=2)
    assert contents(site.database) == before
    site.command("prune", "--before", NOW.date())
    assert site.slots() == [site.latest] and run(site.job, lambda: NOW).published == []
    after = contents(site.database)
    assert all(after[table] == inputs[table] for table in inputs if table.startswith("grid."))


def test_a_dump_restores_whole_and_the_job_carries_on(site, server, tmp_path):
    run(site.job, lambda: NOW - DAY)
    copy, programs, dump = Site(server.new_database(), tmp_path), find_binaries(), tmp_path / "dump"
    for program, database, *options in (
        (
            "pg_dump",
            site.database,
            "--format=custom",
            "--schema=grid|gridjob|gridjob_store",
            f"-f{dump}",
        ),
        ("pg_restore", copy.database, "--single-transaction", dump),
    ):
        subprocess.run([programs / program, "--dbname", database.address.url, *options], check=True)
    migrate(copy.database)
    assert contents(copy.database) == contents(site.database)
    for each in (site, copy):
        assert run(each.job, lambda: NOW).published == [site.latest]
    assert forecasts(copy.database) == forecasts(site.database)


def test_the_job_writes_the_report_when_results_are_newer(site):
    site.configure('[report]\noutput = "out/report.html"')
    with pytest.raises(JobError, match=r"report\.html"):
        run(site.job, lambda: NOW)
    (site.folder / "out").mkdir()
    page = site.folder / "out" / "report.html"
    run(site.job, lambda: NOW)
    written = page.stat().st_mtime_ns
    run(site.job, lambda: NOW)
    assert (
        page.stat().st_mtime_ns == written
        and forecasts(site.database)[0].feeder_id in page.read_text()
    )


@pytest.fixture
def small_disk(server):
    """A real file system of 2 MB that the server can reach."""
    with tempfile.TemporaryDirectory() as folder:
        owner = (server.cluster.home / "postgres").stat().st_uid
        mount = ["mount", "-t", "tmpfs", "-o", f"size=2m,uid={owner},mode=700", "tmpfs", folder]
        if os.geteuid() or subprocess.run(mount, check=False).returncode:
            pytest.skip("mounting a small disk needs root")
        yield Path(folder)
        subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_full_disk_fails_with_its_cause_and_leaves_nothing_in_part(site, server, small_disk):
    server.execute(f"CREATE TABLESPACE small LOCATION '{small_disk}'")
    site.query("ALTER TABLE gridjob_store.forecast SET TABLESPACE small")
    filler = f"{small_disk}/filler"
    try:
        subprocess.run(["dd", "if=/dev/zero", f"of={filler}"], check=False, capture_output=True)
        assert "No space left" in site.command("run", exits=1)
        assert site.slots() == [] and "No space left" in site.attempts()[0].error
        os.truncate(filler, 1_000_000)
        assert backfill(site.job, site.latest.date(), site.latest.date()).published == site.slots()

        subprocess.run(["dd", "if=/dev/zero", f"of={filler}"], check=False, capture_output=True)
        before = sorted(small_disk.iterdir())
        assert "No space left" in site.command(
            "report", "--output", f"{small_disk}/r.html", exits=1
        )
        assert sorted(small_disk.iterdir()) == before
    finally:
        site.query("ALTER TABLE gridjob_store.forecast SET TABLESPACE pg_default")
        server.execute("DROP TABLESPACE small")
