"""Where a run's states came from, and what happened to its lines on the way."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sith.states import States


class Entry(NamedTuple):
    text: str
    output: str
    status: str


@dataclass
class Provenance:
    settings: dict[str, Any] = field(default_factory=dict)
    fingerprints: dict[str, str | None] = field(default_factory=dict)
    entries: dict[int, Entry] = field(default_factory=dict)  # by line, skipped ones too
    references: dict[int, str] = field(default_factory=dict)
    cut_from: dict[str, Any] | None = None  # for a model that SITH pruned
    content_tokens: int = 0
    unknown_tokens: int = 0
    warnings: list[str] = field(default_factory=list)


class CapturedStates(list[States]):
    """A list that remembers its origin, so that `measure(capture(...))` reports all that `analyze` would."""

    def __init__(self, states: Sequence[States], provenance: Provenance) -> None:
        super().__init__(states)
        self._as_captured, self._provenance = tuple(states), provenance

    def provenance(self) -> Provenance | None:
        """None once items have been added, removed or replaced."""
        return self._provenance if set(self) == set(self._as_captured) else None
