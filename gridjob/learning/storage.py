"""Fitted models as a JSON document and plain arrays. Loading one never runs code from it."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, is_dataclass
from importlib import import_module
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from gridjob import learning
from gridjob.errors import JobError

FORMAT = "gridjob-model-1"

Class = TypeVar("Class", bound=type)
Arrays = dict[str, NDArray[Any]]


class UnreadableModelError(JobError):
    """A stored model is in a format, or of a kind, that this release does not know."""


@dataclass(frozen=True)
class Schema:
    """How one class is stored. See `storable`."""

    name: str
    cls: type
    attributes: Mapping[str, str]  # By stored key.
    defaults: Mapping[str, Any]
    fitted: list[str]

    def state(self, instance: Any) -> dict[str, Any]:
        """The values to store, by key."""
        held = _attributes(instance)
        if undeclared := held.keys() - self.attributes.values():
            raise TypeError(f"The schema of {self.name!r} has no key for {sorted(undeclared)}.")
        return {key: held[name] for key, name in self.attributes.items() if name in held}

    def build(self, state: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> Any:
        """An instance from stored values. Keys that the schema does not have are left unread."""
        attributes = self.attributes
        found = {key: _restore(state[key], arrays) for key in attributes if key in state}
        found = {**self.defaults, **found}
        if lacking := [key for key in attributes if key not in found and key not in self.fitted]:
            raise UnreadableModelError(
                f"The stored model's {self.name!r} lacks {', '.join(lacking)}."
            )
        values = {attributes[key]: value for key, value in found.items()}
        if issubclass(self.cls, tuple):
            return self.cls(**values)
        instance: Any = object.__new__(self.cls)
        vars(instance).update(values)
        return instance


_by_name: dict[str, Schema] = {}
_by_class: dict[type, Schema] = {}


def storable(
    name: str,
    keys: str,
    *,
    defaults: Mapping[str, Any] | None = None,
    fitted: str = "",
    attributes: Mapping[str, str] | None = None,
) -> Callable[[Class], Class]:
    """Allow a class in stored models. Its name and keys are the format, and never change.

    Parameters
    ----------
    name : the class's name in a stored model.
    keys : the keys that every stored instance has, separated by spaces.
    defaults : keys that older models lack, each with the value that they then get.
    fitted : keys that an estimator has only after a fit, separated by spaces.
    attributes : the attribute for each key that is not called as its attribute is. To rename
        an attribute, add it here. To drop one, drop its key.
    """
    every_key = [*keys.split(), *(defaults or {}), *fitted.split()]
    by_key = {key: (attributes or {}).get(key, key) for key in every_key}

    def register(cls: Class) -> Class:
        _by_name[name] = _by_class[cls] = Schema(name, cls, by_key, defaults or {}, fitted.split())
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
        case _ if schema := _by_class.get(type(value)):
            state = {key: _flatten(part, arrays) for key, part in schema.state(value).items()}
            return {"class": schema.name, "state": state}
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
            return _schema(name).build(state, arrays)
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


def _schema(name: str) -> Schema:
    if name not in _by_name:  # Classes register when their module loads.
        for module in pkgutil.iter_modules(learning.__path__, f"{learning.__name__}."):
            import_module(module.name)
    if name not in _by_name:
        raise UnreadableModelError(f"The stored model holds a {name!r}, unknown to this release.")
    return _by_name[name]


def _attributes(instance: Any) -> dict[str, Any]:
    """What makes up an instance: its fields, or for an estimator its public attributes."""
    if is_dataclass(instance) and not hasattr(instance, "get_params"):
        return {field.name: getattr(instance, field.name) for field in fields(instance)}
    if hasattr(instance, "_asdict"):
        return instance._asdict()
    return {name: value for name, value in vars(instance).items() if not name.startswith("_")}
