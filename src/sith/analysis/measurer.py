"""Measuring a run's sentences as their batches come in."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from sith.analysis.ledger import Ledger
from sith.analysis.sampling import Candidate, choose_sample
from sith.analysis.sentence import Sentence, first_broken_level, select_points
from sith.analysis.settings import Settings
from sith.analysis.spaces import Spaces
from sith.errors import SithError, too_many
from sith.execution import in_parallel
from sith.geometry.jit import on_first_compile
from sith.rendering.progress import announce, progress_bar
from sith.states import States, depths_of
from sith.views import Level
from sith.wording import named_lines

# Given line numbers, it yields their states a batch at a time.
Supply = Callable[[Sequence[int]], Iterable[Mapping[int, States]]]


@dataclass(frozen=True)
class Outcome:
    ledger: Ledger
    sample: list[int]
    broken: list[int]  # lines whose states hold NaN or infinity


class _Measurer:
    def __init__(
        self, candidates: Sequence[Candidate], settings: Settings, done: Callable[[int], None]
    ) -> None:
        self._keys = {candidate.line: candidate.key for candidate in candidates}
        self._settings, self._done = settings, done
        self.depths: dict[str, int] = {}
        self.broken: dict[int, Level] = {}

    def sound_sentences(self, batch: Mapping[int, States]) -> list[Sentence]:
        def select(line: int) -> Sentence:
            return select_points(batch[line], line, self._keys[line], self._settings)

        self.depths = depths_of(next(iter(batch.values())))
        sound = []
        for sentence in in_parallel(select, batch):
            if level := first_broken_level(sentence):
                self.broken[sentence.line] = level
                self._done(sentence.line)
            else:
                sound.append(sentence)
        if too_many(len(self.broken), len(self._keys)):
            stack, layer = min(
                self.broken.values(), key=lambda level: (level.stack != "encoder", level.number)
            )
            place = f"{stack} layer {layer}" if layer else f"the {stack}'s input"
            raise SithError(
                f"The states hold NaN or infinity from {place} on, for {named_lines(sorted(self.broken))}. "
                "Models often overflow in float16: use --dtype float32 or bfloat16. If you already do, "
                "check the weights."
            )
        return sound

    def measure(self, sentences: Sequence[Sentence], spaces: Spaces, ledger: Ledger) -> None:
        for measured, sentence in zip(in_parallel(spaces.measure, sentences), sentences, strict=True):
            ledger.add(sentence, measured)
            self._done(sentence.line)


def measure_all(
    candidates: Sequence[Candidate], supply: Supply, settings: Settings, progress: bool
) -> Outcome:
    """Only the sample's states outlive their batch."""
    sampled = choose_sample(candidates)
    with (
        progress_bar(
            "Measuring", {candidate.line: candidate.size for candidate in candidates}, progress
        ) as done,
        on_first_compile(
            lambda: announce("Compiling the kernels, which happens once and takes up to a minute", progress)
        ),
    ):
        measurer = _Measurer(candidates, settings, done)
        # The sample goes first, because every sentence's control comes from it.
        sample = [sentence for batch in supply(sampled) for sentence in measurer.sound_sentences(batch)]
        spaces, ledger = Spaces(measurer.depths, settings, sample), Ledger(measurer.depths, sampled)
        measurer.measure(sample, spaces, ledger)
        for batch in supply([candidate.line for candidate in candidates if candidate.line not in sampled]):
            measurer.measure(measurer.sound_sentences(batch), spaces, ledger)
    return Outcome(ledger, sorted(sentence.line for sentence in sample), sorted(measurer.broken))
