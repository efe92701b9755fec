"""Means over sentences, with intervals and tests."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

RESAMPLES = 2000
SIGNIFICANCE = 0.05
FEWEST_FOR_VERDICT = 30  # With fewer sentences the bootstrap's intervals are too narrow.

_MOST_DRAWS_AT_ONCE = 2_000_000
_ROUNDING = 1e-9  # A mean this small is arithmetic noise, however steady it is.


@dataclass(frozen=True)
class Estimates:
    """One entry for each column of the values."""

    mean: np.ndarray
    low: np.ndarray  # low and high bound the 95% percentile bootstrap interval
    high: np.ndarray
    n: np.ndarray  # the sentences where the value is defined
    p: np.ndarray  # of a two-sided t-test that the mean is 0; NaN with too few sentences for a verdict


def _resampled_means(filled: np.ndarray, defined: np.ndarray, seed: int) -> np.ndarray:
    count = len(filled)
    random = np.random.default_rng(seed)
    weights_per_value = defined.astype(np.float64)
    chunk = max(1, _MOST_DRAWS_AT_ONCE // count)
    means = []
    for start in range(0, RESAMPLES, chunk):
        draws = random.integers(count, size=(min(chunk, RESAMPLES - start), count))
        weights = np.array([np.bincount(draw, minlength=count) for draw in draws], np.float64)
        means.append((weights @ filled) / (weights @ weights_per_value))
    return np.concatenate(means)


def _percentiles(resampled: np.ndarray, shares: list[float]) -> np.ndarray:
    """Of each column, without the resamples that drew no defined value. Far quicker than nanquantile."""
    ordered = np.sort(resampled, axis=0)
    last = np.maximum(np.isfinite(ordered).sum(axis=0) - 1, 0)
    return np.take_along_axis(ordered, np.rint(np.outer(shares, last)).astype(np.intp), axis=0)


def estimate(values: np.ndarray, seed: int) -> Estimates:
    """Summarise (sentences, columns) values, leaving NaN out. Equal seeds resample the same sentences."""
    defined = np.isfinite(values)
    filled = np.where(defined, values, 0.0)
    n = defined.sum(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = filled.sum(axis=0) / n
        bounds = _percentiles(_resampled_means(filled, defined, seed), [SIGNIFICANCE / 2, 1 - SIGNIFICANCE / 2])
        error = np.sqrt((((filled - mean) * defined) ** 2).sum(axis=0) / (n - 1) / n)
        p = np.where(np.abs(mean) > _ROUNDING, 2 * stdtr(n - 1, -np.abs(mean / error)), 1.0)
    low, high = np.where(n > 1, bounds, np.nan)
    return Estimates(mean, low, high, n, np.where(n >= FEWEST_FOR_VERDICT, p, np.nan))


def holm(p: np.ndarray) -> np.ndarray:
    """P-values adjusted so that the chance of any false finding among them is bounded. NaN is no test."""
    tested = np.flatnonzero(np.isfinite(p))
    order = tested[np.argsort(p[tested], kind="stable")]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)), 1.0)
    return adjusted


def slopes(curves: np.ndarray) -> np.ndarray:
    """The least-squares change per layer of each (..., layers) curve; NaN where it has a gap or one layer."""
    layers = np.arange(curves.shape[-1]) - (curves.shape[-1] - 1) / 2
    if len(layers) < 2:
        return np.full(curves.shape[:-1], np.nan)
    return (curves * layers).sum(axis=-1) / (layers @ layers)
