"""The script that one would write instead of `sith analyze --space tsne`. It imports nothing of SITH.

Usage: peer_script.py LINES.txt OUT.csv
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import peers
from joblib import Parallel, delayed

MODEL = "google-t5/t5-small"
PREFIX = "translate English to German: "
BATCH = 64


def levels_by_line(lines: list[str]) -> Iterator[tuple[int, list[np.ndarray]]]:
    """S_0..S_6 and NL_1..NL_6 of each line's content tokens, from hooks during batched `generate`."""
    import torch  # Here, so that the worker processes do not pay for it.
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    tokenizer, model = AutoTokenizer.from_pretrained(MODEL), AutoModelForSeq2SeqLM.from_pretrained(MODEL)
    blocks = [*model.encoder.block, *model.decoder.block]
    seen: list[list[torch.Tensor]] = [[] for _ in range(len(blocks) + 1)]
    blocks[0].register_forward_pre_hook(lambda _, inputs: seen[0].append(inputs[0]))
    for block, kept in zip(blocks, seen[1:], strict=True):
        block.register_forward_hook(lambda _, __, outputs, kept=kept: kept.append(outputs[0]))

    skipped = len(tokenizer(PREFIX, add_special_tokens=False).input_ids)
    lengths = [len(ids) for ids in tokenizer([PREFIX + line for line in lines]).input_ids]
    order = np.argsort(lengths)
    for start in range(0, len(lines), BATCH):
        rows = order[start : start + BATCH]
        batch = tokenizer([PREFIX + lines[row] for row in rows], padding=True, return_tensors="pt")
        outputs = model.generate(**batch, num_beams=1, max_new_tokens=2 * batch.input_ids.shape[1] + 32)
        levels = [torch.nn.functional.normalize(torch.cat(kept, dim=1), dim=-1).numpy() for kept in seen]
        for kept in seen:
            kept.clear()
        for place, row in enumerate(rows):
            end = [*outputs[place, :-1].tolist(), tokenizer.eos_token_id].index(tokenizer.eos_token_id)
            spans = [slice(skipped, lengths[row] - 1)] * 7 + [slice(1, end)] * 6
            yield row + 1, [level[place, span].copy() for level, span in zip(levels, spans, strict=True)]


def measure(line: int, levels: list[np.ndarray]) -> list[tuple[object, ...]]:
    plane = peers.scikit_learn_tsne(np.concatenate(levels))
    measures = peers.plane_measures(plane, np.array([len(level) for level in levels]), encoder=6)
    return [(line, *pair[:3], *row) for pair, row in zip(peers.paper_pairs(6, 6), measures, strict=True)]


def main(text: str, out: str) -> None:
    captured = list(levels_by_line(Path(text).read_text("utf-8").splitlines()))
    measured = Parallel(n_jobs=-1)(delayed(measure)(*sentence) for sentence in captured)
    columns = ["line", "view", "stack", "layer", "cio", "scdr", "scpr", "scar"]
    pd.DataFrame([row for rows in measured for row in rows], columns=columns).to_csv(out, index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
