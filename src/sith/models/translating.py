"""Translating text, without recording any states."""

from typing import Any

import torch

from sith.models.batching import batches, padded
from sith.models.decoding import TranslationSteps, decode_greedily, output_cap
from sith.models.running import for_inference
from sith.models.tokenizing import Codec

_MOST_SOURCE_TOKENS = 4096  # in a batch, counting each beam


@torch.no_grad()
def translate(network: Any, codec: Codec, texts: list[str], beams: int) -> list[str]:
    config = network.config
    positions = config.max_position_embeddings
    sources = [source.ids for source in codec.sources(texts, positions)]
    outputs: dict[int, list[int]] = {}
    with for_inference(network):
        for batch in batches([*map(len, sources)], _MOST_SOURCE_TOKENS // beams, None, equal=False):
            ids, mask = padded([sources[index] for index in batch], config.pad_token_id, network.device)
            caps = [output_cap(len(sources[index]), positions - 1) for index in batch]
            if beams == 1:
                memory = network.get_encoder()(input_ids=ids, attention_mask=mask)[0]
                opening = torch.full_like(ids[:, :1], config.decoder_start_token_id)
                steps = TranslationSteps(network, memory, mask)
                written = [row.ids for row in decode_greedily(steps, None, opening, caps)]
            else:
                written = network.generate(
                    input_ids=ids, attention_mask=mask, num_beams=beams, max_length=max(caps) + 1
                ).tolist()
            outputs |= zip(batch, written, strict=True)
    return [codec.text(outputs[index]) for index in range(len(texts))]
