"""The sentences whose points are kept for drawing: a sample, and the extremes.

Who is kept depends on the texts and their measures, never on the order in which they come.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from sith.analysis.sentence import Sentence
from sith.analysis.spaces import Measured
from sith.views import VIEWS, Depths, pairs_of

DRAWN_AT_RANDOM = 100

_POINT_COLUMNS = ["line", "space", "projection", "stack", "level", "position", "token", "x", "y"]
_NOVELTY_COLUMNS = ["line", "view", "stack", "layer", "position", "novelty"]


@dataclass(frozen=True)
class _Exhibit:
    """Without the sentence's states, which are far larger."""

    tokens: dict[str, list[tuple[int, str]]]  # by stack, each one's position and text
    measured: Measured


def curve_weights(depths: Depths) -> np.ndarray:
    """(curves, pairs): 1 where a pair belongs to a curve, for each view and then each stack."""
    return np.array(
        [[pair[:2] == curve for pair in pairs_of(depths)] for curve in product(VIEWS, depths)], np.float64
    )


@np.errstate(invalid="ignore")
def means_over_layers(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(..., curves, measures) of (..., pairs, measures) values, leaving NaN out."""
    defined = np.isfinite(values)
    return (weights @ np.where(defined, values, 0.0)) / (weights @ defined)


class Gallery:
    def __init__(self, depths: Depths, sample: Collection[int]) -> None:
        self._pairs, self._weights, self._sample = pairs_of(depths), curve_weights(depths), set(sample)
        self._exhibits: dict[int, _Exhibit] = {}
        # For the lowest and the highest mean of each curve: the record, and its holder's key and line.
        self._records: dict[int, tuple[float, int, int]] = {}
        self._bars: np.ndarray | float = np.inf
        self._lowest_keys: dict[int, int] = {}  # the first line of each

    @property
    def extremes(self) -> list[int]:
        return sorted({line for _, _, line in self._records.values()})

    def _sets_a_record(self, sentence: Sentence, measured: Measured) -> bool:
        means = means_over_layers(self._weights, np.array(list(measured.values.values()))).ravel()
        signed, found = np.concatenate([means, -means]), False
        for place in np.flatnonzero(signed <= self._bars).tolist():
            entry = (float(signed[place]), sentence.key, sentence.line)
            if place not in self._records or entry < self._records[place]:
                self._records[place], found = entry, True
        self._bars = np.fmin(self._bars, signed)
        return found

    def _is_drawn_at_random(self, sentence: Sentence) -> bool:
        keys = self._lowest_keys
        keys[sentence.key] = min(sentence.line, keys.get(sentence.key, sentence.line))
        if len(keys) > DRAWN_AT_RANDOM:
            del keys[max(keys)]
        return keys.get(sentence.key) == sentence.line

    def consider(self, sentence: Sentence, measured: Measured) -> None:
        reasons = self._sets_a_record(sentence, measured), self._is_drawn_at_random(sentence)
        if any(reasons) or sentence.line in self._sample:
            tokens = {
                stack: list(zip(own.positions.tolist(), own.labels, strict=True))
                for stack, own in sentence.stacks.items()
            }
            self._exhibits[sentence.line] = _Exhibit(tokens, measured)
            kept = {*self._sample, *self.extremes, *self._lowest_keys.values()}
            self._exhibits = {line: exhibit for line, exhibit in self._exhibits.items() if line in kept}

    def _points(self, line: int, exhibit: _Exhibit) -> Iterator[tuple[object, ...]]:
        for space, projections in exhibit.measured.projections.items():
            for name, levels in projections.items():
                for level, points in levels.items():
                    for token, place in zip(exhibit.tokens[level.stack], points.tolist(), strict=True):
                        yield line, space, name, *level, *token, *place

    def _novelties(self, line: int, exhibit: _Exhibit) -> Iterator[tuple[object, ...]]:
        for pair, values in zip(self._pairs, exhibit.measured.outside, strict=False):  # none without `full`
            for (position, _), value in zip(exhibit.tokens[pair.stack], values.tolist(), strict=True):
                yield line, *pair[:3], position, value

    def tables(self) -> dict[str, pd.DataFrame]:
        exhibits = sorted(self._exhibits.items())
        return {
            name: pd.DataFrame([row for entry in exhibits for row in rows(*entry)], columns=columns)
            for name, rows, columns in (
                ("points", self._points, _POINT_COLUMNS),
                ("token_novelty", self._novelties, _NOVELTY_COLUMNS),
            )
        }
