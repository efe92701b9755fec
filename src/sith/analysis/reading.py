"""A model reading a corpus, with a record of what happens to each line."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from sith.analysis.provenance import Entry, Provenance
from sith.corpus.aligning import Corpus
from sith.errors import SithError
from sith.lineage import cut_from
from sith.models.options import ModelOptions
from sith.rendering.progress import announce
from sith.states import States

if TYPE_CHECKING:
    from sith.models.capturing import Capturer

_STATUS_BY_CUTS = {
    (False, False): "ok",
    (True, False): "source_cut",
    (False, True): "output_cut",
    (True, True): "both_cut",
}


class Reading:
    def __init__(self, capturer: "Capturer", corpus: Corpus, options: ModelOptions) -> None:
        self._capturer = capturer
        skipped = [*corpus.skipped, *((line, "malformed") for line in capturer.malformed)]
        depths = {name: stack.depth for name, stack in capturer.stacks.items()}
        asked = {"generate": options.generate, "batch_size": options.batch_size}
        self.provenance = Provenance(
            settings=capturer.description()
            | {name: value and int(value) for name, value in asked.items()}
            | {"trust_remote_code": bool(options.trust_remote_code)}
            | corpus.settings,
            fingerprints={**capturer.fingerprints(), **corpus.fingerprints},
            entries={line.number: Entry(str(line.text), "", status) for line, status in skipped},
            references={line.number: line.reference for line in corpus.lines if line.reference is not None},
            cut_from=cut_from(capturer.loaded.name, depths),
            warnings=corpus.warnings + capturer.warnings,
        )
        self.lines = {
            line.number: line for line in corpus.lines if line.number not in self.provenance.entries
        }

    def states(self, numbers: Sequence[int]) -> Iterator[dict[int, States]]:
        """By line number, a batch at a time."""
        record = self.provenance
        for batch in self._capturer.capture([self.lines[number] for number in numbers]):
            for number, captured in batch.items():
                status = _STATUS_BY_CUTS[captured.source_cut, captured.output_cut]
                record.entries[number] = Entry(captured.states.text, captured.states.output, status)
                record.content_tokens += captured.content_tokens
                record.unknown_tokens += captured.unknown_tokens
            yield {number: captured.states for number, captured in batch.items()}


@contextmanager
def open_reading(corpus: Corpus, options: ModelOptions, progress: bool) -> Iterator[Reading]:
    if options.generate and corpus.lines[0].forced_output is not None:
        raise SithError("--generate and --force-output both say what the model writes. Leave out one.")
    announce("Loading the model", progress)
    from sith.models.capturing import open_capturer  # Torch takes seconds, so the quick checks come first.

    with open_capturer(corpus, options) as capturer:
        yield Reading(capturer, corpus, options)
