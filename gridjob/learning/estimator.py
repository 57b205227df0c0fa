"""What the public estimators share: their constructor, and checks of parameters and labels."""

from dataclasses import dataclass, fields
from typing import (
    Any,
    Literal,
    TypeVar,
    dataclass_transform,
    get_args,
    get_origin,
)

from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, assert_all_finite, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from gridjob.learning.columns import DataError, check_count

Class = TypeVar("Class", bound=type)


@dataclass_transform()
def parameters(cls: Class) -> Class:
    """Give an estimator a constructor that only stores its annotated parameters."""
    dataclass(repr=False, eq=False)(cls)
    return cls


class StateEstimator(BaseEstimator):
    """An estimator of grid states, which may have missing values."""

    def _check(self, **least: int) -> None:
        """Refuse a choice that a parameter's type does not list, or a count under its least."""
        for field in fields(self):
            choices = get_args(field.type)
            if (
                get_origin(field.type) is Literal
                and (value := getattr(self, field.name)) not in choices
            ):
                raise DataError(f"{field.name} must be one of {choices}, not {value!r}.")
        for name, count in least.items():
            check_count(name, getattr(self, name), count)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def read_labels(y: ArrayLike, states: Any) -> NDArray[Any]:
    labels = column_or_1d(y, warn=True)
    assert_all_finite(labels, input_name="y")
    check_classification_targets(labels)
    check_consistent_length(states, labels)
    return labels
