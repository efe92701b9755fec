"""A model reading lines: all that one worker does for an analysis, here or on another machine."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sith.analysis.measurer import Measurer, Observed
from sith.analysis.provenance import Entry
from sith.analysis.sampling import Chosen
from sith.analysis.sentence import check_plane, text_key
from sith.analysis.settings import Settings
from sith.corpus.aligning import Line
from sith.errors import SithError
from sith.limits import MOST_TOKENS
from sith.models.options import ModelOptions
from sith.wording import listed

if TYPE_CHECKING:
    from sith.models.capturing import Capturer

_STATUS_BY_CUTS = {
    (False, False): "ok",
    (True, False): "source_cut",
    (False, True): "output_cut",
    (True, True): "both_cut",
}


@dataclass(frozen=True)
class Description:
    settings: dict[str, Any]
    fingerprints: dict[str, str]
    depths: dict[str, int]
    warnings: list[str]


@dataclass(frozen=True)
class Brief:
    """What all shards of a run share."""

    settings: Settings
    chosen: Chosen
    sample: list[Line]
    fingerprints: dict[str, str]


class Reader:
    def __init__(self, capturer: "Capturer") -> None:
        self._capturer = capturer
        self._measurer: Measurer | None = None
        depths = {name: stack.depth for name, stack in capturer.stacks.items()}
        self._description = Description(
            capturer.description(), capturer.fingerprints(), depths, capturer.warnings
        )

    def describe(self, _: object) -> Description:
        return self._description

    def refusals(self, lines: Sequence[Line], settings: Settings | None) -> dict[int, str]:
        """Why some lines cannot be read. A line past a limit is an error."""
        requests, refusals = self._capturer.encode(lines)
        depths = self._description.depths
        for line, request in requests.items():
            if (tokens := self._capturer.runner.expected_tokens(request)) > MOST_TOKENS:
                raise SithError(
                    f"Line {line} comes to {tokens:,} tokens with any output, and SITH takes at most "
                    f"{MOST_TOKENS:,}. Split it into shorter lines."
                )
            # A model with one stack is measured on its output, if it has one.
            if settings and (len(depths) == 2 or not (request.forced or self._capturer.options.generate)):
                check_plane(line, {next(iter(depths)): sum(request.source.content)}, depths, settings)
        return refusals

    def observe(self, lines: Sequence[Line], seed: int = 0) -> Iterator[dict[int, Observed]]:
        """By line number, a batch at a time."""
        references = {line.number: line.reference for line in lines}
        for batch in self._capturer.capture(lines):
            observed = {}
            for line, captured in batch.items():
                states, status = captured.states, _STATUS_BY_CUTS[captured.source_cut, captured.output_cut]
                counts = captured.content_tokens, captured.unknown_tokens
                entry = Entry(states.text, states.output, status, references[line], *counts)
                observed[line] = Observed(states, entry, text_key(states.text, seed))
            yield observed

    def measure(
        self, job: tuple[Sequence[Line], dict[int, Entry]], brief: Brief, done: Callable[[int], None] | None
    ) -> bytes:
        """The shard of some lines, and of the skipped ones among them."""
        lines, skipped = {line.number: line for line in job[0]}, job[1]
        seed, own = brief.settings.seed, self._description.fingerprints
        if changed := [name for name, value in brief.fingerprints.items() if own[name] != value]:
            raise SithError(
                f"Two workers differ in the model's {listed(changed)}. Download the model anew on each node, "
                "or give --model a folder, which SITH sends to all."
            )
        if self._measurer is None:
            self._measurer = Measurer(brief.settings, brief.chosen, self.observe(brief.sample, seed))
        return self._measurer.shard(
            list(lines),
            lambda numbers: self.observe([lines[number] for number in numbers], seed),
            skipped,
            done or (lambda _: None),
        ).encoded()


@contextmanager
def open_reader(first: Line, options: ModelOptions) -> Iterator[Reader]:
    from sith.models.capturing import open_capturer  # Torch takes seconds, so the quick checks come first.

    with open_capturer(first, options) as capturer:
        yield Reader(capturer)
