"""One source of text, a file or a list, read into clean entries."""

import io
import os
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from sith.corpus.chats import CHAT_FIELD, Chat, as_chat
from sith.corpus.column import CHAT, MALFORMED, TEXT, Column
from sith.corpus.encoding import Text, decode
from sith.corpus.formats import entries_of, format_of
from sith.errors import SithError, too_many
from sith.limits import MOST_JSON_ARRAY_BYTES, MOST_LINE_BYTES
from sith.wording import named_lines

Source = str | os.PathLike[str] | Iterable[Any]

STANDARD_INPUT = "-"
SAMPLE_NAME = "the bundled sample"


def is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def _clean(entry: str | None) -> str | None:
    if entry is None:
        return None
    try:
        entry.encode()
    except UnicodeEncodeError:  # Half of a surrogate pair, which JSON can spell and no tokeniser takes.
        return None
    return entry if isinstance(entry, Chat) else unicodedata.normalize("NFC", entry.lstrip("\ufeff").strip())


def _read(path: str, name: str, warnings: list[str]) -> Text:
    most = (
        MOST_JSON_ARRAY_BYTES if format_of(name) == "jsonl" else MOST_LINE_BYTES
    )  # An array may be one line.
    if path == STANDARD_INPUT:
        stream: Any = sys.stdin.buffer
        return decode(stream if hasattr(stream, "peek") else io.BufferedReader(stream), name, warnings, most)
    try:
        with Path(path).expanduser().open("rb") as file:
            return decode(file, name, warnings, most)
    except IsADirectoryError:
        raise SithError(f"{path} is a folder. Give one text file in it.") from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or "not a file name"
        advice = (
            " Text must come in a file, on standard input (-), or from Python in a list."
            if " " in path
            else ""
        )
        raise SithError(f"Cannot read {path[:200]}: {reason}. Check the path.{advice}") from None


def _listed_entries(source: Any, name: str) -> Iterator[str]:
    if not isinstance(source, Iterable) or isinstance(source, Mapping | bytes) or hasattr(source, "columns"):
        raise SithError(f"{name} is a {type(source).__name__}. Give a list of sentences, or a file's path.")
    for number, entry in enumerate(source, 1):
        missing = (
            entry is None or type(entry).__name__ == "NAType" or (isinstance(entry, float) and entry != entry)
        )
        messages = entry.get(CHAT_FIELD) if isinstance(entry, Mapping) else entry
        text = "" if missing else entry if isinstance(entry, str) else as_chat(messages)
        if text is None:
            raise SithError(
                f"Item {number} of {name} is a {type(entry).__name__}. Give each sentence as a string, or "
                "each chat as a list of messages with a role and content."
            )
        yield text


class Reader:
    """Reads the sources of one run. Each file is read once, since a pipe can feed several columns."""

    def __init__(self) -> None:
        self.warnings: list[str] = []
        self._texts: dict[str, Text] = {}

    def column(self, source: Source | None, role: str, column: str | None, option: str) -> Column:
        """`role` names a list in messages, and `option` is how the user gives `column`."""
        if source is None:
            name = SAMPLE_NAME
            sample = _read(str(files(__package__) / "sample.txt"), name, self.warnings)
            entries = entries_of(sample, name, column, option)
        elif isinstance(source, str | os.PathLike):
            path = os.fspath(source)
            name = "standard input" if path == STANDARD_INPUT else path
            if path not in self._texts:
                self._texts[path] = _read(path, name, self.warnings)
            entries = entries_of(self._texts[path], name, column, option)
        elif column is not None:
            raise SithError(f"{option} is for files, but the {role} is a list. Leave it out.")
        else:
            name = f"the {role} list"
            entries = _listed_entries(source, name)

        read = Column(name, map(_clean, entries))
        malformed = (read.are(MALFORMED).nonzero()[0] + 1).tolist()
        if too_many(len(malformed), len(read)):
            raise SithError(
                f"{len(malformed):,} of the {len(read):,} rows of {name} are malformed or lack the column "
                f"({named_lines(malformed)}). Mend them, or check {option} and the file's extension."
            )
        if not read.are(TEXT, CHAT).any():
            place = name if column is None else f"the column {column!r} of {name}"
            raise SithError(f"There is no text in {place}. Give one sentence a line.")
        return read
