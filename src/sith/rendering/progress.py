"""Progress, on standard error."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

_SECONDS_BETWEEN_LINES = 5.0  # in a log, where a bar cannot be redrawn


def announce(step: str, shown: bool) -> None:
    if shown:
        print(f"{step} ...", file=sys.stderr, flush=True)


class _Tally:
    """Time left goes by the size of the texts, not their number, since the longest come first."""

    def __init__(self, sizes: Mapping[int, int]) -> None:
        self._sizes, self._total = sizes, sum(sizes.values()) + len(sizes)
        self._count = self._size = 0
        self._start = time.monotonic()

    def add(self, line: int) -> None:
        self._count += 1
        self._size += self._sizes[line] + 1

    @property
    def share(self) -> float:
        return self._size / self._total

    def __str__(self) -> str:
        counts = f"{self._count:,}/{len(self._sizes):,} sentences"
        if not self._size:
            return counts
        left = (time.monotonic() - self._start) * (1 / self.share - 1)
        return f"{counts}, {timedelta(seconds=round(left))} left"


@contextmanager
def progress_bar(step: str, sizes: Mapping[int, int], shown: bool) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with each finished line. `sizes` is each line's share of the work."""
    tally, console = _Tally(sizes), Console(stderr=True)
    live = shown and (console.is_interactive or console.is_jupyter)
    last_line = time.monotonic()
    columns = TextColumn(step), BarColumn(), TextColumn("{task.fields[tally]}")
    with Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=not live) as bar:
        task = bar.add_task(step, total=1.0, tally=str(tally))

        def done(line: int) -> None:
            nonlocal last_line
            tally.add(line)
            if live:
                bar.update(task, completed=tally.share, tally=str(tally), refresh=console.is_jupyter)
            elif shown and time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
                last_line = time.monotonic()
                print(f"{step}: {tally}", file=sys.stderr, flush=True)

        yield done
