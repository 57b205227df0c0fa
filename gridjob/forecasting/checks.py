"""What held-out records say of a new model, and which columns look too good to be true."""

import numpy as np
from scipy.special import xlogy
from sklearn.metrics import roc_auc_score

from gridjob import priors
from gridjob.forecasting.combination import Combination
from gridjob.forecasting.link import log_loss
from gridjob.forecasting.poisson import Counts
from gridjob.states.clock import Floats, Mask
from gridjob.states.features import Feature
from gridjob.states.fleet import Values


def beats_history(scores: dict[str, Floats], usual: dict[str, float], counts: Counts) -> bool:
    """Whether the usual mix, which owes these rows nothing, is not clearly worse than history."""
    mix = np.sum([weight * scores[name] for name, weight in usual.items()], axis=0)
    leads = counts.relative(mix) - counts.relative(scores["history"])
    faults = counts.weight * counts.faults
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
        auc = None
        if faulted.any() and not faulted.all():
            auc = roc_auc_score(faulted, faults.relative(log_risk), sample_weight=faults.weight)
        metrics[name] = {"skill": 1 - losses[0] / losses[1], "auc": auc}
    return metrics


def suspected_leaks(sources: list[Feature], matrix: Values, faulted: Counts) -> list[str]:
    """Users' columns that alone foretell faults far better than history, the matrix's last."""
    flat = faulted.expected(np.zeros(len(matrix)))
    seen, expected = faulted.weight * faulted.faults, faulted.weight * flat
    loss = -xlogy(seen, flat).sum() + 1

    def skill(column: Values) -> float:
        """1 for a column whose bands part the faulted rows from all others."""
        band = (2 * np.clip(column, -4, 4) + 8).astype(np.intp)
        observed, by_chance = np.bincount(band, seen), np.bincount(band, expected)
        gain = xlogy(observed, observed / np.maximum(by_chance, 1e-12)).sum()
        return float((gain - np.count_nonzero(by_chance)) / loss)

    history = max(skill(2 * matrix[:, -1] - 2 * np.median(matrix[:, -1])), 0)
    suspects = set()
    for feature, column in zip(sources, matrix.T[:-1], strict=True):
        lead = priors.SUSPECT_LEAD_OF_ALARMS if feature.measure == "surge" else priors.SUSPECT_LEAD
        if feature.column and feature.measure != "peers" and skill(column) > history + lead:
            suspects.add(f"{feature.table}.{feature.column}")
    return sorted(suspects)
