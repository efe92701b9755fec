"""How often the verdicts err, on synthetic states whose truth is known.

Every level is S_0 plus fresh noise. With a drift, each layer also moves one step in one direction.
"""

import argparse

import numpy as np
from harness import print_head, print_row
from scipy.stats import binomtest

import sith

LAYERS, WIDTH, NOISE = 6, 32, 0.5


def synthetic(sentences: int, drift: float, seed: int) -> list[sith.States]:
    """`drift` is the length of a step, as a share of the length of a token's noise."""
    random = np.random.default_rng([seed, sentences])
    steps = drift * NOISE * np.arange(LAYERS + 1)[:, None, None]
    states = []
    for tokens in random.integers(6, 20, sentences):
        levels = random.normal(size=(tokens, WIDTH)) + steps
        levels[1:] += NOISE * random.normal(size=levels[1:].shape)
        states.append(sith.States(encoder=levels.astype(np.float32)))
    return states


def share(hits: list[bool]) -> str:
    interval = binomtest(sum(hits), len(hits)).proportion_ci(method="wilson")
    return f"{np.mean(hits):.1%} ({interval.low:.1%} to {interval.high:.1%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400, help="of the first row; the others take fewer")
    runs = parser.parse_args().runs
    spaces = ["tsne", "pca", "full"]
    print_head(
        "drift", "sentences", "runs", "any trend reported", *(f"CIO rises, {space}" for space in spaces)
    )
    for drift, sentences, count in (
        (0, 30, runs),
        (0, 100, runs / 2),
        (0.03, 30, runs / 8),
        (0.1, 30, runs / 8),
        (0.3, 30, runs / 8),
    ):
        tables = [
            sith.measure(synthetic(sentences, drift, seed), space=spaces, seed=seed, progress=False).trends
            for seed in range(max(int(count), 1))
        ]
        found = [bool(table["verdict"].isin(["rises", "falls"]).any()) for table in tables]
        rises = np.mean([table.query("measure == 'cio'")["verdict"] == "rises" for table in tables], axis=0)
        print_row(drift, sentences, len(tables), share(found), *(f"{value:.1%}" for value in rises))


if __name__ == "__main__":
    main()
