from datetime import timedelta
from pathlib import Path

import pytest

from gridjob.errors import InputError
from gridjob.settings import Settings, find_settings, load_settings

DEFAULTS = """
timezone = "UTC"
[schedule]
score_every = "day"
retrain_every = "month"
wait_for_data = "2h"
[forecast]
horizons_days = [7, 30, 365]
[faults]
exclude_causes = ["planned", "scheduled"]
merge_within = "1h"
"""


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "gridjob.toml").write_text(text, encoding)
        return load_settings(tmp_path / "gridjob.toml")

    return load


def test_the_defaults_spelled_out_are_the_defaults(load):
    assert load(DEFAULTS) == Settings()
    assert load(DEFAULTS.replace("\n", "\r\n"), "utf-8-sig").hash == Settings().hash


def test_the_hash_is_stable_between_releases(load):
    assert Settings().hash == "44136fa355b3"


def test_only_settings_that_affect_results_change_the_hash(load):
    same = '[forecast]\nhorizons_days = [365, 7, 30]\n[schedule]\nwait_for_data = "120m"\n'
    same += '[faults]\nexclude_causes = ["Scheduled", "PLANNED"]\n[operations]\ncheck_every = "1h"'
    assert load(same).hash == Settings().hash
    assert load('[faults]\nexclude_causes = ["planned"]').hash != Settings().hash
    assert load('timezone = "Europe/Rome"').hash != Settings().hash


def test_durations(load):
    assert load('[faults]\nmerge_within = "1.5 h"').faults.merge_within == timedelta(minutes=90)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("[schedule]\nscore_evry = 'day'", "schedule.score_evry is not a setting"),
        ("[schedule]\nscore_every = 'daily'", "'week'"),
        ("[schedule]\nwait_for_data = 2", "a number and a unit"),
        ("timezone = 'Rome'", "time zone name"),
        ("[forecast]\nhorizons_days = [0]", "horizons_days"),
        ("[forecast]\nhorizons_days = []", "horizons_days"),
        ("timezone = UTC", "line 1"),
    ],
)
def test_a_bad_setting_is_named(load, text, names):
    with pytest.raises(InputError, match=names):
        load(text)


def test_the_option_wins_over_the_variable_and_that_over_the_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert find_settings(None) is None
    Path("gridjob.toml").touch()
    assert find_settings(None) == Path("gridjob.toml")
    monkeypatch.setenv("GRIDJOB_CONFIG", "a.toml")
    assert (find_settings(None), find_settings(Path("b.toml"))) == (Path("a.toml"), Path("b.toml"))
    with pytest.raises(InputError, match=r"a\.toml"):
        load_settings(find_settings(None))
