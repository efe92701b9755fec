"""t-SNE of one sentence's levels, against scikit-learn and openTSNE: one thread, float32."""

import numpy as np
import openTSNE
import peers
from harness import print_head, print_row, read_lines, text_parser, timed
from threadpoolctl import threadpool_limits

import sith


def open_tsne(points: np.ndarray) -> np.ndarray:
    return np.array(openTSNE.TSNE(perplexity=peers.perplexity(points), random_state=0).fit(points))


METHODS = {"SITH": sith.project, "scikit-learn": peers.scikit_learn_tsne, "openTSNE": open_tsne}


def all_levels(states: sith.States) -> np.ndarray:
    points = np.concatenate([*states.encoder, *states.decoder[1:]])
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def main() -> None:
    lines = read_lines(text_parser(__doc__, limit=60).parse_args())
    problems = [all_levels(states) for states in sith.capture(lines, progress=False)]
    rows: dict[str, list[tuple[float, float]]] = {name: [] for name in METHODS}
    with threadpool_limits(1):
        for method in METHODS.values():
            method(problems[0])
        for points in problems:
            affinities = peers.exact_affinities(points)
            for name, method in METHODS.items():
                seconds, plane = timed(method, points)
                rows[name].append((seconds, peers.divergence(affinities, plane)))

    means = {name: np.mean(pairs, axis=0) for name, pairs in rows.items()}
    print(
        f"{len(problems)} sentences of {np.mean([len(points) for points in problems]):.0f} points on average"
    )
    print_head("method", "ms a sentence", "times SITH's", "mean KL", "of scikit-learn's")
    for name, (seconds, kl) in means.items():
        share = kl / means["scikit-learn"][1]
        print_row(
            name, f"{1000 * seconds:.1f}", f"{seconds / means['SITH'][0]:.1f}", f"{kl:.4f}", f"{share:.3f}"
        )


if __name__ == "__main__":
    main()
