"""How hot loops are compiled and spread over the cores."""

import hashlib
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

import numba

Item = TypeVar("Item")
Result = TypeVar("Result")

BLOCK_ROWS = 2048  # of a matrix, so that what is worked out from them stays in the CPU's cache

_this_thread = threading.local()


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile with numba, without the GIL: `@kernel`, or `@kernel(fastmath=...)`.

    Unless `fastmath` says otherwise, the arithmetic stays in the order written. That is what
    makes a row's result independent of its place in a batch.
    """
    if function is None:
        return partial(kernel, **options)
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
    # numba renews a function's cache only when the function's own file changes, yet compiles in
    # what that file imports. It keeps one cache for each qualified name.
    function.__qualname__ += "_" + _digest_of_sources()
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # No folder is writable, so each process compiles for itself.
        return numba.njit(**options)(function)


@cache
def _digest_of_sources() -> str:
    """Of this package, which holds the kernels and all that they use."""
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


def thread_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Map in order on NUMBA_NUM_THREADS threads. A map inside a map stays on its thread.

    Cut the work into items by its size, never by the number of threads, and the results are the
    same on any machine.
    """
    work = list(items)
    n_threads = min(numba.config.NUMBA_NUM_THREADS, len(work))
    if n_threads <= 1 or getattr(_this_thread, "is_worker", False):
        return [function(item) for item in work]
    with ThreadPoolExecutor(n_threads, initializer=_become_worker) as pool:
        return list(pool.map(function, work))


def chunks(n_rows: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` rows that cover `n_rows`."""
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


def _become_worker() -> None:
    _this_thread.is_worker = True
