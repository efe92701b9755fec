"""Planar hulls in exact fractions, by other algorithms than SITH's: gift wrapping and clipping."""

import math
from fractions import Fraction


def _turn(a, b, c):
    return (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])


def _squared(a, b):
    return (a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2


def _edges(polygon):
    return list(zip(polygon, polygon[1:] + polygon[:1], strict=True))


def hull(points):
    points = sorted({(Fraction(x), Fraction(y)) for x, y in points})
    vertices = points[:1]
    while len(points) > 1:
        here = best = vertices[-1]
        for point in points:
            side = _turn(here, best, point)
            if side < 0 or (side == 0 and _squared(here, point) > _squared(here, best)):
                best = point
        if best == vertices[0]:
            break
        vertices.append(best)
    return vertices


def _half_planes(polygon):
    """Directed lines with the polygon on their left. Its bounding box closes off a segment or a point."""
    xs, ys = zip(*polygon, strict=True)
    box = [
        ((0, min(ys)), (1, min(ys))),
        ((max(xs), 0), (max(xs), 1)),
        ((1, max(ys)), (0, max(ys))),
        ((min(xs), 1), (min(xs), 0)),
    ]
    return box + _edges(polygon)


def overlap(first, second):
    for start, end in _half_planes(second):
        kept = []
        for a, b in _edges(first):
            a_side, b_side = _turn(start, end, a), _turn(start, end, b)
            if a_side >= 0:
                kept.append(a)
            if a_side * b_side < 0:
                share = a_side / (a_side - b_side)
                kept.append((a[0] + share * (b[0] - a[0]), a[1] + share * (b[1] - a[1])))
        first = kept
    return hull(first)


def sizes(polygon):
    diameter = math.sqrt(max((_squared(a, b) for a in polygon for b in polygon), default=0))
    perimeter = sum(math.sqrt(_squared(a, b)) for a, b in _edges(polygon))
    return diameter, perimeter, sum(_turn((0, 0), a, b) for a, b in _edges(polygon)) / 2


def centroid(polygon):
    area = sizes(polygon)[2]
    if area == 0:
        return [sum(point[axis] for point in polygon) / len(polygon) for axis in (0, 1)]
    return [
        sum((a[axis] + b[axis]) * _turn((0, 0), a, b) for a, b in _edges(polygon)) / (6 * area)
        for axis in (0, 1)
    ]


def measures(reference, other):
    """CIO, SCDR, SCPR and SCAR."""
    reference, other = hull(reference), hull(other)
    parts = zip(sizes(overlap(reference, other)), sizes(reference), strict=True)
    offset = math.sqrt(_squared(centroid(reference), centroid(other)))
    return [offset, *(float(part / whole) if whole else math.nan for part, whole in parts)]
