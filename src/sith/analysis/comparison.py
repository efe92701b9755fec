"""The report that lays several analyses side by side."""

from collections.abc import Iterator, Sequence
from functools import partial

import pandas as pd

from sith.analysis.aligning import BY_PARENT, BY_SHARE, Lineup, Run, lineups
from sith.analysis.differences import paired_differences
from sith.analysis.findings import findings
from sith.analysis.headlines import curve_name
from sith.analysis.obstacles import Obstacle, obstacles
from sith.analysis.page import VIEW_SECTIONS, facts, model_name
from sith.analysis.settings import SPACES
from sith.errors import SithError
from sith.rendering.glossary import HULLS
from sith.rendering.overlays import differences_chart, overlay_chart, overview_chart
from sith.rendering.page import FIRM, LIMITED, WEAK, Figure, Finding, Page, Section, Trust
from sith.statistics import FEWEST_FOR_VERDICT
from sith.tables import rows_where
from sith.views import LABELS, lead_first
from sith.wording import counted, figure, listed

OVERLAY = "overlay"

_SMALL_DIFFERENCE = 0.02  # of the base's mean
_OWN = "Its own findings"
_FOR_DRAWING = ["panel", "axis", "last_place"]
_ALIGNMENTS = {
    BY_PARENT: "A pruned model's layers stand where they stood in its parent.",
    BY_SHARE: "Stacks of other depths are stretched to one length, and a layer is paired with the nearest.",
}


def _placed(table: pd.DataFrame, stacks: Sequence[Lineup]) -> pd.DataFrame:
    """With each layer's place on its panel's axis."""
    places = pd.DataFrame(
        (
            member.run.label,
            member.stack,
            layer,
            place,
            lineup.name,
            lineup.axis,
            max(one.places[-1] for one in lineup.members),
        )
        for lineup in stacks
        for member in lineup.members
        for layer, place in enumerate(member.places.tolist(), 1)
    ).set_axis(["run", "stack", "layer", "place", *_FOR_DRAWING], axis=1)
    return places.merge(table, on=["run", "stack", "layer"])


def _trust(row: pd.Series, found: Sequence[Obstacle]) -> Trust:
    if pd.isna(row["p"]):
        return Trust(WEAK, "No verdict", f"That needs {FEWEST_FOR_VERDICT} shared sentences.")
    if names := [obstacle.name for obstacle in found if obstacle.stack in (None, row["stack"])]:
        return Trust(LIMITED, "Not like for like", f"The runs have other {listed(names)}.")
    if not row["clear"]:
        return Trust(LIMITED, "Unclear", "A difference within the interval remains possible.")
    if abs(row["difference"]) < _SMALL_DIFFERENCE * row["base_mean"]:
        return Trust(LIMITED, "Very small", f"The difference is clear, but under {_SMALL_DIFFERENCE:.0%}.")
    return Trust(FIRM, "Firm", f"Paired over {counted(row['n'], 'sentence')}.")


def _figures_of(row: pd.Series) -> str:
    interval = f", 95% interval {figure(row['low'])} to {figure(row['high'])}" if pd.notna(row["low"]) else ""
    return (
        f"{row['view']} {LABELS[row['measure']]} at {row['stack']} layer {row['layer']} of {row['run']} "
        f"differs by {figure(row['difference'])} from the {figure(row['base_mean'])} at layer "
        f"{row['base_layer']} of {row['base']}{interval}."
    )


def _findings(rows: pd.DataFrame, found: Sequence[Obstacle]) -> Iterator[Finding]:
    """Of one stack of one run."""
    rows = rows.dropna(subset="difference")
    if len(offsets := rows_where(rows, view="cumulative", measure="cio")):
        last = offsets.iloc[-1]
        gist = (
            f"moves the sentence {'further' if last['difference'] > 0 else 'less far'} than"
            if last["clear"]
            else "does not clearly move the sentence further, or less far, than"
        )
        headline = f"In all, the {last['stack']} of {last['run']} {gist} that of {last['base']}."
        yield Finding(f"The {_figures_of(last)}", "difference-cumulative-cio", _trust(last, found), headline)
    if len(novelties := rows_where(rows, view="layerwise", measure="novelty", clear=True)):
        most = novelties.loc[novelties["difference"].abs().idxmax()]
        headline = (
            f"Layer by layer they differ most at {most['stack']} layer {most['layer']} of {most['run']}, "
            f"which changes the sentence {'more' if most['difference'] > 0 else 'less'} than layer "
            f"{most['base_layer']} of {most['base']}."
        )
        yield Finding(
            f"The {_figures_of(most)}", "difference-layerwise-novelty", _trust(most, found), headline
        )


def _side_by_side(runs: Sequence[Run]) -> pd.DataFrame:
    columns = {}
    for run in runs:
        settings, quality = run.manifest["settings"], run.manifest["quality"]
        column = {"Model": model_name(run.manifest)} | facts(run.manifest)
        column["Settings"] = ", ".join(
            f"{name} {settings[name]}" for name in ("normalize", "tokens", "scope")
        )
        if quality:
            column["BLEU, chrF"] = f"{quality['bleu']:.2f}, {quality['chrf']:.2f}"
        gists = [finding for finding in findings(run.manifest, run.tables) if finding.headline]
        column[_OWN] = " ".join(f"{gist.headline} ({gist.trust.label}.)" for gist in gists)
        columns[run.label] = column
    table = pd.DataFrame(columns).fillna("").sort_index(key=lambda names: names == _OWN, kind="stable")
    return table.reset_index(names="", allow_duplicates=True)


class Comparison:
    def __init__(self, runs: Sequence[Run]) -> None:
        self._runs, self._labels, self._lineups = runs, [run.label for run in runs], lineups(runs)
        self._spaces = [
            space for space in SPACES if all(space in run.manifest["settings"]["space"] for run in runs)
        ]
        if not self._spaces:
            own = listed(
                [f"{run.label} has {' and '.join(run.manifest['settings']['space'])}" for run in runs]
            )
            raise SithError(f"The runs share no space: {own}. Analyse them all with --space full.")
        self.differences = paired_differences(self._lineups)
        self._curves = _placed(
            pd.concat(run.tables["summary"].assign(run=run.label) for run in runs), self._lineups
        )
        couples = [(runs[0], other) for other in runs[1:]]
        couples += [
            (lineup.members[0].run, other.run) for lineup in self._lineups for other in lineup.members[1:]
        ]
        self._obstacles = {
            (base.label, other.label): obstacles(base, other) for base, other in dict.fromkeys(couples)
        }

    def _panels(self, view: str) -> Iterator[list[Figure]]:
        yield [
            Figure(
                curve_name(space, view, measure),
                partial(overlay_chart, rows, self._labels),
                rows.drop(columns=_FOR_DRAWING),
                {"Measure": LABELS[measure], "Space": LABELS[space]},
            )
            for space in lead_first(self._spaces)
            for measure, rows in rows_where(self._curves, space=space, view=view).groupby(
                "measure", sort=False
            )
        ]
        if len(self.differences):
            placed = _placed(rows_where(self.differences, view=view), self._lineups)
            yield [
                Figure(
                    curve_name("difference", view, measure),
                    partial(differences_chart, rows, self._labels),
                    rows.drop(columns=_FOR_DRAWING),
                    {"Measure": LABELS[measure]},
                )
                for measure, rows in placed.groupby("measure", sort=False)
            ]

    def page(self) -> Page:
        lead = lead_first(self._spaces)[0]
        found = [
            finding
            for (base, run, _), rows in self.differences.groupby(["base", "run", "stack"], sort=False)
            for finding in _findings(rows, self._obstacles[base, run])
        ]
        unpaired = Finding(
            "The runs can be compared only by their mean curves.",
            curve_name(lead, "cumulative", "cio"),
            Trust(WEAK, "Not paired", "The warnings say why."),
        )
        overview = rows_where(self._curves, space=lead)
        alignments = list(
            dict.fromkeys(_ALIGNMENTS[lineup.axis] for lineup in self._lineups if lineup.axis in _ALIGNMENTS)
        )
        return Page(
            "How do these runs differ?",
            listed(self._labels),
            {run.label: f"{model_name(run.manifest)}, {facts(run.manifest)['Layers']}" for run in self._runs},
            " ".join([HULLS, *alignments]),
            found or [unpaired],
            [obstacle.message for own in self._obstacles.values() for obstacle in own],
            [
                *(Section(**words, panels=list(self._panels(view))) for view, words in VIEW_SECTIONS.items()),
                Section(
                    "runs",
                    "The runs",
                    "Each folder's own report has its warnings and its hulls.",
                    table=_side_by_side(self._runs),
                ),
                Section(
                    "overview",
                    "In one figure",
                    "`sith report` with `--out figure.pdf` saves it too, as do `.svg` and `.png`.",
                    [
                        [
                            Figure(
                                OVERLAY,
                                partial(overview_chart, overview, self._labels),
                                overview.drop(columns=_FOR_DRAWING),
                            )
                        ]
                    ],
                ),
            ],
        )
