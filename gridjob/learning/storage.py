"""Fitted models as a JSON document and plain arrays. Loading one never runs code from it."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from importlib import import_module
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from gridjob import learning
from gridjob.errors import JobError

FORMAT = "gridjob-model-1"

Class = TypeVar("Class", bound=type)
Arrays = dict[str, NDArray[Any]]

_classes: dict[str, type] = {}
_names: dict[type, str] = {}


class UnreadableModelError(JobError):
    """A stored model is in a format, or of a kind, that this release does not know."""


def storable(name: str) -> Callable[[Class], Class]:
    """Allow a class in stored models, under a name that must outlive any move or renaming.

    Its attributes (a named tuple's fields) are the stored format: to rename one, change FORMAT.
    """

    def register(cls: Class) -> Class:
        _classes[name], _names[cls] = cls, name
        return cls

    return register


def to_plain(model: Any) -> tuple[dict[str, Any], Arrays]:
    """A strict JSON document, and the arrays that it refers to by name. None holds objects."""
    arrays: Arrays = {}
    return {"format": FORMAT, "model": _flatten(model, arrays)}, arrays


def from_plain(document: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> Any:
    """The model that `to_plain` was given."""
    if document.get("format") != FORMAT:
        raise UnreadableModelError(
            f"The stored model has format {document.get('format')!r}; "
            f"this release reads {FORMAT!r}."
        )
    return _restore(document["model"], arrays)


def _flatten(value: Any, arrays: Arrays) -> Any:
    # Floats go as text and dicts as pairs: jsonb has no NaN and does not keep the keys' order.
    match value:
        case _ if type(value) in _names:
            parts = value._asdict() if hasattr(value, "_asdict") else vars(value)
            state = {name: _flatten(part, arrays) for name, part in parts.items()}
            return {"class": _names[type(value)], "state": state}
        case np.ndarray() if value.dtype == object:
            return {"objects": _flatten(value.ravel().tolist(), arrays), "shape": [*value.shape]}
        case np.ndarray() | np.generic():
            name = f"array_{len(arrays)}"
            arrays[name] = np.asarray(value)
            if isinstance(value, np.generic):
                return {"scalar": name}
            # BLAS rounds differently for the two memory orders.
            return {"array": name, "order": "F" if np.isfortran(value) else "C"}
        case None | bool() | int() | str():
            return value
        case float():
            return {"float": repr(value)}
        case list():
            return [_flatten(item, arrays) for item in value]
        case tuple() if type(value) is tuple:
            return {"tuple": _flatten(list(value), arrays)}
        case range():
            return {"range": [value.start, value.stop, value.step]}
        case dict():
            return {"dict": [_flatten(list(pair), arrays) for pair in value.items()]}
        case np.random.RandomState():
            return {"random_state": _flatten(value.get_state(), arrays)}
    raise TypeError(f"A {type(value).__name__} cannot be stored: its class is not @storable.")


def _restore(plain: Any, arrays: Mapping[str, NDArray[Any]]) -> Any:
    match plain:
        case None | bool() | int() | str():
            return plain
        case list():
            return [_restore(item, arrays) for item in plain]
        case {"class": name, "state": state}:
            return _build(name, {key: _restore(item, arrays) for key, item in state.items()})
        case {"objects": items, "shape": shape}:
            return np.fromiter(_restore(items, arrays), object).reshape(shape)
        case {"array": name, "order": order} if name in arrays:
            return np.array(arrays[name], order=order)
        case {"scalar": name} if name in arrays:
            return arrays[name][()]
        case {"float": text}:
            return float(text)
        case {"tuple": items}:
            return tuple(_restore(items, arrays))
        case {"range": bounds}:
            return range(*bounds)
        case {"dict": pairs}:
            return dict(_restore(pairs, arrays))
        case {"random_state": state}:
            random = np.random.RandomState()
            random.set_state(_restore(state, arrays))
            return random
    raise UnreadableModelError(f"The stored model is damaged: {plain!r} cannot be read.")


def _build(name: str, state: dict[str, Any]) -> Any:
    if name not in _classes:  # Classes register when their module loads.
        for module in pkgutil.iter_modules(learning.__path__, f"{learning.__name__}."):
            import_module(module.name)
    if name not in _classes:
        raise UnreadableModelError(f"The stored model holds a {name!r}, unknown to this release.")
    cls = _classes[name]
    declared = [f.name for f in fields(cls)] if is_dataclass(cls) else getattr(cls, "_fields", ())
    if lacking := [field for field in declared if field not in state]:
        raise UnreadableModelError(f"The stored model's {name!r} lacks {', '.join(lacking)}.")
    if issubclass(cls, tuple):
        return cls(*(state[field] for field in declared))
    instance: Any = object.__new__(cls)
    vars(instance).update(state)
    return instance
