"""`sith.analyze` and `sith.capture`: from text and a model to states, and on to a result."""

from collections.abc import Iterable
from typing import Any

from sith.analysis.assembling import assemble
from sith.analysis.folder import ANALYSIS
from sith.analysis.measurer import Outcome, measure_all
from sith.analysis.provenance import CapturedStates, Provenance
from sith.analysis.reading import open_reading
from sith.analysis.result import Result
from sith.analysis.sampling import Candidate
from sith.analysis.sentence import text_key
from sith.analysis.settings import DEFAULT_MAX_POINTS, Settings, resolve_settings
from sith.corpus.aligning import Corpus, read_corpus
from sith.corpus.reading import Source
from sith.folders import Folder
from sith.models.options import DEFAULT_MODEL, ModelOptions
from sith.rendering.progress import announce, progress_bar
from sith.states import States


def _run(
    corpus: Corpus, options: ModelOptions, settings: Settings, out: Folder | None, progress: bool
) -> tuple[Outcome, Provenance]:
    """A function of its own, so that the model is freed before the figures are drawn."""
    if out is not None:
        ANALYSIS.check_destination(out, corpus.settings | settings.as_json(), corpus.fingerprints)
    with open_reading(corpus, options, progress) as reading:
        if out is not None:
            ANALYSIS.check_destination(out, reading.provenance.settings, reading.provenance.fingerprints)
        candidates = [
            Candidate(
                len(line.text), text_key(line.text, settings.seed), line.forced_output or "", line.number
            )
            for line in reading.lines.values()
        ]
        return measure_all(candidates, reading.states, settings, progress), reading.provenance


def analyze(
    text: Source | None = None,
    *,
    model: Any = DEFAULT_MODEL,
    tokenizer: Any = None,
    trust_remote_code: bool = False,
    prefix: str | None = None,
    source_lang: str | None = None,
    target_lang: str | None = None,
    generate: int | None = None,
    column: str | None = None,
    reference: Source | None = None,
    reference_column: str | None = None,
    force_output: Source | None = None,
    force_output_column: str | None = None,
    limit: int | None = None,
    batch_size: int | None = None,
    device: Any = None,
    dtype: Any = None,
    space: str | Iterable[str] | None = None,
    scope: str | None = None,
    normalize: str | None = None,
    tokens: str | None = None,
    as_published: bool = False,
    max_points: int = DEFAULT_MAX_POINTS,
    seed: int = 0,
    out: Folder | None = None,
    progress: bool = True,
) -> Result:
    """Run a model on text, and measure what each layer does to the hull of its token states.

    `text`, `reference` and `force_output` are each a list of sentences or a file's path; without `text`, the
    bundled sample is read. `model` and `tokenizer` are each a Hub name, a folder or a transformers object.
    With `out`, the result is saved there too. The options are those of `sith analyze --help`.
    """
    settings = resolve_settings(
        space=space,
        scope=scope,
        normalize=normalize,
        tokens=tokens,
        as_published=as_published,
        max_points=max_points,
        seed=seed,
    )
    options = ModelOptions(
        model,
        tokenizer,
        trust_remote_code,
        prefix,
        source_lang,
        target_lang,
        generate,
        batch_size,
        device,
        dtype,
    )
    corpus = read_corpus(text, column, reference, reference_column, force_output, force_output_column, limit)
    result = assemble(*_run(corpus, options, settings, out, progress), settings)
    if out is not None:
        announce("Saving the tables and drawing the report", progress)
        result.save(out)
    return result


def capture(
    text: Source | None = None,
    *,
    model: Any = DEFAULT_MODEL,
    tokenizer: Any = None,
    trust_remote_code: bool = False,
    prefix: str | None = None,
    source_lang: str | None = None,
    target_lang: str | None = None,
    generate: int | None = None,
    column: str | None = None,
    reference: Source | None = None,
    reference_column: str | None = None,
    force_output: Source | None = None,
    force_output_column: str | None = None,
    limit: int | None = None,
    batch_size: int | None = None,
    device: Any = None,
    dtype: Any = None,
    progress: bool = True,
) -> list[States]:
    """The first half of `analyze`: the States of each line that is not skipped, in order, for `measure`.

    All of them stay in memory, at 4 bytes for each level, token and dimension.
    """
    options = ModelOptions(
        model,
        tokenizer,
        trust_remote_code,
        prefix,
        source_lang,
        target_lang,
        generate,
        batch_size,
        device,
        dtype,
    )
    corpus = read_corpus(text, column, reference, reference_column, force_output, force_output_column, limit)
    by_line: dict[int, States] = {}
    with open_reading(corpus, options, progress) as reading:
        sizes = {number: len(line.text) for number, line in reading.lines.items()}
        with progress_bar("Capturing", sizes, progress) as done:
            for batch in reading.states(list(reading.lines)):
                by_line |= batch
                for number in batch:
                    done(number)
    return CapturedStates([by_line[number] for number in sorted(by_line)], reading.provenance)
