"""Matrix arithmetic that rounds the same way in any batch and on any number of threads."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import numpy as np
import scipy.linalg  # noqa: F401  # SciPy has a BLAS of its own, found only once it is loaded.
from threadpoolctl import ThreadpoolController

from gridjob.arrays import Floats

_lock = threading.Lock()
_limit = ExitStack()
_users = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS splits its sums by its thread count, so keep it to one and use `thread_map` instead.

    The limit is process-wide: it is lifted when the last thread leaves, not the first.
    """
    global _users
    with _lock:
        if not _users:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()


def row_by_row(rows: Floats, matrix: Floats) -> Floats:
    """`rows @ matrix`, with each row rounded the same way whatever rows come with it."""
    return (np.ascontiguousarray(rows)[:, None, :] @ np.ascontiguousarray(matrix))[:, 0, :]


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()
