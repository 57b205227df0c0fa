from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from dtaidistance import dtw
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from gridjob import FeatureSpace
from gridjob.learning.columns import DataError
from tests.learning.mixed_states import mixed_space, mixed_states


def squared(space, X, others=None):
    return space.squared_dissimilarity(
        space.encode(X), None if others is None else space.encode(others)
    )


@parametrize_with_checks([FeatureSpace()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_range_scaling_is_the_papers_dissimilarity():
    X, _ = mixed_states(30)
    space = mixed_space(scaling="range", count_events=False, max_events=64).fit(X)

    def gaps(name):
        return np.abs(X[name].to_numpy()[:, None] - X[name].to_numpy())

    ages = np.concatenate(X["alarms"])
    scaled = [(np.sort(s or [ages.max()]) - ages.min()) / np.ptp(ages) for s in X["alarms"]]
    expected = {
        "load": gaps("load") / np.ptp(X["load"]),
        "noise": gaps("noise") / np.ptp(X["noise"]),
        "material": X["material"].to_numpy()[:, None] != X["material"].to_numpy(),
        "day": np.minimum(gaps("day"), 365 - gaps("day")) / 182.5,
        "alarms": np.minimum(dtw.distance_matrix(scaled, use_c=True), 1),
    }
    found = dict(zip(space.feature_names_, space.squared_by_feature(space.encode(X)), strict=True))
    for name, gap in expected.items():
        np.testing.assert_allclose(found[name], gap**2.0, atol=1e-5, err_msg=name)
    on_the_ground = np.hypot(gaps("north"), gaps("east") * np.cos(np.radians(41.9)))
    place = np.sqrt(found["location"])
    np.testing.assert_allclose(place / place.max(), on_the_ground / on_the_ground.max(), atol=0.005)


def test_weights_and_means_agree_with_the_table_by_feature():
    X, _ = mixed_states(40)
    space = mixed_space().fit(X)
    a, b = np.split(space.encode(X), [15])
    table = space.squared_by_feature(a, b)
    weights = np.random.default_rng(0).random((len(a), len(table)))
    expected = np.einsum("af,fab->ab", weights**2, table)
    np.testing.assert_allclose(space.squared_dissimilarity(a, b, weights), expected, rtol=1e-5)
    np.testing.assert_allclose(space.mean_squares(a, b), table.mean(axis=2).T, rtol=1e-5)


@pytest.mark.parametrize("scaling", ["robust", "range"])
@pytest.mark.parametrize("factor", [1e-150, 1e150])
def test_units_do_not_matter(scaling, factor):
    X, _ = mixed_states(40)
    other = X.assign(
        load=(273 - X["load"]) * factor,
        day=X["day"] * 24,
        alarms=[[age * factor for age in ages] for ages in X["alarms"]],
    )
    in_hours = mixed_space(scaling=scaling).set_params(circular={"day": 365 * 24})
    expected = squared(mixed_space(scaling=scaling).fit(X), X)
    np.testing.assert_allclose(squared(in_hours.fit(other), other), expected, rtol=1e-4)


def test_pandas_and_polars_encode_alike_with_every_kind_of_gap():
    data = mixed_states(12)[0].to_dict("list") | {"material": [1, 2, 3] * 4}
    for row, values in enumerate(data.values()):
        values[row] = None
    data["noise"][8], data["load"][9], data["alarms"][10] = np.inf, np.nan, [3.0, None, 1.0]
    frame = pd.DataFrame(data)
    frames = [
        pl.DataFrame(data),
        frame.convert_dtypes().set_axis(np.arange(12.0)[::-1]),
        frame.astype({"material": "category"}).iloc[:, ::-1],
        frame.assign(alarms=[a and np.array(a, float) for a in data["alarms"]]),
    ]
    space = mixed_space().fit(frame)
    expected = space.encode(frame)
    assert np.isfinite(expected).all()
    for other in frames:
        np.testing.assert_array_equal(space.encode(other), expected)
        np.testing.assert_array_equal(mixed_space().fit(other).encode(other), expected)


def test_an_unseen_category_differs_equally_from_every_known_one():
    space = FeatureSpace(nominal=["id"], scaling="range").fit(
        known := pl.DataFrame({"id": ["7", "007", None]})
    )
    np.testing.assert_array_equal(squared(space, known), 1 - np.eye(3))
    np.testing.assert_array_equal(squared(space, pl.DataFrame({"id": ["8"]}), known), [[1, 1, 1]])


def test_places_are_near_across_the_date_line():
    X = pl.DataFrame({"north": [-17.0] * 3, "east": [179.9, -179.9, 178.0]})
    found = squared(FeatureSpace(location=("north", "east")).fit(X), X)
    assert found[0, 1] < found[0, 2] / 10


def test_count_and_timing_see_what_dtw_does_not():
    X = pl.DataFrame({"alarms": [[1, 90], [1] * 9 + [90], [1] + [90] * 9]})
    space = FeatureSpace(sequence=["alarms"]).fit(X)
    warped, count, timing = space.squared_by_feature(space.encode(X))
    assert not warped.any()
    assert count[0, 1] > count[1, 2] == 0
    assert timing[1, 2] > 1


def test_a_long_sequence_is_thinned_to_evenly_spaced_ranks():
    X = pl.DataFrame({"alarms": [list(range(100_000, -1, -1))]})
    space = FeatureSpace(sequence=["alarms"], max_events=5).fit(X)
    np.testing.assert_array_equal(space.block(space.encode(X), 0), [[5, 0, 0.25, 0.5, 0.75, 1]])


def test_it_feeds_other_estimators_and_names_its_columns():
    X, y = mixed_states()
    pipeline = make_pipeline(mixed_space(), LogisticRegression()).set_output(transform="pandas")
    assert pipeline.fit(X, y).score(*mixed_states(seed=1)) > 0.95
    assert list(pipeline[-1].feature_names_in_[:4]) == ["load", "noise", "material_0", "material_1"]


def test_features_never_share_a_name():
    X = pl.DataFrame({"alarms": [[1.0], []], "alarms_count": [4, 5]})
    names = FeatureSpace(["alarms_count"], sequence=["alarms"]).fit(X).feature_names_
    assert names == ["alarms_count", "alarms", "alarms_count_2", "alarms_timing"]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(
    ("declared", "values", "message"),
    [
        ({"numeric": ["b"]}, [1], "'b', which the data lacks"),
        ({"numeric": "a"}, [1], "not one string"),
        ({"numeric": ["a"]}, ["copper"], "declare it as nominal"),
        ({"numeric": ["a"]}, [date(2020, 1, 1)], "'a' must hold numbers"),
        ({"numeric": ["a"]}, [timedelta(1)], "convert times and durations"),
        ({"numeric": ["a"]}, [], "no rows"),
        ({"nominal": ["a"]}, [[1]], "one category in each row"),
        ({"sequence": ["a"]}, ["[1, 2]"], "a list of numbers in each row"),
        ({"sequence": ["a"]}, [1.0], "a list of numbers in each row"),
        ({"sequence": ["a"]}, [[timedelta(1)]], "a list of numbers in each row"),
        ({"circular": {"a": 0}}, [1], "period above 0"),
        ({"location": ("a", "a")}, [4_500_000], "in degrees"),
    ],
)
def test_bad_columns_are_refused_by_name(frame, declared, values, message):
    with pytest.raises(DataError, match=message):
        FeatureSpace(**declared).fit(frame({"a": values}))


def test_declared_columns_need_a_frame():
    X, _ = mixed_states(8)
    with pytest.raises(DataError, match="not a ndarray"):
        mixed_space().fit(X).encode(X.to_numpy())
