"""Measuring a shard's sentences as their batches come in."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sith.analysis.gallery import Exhibit, Records, exhibit_of, pictures
from sith.analysis.provenance import Entry
from sith.analysis.sampling import Chosen
from sith.analysis.sentence import Sentence, check_plane, first_broken_level, select_points
from sith.analysis.settings import Settings
from sith.analysis.shard import NO_PARTNER, Shard
from sith.analysis.spaces import Measured, Spaces
from sith.errors import SithError, too_many
from sith.execution import in_parallel
from sith.states import States, depths_of
from sith.statistics import RunningMean
from sith.views import BETWEEN_LEVELS, MEASURES, Depths, Level, pairs_of
from sith.wording import named_lines


class Observed(NamedTuple):
    states: States
    entry: Entry
    key: int


Batches = Iterable[Mapping[int, Observed]]  # each by line
_Selected = list[tuple[Sentence, Entry]]


def check_finite(broken: Mapping[int, Level], total: int) -> None:
    if too_many(len(broken), total):
        stack, layer = min(broken.values(), key=lambda level: (level.stack != "encoder", level.number))
        place = f"{stack} layer {layer}" if layer else f"the {stack}'s input"
        raise SithError(
            f"The states hold NaN or infinity from {place} on, for {named_lines(sorted(broken))}. "
            "Models often overflow in float16: use --dtype float32 or bfloat16. If you already do, "
            "check the weights."
        )


def running_means(depths: Depths) -> dict[str, RunningMean]:
    return {
        f"{name} {stack}": RunningMean(shape)
        for stack, depth in depths.items()
        for name, shape in (
            ("lengths", (depth + 1,)),
            ("yardsticks", (len(BETWEEN_LEVELS), depth + 1, depth + 1)),
        )
    }


class _Kept(NamedTuple):
    key: int
    capped: bool
    exhibit: Exhibit


class Measurer:
    """Only the sample's states outlive their batch, since every sentence's control comes from them."""

    def __init__(self, settings: Settings, chosen: Chosen, sample: Batches) -> None:
        self._settings, self._drawn = settings, chosen.drawn
        self._depths: dict[str, int] = {}
        self._sample = {one.line: (one, entry) for batch in self._selected(sample) for one, entry in batch}
        levels = {line: first_broken_level(sentence) for line, (sentence, _) in self._sample.items()}
        broken = {line: level for line, level in levels.items() if level}
        if len(broken) == len(levels):
            check_finite(broken, len(levels))
        sound = [sentence for line, (sentence, _) in self._sample.items() if line not in broken]
        self._spaces = Spaces(self._depths, settings, sound)

    def _selected(self, batches: Batches) -> Iterator[_Selected]:
        def select(item: tuple[int, Observed]) -> tuple[Sentence, Entry]:
            line, (states, entry, key) = item
            self._depths = depths_of(states)
            sentence = select_points(states, line, key, self._settings)
            points = {stack: len(tokens) for stack, tokens in sentence.stacks.items()}
            check_plane(line, points, self._depths, self._settings)
            return sentence, entry

        for batch in batches:
            yield list(in_parallel(select, batch.items()))

    def _measured(self, sentence: Sentence) -> Measured:
        try:
            return self._spaces.measure(sentence)
        except MemoryError:
            raise SithError(
                f"Memory ran out while measuring line {sentence.line}. Give a smaller --max-points."
            ) from None

    def shard(
        self,
        lines: Sequence[int],
        supply: Callable[[Sequence[int]], Batches],
        skipped: Mapping[int, Entry],
        done: Callable[[int], None],
    ) -> Shard:
        entries, means = dict(skipped), running_means(self._depths)
        broken: dict[int, Level] = {}
        kept: dict[int, _Kept] = {}

        def measure(batch: _Selected) -> None:
            for sentence, entry in batch:
                if level := first_broken_level(sentence):
                    broken[sentence.line], entry = level, entry._replace(status="not_finite")
                    done(sentence.line)
                entries[sentence.line] = entry
            sound = [sentence for sentence, _ in batch if sentence.line not in broken]
            for measured, sentence in zip(in_parallel(self._measured, sound), sound, strict=True):
                for stack, tokens in sentence.stacks.items():
                    if len(tokens):
                        means[f"lengths {stack}"].add(np.median(tokens.lengths, axis=1))
                        means[f"yardsticks {stack}"].add(measured.yardsticks.pop(stack))
                capped = any(tokens.capped for tokens in sentence.stacks.values())
                kept[sentence.line] = _Kept(sentence.key, capped, exhibit_of(sentence, measured))
                done(sentence.line)

        measure([self._sample[line] for line in lines if line in self._sample])
        for batch in self._selected(supply([line for line in lines if line not in self._sample])):
            measure(batch)
        kept = dict(sorted(kept.items()))
        sentences, values = self._sentences(kept), self._values(kept)
        records = Records(self._depths)
        records.consider(
            sentences["lines"], sentences["keys"], [values[name] for name in self._settings.space]
        )
        shown = self._drawn.union(records.holders)
        return Shard(
            self._depths,
            dict(sorted(entries.items())),
            broken,
            sentences,
            values,
            {name: mean.moments for name, mean in means.items()},
            pictures({line: one.exhibit for line, one in kept.items() if line in shown}, self._depths),
        )

    def _sentences(self, kept: Mapping[int, _Kept]) -> dict[str, np.ndarray]:
        def counts(exhibit: Exhibit, stack: str) -> tuple[int, int, int]:
            partner = exhibit.measured.partners.get(stack)
            theirs = (partner.line, len(partner.stacks[stack])) if partner else (NO_PARTNER, 0)
            return len(exhibit.tokens[stack]), *theirs

        rows = [counts(one.exhibit, stack) for one in kept.values() for stack in self._depths]
        by_stack = np.array(rows, np.int64).reshape(len(kept), len(self._depths), 3).transpose(2, 0, 1)
        return {
            "lines": np.array(list(kept), np.int64),
            "keys": np.array([one.key for one in kept.values()], np.uint64),
            "capped": np.array([one.capped for one in kept.values()], bool),
            "sampled": np.array([line in self._sample for line in kept], bool),
            "drawn": np.array([line in self._drawn for line in kept], bool),
            **dict(zip(("points", "partners", "partner_points"), by_stack, strict=True)),
        }

    def _values(self, kept: Mapping[int, _Kept]) -> dict[str, np.ndarray]:
        rows: dict[str, list[np.ndarray]] = {name: [] for name in (*self._settings.space, "control", "rerun")}
        for measured in (one.exhibit.measured for one in kept.values()):
            for name, values in (
                measured.values | {"control": measured.control, "rerun": measured.rerun}
            ).items():
                if values is not None:
                    rows[name].append(values)
        shape = -1, len(pairs_of(self._depths)), len(MEASURES)
        return {name: np.array(own, np.float64).reshape(shape) for name, own in rows.items()}
