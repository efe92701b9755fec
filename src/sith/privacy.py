"""Names for files and models that say nothing about the machine, for everything that people share."""

import os
import re
import shlex
import socket
from collections.abc import Mapping
from pathlib import Path
from typing import Any

_MODEL_SETTINGS = ("model", "tokenizer")
_FILE_SETTINGS = ("text", "reference", "force_output")
_HUB_ID = re.compile(r"[\w-][\w.-]*/[\w.-]+", re.ASCII)
_HUB_CACHE = re.compile(r"(?:^|[/\\])models--(?P<id>[^/\\]+)[/\\]snapshots[/\\](?P<commit>[^/\\]+)[/\\]?$")
_SEPARATOR = re.compile(r"[/\\]")
# The start of a path that is not relative to the working folder. A folder's name may have spaces inside it.
_ROOT = r"(?:~[\w.-]*|\.\.?|[A-Za-z]:|\\)?[/\\]"
_BEFORE_A_PATH = r"""\s'"(="""
_FOLDER = rf"[^\s/\\](?:(?![{_BEFORE_A_PATH}]{_ROOT})[^/\\\n])*[/\\]"
_FOLDERS_IN_A_SENTENCE = re.compile(
    rf"(?<![^{_BEFORE_A_PATH}])(?:{_ROOT}(?:{_FOLDER})+|(?:~[\w.-]*|\.\.?)/)(?=[^\s/\\])"
)
_PATH_KEY = re.compile(r"(?:^|_)(?:path|dir|file|folder|name|model|checkpoint|tokenizer)s?$")
_IP_ADDRESS = re.compile(r"\b\d{1,3}(?:\.\d{1,3}){3}\b")


def file_name(path: str) -> str:
    """Return the last part of a path, which may have been written on another operating system."""
    name = _SEPARATOR.split(path.rstrip("/\\"))[-1]
    if name == "~":
        return "home"
    return Path(path).resolve().name if name in (".", "..") else name


def model_name(name: str) -> str:
    """Return a Hub id as it is, a snapshot in the Hub's cache as its id, and a folder as its own name."""
    if cached := _HUB_CACHE.search(name):
        return cached["id"].replace("--", "/")
    return name if _HUB_ID.fullmatch(name) and not os.path.lexists(name) else file_name(name)


def without_folders(sentence: str) -> str:
    """Leave only the file's own name of each absolute path in a message."""
    return _FOLDERS_IN_A_SENTENCE.sub("", sentence)


def without_hosts(sentence: str) -> str:
    """Remove this machine's name, and any address, from an error that another library worded."""
    own_name = re.compile(rf"(?<![\w-]){re.escape(socket.gethostname())}(?![\w-])")
    return own_name.sub("HOST", _IP_ADDRESS.sub("HOST", sentence))


def _shareable_command(command: str) -> str:
    words = shlex.split(command)
    namers = {"--model": model_name, "--tokenizer": model_name, "--reference": file_name, "--out": file_name}
    for place in range(2, len(words)):
        if namer := file_name if place == 2 else namers.get(words[place - 1]):
            words[place] = namer(words[place])
    return shlex.join(words)


def shareable(manifest: Mapping[str, Any]) -> dict[str, Any]:
    """Return a manifest of any kind with a name in place of each path. The fingerprints stay."""
    shared, renamed = dict(manifest), {}
    for section in ("settings", "cut_from", "judged", "quality"):
        if not isinstance(given := manifest.get(section), Mapping):
            continue
        shared[section] = dict(given)
        for key in (*_MODEL_SETTINGS, *_FILE_SETTINGS):
            if isinstance(path := given.get(key), str):
                name = model_name(path) if key in _MODEL_SETTINGS else file_name(path)
                shared[section][key] = name
                if name != path and _SEPARATOR.search(path.rstrip("/\\")):
                    renamed[path] = name
        if (cached := _HUB_CACHE.search(str(given.get("model")))) and not given.get("revision"):
            shared[section]["revision"] = cached["commit"]

    def shareable_sentence(sentence: str) -> str:
        for path in sorted(renamed, key=len, reverse=True):
            sentence = sentence.replace(path, renamed[path])
        return without_folders(sentence)

    for key in ("findings", "warnings"):
        if isinstance(sentences := manifest.get(key), list):
            shared[key] = [shareable_sentence(one) if isinstance(one, str) else one for one in sentences]
    if isinstance(command := manifest.get("command"), str):
        try:
            shared["command"] = _shareable_command(command)
        except ValueError:  # An edit left a quotation mark open.
            shared["command"] = shareable_sentence(command)
    return shared


def shareable_config(config: Any, key: str = "") -> Any:
    """Return the content of a model's JSON file without the paths that transformers and its trainer store."""
    if isinstance(config, dict):
        # A tokeniser finds its files beside its config, and a name left here could be read in their place.
        return {
            name: shareable_config(value, name)
            for name, value in config.items()
            if not (name.endswith("_file") and isinstance(value, str) and _SEPARATOR.search(value))
        }
    if isinstance(config, list):
        return [shareable_config(value, key) for value in config]
    if isinstance(config, str) and _PATH_KEY.search(key):
        return model_name(config) if key.endswith("name_or_path") or re.match(_ROOT, config) else config
    return config
