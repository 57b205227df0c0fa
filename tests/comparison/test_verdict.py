from dataclasses import replace

import numpy as np
import pytest

from gridjob.comparison import experiment
from gridjob.comparison.plan import Plan
from gridjob.comparison.results import summarise
from gridjob.comparison.verdict import verdict
from gridjob.reports.comparison import as_html
from tests.comparison.test_experiment import sample

STATES = sample(1)


def compared(shifts, n_runs=3):
    """Models whose scores for faults lie this far above those for normal states."""
    results = []
    for model, shift in shifts.items():
        for run in range(n_runs):
            scores = np.random.default_rng(run).normal(shift * (STATES.faulted - 0.5))
            chances = dict.fromkeys(("none", *experiment.CALIBRATORS), 1 / (1 + np.exp(-scores)))
            results.append(
                experiment.Tested(model, run, None, {"k_fault": 2}, STATES.faulted, scores, chances)
            )
    return summarise(STATES, Plan(tuple(shifts), n_runs), results)


@pytest.mark.parametrize(
    ("occ", "gmm", "n_runs", "said"),
    [
        (1, 2, 3, "The GMM tells"),
        (2, 1, 3, "The OCC tells"),
        (1, 1.01, 3, "Neither"),
        (0, 0.05, 3, "No model"),
        (1, 2, 1, "One run"),
    ],
)
def test_the_verdict_claims_only_what_the_runs_show(occ, gmm, n_runs, said):
    shifts = {"occ-15": 0, "occ-30": occ, "gmm-bic-shared": gmm}
    assert verdict(compared(shifts, n_runs))[0].startswith(said)


def test_the_page_gives_the_verdict_and_plain_names():
    comparison = compared({"occ-30": 2})
    page = as_html(replace(comparison, sample=replace(STATES, labels={"load": "peak <load>"})))
    assert "Only the OCC was run" in page
    assert "peak &lt;load&gt;; noise" in page


def test_a_separate_mixture_has_a_covariance_for_each_component():
    plan = Plan(max_dimensions=2)
    model = plan.estimator("gmm-validation-separate", STATES, 0).set_params(n_components=2)
    model.fit(STATES.states, STATES.faulted)
    assert model.search_results_["pooling"].max() < 1
