"""The flags that mark a forecast as weaker, and what each means."""

from collections.abc import Mapping

from gridjob.inputs import ALL_FEEDS

NEW_FEEDER = "new_feeder"
NOVEL = "novel"
STALE_READINGS = "stale_readings"
FALLBACK = "fallback"
FAILED_CHECK = "failed_check"
LITTLE_DATA = "little_data"
NO_FAULTS = "no_faults"
EXTRAPOLATED = "extrapolated"
EXTREME_WEATHER = "extreme_weather"
CARRIED_HISTORY = "carried_history"
PINNED_MODEL = "pinned_model"
OLDER_MODEL = "older_model"

# By input table.
SILENT: Mapping[str, str] = {feed.name: feed.flag for feed in ALL_FEEDS}

MEANINGS: Mapping[str, str] = {
    NEW_FEEDER: "In service for under 90 days, so it is judged mostly by its peers.",
    NOVEL: "It has a category or a value unlike any that the model was trained on.",
    STALE_READINGS: "Most feeders have readings from the last 7 days, and this one has none.",
    **{feed.flag: feed.when_silent for feed in ALL_FEEDS},
    FALLBACK: "From fault history alone: no other model could be trained, or passed its check.",
    FAILED_CHECK: "The trained models did worse than fault history on held-out records.",
    LITTLE_DATA: "The model had under 100 faults to learn from, or too few to be checked on.",
    NO_FAULTS: "No counted fault is on record: half a fault over the fleet's service is assumed.",
    EXTRAPOLATED: "The records are too short to check this horizon, so another one is extended.",
    EXTREME_WEATHER: "The weather forecast is beyond any on record, so the number is a rough one.",
    CARRIED_HISTORY: "Part of its history comes from feeders that it replaced.",
    PINNED_MODEL: "From a pinned model, not the one trained for this period.",
    OLDER_MODEL: "Training failed, so an earlier model is in use.",
}
