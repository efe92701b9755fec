"""Timing work so that two cells of a grid can be compared."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import torch


def seconds_on(device: torch.device) -> float:
    """On the CPU, this process's processor time over all its threads, which other programs do not add to."""
    if device.type == "cpu":
        return time.process_time()
    torch.accelerator.synchronize(device)
    return time.perf_counter()


@contextmanager
def on_one_thread() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def hardware_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    if device.type != "cpu":
        return device.type
    return (
        f"{torch.cpu.get_capabilities().get('cpu_name') or 'CPU'} {torch.backends.cpu.get_cpu_capability()}"
    )
