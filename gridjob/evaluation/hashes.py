"""Hashes by which stored evaluations and sums are found to stand."""

import hashlib

import numpy as np
import polars as pl

from gridjob.arrays import Ints


def digest(*parts: object) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode())
    return hashed.hexdigest()[:32]


def hash_of(*parts: object) -> int:
    return int(digest(*parts)[:15], 16)


def hashes(rows: pl.DataFrame) -> Ints:
    """One for each row. They add up to a hash of a set of rows."""
    # A polars release may change them. That costs one recomputation, and nothing else.
    return rows.hash_rows().to_numpy().view(np.int64)


def mixed(*parts: Ints | int) -> Ints:
    """One hash of several, element by element."""
    hashed = np.zeros(np.broadcast(*parts).shape, np.int64)
    for part in parts:
        hashed = (hashed + part) * 0x2545F4914F6CDD1D
        hashed ^= hashed >> 29
    return hashed


def sum_before(times: Ints, values: Ints, ends: Ints) -> Ints:
    """For each end, the sum of the values whose time is earlier, along their last axis."""
    order = np.argsort(times)
    running = np.insert(values[..., order].cumsum(axis=-1), 0, 0, axis=-1)
    return running[..., times[order].searchsorted(ends)]
