"""Means over sentences, and the tests on them: trends, rankings and controls."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from sith.analysis.ledger import Curves
from sith.statistics import clustered_p, estimate, mean_of, paired_p, slopes
from sith.views import MEASURES, RATIOS, VIEWS, first_ranked_layer, measures_in, pairs_of

RANKED_MEASURES = ("cio", "scar", "novelty")

Spaces = Mapping[str, Curves]


def _each_curve(spaces: Spaces, view: str) -> Iterator[tuple[dict[str, Any], np.ndarray]]:
    for space, curves in spaces.items():
        for stack, measure in product(curves.depths, measures_in(space)):
            yield {"space": space, "stack": stack, "measure": measure}, curves.of(view, stack, measure)


def summarise(spaces: Spaces, control: Curves, seed: int) -> pd.DataFrame:
    parts = []
    for space, curves in spaces.items():
        keys = [(space, *pair[:3], measure) for pair, measure in product(pairs_of(curves.depths), MEASURES)]
        means = estimate(curves.values.reshape(-1, len(keys)), seed)
        table = pd.DataFrame(keys, columns=["space", "view", "stack", "layer", "measure"]).assign(
            **means.columns(),
            control=mean_of(control.values.reshape(-1, len(keys))) if space == "full" else np.nan,
        )
        parts.append(table[table["measure"].isin(measures_in(space))])
    return pd.concat(parts, ignore_index=True)


def steps(spaces: Spaces, seed: int) -> pd.DataFrame:
    """How each cumulative curve changes from the layer below to this one."""
    keys, changes = [], []
    for key, curve in _each_curve(spaces, "cumulative"):
        keys += [key | {"layer": layer} for layer in range(2, curve.shape[1] + 1)]
        changes.append(np.diff(curve, axis=1))
    table = pd.DataFrame(keys, columns=["space", "stack", "layer", "measure"])
    return table.assign(**estimate(np.hstack(changes), seed).columns())


def trend_tests(spaces: Spaces, seed: int) -> pd.DataFrame:
    """The slope of each cumulative curve, taken sentence by sentence so that the interval is paired."""
    keys, curves = zip(*_each_curve(spaces, "cumulative"), strict=True)
    slope = estimate(np.column_stack([slopes(curve) for curve in curves]), seed)
    directions = [np.sign(mean_of(np.diff(curve, axis=1))) for curve in curves]
    monotonic = [len(signs) > 0 and abs(signs.sum()) == len(signs) for signs in directions]
    table = pd.DataFrame(keys).assign(**slope.columns(), p=slope.p, monotonic=np.array(monotonic, bool))
    return table.rename(columns={"mean": "slope"})


def ranking_tests(spaces: Spaces) -> pd.DataFrame:
    """The layers that change the hull most and least. A winner has to beat every other layer."""
    rows = []
    for key, curve in _each_curve(spaces, "layerwise"):
        first = first_ranked_layer(spaces[key["space"]].depths, key["stack"])
        means = mean_of(curve[:, first - 1 :])
        if key["measure"] not in RANKED_MEASURES or len(means) < 2 or np.isnan(means).any():
            continue
        by_change = first + np.argsort(means if key["measure"] in RATIOS else -means, kind="stable")
        for extreme, (layer, *others) in (("most", by_change), ("least", by_change[::-1])):
            p = paired_p(curve[:, [layer - 1]] - curve[:, np.array(others) - 1]).max()
            rows.append((*key.values(), extreme, layer, means[layer - first], others[0], p))
    return pd.DataFrame(
        rows, columns=["space", "stack", "measure", "changes", "layer", "mean", "runner_up", "p"]
    )


def control_tests(
    full: Curves | None, control: Curves, partners: Mapping[int, Mapping[str, int]]
) -> pd.DataFrame:
    """Each figure of the full space less its control. `p` allows for the number of layers in its curve."""
    rows = []
    for view, stack, measure in product(VIEWS, control.depths, MEASURES):
        if full is None:
            break
        own = full.of(view, stack, measure)
        gaps = own - control.of(view, stack, measure)
        # Sentences with one partner share its quirks, so they are not independent evidence.
        p = clustered_p(gaps, np.array([partners[line][stack] for line in full.lines.tolist()]))
        n = np.isfinite(gaps).sum(axis=0)
        columns = zip(mean_of(own), mean_of(gaps), n, np.minimum(p * gaps.shape[1], 1.0), strict=True)
        rows += [(view, stack, layer, measure, *values) for layer, values in enumerate(columns, 1)]
    return pd.DataFrame(rows, columns=["view", "stack", "layer", "measure", "mean", "difference", "n", "p"])
