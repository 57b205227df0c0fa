import json
import os
import shutil
import subprocess
import sys
from dataclasses import make_dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import gridjob
from gridjob import OCCClassifier
from gridjob.learning.occ import PAPER_SETTINGS
from gridjob.learning.storage import UnreadableModelError, from_plain, storable, to_plain
from tests.learning.mixed_states import mixed_space, mixed_states

X, Y = mixed_states(60)


def fit(**options):
    settings = {"n_clusters": range(2, 4), "max_generations": 1, "random_state": 0}
    settings["stall_generations"] = None
    return OCCClassifier(mixed_space(), **options | settings).fit(X, Y)


@pytest.mark.parametrize("options", [{}, {"weights": "full"}, PAPER_SETTINGS])
def test_a_model_survives_strict_json_and_arrays_without_pickles(options, tmp_path):
    model = fit(**options)
    document, arrays = to_plain(model)
    np.savez(tmp_path / "arrays.npz", allow_pickle=False, **arrays)
    with np.load(tmp_path / "arrays.npz") as stored:
        loaded = from_plain(
            json.loads(json.dumps(document, allow_nan=False, sort_keys=True)), stored
        )
    np.testing.assert_array_equal(loaded.decision_function(X), model.decision_function(X))
    np.testing.assert_array_equal(loaded.novelty(X), model.novelty(X))
    assert loaded.clusters_ == model.clusters_
    assert repr(loaded) == repr(model)


def test_a_model_saved_in_the_first_format_scores_the_same():
    """Never regenerate the file: a change that fails here needs a new format name."""
    saved = json.loads(Path(__file__).with_name("stored_occ.json").read_text())
    arrays = {name: np.array(values, dtype) for name, (dtype, values) in saved["arrays"].items()}
    scores = from_plain(saved["document"], arrays).decision_function(pl.DataFrame(saved["states"]))
    np.testing.assert_allclose(scores, saved["scores"], atol=1e-5)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("gridjob-model-1", "gridjob-model-99", "format 'gridjob-model-99'"),
        ('"class": "occ"', '"class": "os.system"', "'os.system', unknown to this release"),
        ('"bounds":', '"radii":', "'occ_regions' lacks bounds"),
        ('"spread":', '"scale":', "'number' lacks spread"),
        ('"array_0"', '"lost"', "damaged"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(old, new, message):
    document, arrays = to_plain(fit())
    with pytest.raises(UnreadableModelError, match=message):
        from_plain(json.loads(json.dumps(document).replace(old, new)), arrays)


def test_a_stored_model_outlives_renamed_added_and_dropped_attributes():
    before = storable("toy", "size notes")(make_dataclass("Before", ["size", "notes"]))
    document, arrays = to_plain(before(3, "dropped"))
    document["model"]["state"]["notes"] = {"class": "long_gone", "state": {}}
    schema = storable("toy", "size", defaults={"unit": "km"}, attributes={"size": "length"})
    after = schema(make_dataclass("After", ["length", "unit"]))
    assert from_plain(document, arrays) == after(3, "km")
    assert to_plain(after(3, "m"))[0]["model"]["state"] == {"size": 3, "unit": "m"}


def test_an_attribute_without_a_key_is_not_lost_in_silence():
    toy = storable("toy", "size")(make_dataclass("Toy", ["size", "unit"]))
    with pytest.raises(TypeError, match=r"no key for .*unit"):
        to_plain(toy(3, "km"))


def test_without_novelty_the_scores_are_the_same_and_no_landmarks_are_stored():
    model = fit(fit_novelty=False)
    np.testing.assert_array_equal(model.decision_function(X), fit().decision_function(X))
    assert "landmarks" not in json.dumps(to_plain(model)[0])
    with pytest.raises(ValueError, match="fit_novelty=True"):
        model.novelty(X)


def test_only_declared_classes_are_stored():
    with pytest.raises(TypeError, match="not @storable"):
        to_plain({"folder": Path()})


def test_an_install_with_nowhere_to_cache_gives_the_same_results(tmp_path):
    # Permissions do not bind root, so a file stands wherever numba would make a folder.
    package = tmp_path / "gridjob"
    shutil.copytree(Path(gridjob.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    (blocked := package / "learning" / "__pycache__").touch()
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA_", "XDG_"))}
    environment |= {"HOME": str(blocked), "PYTHONPATH": str(Path(__file__).parents[2])}
    program = (
        "from tests.learning.test_storage import X, fit, gridjob;"
        "print(gridjob.__file__, fit().decision_function(X).tolist())"
    )
    done = subprocess.run(
        [sys.executable, "-c", program],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.stderr == ""
    assert done.stdout == f"{package / '__init__.py'} {fit().decision_function(X).tolist()}\n"
    assert not list(tmp_path.rglob("*.nbi"))
