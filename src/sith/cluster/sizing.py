"""How many workers a cluster gets, and what each takes."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple


class Seats(NamedTuple):
    workers: int
    cpus: int  # of each
    gpus: int


def seats_for(
    nodes: Sequence[Mapping[str, float]], device: Any, workers: int | None, per_core: bool
) -> Seats:
    """`nodes` are their resources. By default a worker takes a GPU, or else a core or a whole node."""
    gpu_nodes = [node for node in nodes if node.get("GPU", 0) >= 1 and str(device) != "cpu"]
    if gpu_nodes:
        gpus = int(min(node["GPU"] for node in gpu_nodes)) if device == "auto" else 1
        room = [(int(node["GPU"]) // gpus, int(node.get("CPU", 0))) for node in gpu_nodes]
        return Seats(
            workers or sum(count for count, _ in room), min(cores // count for count, cores in room), gpus
        )
    # A cluster that scales itself may have no node with a core yet.
    sizes = [int(node["CPU"]) for node in nodes if node.get("CPU", 0) >= 1] or [1]

    def fitting(cpus: int) -> int:
        return sum(size // cpus for size in sizes)

    if workers is None:
        cpus = 1 if per_core else min(sizes)
        return Seats(fitting(cpus), cpus, 0)
    return Seats(
        workers, max((cpus for cpus in range(1, max(sizes) + 1) if fitting(cpus) >= workers), default=1), 0
    )
