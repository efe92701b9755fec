"""Every `sith` command in the manual runs, in order, on small files and tiny models of the names it uses."""

import gzip
import json
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
from support.commands import REPRODUCE
from support.models import save, tiny
from support.parallel import toy_pairs, written
from support.tokenizers import SAMPLE

ROOT = Path(__file__).parents[2]
COMMANDS = {
    page.name: [shlex.split(line, comments=True)[1:] for line in lines]
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if (lines := re.findall(r"^sith .*", page.read_text(), re.MULTILINE))
}
# These replace the page's own values.
SMALL = {
    "prune": "--heal-steps 2",
    "train": "--epochs 1",
    "grid": "--epochs 1 --encoder-layers 1 --decoder-layers 1",
}
# What a page takes as done.
BEFORE = {
    "README.md": ["analyze --limit 3 --out runs/demo"],
    "report.md": [
        f"analyze --limit 3 --space full --out runs/{name}" for name in ("demo", "parent", "child")
    ],
}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """A folder goes before the Hub name that it is called by."""
    home = tmp_path_factory.mktemp("models")
    for name, family, changes in (
        ("google-t5/t5-small", "t5", {"num_layers": 5, "num_decoder_layers": 4}),
        ("google-bert/bert-base-uncased", "bert", {}),
        ("distilbert/distilgpt2", "gpt2", {}),
        ("HuggingFaceTB/SmolLM2-135M-Instruct", "llama", {}),
    ):
        network, tokenizer = tiny(family, **changes)
        if family == "llama":  # Its layers do little, so that pruning can keep its limit.
            for layer in network.model.layers:
                layer.self_attn.o_proj.weight.data *= 1e-4
                layer.mlp.down_proj.weight.data *= 1e-4
        save(home / name, network, tokenizer)
    return home


@pytest.fixture
def files(models, tmp_path):
    for owner in models.iterdir():
        (tmp_path / owner.name).symlink_to(owner)
    for seed, (name, count) in enumerate({"train": 64, "val": 10, "test": 4}.items()):
        for path in written(tmp_path, name, toy_pairs(count, seed, lengths=(3, 5))):
            path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
    lines = [line[:20] for line in SAMPLE[:14]]
    (tmp_path / "sentences.txt").write_text("\n".join(lines))
    pd.DataFrame(dict(zip(("en", "de"), toy_pairs(4), strict=True))).to_csv(tmp_path / "pairs.csv")
    (tmp_path / "reviews.tsv").write_text(
        "".join(f"{number % 2}\t{line}\n" for number, line in enumerate(lines))
    )
    (tmp_path / "data").mkdir()
    pd.DataFrame({"text": lines}).to_parquet(tmp_path / "data" / "train-00000-of-00001.parquet")
    chats = [[{"role": role, "content": line} for role in ("user", "assistant")] for line in lines]
    (tmp_path / "chats.jsonl").write_text("\n".join(json.dumps({"messages": chat}) for chat in chats))


@pytest.mark.parametrize("page", COMMANDS)
def test_the_commands_of_a_page_run(page, files, here, no_figures):
    for command in [*map(str.split, BEFORE.get(page, [])), *COMMANDS[page]]:
        if command[0] == "reproduce":  # tests/study/test_reproduce.py runs this very command.
            assert command == REPRODUCE
        elif command[1] != "[TEXT]":  # a synopsis
            words = ["local" if word == "HEAD:6379" else word for word in command]
            small = SMALL.get(command[0], "").split()
            for option in set(small[::2]) & set(words):
                del words[words.index(option) : words.index(option) + 2]
            done = here(*words, *small)
            assert done.returncode == 0, (command, done.stderr)
