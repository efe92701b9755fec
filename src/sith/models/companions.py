"""The files that sentence-transformers keeps beside a checkpoint, such as its pooling."""

from pathlib import Path

import huggingface_hub as hub

from sith.models.loading import quietly
from sith.ownership import write_file

_PATTERNS = ["modules.json", "sentence_*_config.json", "config_sentence_transformers.json", "[0-9]_*/*"]


def _local_copy(name: str) -> Path | None:
    if Path(name).expanduser().is_dir():
        return Path(name).expanduser()
    for offline in (False, True):
        try:
            with quietly(), hub.utils.disable_progress_bars():
                hub.hf_hub_download(name, _PATTERNS[0], local_files_only=offline)
                return Path(hub.snapshot_download(name, allow_patterns=_PATTERNS, local_files_only=offline))
        except Exception:  # Most models have none, and the Hub's client fails in many ways.
            continue
    return None


def copy_companions(parent: str, folder: Path) -> None:
    """Without them, sentence-transformers would pool the smaller model's states in another way."""
    source = _local_copy(parent)
    if source and (source / _PATTERNS[0]).is_file():
        for file in (file for pattern in _PATTERNS for file in source.glob(pattern) if file.is_file()):
            write_file(folder / file.relative_to(source), file)
