import numpy as np
import polars as pl
import pytest
from sklearn import metrics as oracle

from gridjob.comparison import experiment
from gridjob.comparison.plan import TABLE_1, Plan
from gridjob.comparison.results import metrics, summarise
from gridjob.comparison.sample import Sample, balanced_rows
from gridjob.errors import InputError

PLAN = Plan(("occ-2", "gmm-bic-shared"), n_runs=2, max_dimensions=3, max_components=2)


def sample(shift, n=300):
    rng = np.random.default_rng(0)
    faulted = rng.random(n) < 0.45
    states = pl.DataFrame({"load": rng.normal(shift * faulted), "noise": rng.normal(size=n)})
    return Sample("Made up.", states, faulted, {"numeric": states.columns})


def results_of(states, plan):
    return [
        tested for task in experiment.tasks(states, plan) for tested in experiment.perform(task)
    ]


@pytest.fixture(scope="module")
def results():
    return results_of(sample(3), PLAN)


def test_the_metrics_are_scikit_learns():
    rng = np.random.default_rng(0)
    p = rng.random(200)
    y = rng.random(200) < p
    specificity = oracle.recall_score(y, p > 0.5, pos_label=False)
    assert metrics(y, p, p) == pytest.approx(
        {
            "accuracy": oracle.accuracy_score(y, p > 0.5),
            "tpr": oracle.recall_score(y, p > 0.5),
            "fpr": 1 - specificity,
            "specificity": specificity,
            "precision": oracle.precision_score(y, p > 0.5),
            "f_score": oracle.f1_score(y, p > 0.5),
            "auc": oracle.roc_auc_score(y, p),
            "informedness": oracle.balanced_accuracy_score(y, p > 0.5, adjusted=True),
            "brier": oracle.brier_score_loss(y, p),
            "log_loss": oracle.log_loss(y, p),
        }
    )
    assert metrics(y, p / 2, p)["precision"] is None


def test_table_1_is_the_mean_and_deviation_of_the_runs(results):
    comparison = summarise(sample(3), PLAN, results)
    for model in PLAN.models:
        runs = [t for t in results if t.model == model and t.fixed_dimension is None]
        hits = [np.mean((t.probabilities["none"] > 0.5) == t.faulted) for t in runs]
        row = comparison.section("table", model=model, calibration="none", metric="accuracy")
        assert row["mean", "deviation", "n_runs"].row(0) == pytest.approx(
            (np.mean(hits), np.std(hits, ddof=1), 2)
        )
        assert np.mean(hits) > 0.8


def test_the_order_of_the_results_makes_no_difference(results):
    forwards, backwards = (summarise(sample(3), PLAN, r).rows for r in (results, results[::-1]))
    assert forwards.equals(backwards)


def test_the_curve_stops_at_the_dimensions_that_the_states_have(results):
    curve = summarise(sample(3), PLAN, results).section("dimension", metric="accuracy")
    assert curve["n_dimensions"].to_list() == [1, 2]


def test_each_reliability_diagram_holds_every_test_state(results):
    counts = summarise(sample(3), PLAN, results).section("reliability", metric="n_states")
    totals = counts.group_by("model", "calibration").agg(pl.sum("mean"))
    assert totals["mean"].to_list() == [2 * 45] * 8


def test_labels_that_mean_nothing_show_no_skill():
    noise = sample(0, n=1000)
    comparison = summarise(noise, PLAN, results_of(noise, PLAN))
    assert comparison.section("table", metric="auc")["mean"].max() < 0.6


@pytest.mark.parametrize("name", experiment.CALIBRATORS)
def test_no_state_is_calibrated_on_its_own_label(name):
    # Isotonic regression would fit these labels far better than chance, if it saw them.
    rng = np.random.default_rng(0)
    briers = []
    for _ in range(10):
        scores, y = rng.normal(size=20), np.arange(20) < 10
        briers.append(oracle.brier_score_loss(y, experiment.calibrated(name, scores, y)))
    assert np.mean(briers) > 0.245


def test_a_split_is_70_15_15_of_each_class():
    faulted = np.arange(2651) < 1162
    parts = experiment.split(faulted, 0)
    assert sorted(np.concatenate(parts)) == list(range(2651))
    assert [len(rows) for rows in parts] == [1855, 398, 398]
    assert [faulted[rows].mean() for rows in parts] == pytest.approx([1162 / 2651] * 3, abs=0.002)


@pytest.mark.parametrize(
    ("faults", "normal", "most", "kept"),
    [
        (1162, 1489, 20_000, (1162, 1489)),
        (100, 9900, 20_000, (100, 200)),
        (900, 800, 500, (250, 250)),
    ],
)
def test_neither_class_swamps_the_other(faults, normal, most, kept):
    faulted = np.arange(faults + normal) < faults
    chosen = faulted[balanced_rows(faulted, most, 0)]
    assert (chosen.sum(), (~chosen).sum()) == kept


def test_the_papers_settings_reach_both_models():
    plan = Plan(TABLE_1, as_printed=True)
    occ = plan.estimator("occ-100", sample(1), 0)
    gmm = plan.estimator("gmm-bic-separate", sample(1), 0)
    assert (occ.n_clusters, occ.weights, occ.space.scaling) == (100, "diagonal", "range")
    assert (gmm.selection, gmm.search, gmm.ridge) == ("bic", "exhaustive", 0.01)
    assert plan.curve_dimensions == list(range(1, 51))
    with pytest.raises(InputError, match="at most 5,000"):
        plan.require_room_for(sample(1, n=5001))
