"""What held-out records say of a new model, and which columns look too good to be true."""

import numpy as np
from sklearn.metrics import roc_auc_score

from gridjob.forecasting.combination import USUAL_WEIGHTS, Combination
from gridjob.forecasting.design import Design
from gridjob.forecasting.link import log_loss
from gridjob.forecasting.poisson import Counts
from gridjob.states.clock import Floats, Mask
from gridjob.states.features import Feature
from gridjob.states.fleet import Values

_SUSPECT_AUC, _SUSPECT_LEAD = 0.85, 0.1


def beats_history(scores: dict[str, Floats], counts: Counts) -> bool:
    """Whether the usual mix, which owes nothing to these rows, is not clearly worse than history."""
    mix = np.sum([USUAL_WEIGHTS[name] * score for name, score in scores.items()], axis=0)
    leads = counts.relative(mix) - counts.relative(scores["history"])
    faults = counts.weight * counts.faults
    return bool(faults @ leads >= -1.645 * np.sqrt(faults @ leads**2))


def held_out_metrics(
    combination: Combination, scores: dict[str, Floats], faults: Counts, faulted: Mask
) -> dict[str, dict[str, float | None]]:
    """Skill and AUC at telling feeders apart, given each time's number of faults."""
    flat = combination.links["history"].probability(faults.expected(np.zeros(len(faulted))))
    metrics: dict[str, dict[str, float | None]] = {}
    for name, log_risk in combination.log_risks(scores).items():
        probability = combination.links[name].probability(faults.expected(log_risk))
        losses = [log_loss(p, faulted, faults.weight) for p in (probability, flat)]
        metrics[name] = {
            "skill": 1 - losses[0] / losses[1],
            "auc": _auc(faults.relative(log_risk), faulted, faults.weight),
        }
    return metrics


def suspected_leaks(
    features: tuple[Feature, ...],
    design: Design,
    matrix: Values,
    coefficients: Floats,
    faulted: Mask,
    weight: Floats,
) -> list[str]:
    """Users' columns that alone foretell faults almost perfectly, and far better than history."""
    history = _auc(matrix[:, -1].astype(np.float64), faulted, weight)
    if history is None:
        return []
    suspects = set()
    for column in np.argsort(-np.abs(coefficients[:-1]))[:5]:
        feature = features[design.terms[column].feature]
        if feature.column is not None and feature.measure != "peers":
            auc = _auc(matrix[:, column].astype(np.float64), faulted, weight) or 0.0
            if max(auc, 1 - auc) > max(_SUSPECT_AUC, min(history + _SUSPECT_LEAD, 0.98)):
                suspects.add(f"{feature.table}.{feature.column}")
    return sorted(suspects)


def _auc(scores: Floats, faulted: Mask, weight: Floats) -> float | None:
    if faulted.all() or not faulted.any():
        return None
    return float(roc_auc_score(faulted, scores, sample_weight=weight))
