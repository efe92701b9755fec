"""Checks and preparation of point sets."""

from typing import Any

import numpy as np

from sith.errors import SithError
from sith.states import as_numbers


def as_points(value: Any, name: str) -> np.ndarray:
    """A user's array, checked, as (n, d) float64."""
    points = as_numbers(value, name).astype(np.float64)
    if points.shape == (0,):
        return points.reshape(0, 2)
    if points.ndim != 2 or points.shape[1] == 0:
        raise SithError(f"{name} has shape {points.shape}. Give an array of (points, dimensions).")
    faulty = np.flatnonzero(~np.isfinite(points).all(axis=1))
    if len(faulty):
        raise SithError(f"{name}[{faulty[0]}] holds NaN or infinity. Remove such points first.")
    return points


def unit_length(vectors: np.ndarray) -> np.ndarray:
    """Each vector scaled to length 1. A zero vector, such as Marian's start embedding, stays zero."""
    norms = lengths(vectors)[..., None]
    return vectors / np.where(norms > 0, norms, 1).astype(vectors.dtype)


def lengths(vectors: np.ndarray) -> np.ndarray:
    # Summed in float64, since the square of a large float32 overflows.
    return np.sqrt(np.einsum("...d,...d->...", vectors, vectors, dtype=np.float64))


def first_copies(points: np.ndarray) -> np.ndarray:
    """For each point, the index of the first point equal to it."""
    seen: dict[bytes, int] = {}
    return np.array([seen.setdefault(point.tobytes(), index) for index, point in enumerate(points)], np.intp)
