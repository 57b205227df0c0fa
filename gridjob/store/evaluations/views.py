"""Views of how far past forecasts held up."""

from gridjob.store.definitions import View
from gridjob.store.evaluations import COUNTED_BY

# Rows store their bins and curves by position, in these steps.
BIN_EDGES = (
    *(0, 0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05),
    *(0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1),
)
TOP_SHARES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75)

_KEY_COMMENTS = {
    "as_of": "The slot at which the evaluation was made. It uses only faults known then.",
    "model": "published, a member (occ, gmm, history, boosted), or a member's uncalibrated score "
    "(occ_raw, gmm_raw).",
    "segment": "Which closed forecasts: all, last_12_months, live, backfilled, "
    "without_major_events, without_work (no job or inspection within the horizon), season=..., "
    "district=... or COLUMN=... for an asset category.",
    "settings_hash": "The settings of the slot at as_of. The forecasts judged may have had others: "
    "see settings_change.",
    "n_forecasts": "How many forecasts were judged.",
    "n_faults": "How many of those forecasts had a fault within their horizon.",
}
_METRICS = {
    "brier": "The mean squared error of the probabilities. Lower is better.",
    "log_loss": "The mean negative log-likelihood. Lower is better.",
    "skill": "The share of log-loss removed, against always forecasting n_faults / n_forecasts.",
    "auc": "The chance that a forecast with a fault outranks one without. 0.5 is chance.",
    "observed_expected": "n_faults over the sum of the probabilities. Above 1, they were too low.",
    "skill_vs_history": "The share of the history model's log-loss removed, on the same forecasts.",
    "calibration_slope": "The slope of outcomes on the log-odds. Below 1 is overconfident.",
    "calibration_intercept": "The intercept of that same line. Ideally 0, with a slope of 1.",
    "capture_10": "The share of n_faults that fell on each slot's top 10% of feeders.",
    "capture_20": "The share of n_faults that fell on each slot's top 20% of feeders.",
}
_INTERVALS = {
    f"{name}_{end}": f"The {side} end of the 95% interval for {name}, from blocks of time."
    for name in _METRICS
    for end, side in (("low", "lower"), ("high", "upper"))
}
_KEYS = "e.as_of, r.horizon_days::int, r.model, r.segment"
_ROWS = """
    gridjob_store.evaluation e
    JOIN gridjob_store.slot s
      ON s.as_of = e.as_of AND s.settings_hash = e.settings_hash AND s.is_current
    JOIN gridjob_store.evaluation_row r USING (evaluation_id)
"""
# A settings document as rows of section.key and value.
_KEY_VALUES = """(
    SELECT concat_ws('.', top.key, part.key) AS key, coalesce(part.value, top.value) AS value
    FROM jsonb_each({}.document) top LEFT JOIN
         jsonb_each(CASE WHEN jsonb_typeof(top.value) = 'object' THEN top.value END) part ON true
)"""


def counted_as(document: str) -> str:
    parts = (f"{document} #> '{{{','.join(path)}}}'" for path in COUNTED_BY)
    return f"jsonb_build_array({', '.join(parts)})"


VIEWS = (
    View(
        "calibration_report",
        "How past forecasts held up: one row per evaluation, horizon, model and segment. "
        "A metric that is undefined is null.",
        f"""
        SELECT {_KEYS}, r.window_start, r.window_end, r.n_forecasts, r.n_faults,
               {", ".join(_METRICS)}, r.verdict, r.verdict_code, r.warning, r.hindsight,
               r.n_fault_days, r.n_blocks::int,
               {", ".join(f"{name}::float8" for name in _INTERVALS)},
               e.run_id, e.evaluated_at, e.settings_hash, r.n_settings
        FROM {_ROWS}
        """,
        _KEY_COMMENTS
        | _METRICS
        | _INTERVALS
        | {
            "window_start": "The as_of of the first forecast judged.",
            "window_end": "The as_of of the last forecast judged.",
            "verdict": "What the row comes to, in plain words.",
            "verdict_code": "nothing_closed, one_outcome, too_few, no_skill, too_high, too_low, "
            "overconfident, underconfident, unproven, unsettled or well_calibrated.",
            "warning": "Set when skill is so high that a column probably leaks the outcome.",
            "hindsight": "True if backfilled forecasts rest on fault rows without recorded_at, "
            "which a live run might not have had in time.",
            "n_fault_days": "Distinct feeder-days with a fault within the judged horizons.",
            "n_blocks": "How many blocks of time the intervals rest on. One gives no interval.",
            "evaluated_at": "When the evaluation was last computed.",
            "n_settings": "Under how many different settings the judged forecasts were made.",
        },
    ),
    View(
        "reliability_bin",
        "Was 5% really 5%? One row per range of probability that a calibration_report row holds.",
        f"""
        SELECT {_KEYS}, b.bin::int, b.bin_low, b.bin_high, b.mean_probability,
               b.n_faults::float8 / nullif(b.n_forecasts, 0) AS observed_rate,
               b.n_forecasts, b.n_faults,
               b.low::float8 AS observed_rate_low, b.high::float8 AS observed_rate_high,
               e.settings_hash
        FROM {_ROWS},
             unnest(ARRAY{list(BIN_EDGES[:-1])}::float8[], ARRAY{list(BIN_EDGES[1:])}::float8[],
                    bin_probability, bin_forecasts, bin_faults, bin_rate_low, bin_rate_high)
             WITH ORDINALITY
             AS b(bin_low, bin_high, mean_probability, n_forecasts, n_faults, low, high, bin)
        WHERE b.n_forecasts > 0
        """,
        _KEY_COMMENTS
        | {
            "bin": "The bin's number, rising with probability. Empty bins have no row.",
            "bin_low": "The bin holds probabilities from this one...",
            "bin_high": "...up to but not including this one. The last bin includes 1.",
            "mean_probability": "The mean of the probabilities in the bin.",
            "observed_rate": "The share of the bin's forecasts that had a fault.",
            "observed_rate_low": "The lower end of the 95% interval for observed_rate.",
            "observed_rate_high": "The upper end of the 95% interval for observed_rate.",
        },
    ),
    View(
        "capture_curve",
        "The share of faults that fell on the top of each ranking, for a calibration_report row.",
        f"""
        SELECT {_KEYS}, c.top_share, c.fault_share::float8, e.settings_hash
        FROM {_ROWS},
             unnest(ARRAY{list(TOP_SHARES)}::float8[], capture_curve) AS c(top_share, fault_share)
        WHERE r.n_faults > 0
        """,
        _KEY_COMMENTS
        | {
            "top_share": "The share of each slot's feeders, taken from the top of the ranking.",
            "fault_share": "The share of the forecasts with a fault that were among them.",
        },
    ),
    View(
        "settings_change",
        "One row per slot that was made under other settings than the slot before it.",
        f"""
        SELECT s.as_of, s.settings_hash, s.previous_hash,
               ARRAY(SELECT key FROM {_KEY_VALUES.format("later")} a
                     FULL JOIN {_KEY_VALUES.format("earlier")} b USING (key)
                     WHERE a.value IS DISTINCT FROM b.value ORDER BY key) AS changed,
               {counted_as("later.document")} = {counted_as("earlier.document")} AS same_record
        FROM (SELECT as_of, settings_hash, lag(settings_hash) OVER (ORDER BY as_of) AS previous_hash
              FROM gridjob_store.slot WHERE is_current) s
        JOIN gridjob_store.settings later USING (settings_hash)
        JOIN gridjob_store.settings earlier ON earlier.settings_hash = s.previous_hash
        WHERE s.settings_hash <> s.previous_hash
        """,
        {
            "as_of": "The first slot under the new settings.",
            "settings_hash": "The new settings.",
            "previous_hash": "The settings of the slot before.",
            "changed": "The settings that differ, such as forecast.horizons_days.",
            "same_record": "False if other faults count from here on, so that the forecasts "
            "before and after are judged apart.",
        },
    ),
)
