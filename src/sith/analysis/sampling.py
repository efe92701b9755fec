"""The run's sample: the sentences that serve as controls and are projected twice."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sith.analysis.sentence import Sentence

SAMPLE_SIZE = 32


class Candidate(NamedTuple):
    size: int
    key: int
    output: str  # Tells apart lines with one text, whatever their order.
    line: int


def choose_sample(candidates: Iterable[Candidate]) -> list[int]:
    """Lines with distinct texts, from every range of lengths, whatever order the texts came in."""
    distinct = sorted({candidate.key: candidate for candidate in sorted(candidates, reverse=True)}.values())
    bounds = np.linspace(0, len(distinct), min(SAMPLE_SIZE, len(distinct)) + 1).round().astype(int)
    strata = (distinct[start:end] for start, end in pairwise(bounds))
    return [min(stratum, key=lambda candidate: candidate.key).line for stratum in strata]


def choose_partner(sentence: Sentence, stack: str, sample: Sequence[Sentence]) -> Sentence | None:
    """Another text with nearly as many points in this stack, since shadows overlap more with more points."""
    own = len(sentence.stacks[stack])
    others = [other for other in sample if other.key != sentence.key and len(other.stacks[stack])]
    return min(
        others,
        key=lambda other: (abs(len(other.stacks[stack]) - own), other.key ^ sentence.key),
        default=None,
    )
