"""From the bytes of a file to its text, a block at a time."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from io import BufferedReader
from itertools import chain

from sith.errors import SithError, first_line
from sith.spool import Spool

_BLOCK = 1 << 20

# UTF-32's mark begins with UTF-16's, so it goes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_CONTAINERS = {
    b"PK\x03\x04": "a zip archive or an Office document",
    b"%PDF-": "a PDF",
    b"PAR1\x15": "a Parquet table",
    b"\xfd7zXZ": "compressed with xz",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"BZh91AY": "compressed with bzip2",
}
_UTF8_SEQUENCE = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}")
_CSV_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_SAVE_AS_UTF8 = "Save it as UTF-8 text, for example with `iconv -f ITS_ENCODING -t utf-8`."


@dataclass(frozen=True)
class Text:
    """A copy of a file, which can be read many times although it came from a pipe."""

    content: Spool
    encoding: str
    errors: str = "strict"

    def blocks(self) -> Iterator[str]:
        return codecs.iterdecode(_blocks_of(self.content), self.encoding, self.errors)

    def opening(self) -> str:
        """The first block that is not blank."""
        return next((block for block in self.blocks() if block.strip()), "")

    def _pieces(self, end: str) -> Iterator[str]:
        rest = ""
        for block in self.blocks():
            *whole, rest = (rest + block).split(end)
            yield from (piece + end for piece in whole)
        if rest:
            yield rest

    def _line_end(self) -> str:
        seen = False
        for block in self.blocks():
            written = block.rstrip("\n")
            if "\n" in written or (seen and written):
                return "\n"
            seen = seen or written != block
        return "\r"

    def lines(self) -> Iterator[str]:
        """Unlike `str.splitlines`, this breaks only at the file's own line ends."""
        end = self._line_end()
        return (piece.rstrip("\r\n") for piece in self._pieces(end) if end == "\n" or piece.strip("\n"))

    def csv_lines(self) -> Iterator[str]:
        """With their ends, and broken at each kind of them, as the csv module wants."""
        return (line for piece in self._pieces(self._line_end()) for line in _CSV_LINE.findall(piece))


def _blocks_of(content: Spool) -> Iterator[bytes]:
    return (content[index] for index in range(len(content)))


def _unpacked(file: BufferedReader, name: str) -> Iterator[bytes]:
    if not file.peek(2).startswith(b"\x1f\x8b"):
        yield from iter(partial(file.read, _BLOCK), b"")
        return
    try:
        yield from iter(partial(gzip.GzipFile(fileobj=file).read, _BLOCK), b"")
    except (OSError, EOFError, zlib.error) as error:
        raise SithError(f"{name} is a damaged gzip file ({first_line(error)}). Copy it again.") from None


def _declared_encoding(content: bytes) -> str:
    for mark, encoding in _MARKS:
        if content.startswith(mark):
            return encoding
    # Without a mark, UTF-16 in Latin letters shows by a zero in every other byte.
    half = len(content) // 2
    for high_byte, encoding in ((1, "utf-16-le"), (0, "utf-16-be")):
        if content[high_byte::2].count(0) > half / 2 and content[1 - high_byte :: 2].count(0) <= half / 20:
            return encoding
    return "utf-8"


def _is_windows_1252(content: Spool, doubtful: bytes) -> bool:
    """Whether no other encoding explains the bytes better. Damaged UTF-8 does not count."""
    from charset_normalizer import from_bytes

    if any(map(_UTF8_SEQUENCE.search, _blocks_of(content))):
        return False
    readings = from_bytes(doubtful)
    best = readings.best()
    return best is not None and any(
        "cp1252" in reading.could_be_from_charset
        and reading.chaos <= best.chaos + 0.01
        and reading.coherence >= best.coherence - 0.02
        for reading in readings
    )


def overlong(name: str, line: int, most: int) -> SithError:
    return SithError(
        f"{name}, line {line:,}, is longer than the limit of {most:,} bytes. Put each sentence or paragraph "
        "on a line of its own."
    )


def _copied(blocks: Iterator[bytes], name: str, encoding: str, most_line_bytes: int) -> Spool:
    """It stops at the first sign that this is no text, since the file may have no end."""
    content, unbroken, line = Spool(), 0, 1
    for block in blocks:
        if encoding.startswith("utf-8") and b"\0" in block:
            raise SithError(
                f"{name} holds NUL bytes, so it is binary or in an unmarked encoding. {_SAVE_AS_UTF8}"
            )
        last_break = max(block.rfind(b"\n"), block.rfind(b"\r"))
        unbroken = len(block) - last_break - 1 + (unbroken if last_break < 0 else 0)
        line += block.count(b"\n")
        if unbroken > most_line_bytes:
            raise overlong(name, line, most_line_bytes)
        content.extend([block])
    return content


def decode(file: BufferedReader, name: str, warnings: list[str], most_line_bytes: int) -> Text:
    """The text of a file called `name`. A guess at its encoding is added to `warnings`."""
    blocks = _unpacked(file, name)
    first = next(blocks, b"")
    for start, kind in _CONTAINERS.items():
        if first.startswith(start):
            raise SithError(
                f"{name} is {kind}, not text. Unpack or export it as plain text, CSV or JSON Lines."
            )
    encoding = _declared_encoding(first)
    text, line = Text(_copied(chain([first], blocks), name, encoding, most_line_bytes), encoding), 1
    try:
        for block in text.blocks():
            line += block.count("\n")
    except UnicodeDecodeError as error:
        if encoding == "utf-8" and _is_windows_1252(text.content, error.object):
            warnings.append(f"{name} is not UTF-8, and was read as Windows-1252. Check its accented letters.")
            return Text(text.content, "cp1252", "replace")
        line += error.object[: error.start].decode(error.encoding, errors="replace").count("\n")
        raise SithError(
            f"{name}, line {line}, is not valid {encoding.removesuffix('-sig').upper()}, and its encoding "
            f"cannot be told for sure. {_SAVE_AS_UTF8}"
        ) from None
    return text
