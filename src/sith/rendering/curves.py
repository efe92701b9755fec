"""The measures layer by layer, with their bands and controls."""

from collections.abc import Mapping
from typing import Any

import altair as alt
import pandas as pd

from sith.rendering.style import GREY, STACK_COLOURS, Chart, chart_of, finished, panel_title
from sith.tables import Tables, rows_where, yardstick_curve
from sith.views import (
    EQUALS_CONTROL,
    LABELS,
    RATIOS,
    Depths,
    first_ranked_layer,
    level_name,
    measures_in,
    origin,
    trend_name,
)
from sith.wording import counted, ranges

_WIDTH, _DEEP_WIDTH, _HEIGHT = 150, 220, 125
_MOST_MARKED_LAYERS = 32
_MOST_TICKS = 8
_QUESTIONS = {"cumulative": "What stacking does", "layerwise": "What each layer adds"}


def _ticks(depth: int) -> list[int]:
    step = next(step for step in (1, 2, 5, 10, 20, 50, 100, depth) if depth <= step * _MOST_TICKS)
    return sorted({1, *range(step, depth + 1, step)})


def _curve(rows: pd.DataFrame, stack: str, ratio: bool, title: Any) -> Chart:
    """`rows` has `layer`, `mean`, `low` and `high`, and may have `control`."""
    depth, colour = int(rows["layer"].max()), STACK_COLOURS[stack]
    marked = depth <= _MOST_MARKED_LAYERS
    x = alt.X(
        "layer:Q",
        title=f"{stack} layer",
        scale=alt.Scale(domain=[1, depth], nice=False, padding=7),
        axis=alt.Axis(values=_ticks(depth), format="d", grid=False, labelOverlap=False),
    )
    # Ratios keep their whole range and distances their zero, so that a flat curve looks flat.
    scale = alt.Scale(domain=[0, 1]) if ratio else alt.Scale(zero=True, nice=5)

    def y(column: str) -> Any:
        return alt.Y(f"{column}:Q", title=None, scale=scale, axis=alt.Axis(tickCount=5))

    base = chart_of(rows.filter(["layer", "mean", "low", "high", "control"])).encode(x=x)
    layers = [base.mark_area(color=colour, opacity=0.25, clip=True).encode(y=y("low"), y2="high:Q")]
    if "control" in rows and rows["control"].notna().any():
        point = {"color": GREY, "size": 18} if depth == 1 else False
        layers.append(
            base.mark_line(color=GREY, strokeDash=[4, 3], strokeWidth=1.3, point=point).encode(y=y("control"))
        )
    point = {"color": colour, "size": 22 if depth <= 12 else 10} if marked else False
    layers.append(base.mark_line(color=colour, strokeWidth=1.5, point=point).encode(y=y("mean")))
    return alt.layer(*layers, title=title, width=_WIDTH if depth <= 16 else _DEEP_WIDTH, height=_HEIGHT)


def _verdicts(tables: Tables, space: str, view: str, stack: str, measure: str) -> list[str]:
    """Two lines: what the curve shows, and how far to trust it."""
    key = {"stack": stack, "measure": measure}
    if view == "cumulative":
        trend = rows_where(tables["trends"], space=space, **key).iloc[0]
        shown = trend["verdict"] + ("; spaces disagree" if trend["spaces"] == "disagree" else "")
    else:
        clear = rows_where(tables["rankings"], space=space, clear=True, **key)
        shown = ", ".join(f"{row.changes} change at {row.layer}" for row in clear.itertuples()).replace(
            "least change", "least", len(clear) - 1
        )
    trust = ""
    if space == "full":
        checks = rows_where(tables["control_checks"], view=view, **key)
        equal = rows_where(checks, verdict=EQUALS_CONTROL)["layer"].tolist()
        if equal:
            where = f"at {ranges(equal)}" if len(ranges(equal)) < 14 else f"at {len(equal)} layers"
            trust = EQUALS_CONTROL if len(equal) == len(checks) else f"{EQUALS_CONTROL} {where}"
    elif space == "tsne":
        repeat = rows_where(tables["stability"], view=view, **key)["correlation"].dropna()
        trust = "".join(f"rerun correlates {value:.2f}" for value in repeat)
    return [line or " " for line in sorted([shown, trust], key=lambda line: not line)]


def _row_title(depths: Depths, view: str, stack: str) -> str:
    start = level_name(depths, origin(depths, stack))
    if view == "cumulative":
        return f"{stack.title()}: each level against {start} ({trend_name(depths, stack)})"
    aside = (
        f" (layer 1 is against {start}, in the other stack, and is not ranked)"
        if first_ranked_layer(depths, stack) > 1
        else ""
    )
    return f"{stack.title()}: each layer's output against its input{aside}"


def _method_note(manifest: Mapping[str, Any]) -> str:
    model, counts = manifest["settings"].get("model"), manifest["counts"]
    capped = (
        f" Long texts are sampled to {manifest['method']['token_cap']} tokens." if counts["capped"] else ""
    )
    return (
        f"{f'{model}. ' if model else ''}Means of {counted(counts['measured'], 'sentence')}, with 95% "
        f"bands.{capped}"
    )


def _stacked(rows: dict[str, list[Chart]]) -> Chart:
    titled = [
        alt.hconcat(*panels, spacing=16, title=alt.Title(title, fontSize=13, anchor="start", offset=8))
        for title, panels in rows.items()
    ]
    return alt.vconcat(*titled, spacing=22)


def curves_chart(manifest: Mapping[str, Any], tables: Tables, space: str, view: str) -> Chart:
    depths = manifest["depths"]
    rows = {
        _row_title(depths, view, stack): [
            _curve(
                rows_where(tables["summary"], space=space, view=view, stack=stack, measure=measure),
                stack,
                measure in RATIOS,
                panel_title(LABELS[measure], _verdicts(tables, space, view, stack, measure)),
            )
            for measure in measures_in(space)
        ]
        for stack in depths
    }
    control = (
        " Dashed: the control, with Y from another sentence."
        if len(tables["partners"]) and space == "full"
        else ""
    )
    key = (
        "CIO: how far the hull's centre moves. SCDR, SCPR, SCAR: the share of its diameter, perimeter and "
        "area that overlaps."
    )
    notes = [
        _method_note(manifest) + control,
        key + (" Novelty: how far points land outside it." if space == "full" else ""),
    ]
    return finished(_stacked(rows), f"{_QUESTIONS[view]}, in the {LABELS[space]}", notes)


def yardsticks_chart(manifest: Mapping[str, Any], tables: Tables, space: str) -> Chart:
    depths, rows = manifest["depths"], {}
    for stack in depths:
        hulls = rows_where(tables["summary"], space=space, view="layerwise", stack=stack).drop(
            columns="control"
        )
        hulls = hulls.copy()
        hulls.loc[hulls["layer"] < first_ranked_layer(depths, stack), ["mean", "low", "high"]] = float("nan")
        cka, influence = (
            yardstick_curve(tables["yardsticks"], "layerwise", stack, name)
            for name in ("cka", "block_influence")
        )
        curves = {
            f"{LABELS[name]} ({LABELS[space]})": rows_where(hulls, measure=name)
            for name in ("cio", "novelty")
            if name in measures_in(space)
        } | {
            "1 - CKA": cka.assign(mean=1 - cka["mean"], low=1 - cka["high"], high=1 - cka["low"]),
            LABELS["block_influence"]: influence,
        }
        rows[stack.title()] = [
            _curve(curve, stack, ratio=False, title=panel_title(name)) for name, curve in curves.items()
        ]
    notes = [_method_note(manifest), "Each layer's output against its input; higher means more change."]
    if len(depths) == 2:
        notes[-1] += " The hulls' decoder layer 1 compares two stacks, and is left out."
    return finished(_stacked(rows), "Hull measures beside CKA and Block Influence", notes)
