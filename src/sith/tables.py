"""Picking rows from a result's tables."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

Tables = Mapping[str, pd.DataFrame]  # by the stem of their file's name


def rows_where(table: pd.DataFrame, **wanted: object) -> pd.DataFrame:
    return table[
        np.logical_and.reduce([table[column].to_numpy() == value for column, value in wanted.items()])
    ]


def yardstick_curve(yardsticks: pd.DataFrame, view: str, stack: str, measure: str) -> pd.DataFrame:
    """By `layer`: its output against the stack's input, or layerwise against its own input."""
    rows = rows_where(yardsticks, stack=stack, measure=measure)
    return rows[rows["x_level"] == (0 if view == "cumulative" else rows["y_level"] - 1)].rename(
        columns={"y_level": "layer"}
    )
