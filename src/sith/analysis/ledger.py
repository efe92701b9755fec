"""What a run keeps of each sentence once its states are gone, and the tables that hold it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sith.analysis.gallery import Gallery
from sith.analysis.sentence import Sentence
from sith.analysis.spaces import Measured
from sith.statistics import RunningMean, mean_of
from sith.views import BETWEEN_LEVELS, MEASURES, Depths, pairs_of

NO_PARTNER = 0


@dataclass(frozen=True)
class Curves:
    """The same measures for many sentences."""

    depths: Depths
    lines: np.ndarray
    keys: np.ndarray  # of each line's text
    values: np.ndarray  # (sentences, pairs, measures)

    def of(self, view: str, stack: str, measure: str) -> np.ndarray:
        """(sentences, layers)"""
        chosen = [(pair.view, pair.stack) == (view, stack) for pair in pairs_of(self.depths)]
        return self.values[:, chosen, MEASURES.index(measure)]

    def by_text(self) -> "Curves":
        """In an order that depends on the texts alone, as a resample then does."""
        order = np.argsort(self.keys, kind="stable")
        return Curves(self.depths, self.lines[order], self.keys[order], self.values[order])

    def without_repeats(self) -> "Curves":
        """Each text once, with the mean of its lines, in the order of `by_text`. A repeat is no evidence."""
        keys, firsts, counts = np.unique(self.keys, return_index=True, return_counts=True)
        values = self.values[firsts]
        for text in np.flatnonzero(counts > 1):
            values[text] = mean_of(self.values[self.keys == keys[text]])
        return Curves(self.depths, self.lines[firsts], keys, values)


class Ledger:
    def __init__(self, depths: Depths, sample: Collection[int]) -> None:
        self.depths, self.gallery = depths, Gallery(depths, sample)
        self.capped: list[int] = []
        self.keys: dict[int, int] = {}  # by line; equal texts have equal keys
        self.points: dict[int, dict[str, int]] = {}  # by line and stack
        self.partners: dict[int, dict[str, int]] = {}  # likewise
        self.lengths = {stack: RunningMean((depth + 1,)) for stack, depth in depths.items()}
        self._yardsticks = {
            stack: RunningMean((len(BETWEEN_LEVELS), depth + 1, depth + 1)) for stack, depth in depths.items()
        }
        self._values: dict[str, dict[int, np.ndarray]] = {}  # by space, "control" or "rerun", and line

    def add(self, sentence: Sentence, measured: Measured) -> None:
        line = sentence.line
        self.keys[line] = sentence.key
        self.points[line] = {stack: len(tokens) for stack, tokens in sentence.stacks.items()}
        self.partners[line] = {
            stack: partner.line if partner else NO_PARTNER for stack, partner in measured.partners.items()
        }
        if any(tokens.capped for tokens in sentence.stacks.values()):
            self.capped.append(line)
        for name, values in (
            measured.values | {"control": measured.control, "rerun": measured.rerun}
        ).items():
            if values is not None:
                self._values.setdefault(name, {})[line] = values
        for stack, tokens in sentence.stacks.items():
            if len(tokens):
                self.lengths[stack].add(np.median(tokens.lengths, axis=1))
                self._yardsticks[stack].add(measured.yardsticks[stack])
        self.gallery.consider(sentence, measured)

    @property
    def distinct_texts(self) -> int:
        return len(set(self.keys.values()))

    def curves(self, name: str) -> Curves:
        """Of a space, of "control" or of "rerun". Empty if the run has no such thing."""
        by_line = self._values.get(name, {})
        lines = sorted(by_line)
        values = np.array([by_line[line] for line in lines]).reshape(
            -1, len(pairs_of(self.depths)), len(MEASURES)
        )
        keys = np.array([self.keys[line] for line in lines], np.uint64)
        return Curves(self.depths, np.array(lines, np.int64), keys, values)

    def _rows(self, name: str, space: str) -> pd.DataFrame:
        curves, pairs, stacks = self.curves(name), pairs_of(self.depths), list(self.depths)
        lines = curves.lines.tolist()
        own = other = np.array([[self.points[line][stack] for stack in stacks] for line in lines], np.int64)
        if name == "control":
            partners = (
                [self.points.get(self.partners[line][stack], {}).get(stack, 0) for stack in stacks]
                for line in lines
            )
            other = np.array(list(partners), np.int64)
        x_stacks, y_stacks = (
            [stacks.index(level.stack) for level in side]
            for side in zip(*((pair.x, pair.y) for pair in pairs), strict=True)
        )
        table = pd.DataFrame(
            [(space, pair.view, pair.stack, pair.layer) for pair in pairs],
            columns=["space", "view", "stack", "layer"],
        )
        table = table.take(np.tile(np.arange(len(pairs)), len(lines)))
        table.insert(0, "line", curves.lines.repeat(len(pairs)))
        return table.assign(
            **dict(zip(MEASURES, curves.values.reshape(-1, len(MEASURES)).T, strict=True)),
            x_points=own.reshape(-1, len(stacks))[:, x_stacks].ravel(),
            y_points=other.reshape(-1, len(stacks))[:, y_stacks].ravel(),
        ).reset_index(drop=True)

    def _yardstick_rows(self) -> pd.DataFrame:
        parts = []
        for stack, running in self._yardsticks.items():
            x, y = np.triu_indices(self.depths[stack] + 1, 1)
            for index, measure in enumerate(BETWEEN_LEVELS):
                estimates = {name: values[index, x, y] for name, values in running.columns().items()}
                parts.append(
                    pd.DataFrame({"stack": stack, "x_level": x, "y_level": y, "measure": measure} | estimates)
                )
        return pd.concat(parts, ignore_index=True)

    def tables(self, spaces: Sequence[str]) -> dict[str, pd.DataFrame]:
        measures = pd.concat([self._rows(space, space) for space in spaces])
        partners = [
            (line, stack, partner)
            for line in sorted(self.partners)
            for stack, partner in self.partners[line].items()
            if partner != NO_PARTNER
        ]
        return {
            "measures": measures.sort_values("line", kind="stable", ignore_index=True),
            "controls": self._rows("control", "full"),
            "partners": pd.DataFrame(partners, columns=["line", "stack", "partner"]),
            "reruns": self._rows("rerun", "tsne"),
            "yardsticks": self._yardstick_rows(),
        } | self.gallery.tables()
