"""A training's files: the best model so far, and what it takes to carry on."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import SafetensorError, safe_open

from sith.errors import SithError, first_line
from sith.files import write_atomically
from sith.folders import write_manifest
from sith.models.loading import quietly
from sith.training.folder import Epoch, best_epoch
from sith.training.learner import Learner

RESUME = "resume.safetensors"


def save_model(folder: Path, network: Any, tokenizer: Any) -> None:
    """As plain transformers saves it, but a file at a time, so that a kill leaves the old or the new."""
    try:
        with tempfile.TemporaryDirectory() as staging, quietly():
            network.save_pretrained(staging)
            tokenizer.save_pretrained(staging)
            for file in sorted(Path(staging).iterdir(), key=lambda file: file.suffix == ".safetensors"):
                write_atomically(folder / file.name, file.read_bytes())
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
        if best_epoch(history) is history[-1]:
            save_model(self.folder, learner.network, self.tokenizer)
        state = safetensors.torch.save(learner.state(), {"history": json.dumps(history)})
        write_atomically(self.folder / RESUME, state)
        write_manifest(self.folder, self.manifest | {"history": history})

    def finish(self, history: list[Epoch]) -> None:
        self.manifest.update(complete=True, history=history, best_epoch=best_epoch(history)["epoch"])
        write_manifest(self.folder, self.manifest)
        (self.folder / RESUME).unlink(missing_ok=True)
