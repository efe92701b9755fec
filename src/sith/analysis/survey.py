"""A crew of workers and a corpus: what is known before any line is measured, and then the shards."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from sith.analysis.faults import Faults
from sith.analysis.portions import Portion, measuring_bar, portions
from sith.analysis.provenance import Entry, Provenance
from sith.analysis.sampling import as_candidates, choose
from sith.analysis.sentence import text_key
from sith.analysis.settings import Settings
from sith.analysis.shard import Shard, decoded
from sith.analysis.shelf import FolderShelf, Span, TemporaryShelf
from sith.analysis.worker import Brief, Worker
from sith.corpus.aligning import Corpus, Line
from sith.crew import Crew
from sith.errors import SithError
from sith.lineage import cut_from
from sith.models.options import ModelOptions
from sith.privacy import shareable
from sith.rendering.progress import progress_bar, tell
from sith.wording import counted

_CHARACTERS_CHECKED_AT_ONCE = 500_000

Shelf = FolderShelf | TemporaryShelf


def _in_chunks(lines: Sequence[Line]) -> Iterator[list[Line]]:
    chunk: list[Line] = []
    size = 0
    for line in lines:
        chunk.append(line)
        size += len(line.text)
        if size > _CHARACTERS_CHECKED_AT_ONCE:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


class Survey:
    def __init__(self, crew: Crew, corpus: Corpus, options: ModelOptions, progress: bool) -> None:
        self._crew, self._corpus, self._progress = crew, corpus, progress
        ((_, self._model),) = crew.map(Worker.describe, [None])
        asked = {"generate": options.generate, "batch_size": options.batch_size}
        known = {
            "settings": self._model.settings
            | {name: value and int(value) for name, value in asked.items()}
            | {"trust_remote_code": bool(options.trust_remote_code)}
            | corpus.settings,
            "fingerprints": {**self._model.fingerprints, **corpus.fingerprints},
            "cut_from": cut_from(self._model.settings["model"], self._model.depths),
            "warnings": corpus.warnings + self._model.warnings,
        }
        self.provenance = Provenance(**shareable(known))

    def skipped(self, settings: Settings | None) -> dict[int, Entry]:
        """All lines are tokenised once first, so that a fault in the last does not show only after hours."""
        corpus, refusals = self._corpus, dict[int, str]()
        with progress_bar("Checking", [0] * len(corpus.lines), self._progress) as done:
            for chunk, found in self._crew.map(
                partial(Worker.refusals, settings=settings), _in_chunks(corpus.lines)
            ):
                refusals |= found
                for _ in chunk:
                    done(0)
        corpus.check_refusals(refusals, len(corpus.lines), self._model.settings["model"])
        others = [*corpus.skipped, *((corpus.line(number), "malformed") for number in refusals)]
        return {line.number: Entry(str(line.text), "", status) for line, status in others}

    def plan(self, settings: Settings) -> tuple[Brief, list[Portion]]:
        skipped = self.skipped(settings)
        candidates = as_candidates(
            (
                line.number,
                len(line.text),
                text_key(line.text, settings.seed),
                text_key(line.forced_output, 0) if line.forced_output else 0,
            )
            for line in self._corpus.lines
            if line.number not in skipped
        )
        chosen = choose(candidates)
        brief = Brief(settings, chosen, [*map(self._corpus.line, chosen.sample)], self._model.fingerprints)
        return brief, portions(candidates, skipped)

    def fill(self, shelf: Shelf, brief: Brief, planned: Sequence[Portion]) -> None:
        """Measure the portions that the shelf lacks."""
        total, waiting = sum(len(portion.lines) for portion in planned), {}
        faults = Faults(total)
        for portion in planned:
            if shard := shelf.get(portion.span):
                faults.add(shard)
            else:
                waiting[portion.span] = portion
        if not waiting:
            return
        if damaged := waiting.keys() & shelf.spans():
            tell(f"Measuring {counted(len(damaged), 'damaged shard')} again.", self._progress)
        candidates = np.concatenate([portion.candidates for portion in waiting.values()])
        if len(candidates) < total:
            tell(
                f"Carrying on: {total - len(candidates):,} of {counted(total, 'line')} are done.",
                self._progress,
            )
        jobs = (([*map(self._corpus.line, one.lines.tolist())], one.skipped) for one in waiting.values())
        at_once = 1 if self._crew.is_here else len(next(iter(waiting.values())).lines)
        with measuring_bar(candidates, self._progress, at_once) as done:
            work = partial(Worker.measure, brief=brief, done=done if self._crew.is_here else None)
            for (lines, _), content in self._crew.map(work, jobs):
                shard = decoded(content)
                assert shard
                faults.add(shard)
                shelf.put((lines[0].number, lines[-1].number), content)
                for line in [] if self._crew.is_here else lines:
                    done(line.number)


def shelved(shelf: Shelf, spans: Sequence[Span]) -> Iterator[Shard]:
    for span in spans:
        shard = shelf.get(span)
        if shard is None:
            raise SithError(
                f"The shard of lines {span[0]} to {span[1]} was removed or damaged during the run. Run the "
                "same command again."
            )
        yield shard
