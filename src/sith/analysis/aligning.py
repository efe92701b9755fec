"""Which stacks and layers of several runs stand for each other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sith.tables import Tables
from sith.views import origin

SAME_DEPTH, BY_PARENT, BY_SHARE = "layer", "layer of the uncut model", "share of the stack's depth"


@dataclass(frozen=True, eq=False)
class Run:
    label: str
    manifest: Mapping[str, Any]
    tables: Tables


@dataclass(frozen=True, eq=False)
class Member:
    run: Run
    stack: str
    places: np.ndarray  # of its layers, on the axis that all members share


@dataclass(frozen=True)
class Lineup:
    """Stacks that are measured alike: from their own input, or from an encoder's output."""

    name: str
    axis: str
    members: list[Member]


def _root(manifest: Mapping[str, Any]) -> Mapping[str, Any]:
    """The model that a run's model was cut from, or else that model itself."""
    return manifest["cut_from"] or {
        "model": manifest["settings"].get("model"),
        "weights": manifest["fingerprints"].get("weights"),
        "depths": manifest["depths"],
        "layers": {stack: range(1, depth + 1) for stack, depth in manifest["depths"].items()},
    }


def _are_kin(runs: Sequence[Run]) -> bool:
    """By name too, since `prune` loads a model's head and `analyze` may not, so fingerprints can differ."""
    first, *others = (_root(run.manifest) for run in runs)
    return any(run.manifest["cut_from"] for run in runs) and all(
        root["depths"] == first["depths"] and any(root[key] == first[key] for key in ("weights", "model"))
        for root in others
    )


def _lineup(stacks: Sequence[tuple[Run, str]]) -> Lineup:
    depths = [run.manifest["depths"][stack] for run, stack in stacks]
    if _are_kin([run for run, _ in stacks]):
        axis, places = BY_PARENT, [np.array(_root(run.manifest)["layers"][stack]) for run, stack in stacks]
    elif len(set(depths)) == 1:
        axis, places = SAME_DEPTH, [np.arange(1, depth + 1) for depth in depths]
    else:
        axis, places = BY_SHARE, [np.arange(1, depth + 1) / depth for depth in depths]
    name = " / ".join(dict.fromkeys(stack for _, stack in stacks))
    return Lineup(name, axis, [Member(*stack, own) for stack, own in zip(stacks, places, strict=True)])


def lineups(runs: Sequence[Run]) -> list[Lineup]:
    groups: dict[bool, list[tuple[Run, str]]] = {}
    for run in runs:
        for stack in run.manifest["depths"]:
            groups.setdefault(origin(run.manifest["depths"], stack).stack == stack, []).append((run, stack))
    return [_lineup(stacks) for stacks in groups.values()]


def counterparts(base: Member, other: Member) -> tuple[np.ndarray, np.ndarray]:
    """Indices of layers, two by two: each of the shallower stack, with the nearest of the deeper."""
    gaps = np.abs(base.places[:, None] - other.places).round(9)
    if len(other.places) <= len(base.places):
        return gaps.argmin(axis=0), np.arange(len(other.places))
    return np.arange(len(base.places)), gaps.argmin(axis=1)
