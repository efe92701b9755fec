"""Running jobs on as many workers as the machine, or the cluster, has room for."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import NamedTuple

from sith.cluster.connecting import connected
from sith.execution import free_memory, usable_cores
from sith.processes import in_processes
from sith.rendering.progress import progress_bar
from sith.study.cells import Scores
from sith.study.jobs import Job, run_job
from sith.study.travelling import on_ray
from sith.training.folder import TRAINING
from sith.training.plan import Depth

_BYTES_FOR_A_WORKER = 2 << 30

Outcomes = Generator[tuple[Job, Scores | BaseException | None], None, None]


def relative_cost(depth: Depth) -> int:
    """Of a step, by its multiplications. The output layer is counted as in the small preset."""
    return 8 + 2 * depth[0] + 3 * depth[1]


def default_workers(device: str | None) -> int:
    """Models this small use one core far better than several, so each core gets cells of its own."""
    from sith.models.loading import usable_device  # Only now, so that mistakes are told without waiting.

    if usable_device(device).type != "cpu":
        return 1
    return max(1, min(usable_cores(), (free_memory() or 8 << 30) // _BYTES_FOR_A_WORKER))


class Trainers(NamedTuple):
    size: int
    cores: int  # Jobs that run at once share them out, and each gets at least one.
    # It takes the jobs, and a function to call while waiting.
    run: Callable[[Sequence[Job], Callable[[], None]], Outcomes]

    def at_once(self, jobs: int) -> int:
        return max(1, min(self.size, jobs))


def _here(workers: int, jobs: Sequence[Job], meanwhile: Callable[[], None]) -> Outcomes:
    workers = max(1, min(workers, len(jobs)))
    return in_processes(run_job, jobs, workers, max(1, usable_cores() // workers), meanwhile)


@contextmanager
def trainers_for(
    ray: str | None, workers: int | None, device: str | None, progress: bool
) -> Iterator[Trainers]:
    if ray is None:
        room = default_workers(device)  # It checks the device too.
        yield Trainers(workers or room, usable_cores(), partial(_here, workers or room))
        return
    with connected(ray):
        from sith.cluster.actors import hired

        with hired(nullcontext, device, workers, _BYTES_FOR_A_WORKER, progress) as crew:
            yield Trainers(crew.size, 1, partial(on_ray, crew))


def epochs_done(model: Path) -> int:
    return len((TRAINING.manifest_in(model) or {}).get("history", []))


def run_jobs(jobs: Sequence[Job], workers: Trainers, progress: bool) -> Outcomes:
    """Progress goes by the epochs that the workers have saved, or by jobs if none needs training."""
    unsaved = {job.folder: list(range(epochs_done(job.folder), job.plan.preset.epochs)) for job in jobs}
    sizes = {
        (job.folder, epoch): relative_cost(job.plan.depth) for job in jobs for epoch in unsaved[job.folder]
    }
    step, unit = ("Training", "epochs") if sizes else ("Scoring", "cells")
    at_once = workers.at_once(len(jobs))
    with progress_bar(step, sizes or dict.fromkeys(range(len(jobs)), 1), progress, unit, at_once) as done:

        def count_epochs() -> None:
            for folder, epochs in unsaved.items():
                while epochs and epochs[0] < epochs_done(folder):
                    done((folder, epochs.pop(0)))

        with closing(workers.run(jobs, count_epochs)) as outcomes:
            for number, outcome in enumerate(outcomes):
                yield outcome
                if not sizes:
                    done(number)
