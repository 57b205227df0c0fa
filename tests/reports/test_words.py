from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridjob import wording
from gridjob.reports import answers, plots
from gridjob.reports.contents import most_relevant


def figure(text):
    return float(text.strip("<>%").replace(",", ""))


@given(st.floats(1e-12, 1 - 1e-12))
def test_a_chance_is_close_and_never_certain(probability):
    shown = figure(wording.chance(probability)) / 100
    assert 0 < shown < 1 and shown == pytest.approx(probability, abs=0.00101)


@given(st.floats(1e-9, 1e12), st.floats(1, 10))
def test_amounts_are_close_and_keep_their_order(value, factor):
    shown = figure(wording.amount(value))
    assert 0 < shown <= figure(wording.amount(value * factor))
    assert shown == pytest.approx(value, rel=0.05, abs=0.001)


@pytest.mark.parametrize("top", [0.0004, 0.003, 0.02, 0.4, 1])
def test_the_reliability_axes_have_ticks_however_rare_faults_are(top):
    ticks = plots.rare_event_ticks(top)
    assert 4 <= len(ticks) <= 10 and ticks[0] == 0 and top / 3 < ticks[-1] <= top


def test_a_reliability_diagram_needs_no_interval_and_no_fault():
    rates = {"observed_rate": 0.0, "observed_rate_low": None, "observed_rate_high": None}
    drawing = plots.reliability_diagram([SimpleNamespace(mean_probability=0.002, **rates)], "a")
    assert ">0.2%<" in drawing and "nan" not in drawing


def record(code, **changes):
    fields = {"verdict_code": code, "verdict": "Verdict.", "warning": None, "capture_20": 0.45}
    fields |= {
        "n_forecasts": 9000,
        "n_fault_days": 275,
        "skill_vs_history_low": -0.01,
        "skill_vs_history_high": 0.02,
    }
    return SimpleNamespace(**fields | changes)


@pytest.mark.parametrize(
    ("published", "flags", "tone"),
    [
        (record("well_calibrated"), {"new_feeder": 3}, "good"),
        (record("well_calibrated"), {"stale_faults": 100}, "caution"),
        (record("well_calibrated", warning="A column leaks."), {}, "bad"),
        (record("too_low"), {}, "caution"),
        (record("no_skill"), {}, "bad"),
        (record("too_few"), {}, "unsure"),
        (None, {}, "unsure"),
    ],
)
def test_only_a_sound_record_of_a_like_forecast_is_called_good(published, flags, tone):
    answer = answers.trust({"published": published}, 0, flags, 100)
    assert answer.tone == tone
    if tone == "unsure":
        assert "45%" not in " ".join(answer.sentences)


@pytest.mark.parametrize(
    ("published", "opening"),
    [
        (record("well_calibrated", skill_vs_history_low=0.001), "Yes"),
        (record("well_calibrated"), "Not clearly"),
        (record("too_high", skill_vs_history_high=-0.001), "No:"),
        (record("too_few", skill_vs_history_low=0.001), "There is too little"),
    ],
)
def test_it_beats_the_list_only_beyond_luck(published, opening):
    assert answers.against_history(published).startswith(opening)


def test_no_crew_is_pointed_at_a_ranking_that_means_nothing():
    def warning(probabilities, tone):
        ranking = [SimpleNamespace(probability=p) for p in probabilities]
        return answers.crew_warning(ranking, answers.Answer(tone, "", []), is_stale=False)

    assert warning([0.2, 0.1], "good") is None
    assert warning([0.2, 0.1], "bad").startswith("Do not plan from this list alone")
    assert warning([0.1, 0.1], "good").startswith("No feeder stands out")


def test_detail_goes_to_the_top_of_a_quiet_district_and_to_costly_feeders_too():
    ranking = [
        SimpleNamespace(
            feeder_id=str(n),
            horizon_days=30,
            district="quiet" if n >= 9000 else "busy",
            probability=1 / (2 + n),
            expected_customer_minutes=1e6 if n == 5000 else 1 / (2 + n),
            expected_cost=None,
        )
        for n in range(10_000)
    ]
    chosen = most_relevant(ranking)
    assert len(chosen) == 1200
    assert {"5000", *map(str, range(200)), *map(str, range(9000, 9020))} <= set(chosen)


def test_a_list_says_when_it_is_cut_short():
    assert wording.listed(["a", "b"], 2) == "'a', 'b'"
    assert wording.listed(range(3), 2) == "0, 1, ..."


def test_a_price_is_not_rounded_past_its_budget():
    assert (wording.price(12_351), wording.amount(12_351)) == ("12,351", "12,400")
