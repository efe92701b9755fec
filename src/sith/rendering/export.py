"""A chart as SVG, PDF and PNG."""

import json
from collections.abc import Iterator
from pathlib import Path

import vl_convert
from altair.utils.schemapi import debug_mode

from sith.files import write_atomically
from sith.rendering.style import Chart

_PNG_SCALE = 2


def save_chart(chart: Chart, stem: Path) -> None:
    # Laying a chart out is the slow part, so the other two formats are made from the SVG.
    svg = vl_convert.vegalite_to_svg(json.dumps(chart.to_dict(validate=False)), allowed_base_urls=[])
    write_atomically(stem.with_suffix(".svg"), svg.encode())
    write_atomically(stem.with_suffix(".pdf"), vl_convert.svg_to_pdf(svg))
    write_atomically(stem.with_suffix(".png"), vl_convert.svg_to_png(svg, scale=_PNG_SCALE))


def save_charts(folder: Path, charts: Iterator[tuple[str, Chart]]) -> None:
    """Each under the stem that comes with it. They are built here, as the iterator runs."""
    with debug_mode(False):  # Checking every piece against Vega-Lite's schema takes longer than drawing it.
        for name, chart in charts:
            save_chart(chart, folder / name)
