"""SITH: what each layer of a Transformer does to meaning, measured with convex hulls."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sith.errors import KeptFileWarning, SithError

if TYPE_CHECKING:
    from sith.analysis.measuring import measure
    from sith.analysis.pipeline import analyze, capture
    from sith.analysis.result import Result, load
    from sith.depth.advice import advise
    from sith.depth.pruning import prune
    from sith.geometry.comparison import compare
    from sith.geometry.projection import project
    from sith.reporting import report
    from sith.states import States
    from sith.study.grid import grid
    from sith.study.reproduction import reproduce
    from sith.training.pipeline import train

__all__ = [
    "KeptFileWarning",
    "Result",
    "SithError",
    "States",
    "advise",
    "analyze",
    "capture",
    "compare",
    "grid",
    "load",
    "measure",
    "project",
    "prune",
    "report",
    "reproduce",
    "train",
]

# Imported on first use, so that `import sith` and `sith --help` are instant.
_HOMES = {
    "Result": "sith.analysis.result",
    "States": "sith.states",
    "advise": "sith.depth.advice",
    "analyze": "sith.analysis.pipeline",
    "capture": "sith.analysis.pipeline",
    "compare": "sith.geometry.comparison",
    "grid": "sith.study.grid",
    "load": "sith.analysis.result",
    "measure": "sith.analysis.measuring",
    "project": "sith.geometry.projection",
    "prune": "sith.depth.pruning",
    "report": "sith.reporting",
    "reproduce": "sith.study.reproduction",
    "train": "sith.training.pipeline",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("sith-hull")
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'sith' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
