"""From a file's text to its entries: plain lines, or one column of a table.

An entry is None where its row is malformed.
"""

import csv
import io
import json
from pathlib import PurePath
from typing import Any

from sith.corpus.chats import CHAT_FIELD, as_chat
from sith.errors import SithError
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


def split_lines(text: str) -> list[str]:
    """Unlike `str.splitlines`, this breaks only at the file's own line ends."""
    lines = text.split("\r" if "\n" not in text.rstrip("\n") else "\n")
    if not lines[-1].strip("\n"):
        lines.pop()
    return [line.rstrip("\r\n") for line in lines]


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


def _quoted_rows(text: str, delimiter: str) -> list[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True))


def _tsv_rows(text: str) -> list[list[str]]:
    """Spreadsheets and pandas quote the cells of a TSV; corpora do not, and their quotes are text.

    The file counts as quoted only if quoting it that way explains every quote in it.
    """
    literal = [line.split("\t") if line else [] for line in split_lines(text)]
    try:
        quoted = _quoted_rows(text, "\t")
    except csv.Error:
        return literal
    if (
        len(quoted) < len(literal)
        and len(literal[0]) > 1
        and {len(row) for row in literal if row} == {len(literal[0])}
    ):
        return literal  # Every line is a whole row, so a quotation that spans several is speech.
    for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_ALL):
        rewritten = io.StringIO()
        csv.writer(rewritten, delimiter="\t", quoting=quoting).writerows(quoted)
        if rewritten.getvalue().count('"') == text.count('"'):
            return quoted
    return quoted if text.startswith('"') else literal


def _csv_rows(text: str, name: str) -> list[list[str]]:
    if text.startswith("sep=") and len(text) > 4:  # Excel's way to declare the delimiter.
        delimiter, text = text[4], text[5:].lstrip("\r\n")
    else:
        delimiter = max(",;\t", key=split_lines(text)[0].count)
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    rows: list[list[str]] = []
    try:
        rows.extend(
            csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True, skipinitialspace=True)
        )
    except csv.Error as error:
        raise SithError(
            f"{name} has a stray quote in or after data row {max(len(rows), 1)} ({error}). Put that cell in "
            "double quotes, and double the quotes inside it."
        ) from None
    return rows


def _table_column(rows: list[list[str]], column: str | None, name: str, option: str) -> list[str | None]:
    header = [cell.strip() for cell in rows[0]]
    if column is None and len(header) == 1 and header[0].isidentifier():
        column = header[0]
    index = header.index(_choose_column(header, column, name, option))

    def cell(row: list[str]) -> str | None:
        if not any(part.strip() for part in row):
            return ""
        # A surplus cell means an unquoted delimiter, which may have split or shifted the text.
        return None if len(row) <= index or any(part.strip() for part in row[len(header) :]) else row[index]

    return [cell(row) for row in rows[1:]]


def _fields(record: Any, path: str = "") -> dict[str, Any]:
    """An object's values by dotted path, as in `translation.en`."""
    if not isinstance(record, dict):
        return {path: record}
    return {
        inner: value
        for key, part in record.items()
        for inner, value in _fields(part, f"{path}.{key}" if path else key).items()
    }


def _json_records(text: str) -> list[dict[str, Any] | None]:
    """Each row's fields; no field for a blank row."""

    def parse(line: str) -> Any:
        try:
            return json.loads(line, strict=False) if line.strip() else {}
        except (ValueError, RecursionError):
            return None

    whole = parse(text) if text.lstrip().startswith("[") else None
    records = whole if isinstance(whole, list) else map(parse, split_lines(text))
    return [_fields(record) if isinstance(record, dict | str) else None for record in records]


def _json_text(value: Any) -> str | None:
    return value if isinstance(value, str) else as_chat(value)


def _json_column(text: str, column: str | None, name: str, option: str) -> list[str | None]:
    records = _json_records(text)
    first = [record for record in records if record][:_ROWS_TO_INSPECT]
    columns = list({key: None for record in first for key, value in record.items() if _json_text(value)})
    if not columns:
        raise SithError(
            f'{name} has no JSON row with text in it. Write one a line, such as {{"text": "Hi."}} or '
            '{"messages": [{"role": "user", "content": "Hi."}]}.'
        )
    if column is None and (len(columns) == 1 or CHAT_FIELD in columns):
        column = CHAT_FIELD if CHAT_FIELD in columns else columns[0]
    elif not any(record and _json_text(record.get(column or "")) is not None for record in records):
        column = _choose_column(columns, column, name, option)

    def cell(record: dict[str, Any] | None) -> str | None:
        if record is None:
            return None
        value = record.get(column or "", False) if record else None
        return "" if value is None else _json_text(value)

    return [cell(record) for record in records]


def format_of(name: str) -> str | None:
    """The kind of table that a file's extension declares."""
    return _FORMATS.get(PurePath(name.lower().removesuffix(".gz")).suffix)


def entries_of(text: str, name: str, column: str | None, option: str) -> list[str | None]:
    """Only the extension of `name`, or a `column` (given with `option`), makes the text a table."""
    kind = format_of(name)
    if not text.strip() or (kind is None and column is None):
        return list(split_lines(text))
    if kind is None:
        kind = "jsonl" if text.lstrip()[0] in "{[" else "tsv" if "\t" in split_lines(text)[0] else "csv"
    if kind == "jsonl":
        return _json_column(text, column, name, option)
    text = text.lstrip("\r\n")
    return _table_column(_tsv_rows(text) if kind == "tsv" else _csv_rows(text, name), column, name, option)
