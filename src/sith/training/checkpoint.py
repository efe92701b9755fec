"""A training's files: the best model so far, and what it takes to carry on."""

import json
import math
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open

from sith.errors import SithError, first_line
from sith.files import write_atomically
from sith.folders import MANIFEST, write_manifest
from sith.models.loading import quietly
from sith.training.folder import Epoch, best_epoch
from sith.training.learner import Learner, in_precision

RESUME = "resume.safetensors"


def copy_model(source: Path, folder: Path) -> None:
    files = [file for file in source.rglob("*") if file.is_file() and file.name not in (MANIFEST, RESUME)]
    for file in sorted(files, key=lambda file: file.suffix == ".safetensors"):
        write_atomically(folder / file.relative_to(source), file.read_bytes())


def save_model(folder: Path, network: Any, tokenizer: Any) -> None:
    """As plain transformers saves it, but a file at a time, so that a kill leaves the old or the new."""
    try:
        with tempfile.TemporaryDirectory() as staging, quietly():
            network.save_pretrained(staging)
            tokenizer.save_pretrained(staging)
            copy_model(Path(staging), folder)
    except (OSError, SafetensorError) as error:
        raise SithError(
            f"Cannot stage the model in {tempfile.gettempdir()}: {first_line(error)}. Make room there, or "
            "set TMPDIR, and run the same command again."
        ) from None


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    manifest: dict[str, Any]
    tokenizer: Any
    dtype: torch.dtype = torch.float32  # to save in
    loss_to_beat: float = math.inf  # of a model that is there already

    def best_of(self, history: list[Epoch]) -> int:
        """The epoch whose weights the folder holds, or 0."""
        better = [epoch for epoch in history if epoch["valid_loss"] < self.loss_to_beat]
        return best_epoch(better)["epoch"] if better else 0

    def resume(self, learner: Learner) -> list[Epoch]:
        """Put the learner where the last finished epoch left it, and return the epochs so far."""
        path = self.folder / RESUME
        if not path.exists():
            return []
        try:
            with safe_open(path, "pt") as file:
                history = json.loads(file.metadata()["history"])
            learner.restore(safetensors.torch.load(path.read_bytes()))
        except (OSError, SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
            raise SithError(
                f"Cannot resume from {path} ({first_line(error)}). Delete that file to train from the start."
            ) from None
        return history

    def keep(self, learner: Learner, history: list[Epoch]) -> None:
        """The model goes first: killed in between, a run repeats this epoch and loses nothing."""
        if self.best_of(history) == len(history):
            save_model(self.folder, in_precision(learner.network, self.dtype), self.tokenizer)
        state = safetensors.torch.save(learner.state(), {"history": json.dumps(history)})
        write_atomically(self.folder / RESUME, state)
        write_manifest(self.folder, self.manifest | {"history": history})

    def finish(self, history: list[Epoch]) -> None:
        self.manifest.update(complete=True, history=history, best_epoch=self.best_of(history))
        write_manifest(self.folder, self.manifest)
        (self.folder / RESUME).unlink(missing_ok=True)
