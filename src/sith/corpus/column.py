"""The entries of one source of text, kept on disk so that a corpus need not fit in memory."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from sith.corpus.chats import Chat, as_chat
from sith.corpus.encoding import overlong
from sith.limits import MOST_LINE_BYTES
from sith.spool import Spool

TEXT, BLANK, MALFORMED, CHAT = range(4)

_AT_ONCE = 256


def _kind(entry: str | None) -> int:
    return MALFORMED if entry is None else CHAT if isinstance(entry, Chat) else TEXT if entry else BLANK


def _stored(entry: str | None) -> bytes:
    return (json.dumps(entry.messages, default=str) if isinstance(entry, Chat) else entry or "").encode()


class Column:
    """An entry of "" is blank, and None is malformed."""

    def __init__(self, name: str, entries: Iterable[str | None]) -> None:
        """`name` says where it came from, for messages."""
        self.name, self._spool, self._kinds = name, Spool(), bytearray()
        entries = iter(entries)
        while some := list(islice(entries, _AT_ONCE)):
            stored = [*map(_stored, some)]
            sizes = [*map(len, stored)]
            if max(sizes) > MOST_LINE_BYTES:
                raise overlong(name, len(self) + sizes.index(max(sizes)) + 1, MOST_LINE_BYTES)
            self._spool.extend(stored)
            self._kinds.extend(map(_kind, some))

    def __len__(self) -> int:
        return len(self._kinds)

    def __getitem__(self, index: int) -> str | None:
        kind, text = self._kinds[index], self._spool[index].decode()
        return None if kind == MALFORMED else as_chat(json.loads(text)) if kind == CHAT else text

    def __iter__(self) -> Iterator[str | None]:
        return map(self.__getitem__, range(len(self)))

    def are(self, *kinds: int) -> np.ndarray:
        return np.isin(np.frombuffer(self._kinds, np.uint8), kinds)

    def equals(self, other: "Column") -> bool:
        return len(self) == len(other) and all(own == theirs for own, theirs in zip(self, other, strict=True))

    def fingerprint(self, length: int) -> str:
        """The SHA-256 of the first entries as a JSON list."""
        digest, entries, gap = hashlib.sha256(b"["), islice(self, length), ""
        while some := list(islice(entries, _AT_ONCE)):
            digest.update((gap + json.dumps(some)[1:-1]).encode())
            gap = ", "
        digest.update(b"]")
        return digest.hexdigest()
