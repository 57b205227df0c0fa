"""An awkward password works everywhere, and shows nowhere."""

import os
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import pytest

PASSWORD = "p%40s@s/w:ö rd#?&%"
FORMS = PASSWORD, quote(PASSWORD, safe="")


@pytest.fixture(scope="module", autouse=True)
def role(password_for):
    password_for("awkward", PASSWORD)


def url_of(database):
    return database.address.url.replace("gridjob@", f"awkward:{FORMS[1]}@")


def hides_it(text):
    return not any(form in text for form in FORMS)


def test_every_command_connects_and_none_shows_the_password(site):
    env = {"GRIDJOB_DATABASE_URL": url_of(site.database), "GRIDJOB_DEBUG": "1"}
    page = site.folder / "report.html"
    commands = ["run"], ["status"], ["db", "url"], ["db", "shell", "-c", "SELECT 1"]
    for command in (*commands, ["report", "--output", page]):
        said = site.command(*command, **env)
        assert "awkward@" in said and hides_it(said)
    assert hides_it(page.read_text())

    wrong = url_of(site.database).replace("awkward:", "awkward:x")
    said = site.command("status", exits=1, **env | {"GRIDJOB_DATABASE_URL": wrong})
    assert "password authentication failed" in said and hides_it(said)


def test_alembic_connects(server):
    subprocess.run(
        [sys.executable, "-m", "alembic", "upgrade", "head"],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"GRIDJOB_DATABASE_URL": url_of(server.new_database())},
        check=True,
    )


def test_an_error_that_quotes_the_url_is_logged_without_the_password(site):
    url = url_of(site.database)
    site.query(
        f"""
        CREATE FUNCTION blurt() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN RAISE USING MESSAGE = 'cannot reach {url} with {PASSWORD}'; END $$;
        CREATE TRIGGER blurt BEFORE INSERT ON gridjob_store.slot EXECUTE FUNCTION blurt()
        """
    )
    said = site.command("run", exits=1, GRIDJOB_DATABASE_URL=url, GRIDJOB_DEBUG="1")
    (attempt,) = site.attempts()
    assert "Traceback" in said and "cannot reach" in attempt.error
    assert hides_it(said + attempt.error)
