"""Charts and pages as files."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from altair.utils.schemapi import debug_mode

from sith.errors import SithError
from sith.files import write_atomically
from sith.processes import helper
from sith.rendering.html import page_html
from sith.rendering.page import Page
from sith.rendering.press import MARK, images
from sith.rendering.style import Chart

REPORT = "report.html"
IMAGE_SUFFIXES = (".svg", ".pdf", ".png")

_MARK_WITHIN = 400  # bytes of a file's start or end
_FEWEST_FOR_A_HELPER = 5  # charts, below which starting it takes longer than it saves


def _specification(chart: Chart) -> str:
    return json.dumps(chart.to_dict(validate=False))


def save_chart(chart: Chart, path: Path) -> None:
    write_atomically(path, *images(_specification(chart), [path.suffix.lower()]))


def check_replaceable(path: Path) -> None:
    if not os.path.lexists(path):
        return
    try:
        content = path.read_bytes() if path.is_file() else b""
    except OSError as error:
        raise SithError(f"Cannot read {path}: {error.strerror}. Give another --out.") from None
    if MARK not in content[:_MARK_WITHIN] + content[-_MARK_WITHIN:]:
        raise SithError(f"{path} exists, and SITH did not make it. Move it away, or give another --out.")


def save_page(page: Page, path: Path) -> None:
    check_replaceable(path)
    write_atomically(path, page_html(page).encode(errors="replace"))


@contextmanager
def _saving_figures(folder: Path, charts: Mapping[str, Chart]) -> Iterator[None]:
    """vl-convert holds the GIL, so another process prints the charts while this one makes the next thing."""
    files = {name: [folder / f"{name}{suffix}" for suffix in IMAGE_SUFFIXES] for name in charts}
    for path in chain(*files.values()):
        check_replaceable(path)
    with helper(wanted=len(files) >= _FEWEST_FOR_A_HELPER) as start:
        with debug_mode(False):  # Checking every piece against Vega-Lite's schema takes longer than drawing.
            printed = {name: start(images, _specification(charts[name]), IMAGE_SUFFIXES) for name in files}
        yield
        for name, paths in files.items():
            for path, content in zip(paths, printed[name](), strict=True):
                write_atomically(path, content)


def save_report(folder: Path, page: Page, charts: Mapping[str, Chart] | None = None) -> None:
    """With `charts`, or else the page's own, in the folder `figures`."""
    check_replaceable(folder / REPORT)
    with _saving_figures(folder / "figures", page.charts if charts is None else charts):
        save_page(page, folder / REPORT)
