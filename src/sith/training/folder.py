"""The folder of a training, as far as it can be read without torch."""

from collections.abc import Sequence
from typing import TypedDict

from sith.folders import FolderKind

TRAINING = FolderKind(
    "sith training",
    1,
    "a SITH training",
    {"settings": dict, "fingerprints": dict, "history": list, "warnings": list},
    not_identity={"beams"},
)
TRANSLATIONS = "test-output.txt"


class Epoch(TypedDict):
    epoch: int
    loss: float  # of a target token, in nats, without label smoothing
    valid_loss: float
    seconds: float


def best_epoch(history: Sequence[Epoch]) -> Epoch:
    return min(history, key=lambda epoch: epoch["valid_loss"])
