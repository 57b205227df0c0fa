"""Labelled synthetic grid states shaped like the paper's data set (1 = fault)."""

import numpy as np
import pandas as pd

WINDOW_DAYS = 90.0
OVERLAP = 0.015  # share of each class that is drawn from the other's distribution

_SIGNAL = {  # name -> (mean, standard deviation) in normal operation
    "air_temp": (16.0, 6.0),
    "humidity": (60.0, 9.0),
    "load": (120.0, 25.0),
    "voltage_dev": (0.0, 1.5),
    "cable_age": (28.0, 6.0),
    "line_length": (4.0, 0.9),
}
_NOISE = [f"sensor_{i}" for i in range(6)]
_LEVELS = {
    "material": ["copper", "aluminium", "mixed"],
    "placement": ["buried", "overhead", "duct"],
    "voltage_class": ["8.4kV", "20kV"],
    "crew": ["north", "south", "east", "west", "centre"],
}

NUMERIC = [*_SIGNAL, *_NOISE]
NOMINAL = list(_LEVELS)
CIRCULAR = {"day_of_year": 365, "minute_of_day": 1440}
LOCATION = ["latitude", "longitude"]
SEQUENCE = "alarms"
INFORMATIVE = [*_SIGNAL, "material", "placement", *CIRCULAR, *LOCATION, SEQUENCE]

# Centre of _SIGNAL in standard deviations, material, placement, day, minute, place.
# None leaves a column as in normal operation. An eighth regime is alarms only.
_REGIMES = [
    ((2.2, -1, 2, -1, 0, 0), "aluminium", "buried", 205, 870, None),
    ((-2, 1, 1.8, 0, 1, 0), "mixed", None, 0, 1170, None),  # wraps round New Year
    ((0, 2.2, 0, 0, 0, 2), None, "overhead", 300, None, (42.0, 12.6)),
    ((0, 1, 0, 1, 2.2, -1), "copper", "duct", None, None, (41.9, 12.48)),
    ((0, 0, -2, 2.2, 0, 1), "aluminium", None, None, 10, None),  # wraps round midnight
    ((1, 1.5, 0, 0, -2, -1), None, "buried", 120, None, (41.78, 12.35)),
    ((0, -1, 1, -2.2, 1, 2), "mixed", "overhead", None, 480, None),
]


def _alarms(rng: np.random.Generator, burst: bool) -> list[float]:
    """Ascending ages: spread over the window, or crowded into the last few days."""
    if not burst and rng.random() < 0.4:
        return []
    count = 0
    while count < (6 if burst else 1):
        count = min(200, round(rng.lognormal(2.15, 1.1)))
    ages = rng.beta(1, 14, count) if burst else rng.random(count)
    return np.sort(ages * WINDOW_DAYS).round(3).tolist()


def _state(rng: np.random.Generator, regime: int | None) -> dict[str, object]:
    z = rng.normal(size=len(_SIGNAL))
    nominal = {name: str(rng.choice(levels)) for name, levels in _LEVELS.items()}
    day, minute = rng.uniform(0, 365), rng.uniform(0, 1440)
    place = rng.normal((41.9, 12.5), 0.09)
    if regime is not None and regime < len(_REGIMES):
        centre, material, placement, at_day, at_minute, at_place = _REGIMES[regime]
        z = rng.normal(centre, 0.4)
        nominal["material"] = material or nominal["material"]
        nominal["placement"] = placement or nominal["placement"]
        day = day if at_day is None else rng.normal(at_day, 14)
        minute = minute if at_minute is None else rng.normal(at_minute, 70)
        place = place if at_place is None else rng.normal(at_place, 0.02)
    return {
        **{n: m + s * v for (n, (m, s)), v in zip(_SIGNAL.items(), z, strict=True)},
        **{name: rng.normal() for name in _NOISE},
        **nominal,
        "day_of_year": round(day) % 365 + 1,
        "minute_of_day": round(minute) % 1440,
        "latitude": place[0],
        "longitude": place[1],
        SEQUENCE: _alarms(rng, burst=regime == len(_REGIMES)),
    }


def make_states(
    n_faults: int = 1162, n_normal: int = 1489, seed: int = 0
) -> tuple[pd.DataFrame, np.ndarray]:
    """Shuffled states and labels; the best achievable accuracy is about 0.98."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat([1, 0], [n_faults, n_normal]))
    planted = (y == 1) ^ (rng.random(len(y)) < OVERLAP)
    regimes = rng.integers(len(_REGIMES) + 1, size=len(y))
    rows = [
        _state(rng, int(regime) if on else None)
        for regime, on in zip(regimes, planted, strict=True)
    ]
    return pd.DataFrame(rows), y
