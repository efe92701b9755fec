"""The options that say which model to run, and how. Reading them needs no torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sith.errors import SithError, check_choice, check_integer

DEFAULT_MODEL = "google-t5/t5-small"
DTYPES = ("float32", "bfloat16", "float16", "float64")


@dataclass(frozen=True)
class ModelOptions:
    model: Any
    tokenizer: Any = None
    trust_remote_code: bool = False
    prefix: str | None = None
    source_lang: str | None = None
    target_lang: str | None = None
    generate: int | None = None
    batch_size: int | None = None
    device: Any = None
    dtype: Any = None
    revision: str | None = None
    # On a Ray worker, where the driver's folders lie, by their names there.
    copies: Mapping[str, Path] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in ("generate", "batch_size"):
            if getattr(self, name) is not None:
                check_integer(f"--{name.replace('_', '-')}", getattr(self, name), 1)
        for name in ("prefix", "source_lang", "target_lang"):
            if not isinstance(getattr(self, name), str | None):
                raise SithError(f"{name} is {getattr(self, name)!r}. Give a string.")
        if self.dtype_name is not None:
            check_choice("--dtype", self.dtype_name, DTYPES)

    @property
    def dtype_name(self) -> str | None:
        return None if self.dtype is None else str(self.dtype).removeprefix("torch.")
