"""A shared grid's estimates against the separately trained grid, from two finished folders."""

import argparse
from pathlib import Path

from harness import print_head, print_row

from sith.study.cells import DEPTH_COLUMNS, grid_table, read_scores
from sith.study.choice import choose
from sith.training.plan import depth_name

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("separate", type=Path)
parser.add_argument("shared", type=Path)
arguments = parser.parse_args()

scores = [read_scores(folder) for folder in (arguments.separate, arguments.shared)]
separate, shared = (choose(cells) for cells in scores)
truth, estimates = (choice.depths.set_index(DEPTH_COLUMNS) for choice in (separate, shared))
seconds = [grid_table(cells).drop_duplicates(DEPTH_COLUMNS)["train_seconds"] for cells in scores]

print_head("figure", "validation", "test")
errors = (estimates - truth.astype(float))[["valid_bleu", "bleu"]].astype(float)
print_row("share of the training time", *[f"{seconds[1].iloc[0] / seconds[0].sum():.3f}"] * 2)
print_row("mean absolute error", *(f"{value:.2f}" for value in errors.abs().mean()))
print_row("mean error", *(f"{value:+.2f}" for value in errors.mean()))
for column in DEPTH_COLUMNS:
    for layers, means in errors.groupby(column).mean().iterrows():
        print_row(f"mean error, {column.replace('_', ' ')} {layers}", *(f"{value:+.2f}" for value in means))
for name, depth in (
    ("shared choice", shared.chosen),
    ("shared best", shared.best),
    ("separate choice", separate.chosen),
):
    gaps = (truth.loc[depth, column] - truth.loc[separate.best, column] for column in errors)
    print_row(
        f"{name} {depth_name(depth)} against the best, {depth_name(separate.best)}",
        *(f"{gap:+.2f}" for gap in gaps),
    )
