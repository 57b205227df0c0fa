"""Small labelled states with every kind of feature. Faults come in two ways."""

import numpy as np
import pandas as pd

from gridjob import FeatureSpace


def mixed_space(**options):
    return FeatureSpace(
        ["load", "noise"], ["material"], {"day": 365}, ("north", "east"), ["alarms"], **options
    )


def mixed_states(n_states=240, seed=0):
    """A quarter fail by overload round New Year, and a quarter after a burst of alarms."""
    random = np.random.default_rng(seed)
    way = np.arange(n_states) % 4
    X = pd.DataFrame(
        {
            "load": np.where(way == 0, 170, 100) + random.normal(0, 15, n_states),
            "noise": random.normal(size=n_states),
            "material": random.choice(["copper", "aluminium", "mixed"], n_states),
            "day": random.normal(0, np.where(way == 0, 10, 400)) % 365,
            "north": random.normal(41.9, 0.1, n_states),
            "east": random.normal(12.5, 0.1, n_states),
            "alarms": [
                random.uniform(0, 5, random.integers(8, 50)).tolist()
                if w == 1
                else random.uniform(0, 90, random.integers(6)).tolist()
                for w in way
            ],
        }
    )
    return X, (way < 2).astype(int)
