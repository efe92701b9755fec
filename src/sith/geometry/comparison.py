"""`sith.compare`: the measures for two bare arrays."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from sith.errors import SithError, check_choice
from sith.geometry.coverage import measure_pairs
from sith.geometry.points import as_points


@dataclass(frozen=True)
class Comparison:
    """How two hulls differ. A value that is undefined is NaN."""

    cio: float  # distance between the centroids, in the points' units
    scdr: float  # diameter of the overlap / diameter of the reference hull
    scpr: float  # the same for perimeters
    scar: float  # the same for areas
    novelty: float  # NaN in the plane


def compare(x: Any, y: Any, relative_to: str = "y") -> Comparison:
    """Compare the hull of the original points `x` (n, 2) with that of the transformed points `y` (m, 2).

    The points are used as given. The ratios divide by the hull that `relative_to` names, "x" or "y".

    >>> compare([(0, 0), (2, 0), (2, 2), (0, 2)], [(1, 0), (3, 0), (3, 2), (1, 2)]).scar
    0.5
    >>> compare([(0, 0), (2, 0), (2, 2)], []).scar
    nan
    """
    check_choice("relative_to", relative_to, ("x", "y"))
    x, y = as_points(x, "x"), as_points(y, "y")
    if x.shape[1] != 2 or y.shape[1] != 2:
        raise SithError(
            f"x has {x.shape[1]} dimensions and y has {y.shape[1]}, but hulls are compared in the plane. "
            "Stack both, pass them through sith.project together, and compare the two parts."
        )
    points = np.concatenate([x, y])
    # A power of two rescales without rounding, and keeps products from overflowing or vanishing.
    exponent = math.frexp(np.abs(points).max(initial=0.0))[1]
    pair = (0, 1) if relative_to == "x" else (1, 0)
    offset, *ratios = measure_pairs(np.ldexp(points, -exponent), np.array([len(x), len(y)]), np.array([pair]))[0]
    scdr, scpr, scar = map(float, ratios)
    return Comparison(math.ldexp(offset, exponent), scdr, scpr, scar, novelty=math.nan)
