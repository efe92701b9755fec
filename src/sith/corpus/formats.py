"""From a file's text to its entries: plain lines, or one column of a table.

An entry is None where its row is malformed.
"""

import csv
import json
from collections import Counter
from collections.abc import Iterator
from itertools import chain, dropwhile, islice
from pathlib import PurePath
from typing import Any

from sith.corpus.chats import CHAT_FIELD, as_chat
from sith.corpus.encoding import Text
from sith.errors import SithError
from sith.limits import MOST_JSON_ARRAY_BYTES, MOST_LINE_BYTES
from sith.wording import listed

_FORMATS = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
}
_ROWS_TO_INSPECT = 100

Rows = Iterator[list[str]]


def _choose_column(columns: list[str], column: str | None, name: str, option: str) -> str:
    matches = [found for found in columns if found == column] or [
        found for found in columns if column is not None and found.casefold() == column.casefold()
    ]
    if len(matches) > 1:
        raise SithError(f"{name} has several columns called {column!r}. Rename all but one.")
    if matches:
        return matches[0]
    known = listed([repr(found[:40]) for found in columns], 12)
    if column is not None:
        raise SithError(
            f"{name} has no column {column!r}. Give {option} one of its columns: {known}. If those are not "
            f"its header, remove the rows above the header; for plain lines, leave out {option}."
        )
    raise SithError(
        f"{name} is a table with the columns {known}. Name the one to read with {option}. A table needs a "
        "header row; a file of plain lines needs another extension, such as .txt."
    )


def _from_header(lines: Iterator[str]) -> Iterator[str]:
    return dropwhile(lambda line: not line.strip("\r\n"), lines)


def _quoted_rows(lines: Iterator[str], delimiter: str, **dialect: Any) -> Rows:
    csv.field_size_limit(max(csv.field_size_limit(), MOST_LINE_BYTES))
    return csv.reader(lines, delimiter=delimiter, strict=True, **dialect)


def _quotes_to_write(row: list[str]) -> tuple[int, int]:
    """If cells are quoted only where they must be, and if all are."""
    doubled = 2 * sum(cell.count('"') for cell in row)
    needy = sum(any(mark in cell for mark in '"\t\r\n') for cell in row) + (row == [""])
    return doubled + 2 * needy, doubled + 2 * len(row)


def _tsv_rows(text: Text) -> Rows:
    """Spreadsheets and pandas quote the cells of a TSV; corpora do not, and their quotes are text.

    The file counts as quoted only if quoting it that way explains every quote in it.
    """

    def literal() -> Rows:
        return (line.split("\t") if line else [] for line in _from_header(text.lines()))

    def quoted() -> Rows:
        return _quoted_rows(_from_header(text.csv_lines()), "\t")

    rows = where_needed = everywhere = 0
    try:
        for fewest, most in map(_quotes_to_write, quoted()):
            rows, where_needed, everywhere = rows + 1, where_needed + fewest, everywhere + most
    except csv.Error:
        return literal()
    widths = Counter(map(len, literal()))
    if rows < widths.total() and len(widths.keys() - {0}) == 1 and not widths[1]:
        return literal()  # Every line is a whole row, so a quotation that spans several is speech.
    explained = sum(block.count('"') for block in text.blocks()) in (where_needed, everywhere)
    return quoted() if explained or text.opening().lstrip("\r\n").startswith('"') else literal()


def _csv_rows(text: Text, name: str) -> Rows:
    lines = _from_header(text.csv_lines())
    first = next(lines)
    if first.startswith("sep=") and first[4:5].strip('\r\n" '):  # Excel's way to declare the delimiter.
        delimiter, first = first[4], first[5:]
    else:
        delimiter = max(",;\t", key=first.count)
    count = 0
    try:
        for row in _quoted_rows(_from_header(chain([first], lines)), delimiter, skipinitialspace=True):
            count += 1
            yield row
    except csv.Error as error:
        raise SithError(
            f"{name} has a stray quote in or after data row {max(count, 1)} ({error}). Put that cell in "
            "double quotes, and double the quotes inside it."
        ) from None


def _table_column(rows: Rows, column: str | None, name: str, option: str) -> Iterator[str | None]:
    header = [cell.strip() for cell in next(rows, [])]
    if column is None and len(header) == 1 and header[0].isidentifier():
        column = header[0]
    index = header.index(_choose_column(header, column, name, option))

    def cell(row: list[str]) -> str | None:
        if not any(part.strip() for part in row):
            return ""
        # A surplus cell means an unquoted delimiter, which may have split or shifted the text.
        return None if len(row) <= index or any(part.strip() for part in row[len(header) :]) else row[index]

    return map(cell, rows)


def _fields(record: Any, path: str = "") -> dict[str, Any]:
    """An object's values by dotted path, as in `translation.en`."""
    if not isinstance(record, dict):
        return {path: record}
    return {
        inner: value
        for key, part in record.items()
        for inner, value in _fields(part, f"{path}.{key}" if path else key).items()
    }


def _parsed(row: str) -> dict[str, Any] | None:
    """A row's fields; no field for a blank row."""
    try:
        return _record(json.loads(row, strict=False) if row.strip() else {})
    except (ValueError, RecursionError):
        return None


def _record(value: Any) -> dict[str, Any] | None:
    return _fields(value) if isinstance(value, dict | str) else None


def _json_array(text: Text, name: str) -> list[dict[str, Any] | None] | None:
    if not text.opening().lstrip().startswith("["):
        return None
    if text.content.size > MOST_JSON_ARRAY_BYTES:
        raise SithError(
            f"{name} is a JSON array of more than the limit of {MOST_JSON_ARRAY_BYTES:,} bytes. Save it as "
            "JSON Lines, which may be of any size."
        )
    try:
        return [*map(_record, json.loads("".join(text.blocks()), strict=False))]
    except (ValueError, RecursionError):
        return None


def _json_text(value: Any) -> str | None:
    return value if isinstance(value, str) else as_chat(value)


def _json_column(text: Text, column: str | None, name: str, option: str) -> Iterator[str | None]:
    array = _json_array(text, name)

    def records() -> Iterator[dict[str, Any] | None]:
        return map(_parsed, text.lines()) if array is None else iter(array)

    first = islice(filter(None, records()), _ROWS_TO_INSPECT)
    columns = list({key: None for record in first for key, value in record.items() if _json_text(value)})
    if not columns:
        raise SithError(
            f'{name} has no JSON row with text in it. Write one a line, such as {{"text": "Hi."}} or '
            '{"messages": [{"role": "user", "content": "Hi."}]}.'
        )
    if column is None and (len(columns) == 1 or CHAT_FIELD in columns):
        column = CHAT_FIELD if CHAT_FIELD in columns else columns[0]
    elif not any(record and _json_text(record.get(column or "")) is not None for record in records()):
        column = _choose_column(columns, column, name, option)

    def cell(record: dict[str, Any] | None) -> str | None:
        if record is None:
            return None
        value = record.get(column or "", False) if record else None
        return "" if value is None else _json_text(value)

    return map(cell, records())


def format_of(name: str) -> str | None:
    """The kind of table that a file's extension declares."""
    return _FORMATS.get(PurePath(name.lower().removesuffix(".gz")).suffix)


def entries_of(text: Text, name: str, column: str | None, option: str) -> Iterator[str | None]:
    """Only the extension of `name`, or a `column` (given with `option`), makes the text a table."""
    kind, opening = format_of(name), text.opening().lstrip()
    if not opening or (kind is None and column is None):
        return text.lines()
    if kind is None:
        kind = "jsonl" if opening[0] in "{[" else "tsv" if "\t" in next(text.lines(), "") else "csv"
    if kind == "jsonl":
        return _json_column(text, column, name, option)
    return _table_column(_tsv_rows(text) if kind == "tsv" else _csv_rows(text, name), column, name, option)
