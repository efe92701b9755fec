"""Charts and pages as files."""

import json
import os
import re
import zlib
from collections.abc import Mapping
from itertools import chain
from pathlib import Path

import vl_convert
from altair.utils.schemapi import debug_mode

from sith.errors import SithError
from sith.files import remove_unfinished, write_atomically
from sith.rendering.html import page_html
from sith.rendering.page import Page
from sith.rendering.style import Chart

REPORT = "report.html"
IMAGE_SUFFIXES = (".svg", ".pdf", ".png")

_PNG_SCALE = 2
_PNG_HEADER = 33  # bytes, after which any chunk may stand
# Every file has this near its start or its end, so that SITH can tell its own from the user's.
_MARK, _MARK_WITHIN = b"Drawn by SITH (sith-hull)", 400
_EMOJI = re.compile(
    "[\u200d\u203c\u2049\u20e3\u2139\u2194-\u21aa\u2300-\u2bff"
    "\u3030\u303d\u3297\u3299\ufe0f\U0001f000-\U0001faff\U000e0020-\U000fffff]"
)


def _pdf(svg: str) -> bytes:
    try:
        return vl_convert.svg_to_pdf(svg)
    except RuntimeError:  # A font of colour bitmaps cannot be embedded, so emoji are spelled out instead.
        return vl_convert.svg_to_pdf(_EMOJI.sub(lambda found: f"U+{ord(found[0]):04X}", svg))


def _image(svg: str, suffix: str) -> bytes:
    if suffix == ".svg":
        return svg.encode() + b"<!-- " + _MARK + b" -->\n"
    if suffix == ".pdf":
        return _pdf(svg) + b"\n%" + _MARK + b"\n%%EOF\n"
    png, chunk = vl_convert.svg_to_png(svg, scale=_PNG_SCALE), b"tEXtSoftware\0" + _MARK
    framed = (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
    return png[:_PNG_HEADER] + framed + png[_PNG_HEADER:]


def save_chart(chart: Chart, paths: list[Path]) -> None:
    # Laying a chart out is the slow part, so the other two formats are made from the SVG.
    svg = vl_convert.vegalite_to_svg(json.dumps(chart.to_dict(validate=False)), allowed_base_urls=[])
    for path in paths:
        write_atomically(path, _image(svg, path.suffix.lower()))


def check_replaceable(path: Path) -> None:
    if not os.path.lexists(path):
        return
    try:
        content = path.read_bytes() if path.is_file() else b""
    except OSError as error:
        raise SithError(f"Cannot read {path}: {error.strerror}. Give another --out.") from None
    if _MARK not in content[:_MARK_WITHIN] + content[-_MARK_WITHIN:]:
        raise SithError(f"{path} exists, and SITH did not make it. Move it away, or give another --out.")


def save_page(page: Page, path: Path) -> None:
    check_replaceable(path)
    write_atomically(path, page_html(page).encode(errors="replace"))


def save_figures(folder: Path, charts: Mapping[str, Chart]) -> None:
    files = {name: [folder / "figures" / f"{name}{suffix}" for suffix in IMAGE_SUFFIXES] for name in charts}
    for path in chain(*files.values()):
        check_replaceable(path)
    with debug_mode(False):  # Checking every piece against Vega-Lite's schema takes longer than drawing it.
        for name, paths in files.items():
            save_chart(charts[name], paths)


def save_report(folder: Path, page: Page, charts: Mapping[str, Chart] | None = None) -> None:
    """With `charts` as its figures, or else the page's own."""
    check_replaceable(folder / REPORT)
    remove_unfinished(folder / "figures")
    save_figures(folder, page.charts if charts is None else charts)
    save_page(page, folder / REPORT)
