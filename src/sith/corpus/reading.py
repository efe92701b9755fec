"""One source of text, a file or a list, read into clean entries."""

import os
import sys
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from sith.corpus.chats import CHAT_FIELD, Chat, as_chat
from sith.corpus.encoding import decode
from sith.corpus.formats import entries_of
from sith.errors import SithError, too_many
from sith.wording import named_lines

Source = str | os.PathLike[str] | Iterable[Any]

STANDARD_INPUT = "-"
SAMPLE_NAME = "the bundled sample"


@dataclass(frozen=True)
class Column:
    name: str  # where it came from, for messages
    entries: list[str | None]  # "" is blank and None is malformed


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


def _content(path: str) -> bytes:
    if path == STANDARD_INPUT:
        return sys.stdin.buffer.read()
    try:
        return Path(path).expanduser().read_bytes()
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


def _listed_entries(source: Any, name: str) -> list[str | None]:
    if not isinstance(source, Iterable) or isinstance(source, Mapping | bytes) or hasattr(source, "columns"):
        raise SithError(f"{name} is a {type(source).__name__}. Give a list of sentences, or a file's path.")
    entries: list[str | None] = []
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
        entries.append(text)
    return entries


class Reader:
    """Reads the sources of one run. Each file is read once, since a pipe can feed several columns."""

    def __init__(self) -> None:
        self.warnings: list[str] = []
        self._texts: dict[str, str] = {}

    def column(self, source: Source | None, role: str, column: str | None, option: str) -> Column:
        """`role` names a list in messages, and `option` is how the user gives `column`."""
        if source is None:
            name = SAMPLE_NAME
            entries = entries_of(
                files(__package__).joinpath("sample.txt").read_text("utf-8"), name, column, option
            )
        elif isinstance(source, str | os.PathLike):
            path = os.fspath(source)
            name = "standard input" if path == STANDARD_INPUT else path
            if path not in self._texts:
                self._texts[path] = decode(_content(path), name, self.warnings)
            entries = entries_of(self._texts[path], name, column, option)
        elif column is not None:
            raise SithError(f"{option} is for files, but the {role} is a list. Leave it out.")
        else:
            name = f"the {role} list"
            entries = _listed_entries(source, name)

        entries = [_clean(entry) for entry in entries]
        malformed = [number for number, entry in enumerate(entries, 1) if entry is None]
        if too_many(len(malformed), len(entries)):
            raise SithError(
                f"{len(malformed):,} of the {len(entries):,} rows of {name} are malformed or lack the column "
                f"({named_lines(malformed)}). Mend them, or check {option} and the file's extension."
            )
        if not any(entries):
            place = name if column is None else f"the column {column!r} of {name}"
            raise SithError(f"There is no text in {place}. Give one sentence a line.")
        return Column(name, entries)
