"""Loading the large libraries quickly."""

import gc
from collections.abc import Iterable
from importlib import import_module


def preload(modules: Iterable[str]) -> None:
    """What they make lives as long as the process, so the garbage collector can skip it."""
    gc.disable()
    try:
        for name in modules:
            import_module(name)
        gc.freeze()
    finally:
        gc.enable()
