"""What held-out records say of a new model."""

import numpy as np

from gridjob import priors
from gridjob.arrays import Floats, Mask
from gridjob.evaluation.auc import auc
from gridjob.forecasting.combination import Combination
from gridjob.forecasting.link import log_loss
from gridjob.forecasting.poisson import Counts


def beats_history(scores: dict[str, Floats], usual: dict[str, float], counts: Counts) -> bool:
    """Whether the usual mix, which owes these rows nothing, is not clearly worse than history."""
    mix = np.sum([weight * scores[name] for name, weight in usual.items()], axis=0)
    leads = counts.relative(mix) - counts.relative(scores["history"])
    faults = counts.weighted
    return bool(faults @ leads >= -priors.CHECK_Z * np.sqrt(faults @ leads**2))


def held_out_metrics(
    combination: Combination, scores: dict[str, Floats], faults: Counts, faulted: Mask
) -> dict[str, dict[str, float | None]]:
    """Skill and AUC at telling feeders apart, given each time's number of faults."""
    flat = combination.links["history"].probability(faults.expected(np.zeros(len(faulted))))
    metrics: dict[str, dict[str, float | None]] = {}
    for name, log_risk in combination.log_risks(scores).items():
        probability = combination.links[name].probability(faults.expected(log_risk))
        losses = [log_loss(p, faulted, faults.weight) for p in (probability, flat)]
        area = auc(faults.relative(log_risk), faulted, faults.weight)
        metrics[name] = {
            "skill": 1 - losses[0] / losses[1],
            "auc": area if faulted.any() and not faulted.all() else None,
        }
    return metrics
