"""The training loop. What is learnt, and where it is kept, are the caller's."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

import numpy as np
import torch

from sith.errors import SithError
from sith.rendering.progress import progress_bar, tell
from sith.training.checkpoint import Checkpoint
from sith.training.clock import seconds_on
from sith.training.folder import Epoch, best_epoch
from sith.training.learner import Learner

_LOSS_SMOOTHING = 0.95  # of the figure on show


class Lessons(Protocol):
    def batches(self, epoch: int) -> Sequence[Any]:
        """Equally many in each epoch, and the same whenever it is asked."""

    def training(self, network: Any) -> AbstractContextManager[None]: ...

    def backward(self, network: Any, batch: Any) -> tuple[float, int]:
        """Leave the batch's gradients on the network. Returns its summed loss, and its tokens."""

    def validation_loss(self, network: Any) -> float: ...


def _diverged(epoch: int, history: list[Epoch], checkpoint: Checkpoint) -> SithError:
    if history:
        best = best_epoch(history)["epoch"]
        kept = f"{checkpoint.folder} keeps the model of epoch {best}. Use another folder and"
    else:
        kept = "There is no model yet. Try"
    return SithError(
        f"The loss turned NaN or infinite in epoch {epoch}. {kept} a lower --learning-rate, or --dtype "
        "float32."
    )


def _train_epoch(
    learner: Learner, lessons: Lessons, epoch: int, epochs: int, done: Callable[[int, str], None]
) -> float:
    """Returns the mean loss of a token, or NaN as soon as training has diverged."""
    batches = lessons.batches(epoch)
    whole, recent = np.zeros((2, 2))
    with lessons.training(learner.working):
        for step, batch in enumerate(batches, (epoch - 1) * len(batches)):
            loss, tokens = lessons.backward(learner.working, batch)
            if not (learner.update((step + 0.5) / (epochs * len(batches))) and math.isfinite(loss)):
                return math.nan
            whole, recent = whole + np.array([loss, tokens]), _LOSS_SMOOTHING * recent + (loss, tokens)
            done(step, f"epoch {epoch}/{epochs}, loss {recent[0] / recent[1]:.2f}")
    return float(whole[0] / whole[1])


def fit(
    learner: Learner, lessons: Lessons, epochs: int, seed: int, checkpoint: Checkpoint, progress: bool
) -> list[Epoch]:
    """Train from the checkpoint's last epoch. It ends up with the weights that did best on validation."""
    device = learner.network.device
    history = checkpoint.resume(learner)
    tell(f"Resuming after epoch {len(history)} of {epochs}.", progress and bool(history))
    steps = len(lessons.batches(1))
    left = dict.fromkeys(range(len(history) * steps, epochs * steps), 1)
    with progress_bar("Training", left, progress, "steps") as done:
        for epoch in range(len(history) + 1, epochs + 1):
            start = seconds_on(device)
            # Each epoch has a seed of its own, so that a resumed run draws what an unbroken one would.
            with torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type):
                torch.manual_seed(np.random.SeedSequence([seed, epoch]).generate_state(1)[0])
                loss = _train_epoch(learner, lessons, epoch, epochs, done)
            valid_loss = lessons.validation_loss(learner.network) if math.isfinite(loss) else math.nan
            if not math.isfinite(valid_loss):
                raise _diverged(epoch, history, checkpoint)
            history.append(
                Epoch(epoch=epoch, loss=loss, valid_loss=valid_loss, seconds=seconds_on(device) - start)
            )
            checkpoint.keep(learner, history)
            tell(f"Epoch {epoch}: training loss {loss:.3f}, validation loss {valid_loss:.3f}", progress)
    return history
