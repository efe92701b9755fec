"""A run's text: the source lines, each with its reference and its forced output."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from sith.corpus.column import BLANK, CHAT, MALFORMED, TEXT, Column
from sith.corpus.formats import format_of
from sith.corpus.options import FileOptions
from sith.corpus.reading import STANDARD_INPUT, Reader, Source, is_path
from sith.errors import SithError, check_integer, too_many
from sith.wording import counted, named_lines


@dataclass(frozen=True)
class Line:
    number: int  # from 1; in a table, the data row
    text: str
    reference: str | None = None
    forced_output: str | None = None


class _Lines(Sequence[Line]):
    """Each is read when it is asked for."""

    def __init__(self, columns: list[Column | None], indices: np.ndarray) -> None:
        self._columns, self._indices = columns, indices

    def at(self, index: int) -> Line:
        text, *partners = (None if column is None else column[index] for column in self._columns)
        return Line(index + 1, text or "", *partners)

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, place: Any) -> Any:
        if isinstance(place, slice):
            return [*map(self.at, self._indices[place].tolist())]
        return self.at(int(self._indices[place]))

    def __iter__(self) -> Iterator[Line]:
        return map(self.at, map(int, self._indices))


@dataclass(frozen=True)
class Corpus:
    name: str
    lines: _Lines  # those to analyse
    skipped: list[tuple[Line, str]]  # the others, each "blank" or "malformed"
    fingerprints: dict[str, str | None]
    settings: dict[str, Any]
    warnings: list[str]

    def line(self, number: int) -> Line:
        return self.lines.at(number - 1)

    def check_refusals(self, refusals: Mapping[int, str], asked: int, model: str) -> None:
        """`refusals` says why the model cannot read some of the lines that it was `asked` to."""
        if too_many(len(refusals), asked):
            raise SithError(
                f"{model} cannot read {named_lines(sorted(refusals))} of {self.name} "
                f"({refusals[max(refusals)]}). Mend or remove them."
            )


def _written_length(column: Column) -> int:
    """Editors leave blank lines at the end of a file, which are no sentences."""
    return int(np.flatnonzero(~column.are(BLANK))[-1]) + 1


def _aligned_length(columns: list[Column], limit: int | None) -> int:
    longest = max(columns, key=_written_length)
    length = _written_length(longest)
    for column in columns:
        if len(column) < length and len(column) != limit:
            first, second = (longest, column) if column is not columns[0] else (column, longest)
            counts = {id(longest): length, id(column): len(column)}
            raise SithError(
                f"There are {counted(counts[id(first)], 'line')} in {first.name} but {counts[id(second)]:,} "
                f"in {second.name}. Parallel text needs one line in each for every sentence."
            )
    return min(length, limit or length)


def _partner(
    reader: Reader,
    text: Any,
    column: str | None,
    texts: Column,
    source: Any,
    own_column: str | None,
    option: str,
) -> Column | None:
    """A column parallel to the text. With only `own_column` given, it comes from the text's own table."""
    if source is None and own_column is None:
        return None
    source = text if source is None else source
    role, column_option = option.replace("-", "_"), f"--{option}-column"
    if own_column is not None or not is_path(source) or not (format_of(str(source)) or source == text):
        return reader.column(source, role, own_column, column_option)
    # Two tables often name their column alike. But where it is one table, that column is the text.
    partner = reader.column(source, role, column, column_option)
    plain_file = not (column or format_of(str(source)) or source == STANDARD_INPUT)
    if not plain_file and partner.equals(texts):
        raise SithError(f"--{option} is the text itself. Name its column with {column_option}.")
    return partner


def read_corpus(
    text: Source | None,
    column: str | None = None,
    reference: Source | None = None,
    reference_column: str | None = None,
    force_output: Source | None = None,
    force_output_column: str | None = None,
    limit: int | None = None,
    files: FileOptions | None = None,
) -> Corpus:
    if limit is not None:
        check_integer("--limit", limit, 1)
    reader = Reader()
    texts = reader.column(text, "text", column, "--column")
    partner = partial(_partner, reader, text, column, texts)
    sides: dict[str, Column | None] = {
        "text": texts,
        "reference": partner(reference, reference_column, "reference"),
        "force_output": partner(force_output, force_output_column, "force-output"),
    }
    columns = {
        "column": column,
        "reference_column": reference_column,
        "force_output_column": force_output_column,
    }
    return _aligned(texts.name, sides, columns, limit, reader.warnings)


def read_test_corpus(
    test: Source,
    column: str | int | None,
    reference: Source | None,
    reference_column: str | int | None,
    files: FileOptions,
) -> Corpus:
    """The text's columns name the test text's too, where that is a table."""

    def if_table(source: Any, name: str | None) -> str | None:
        return name if is_path(source) and format_of(str(source)) else None

    return read_corpus(
        test,
        if_table(test, column),
        reference,
        if_table(test if reference is None else reference, reference_column),
        files=files,
    )


def read_pairs(
    source: Source,
    target: Source,
    columns: tuple[str | None, str | None],
    role: str,
    files: FileOptions | None = None,
) -> Corpus:
    """Parallel text, with each line's target as its reference. `role` names lists in messages."""
    reader = Reader()
    sources = reader.column(source, f"{role} source", columns[0], "--source-column")
    targets = reader.column(target, f"{role} target", columns[1], "--target-column")
    if sources.name == targets.name and sources.equals(targets):
        raise SithError(
            f"{sources.name} is given as both source and target. Give a file for each language, or name a "
            "table's columns with --source-column and --target-column."
        )
    return _aligned(sources.name, {"text": sources, "reference": targets}, {}, None, reader.warnings)


def _aligned(
    name: str,
    sides: dict[str, Column | None],
    columns: dict[str, str | None],
    limit: int | None,
    warnings: list[str],
) -> Corpus:
    given = {role: side for role, side in sides.items() if side is not None}
    length = _aligned_length(list(given.values()), limit)

    usable = np.all([side.are(TEXT, CHAT)[:length] for side in given.values()], axis=0)
    malformed = np.any([side.are(MALFORMED)[:length] for side in given.values()], axis=0)
    lines, others = (_Lines(list(sides.values()), np.flatnonzero(chosen)) for chosen in (usable, ~usable))
    skipped = [(line, "malformed" if malformed[line.number - 1] else "blank") for line in others]
    if not lines:
        raise SithError(
            f"Each of the first {counted(length, 'line')} of {name} is blank, or has a blank partner. "
            f"Check the files{', or raise --limit' if limit else ''}."
        )
    settings: dict[str, Any] = {role: side and side.name for role, side in sides.items()} | columns
    settings["limit"] = limit and int(limit)
    fingerprints = {role: side.fingerprint(length) if side else None for role, side in sides.items()}
    return Corpus(name, lines, skipped, fingerprints, settings, warnings)
