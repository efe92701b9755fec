"""A crew of Ray actors. Ray places them, restarts those that die, and retries their jobs."""

import os
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from importlib.metadata import version
from typing import Any

import ray

from sith.cluster.sizing import Seats, seats_for
from sith.crew import Job, Outcome
from sith.errors import SithError, first_line
from sith.rendering.progress import tell
from sith.wording import counted

Opener = Callable[[], AbstractContextManager[Any]]

_RETRIES = 3
_SECONDS_BETWEEN_LOOKS = 0.5
_SECONDS_TO_KEEP_IDLE = 5
_SECONDS_TO_WAIT_SILENTLY = 120
_INSTALL = "Install the same sith-hull on every node."


class _Hand:
    def __init__(self, opener: Opener, release: str, threads: int) -> None:
        os.environ.update(OMP_NUM_THREADS=str(threads), RAYON_NUM_THREADS=str(threads))
        self._opener, self._release, self._stack = opener, release, ExitStack()
        self._tools: list[Any] = []

    def do(self, work: Callable[[Any, Any], Any] | None, job: Any) -> Any:
        """The tool is opened here, since a restarted actor is sent nothing but its job."""
        try:
            if (own := version("sith-hull")) != self._release:
                raise SithError(f"A Ray worker has SITH {own}, and this is {self._release}. {_INSTALL}")
            self._tools = self._tools or [self._stack.enter_context(self._opener())]
            return work and work(self._tools[0], job)
        except SithError as error:  # Raised, it would get Ray's traceback in its message.
            return error


def _outcome(reference: Any) -> Any:
    try:
        return ray.get(reference)
    except (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError):
        return SithError(
            f"A Ray worker died {_RETRIES + 1} times over one job, perhaps for want of memory. Give fewer "
            "--workers, and run the same command again."
        )
    except ray.exceptions.RayTaskError as error:
        return error.cause
    except ray.exceptions.RayError as error:
        return SithError(
            f"Ray failed ({first_line(error)}). Check the cluster, and run the same command again."
        )


class RayCrew:
    is_here = False

    def __init__(self, opener: Opener, seats: Seats, progress: bool) -> None:
        self.seats, self._opener, self._progress = seats, opener, progress
        self._idle: list[Any] = []
        self._joining: dict[Any, Any] = {}  # by the reference that says that it is ready

    def _hire(self) -> None:
        hands: Any = ray.remote(
            num_cpus=self.seats.cpus,
            num_gpus=self.seats.gpus,
            max_restarts=-1,
            max_task_retries=_RETRIES,
            scheduling_strategy="SPREAD",
        )(_Hand)
        for _ in range(self.seats.workers - len(self._idle) - len(self._joining)):
            hand = hands.remote(self._opener, version("sith-hull"), max(self.seats.cpus, 1))
            self._joining[hand.do.remote(None, None)] = hand

    def _welcome(self, reference: Any) -> None:
        self._idle.append(self._joining.pop(reference))
        if isinstance(error := _outcome(reference), SithError):
            raise error
        if error:
            raise SithError(f"A Ray worker could not start ({first_line(error)}). {_INSTALL}")

    def dismiss(self) -> None:
        """All that are not at a job."""
        for hand in [*self._idle, *self._joining.values()]:
            ray.kill(hand)
        self._idle, self._joining = [], {}

    def attempts(
        self, work: Callable[[Any, Job], Outcome], jobs: Iterable[Job], meanwhile: Callable[[], None]
    ) -> Generator[tuple[Job, Outcome | BaseException], None, None]:
        """Like `map`, but a job that fails yields its error. `meanwhile` is called while waiting."""
        self._hire()
        waiting, shared, last_news = ([job] for job in jobs), ray.put(work), time.monotonic()
        upcoming = next(waiting, None)
        running: dict[Any, tuple[Job, Any]] = {}
        try:
            while upcoming or running:
                while upcoming and self._idle:
                    hand = self._idle.pop()
                    running[hand.do.remote(shared, upcoming[0])] = upcoming[0], hand
                    upcoming = next(waiting, None)
                ended, _ = ray.wait([*running, *self._joining], timeout=_SECONDS_BETWEEN_LOOKS)
                meanwhile()
                silence = time.monotonic() - last_news
                if ended and ended[0] in running:
                    job, hand = running.pop(ended[0])
                    self._idle.append(hand)
                    yield job, _outcome(ended[0])
                elif ended:
                    self._welcome(ended[0])
                elif not upcoming and silence > _SECONDS_TO_KEEP_IDLE:
                    self.dismiss()  # A worker whose node died may be waiting for their room.
                elif not running and silence > _SECONDS_TO_WAIT_SILENTLY:
                    tell("No worker is ready yet. `ray status` says if the cluster has room.", self._progress)
                else:
                    continue
                last_news = time.monotonic()
        finally:
            for _, hand in running.values():
                ray.kill(hand)

    def map(
        self, work: Callable[[Any, Job], Outcome], jobs: Iterable[Job]
    ) -> Generator[tuple[Job, Outcome], None, None]:
        with closing(self.attempts(work, jobs, lambda: None)) as outcomes:
            for job, outcome in outcomes:
                if isinstance(outcome, BaseException):
                    raise outcome
                yield job, outcome


@contextmanager
def hired(
    opener: Opener, device: Any, workers: int | None, per_core: bool, progress: bool
) -> Iterator[RayCrew]:
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    crew = RayCrew(opener, seats_for(nodes, device, workers, per_core), progress)
    each = counted(crew.seats.gpus, "GPU") if crew.seats.gpus else counted(crew.seats.cpus, "core")
    tell(
        f"Ray has {counted(len(nodes), 'node')}: {counted(crew.seats.workers, 'worker')} of {each} ...",
        progress,
    )
    try:
        yield crew
    finally:
        crew.dismiss()
