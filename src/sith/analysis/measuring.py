"""`sith.measure`: the analysis of states that are already at hand."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence

from sith.analysis.assembling import assemble
from sith.analysis.measurer import measure_all
from sith.analysis.provenance import CapturedStates, Entry, Provenance
from sith.analysis.result import Result
from sith.analysis.sampling import Candidate
from sith.analysis.sentence import states_digest, text_key
from sith.analysis.settings import DEFAULT_MAX_POINTS, resolve_settings
from sith.errors import SithError
from sith.states import States, depths_of

_BATCH = 64


def _build(states: States) -> str:
    width = next(iter(states._stacks().values())).shape[2]
    return (
        f"{' and '.join(f'{depth} {stack} layers' for stack, depth in depths_of(states).items())} of width "
        f"{width}"
    )


def _by_line(states: Iterable[States]) -> dict[int, States]:
    numbered: dict[int, States] = {}
    for place, sentence in enumerate(states, 1):
        if not isinstance(sentence, States):
            raise SithError(
                f"Item {place} is a {type(sentence).__name__}. Wrap each sentence's arrays in sith.States."
            )
        line = int(sentence.line or place)
        if line in numbered:
            raise SithError(f"Two States have line {line}. Number each one differently, or give none a line.")
        numbered[line] = sentence
        if _build(sentence) != (first := _build(next(iter(numbered.values())))):
            raise SithError(
                f"Item {place} has {_build(sentence)}, but item 1 has {first}. Measure one model at a time."
            )
    if not numbered:
        raise SithError("There are no States to measure. Give one for each sentence.")
    if next(iter(sentence._stacks().values())).shape[2] < 2:
        raise SithError(
            "The states have width 1, and a hull needs 2 or more. Give each stack as (layers + 1, tokens, d)."
        )
    return numbered


def _provenance(numbered: dict[int, States]) -> Provenance:
    digests = "".join(f"{line} {states_digest(sentence)}\n" for line, sentence in numbered.items())
    return Provenance(
        fingerprints={"states": hashlib.sha256(digests.encode()).hexdigest()},
        entries={line: Entry(sentence.text, sentence.output, "ok") for line, sentence in numbered.items()},
    )


def _candidate(line: int, states: States, seed: int) -> Candidate:
    size = len(states.text) or sum(levels.shape[1] for levels in states._stacks().values())
    return Candidate(size, text_key(states.text or states_digest(states), seed), states.output, line)


def measure(
    states: States | Iterable[States],
    *,
    space: str | Iterable[str] | None = None,
    scope: str | None = None,
    normalize: str | None = None,
    tokens: str | None = None,
    as_published: bool = False,
    max_points: int = DEFAULT_MAX_POINTS,
    seed: int = 0,
    progress: bool = True,
) -> Result:
    """Measure one States for each sentence, from `capture` or from any model. The options are `analyze`'s."""
    settings = resolve_settings(
        space=space,
        scope=scope,
        normalize=normalize,
        tokens=tokens,
        as_published=as_published,
        max_points=max_points,
        seed=seed,
    )
    numbered = _by_line(states if isinstance(states, Iterable) else [states])
    known = states.provenance() if isinstance(states, CapturedStates) else None

    def supply(lines: Sequence[int]) -> Iterator[dict[int, States]]:
        for start in range(0, len(lines), _BATCH):
            yield {line: numbered[line] for line in lines[start : start + _BATCH]}

    candidates = [_candidate(line, sentence, settings.seed) for line, sentence in numbered.items()]
    return assemble(
        measure_all(candidates, supply, settings, progress), known or _provenance(numbered), settings
    )
