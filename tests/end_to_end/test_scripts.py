"""The example and the benchmarks, at a small size. Nothing here is timed."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import torch

ROOT = Path(__file__).parents[2]
EXAMPLE = str(ROOT / "examples" / "own_transformer.py")


def test_the_example_measures_its_own_transformer(monkeypatch):
    monkeypatch.setattr(sys, "argv", [EXAMPLE])
    example = runpy.run_path(EXAMPLE, run_name="__main__")
    assert example["result"].manifest["depths"] == {"encoder": 3, "decoder": 3}
    assert example["result"].manifest["counts"]["measured"] == 60

    model, source = example["model"], example["sources"][0]
    states = example["capture"](model, source, example["leads"][0])
    with torch.no_grad():
        level = (model.tokens(source) + model.positions.weight)[None]
        for layer, recorded in zip(model.transformer.encoder.layers, states.encoder[1:], strict=True):
            level = layer(level)
            torch.testing.assert_close(torch.from_numpy(recorded), level[0], atol=1e-4, rtol=1e-4)


def table_of(script, *arguments):
    done = subprocess.run(
        [sys.executable, ROOT / "benchmarks" / script, *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    rows = [line.strip("| ").split(" | ") for line in done.stdout.splitlines() if line.startswith("| ")]
    return {name: cells for name, *cells in rows[1:]}


def test_the_hull_benchmark_compares_equal_answers():
    assert float(table_of("hulls.py", "--pairs", "300")["Shapely"][-1]) < 1e-9


@pytest.mark.real_model
def test_the_tsne_benchmark_compares_like_quality():
    assert float(table_of("tsne.py", "--limit", "3")["SITH"][-1]) < 1.1


def test_the_calibration_finds_its_larger_drifts():
    rows = table_of("calibration.py", "--runs", "1")
    assert rows["0.1"][-1] == rows["0.3"][-1] == "100.0%"
