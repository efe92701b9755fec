"""The paper's measures as one would write them with libraries. It imports nothing of SITH."""

import numpy as np
import shapely
from scipy.spatial.distance import pdist
from sklearn.manifold import TSNE, _t_sne
from sklearn.metrics import pairwise_distances


def perplexity(points: np.ndarray) -> float:
    return min(30.0, (len(points) - 1) / 3)


def scikit_learn_tsne(points: np.ndarray, seed: int = 0, start: str = "pca") -> np.ndarray:
    return TSNE(perplexity=perplexity(points), init=start, random_state=seed).fit_transform(points)


def exact_affinities(points: np.ndarray) -> np.ndarray:
    """P over all pairs, condensed."""
    return _t_sne._joint_probabilities(pairwise_distances(points, squared=True), perplexity(points), 0)


def divergence(affinities: np.ndarray, plane: np.ndarray) -> float:
    """KL(P || Q). Each library reports it against its own approximate P, so those figures do not compare."""
    closeness = 1 / (1 + pdist(plane.astype(np.float64), "sqeuclidean"))
    return float(2 * affinities @ np.log(affinities * 2 * closeness.sum() / closeness))


def hulls_of(points: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Of sets that follow one another in `points`. Lines are far quicker to build than multipoints."""
    doubled = np.repeat(counts == 1, counts) + 1  # A line needs two points.
    owners = np.repeat(np.arange(len(counts)), counts)
    return shapely.convex_hull(shapely.linestrings(points.repeat(doubled, 0), indices=owners.repeat(doubled)))


def _sizes(shapes: np.ndarray) -> np.ndarray:
    """Diameter, perimeter and area. Shapely has no diameter, so NumPy takes it from the vertices."""
    vertices, owners = shapely.get_coordinates(shapes, return_index=True)
    counts = np.bincount(owners, minlength=len(shapes))
    starts = counts.cumsum() - counts
    places = starts[:, None] + np.minimum(np.arange(max(counts.max(), 1)), counts[:, None] - 1)
    x, y = np.vstack([vertices, [0, 0]])[places].transpose(2, 0, 1)
    first, second = np.triu_indices(x.shape[1])
    squares = (x[:, first] - x[:, second]) ** 2 + (y[:, first] - y[:, second]) ** 2
    area = shapely.area(shapes)
    perimeter = shapely.length(shapes) * np.where(area > 0, 1, 2)
    return np.column_stack([np.sqrt(squares.max(axis=1)), perimeter, area])


def shapely_measures(reference: np.ndarray, other: np.ndarray) -> np.ndarray:
    """CIO, SCDR, SCPR and SCAR for two arrays of hulls."""
    offsets = shapely.distance(shapely.centroid(reference), shapely.centroid(other))
    with np.errstate(invalid="ignore"):
        return np.column_stack([offsets, _sizes(shapely.intersection(reference, other)) / _sizes(reference)])


def paper_pairs(encoder: int, decoder: int) -> list[tuple[str, str, int, int, int]]:
    """View, stack, layer, and the places of the reference and the other level in S_0..S_E, NL_1..NL_D."""
    stacks = (("encoder", 0, encoder), ("decoder", encoder, decoder))
    layers = [(stack, base, layer) for stack, base, depth in stacks for layer in range(1, depth + 1)]
    return [("cumulative", stack, layer, base, base + layer) for stack, base, layer in layers] + [
        ("layerwise", stack, layer, base + layer, base + layer - 1) for stack, base, layer in layers
    ]


def plane_measures(plane: np.ndarray, counts: np.ndarray, encoder: int) -> np.ndarray:
    """Of one sentence's projected levels, in the order of `paper_pairs`."""
    hulls = hulls_of(plane.astype(np.float64), counts)
    places = np.array([pair[3:] for pair in paper_pairs(encoder, len(counts) - 1 - encoder)])
    return shapely_measures(*hulls[places.T])
