"""From the bytes of a file to its text."""

import codecs
import gzip
import re
import zlib

from sith.errors import SithError, first_line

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
_SAVE_AS_UTF8 = "Save it as UTF-8 text, for example with `iconv -f ITS_ENCODING -t utf-8`."


def _unpacked(content: bytes, name: str) -> bytes:
    if not content.startswith(b"\x1f\x8b"):
        return content
    try:
        return gzip.decompress(content)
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


def _is_windows_1252(content: bytes) -> bool:
    """Whether no other encoding explains the bytes better. Damaged UTF-8 does not count."""
    from charset_normalizer import from_bytes

    if _UTF8_SEQUENCE.search(content):
        return False
    readings = from_bytes(content)
    best = readings.best()
    return best is not None and any(
        "cp1252" in reading.could_be_from_charset
        and reading.chaos <= best.chaos + 0.01
        and reading.coherence >= best.coherence - 0.02
        for reading in readings
    )


def decode(content: bytes, name: str, warnings: list[str]) -> str:
    """The text of a file called `name`. A guess at its encoding is added to `warnings`."""
    content = _unpacked(content, name)
    for start, kind in _CONTAINERS.items():
        if content.startswith(start):
            raise SithError(
                f"{name} is {kind}, not text. Unpack or export it as plain text, CSV or JSON Lines."
            )
    encoding = _declared_encoding(content)
    if encoding.startswith("utf-8") and b"\0" in content:
        raise SithError(
            f"{name} holds zero bytes, so it is binary or in an unmarked encoding. {_SAVE_AS_UTF8}"
        )
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        if encoding == "utf-8" and _is_windows_1252(content):
            warnings.append(f"{name} is not UTF-8, and was read as Windows-1252. Check its accented letters.")
            return content.decode("cp1252", errors="replace")
        line = content[: error.start].decode(encoding, errors="replace").count("\n") + 1
        raise SithError(
            f"{name}, line {line}, is not valid {encoding.removesuffix('-sig').upper()}, and its encoding "
            f"cannot be told for sure. {_SAVE_AS_UTF8}"
        ) from None
