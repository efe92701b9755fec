"""Means over sentences, with intervals and tests."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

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

    def columns(self) -> dict[str, np.ndarray]:
        return {"mean": self.mean, "low": self.low, "high": self.high, "n": self.n}


def mean_of(values: np.ndarray) -> np.ndarray:
    """Of each column of (sentences, columns) values, leaving NaN out. Unlike nanmean it never warns."""
    defined = np.isfinite(values)
    with np.errstate(invalid="ignore"):
        return np.where(defined, values, 0.0).sum(axis=0) / defined.sum(axis=0)


def _two_sided(mean: np.ndarray, error: np.ndarray, freedom: np.ndarray, n: np.ndarray) -> np.ndarray:
    p = np.where(np.abs(mean) > _ROUNDING, 2 * stdtr(freedom, -np.abs(mean / error)), 1.0)
    return np.where((n >= FEWEST_FOR_VERDICT) & (freedom > 0), p, np.nan)


@np.errstate(invalid="ignore", divide="ignore")
def paired_p(values: np.ndarray) -> np.ndarray:
    """`Estimates.p` alone."""
    mean, n = mean_of(values), np.isfinite(values).sum(axis=0)
    return _two_sided(mean, np.sqrt(mean_of((values - mean) ** 2) / (n - 1)), n - 1, n)


@np.errstate(invalid="ignore", divide="ignore")
def resampled_means(values: np.ndarray, seed: int) -> np.ndarray:
    """(RESAMPLES, columns) means of (sentences, columns) values, leaving NaN out."""
    defined = np.isfinite(values)
    filled = np.where(defined, values, 0.0)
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
    n = np.isfinite(values).sum(axis=0)
    bounds = _percentiles(resampled_means(values, seed), [SIGNIFICANCE / 2, 1 - SIGNIFICANCE / 2])
    low, high = np.where(n > 1, bounds, np.nan)
    return Estimates(mean_of(values), low, high, n, paired_p(values))


@np.errstate(invalid="ignore", divide="ignore")
def clustered_p(values: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Like `Estimates.p`, for (sentences, columns) values that are alike within each sentence's cluster."""
    defined, mean = np.isfinite(values), mean_of(values)
    members = (clusters == np.unique(clusters)[:, None]).astype(np.float64)
    n, sizes = defined.sum(axis=0), members @ defined
    groups = (sizes > 0).sum(axis=0)
    # The jackknife over clusters, which stays honest when a few of them hold most sentences.
    shift_without_each = members @ np.where(defined, values - mean, 0.0) / (n - sizes)
    return _two_sided(
        mean, np.sqrt((shift_without_each**2).sum(axis=0) * (groups - 1) / groups), groups - 1, n
    )


class RunningMean:
    """The mean of equally shaped arrays that are too many to keep, with a t interval. NaN is left out."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._n, self._mean, self._squares = np.zeros((3, *shape))

    def add(self, values: np.ndarray) -> None:
        defined = np.isfinite(values)
        self._n += defined
        step = np.where(defined, values - self._mean, 0.0)
        self._mean += step / np.maximum(self._n, 1)
        self._squares += step * np.where(defined, values - self._mean, 0.0)

    def columns(self) -> dict[str, np.ndarray]:
        n, mean = self._n, np.where(self._n > 0, self._mean, np.nan)
        with np.errstate(invalid="ignore", divide="ignore"):
            reach = stdtrit(n - 1, 1 - SIGNIFICANCE / 2) * np.sqrt(self._squares / (n - 1) / n)
        return {"mean": mean, "low": mean - reach, "high": mean + reach, "n": n.astype(np.int64)}


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Pearson's, over the places where both are defined; NaN if either is constant there."""
    defined = np.isfinite(first) & np.isfinite(second)
    if defined.sum() < 3:
        return np.nan
    first, second = (values[defined] - values[defined].mean() for values in (first, second))
    spread = np.linalg.norm(first), np.linalg.norm(second)
    return float(first @ second / np.prod(spread)) if min(spread) > _ROUNDING else np.nan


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
