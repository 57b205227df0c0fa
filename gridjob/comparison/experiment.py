"""One run of one model: split, fit, and score the test states."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import PredefinedSplit, cross_val_predict, train_test_split

from gridjob.arrays import Floats, Ints, Mask
from gridjob.comparison.plan import Plan
from gridjob.comparison.sample import Sample
from gridjob.learning.calibration import BetaCalibrator, IsotonicCalibrator, PlattCalibrator
from gridjob.learning.gmm import GMMClassifier

CALIBRATORS = {"platt": PlattCalibrator, "beta": BetaCalibrator, "isotonic": IsotonicCalibrator}
_CALIBRATION_FOLDS = 5


class Task(NamedTuple):
    sample: Sample
    plan: Plan
    model: str
    run: int
    is_curve: bool  # to be fitted at each dimension in turn


class Tested(NamedTuple):
    """A fitted model's size, and its output on the test states."""

    model: str
    run: int
    fixed_dimension: int | None  # on the curve
    sizes: dict[str, int]
    faulted: Mask
    scores: Floats  # They keep their order where probabilities would round to 0 or 1.
    probabilities: dict[str, Floats]  # by calibration


def tasks(sample: Sample, plan: Plan) -> list[Task]:
    """Independent of each other, the longest first."""
    work = [(plan.curve_model, True)] if plan.curve_model else []
    work += [(model, False) for model in plan.models]
    return [
        Task(sample, plan, model, run, is_curve)
        for model, is_curve in work
        for run in range(plan.n_runs)
    ]


def perform(task: Task) -> list[Tested]:
    sample = task.sample
    estimator = task.plan.estimator(task.model, sample, task.run)
    training, validation, (states, faulted) = (
        (sample.states[rows], sample.faulted[rows])
        for rows in split(sample.faulted, task.plan.seed + task.run)
    )

    def tested(fixed_dimension: int | None) -> Tested:
        scores = estimator.decision_function(states)
        probabilities = {"none": estimator.predict_proba(states)[:, 1]}
        if not task.is_curve:
            probabilities |= {name: calibrated(name, scores, faulted) for name in CALIBRATORS}
        sizes = _sizes(estimator)
        return Tested(task.model, task.run, fixed_dimension, sizes, faulted, scores, probabilities)

    if not task.is_curve:
        estimator.fit(*training, validation=validation)
        return [tested(None)]
    curve = {}
    for dimension in task.plan.curve_dimensions:
        estimator.set_params(n_dimensions=dimension).fit(*training, validation=validation)
        curve[estimator.n_dimensions_] = tested(estimator.n_dimensions_)
        if estimator.n_dimensions_ < dimension:  # The states have no more.
            break
    return list(curve.values())


def split(faulted: Mask, seed: int) -> list[Ints]:
    """Rows to train, validate and test on. Every model of a run gets the same."""
    rows = np.arange(len(faulted))
    training, rest = train_test_split(rows, test_size=0.3, stratify=faulted, random_state=seed)
    halves = train_test_split(rest, test_size=0.5, stratify=faulted[rest], random_state=seed)
    return [training, *halves]


def calibrated(name: str, scores: Floats, faulted: Mask) -> Floats:
    """Each state's probability by a calibrator fitted on other test states.

    Only test states will do, as the fit and the search have seen all the rest.
    """
    folds = np.argsort(np.argsort(faulted, kind="stable")) % _CALIBRATION_FOLDS
    calibrator, splits = CALIBRATORS[name]("log_odds"), PredefinedSplit(folds)
    both = cross_val_predict(
        calibrator, scores[:, None], faulted, cv=splits, method="predict_proba"
    )
    return both[:, 1]


def _sizes(model: Any) -> dict[str, int]:
    if not isinstance(model, GMMClassifier):
        return {"k_fault": model.n_clusters_}
    k_normal, k_fault = model.n_components_
    return {"k_fault": k_fault, "k_normal": k_normal, "k_emb": model.n_dimensions_}
