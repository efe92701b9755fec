"""Copy what a reproduction has finished into docs/results, without its models, analyses or text.

A copy of docs/results is itself a folder that `sith reproduce --epochs 4` carries on from.
"""

import argparse
import shutil
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("run", type=Path, help="the --out of `sith reproduce`")
parser.add_argument("--to", type=Path, default=Path(__file__).parents[1] / "docs" / "results")
arguments = parser.parse_args()

for pattern in (
    "manifest.json",
    "claims.csv",
    "evidence.csv",
    "*/*grid/manifest.json",
    "*/*grid/scores/*.parquet",
):
    for path in arguments.run.glob(pattern):
        copy = arguments.to / path.relative_to(arguments.run)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
for table in arguments.run.glob("*/*grid/grid.csv"):
    shutil.copy(table, arguments.to / f"{table.parent.name}-{table.parents[1].name}.csv")
