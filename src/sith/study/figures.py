"""Which figures a reproduction has."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from sith.rendering.export import save_charts
from sith.rendering.reproduction import bleu_beside_paper, curves_beside_untrained
from sith.rendering.style import Chart
from sith.study.conclusions import PairStudy
from sith.study.paper import published_bleu
from sith.study.readings import AS_PUBLISHED, FULL, MAIN_YEAR, UNTRAINED
from sith.views import VIEWS


def _charts(studies: Mapping[str, PairStudy]) -> Iterator[tuple[str, Chart]]:
    for pair, study in studies.items():
        summaries = {
            reading: {
                **{
                    year: result.summary for (name, year), result in study.readings.items() if name == reading
                },
                "untrained": study.readings[UNTRAINED[reading], MAIN_YEAR].summary,
            }
            for reading in (AS_PUBLISHED, FULL)
        }
        for view in VIEWS:
            yield f"{pair}-{view}", curves_beside_untrained(pair, view, summaries)
        if study.grid:
            chart = bleu_beside_paper(pair, study.grid.depths, study.grid.manifest, published_bleu(pair))
            yield f"{pair}-bleu", chart


def save_figures(folder: Path, studies: Mapping[str, PairStudy]) -> None:
    save_charts(folder, _charts(studies))
