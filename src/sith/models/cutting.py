"""A model without some of its layers.

The smaller model is built from its own config and then lent the parent's tensors. So it is by construction
what `from_pretrained` will load, every layer knows its new place, and the parent is never touched.
"""

import copy
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

import torch
import transformers

from sith.errors import SithError, first_line
from sith.models.stacks import Stack

Kept = Mapping[str, list[int]]  # by stack, the parent's layers, from 0

_DEPTH_KEYS = {
    "encoder": ("encoder_layers", "num_encoder_layers", "num_layers"),
    "decoder": ("decoder_layers", "num_decoder_layers"),
}
# Config lists with an entry for each layer have one of these in their names.
_PER_LAYER_WORDS = ("layer", "attention_window")
_SAMPLING_KEYS = ("temperature", "top_k", "top_p", "min_p", "typical_p", "epsilon_cutoff", "eta_cutoff")
_BEAM_KEYS = ("early_stopping", "length_penalty")


def _set_depth(whole: Any, stack: str, depth: int, kept: list[int], alone: bool) -> None:
    own = getattr(whole, stack, None)
    nested = isinstance(own, transformers.PreTrainedConfig)
    config: Any = own if nested else whole.get_text_config() if hasattr(whole, "text_config") else whole
    keys = [] if nested else [key for key in _DEPTH_KEYS[stack] if getattr(config, key, None) == depth]
    for key in keys or ["num_hidden_layers"]:
        setattr(config, key, len(kept))
    if "num_decoder_layers" in keys:  # Or generate() sizes T5's cache from the encoder.
        config.decoder_layers = len(kept)
    for key, value in list(vars(config).items()):
        per_layer = isinstance(value, list | tuple) and len(value) == depth
        if per_layer and any(word in key for word in _PER_LAYER_WORDS) and (alone or nested or stack in key):
            setattr(config, key, [value[layer] for layer in kept])


def _keep_gpt2_scaling(config: Any, layers: Any, kept: list[int]) -> None:
    """Its attention may divide by the layer's number, so a layer that moves gets its queries scaled."""
    if getattr(config, "scale_attn_by_inverse_layer_idx", False):
        for place, (layer, before) in enumerate(zip(layers, kept, strict=True)):
            for name, weight in list(layer.attn.c_attn.named_parameters()):
                scaled = weight.detach().clone()
                scaled[..., : config.n_embd] *= (place + 1) / (before + 1)
                setattr(layer.attn.c_attn, name, torch.nn.Parameter(scaled, requires_grad=False))


_REPAIRS: dict[str, Callable[[Any, Any, list[int]], None]] = {"gpt2": _keep_gpt2_scaling}


def _tensors(network: Any) -> dict[str, torch.Tensor]:
    return dict(
        chain(network.named_parameters(remove_duplicate=False), network.named_buffers(remove_duplicate=False))
    )


def _lend(parent: Any, child: Any, moves: Mapping[str, str]) -> None:
    """`moves` gives the parent's name for each of the child's layers."""
    tensors, lent = _tensors(parent), {}
    for name, empty in _tensors(child).items():
        before = next(
            (old + name.removeprefix(new) for new, old in moves.items() if name.startswith(new)), name
        )
        # What belongs to a place and not to a layer, such as T5's position bias, stays in that place.
        tensor = tensors[before if before in tensors else name]
        if isinstance(empty, torch.nn.Parameter):
            if tensor.shape != empty.shape:
                raise ValueError(f"{name} has another shape in its new place")
            if id(tensor) not in lent:  # Weights that were one stay one, and no others become so.
                lent[id(tensor)] = torch.nn.Parameter(tensor.detach(), requires_grad=False)
            tensor = lent[id(tensor)]
        holder, _, attribute = name.rpartition(".")
        setattr(child.get_submodule(holder), attribute, tensor)


def _saveable(generation: Any) -> Any:
    """Settings that have no effect are dropped, since transformers refuses to save them."""
    generation = copy.deepcopy(generation)
    idle = _SAMPLING_KEYS * (not generation.do_sample) + _BEAM_KEYS * ((generation.num_beams or 1) == 1)
    for key in idle:
        setattr(generation, key, None)
    return generation


def _build(parent: Any, stacks: Mapping[str, Stack], kept: Kept) -> tuple[Any, dict[str, Stack]]:
    config = copy.deepcopy(parent.config)
    for name, stack in stacks.items():
        _set_depth(config, name, stack.depth, kept[name], alone=len(stacks) == 1)
    with torch.device("meta"):
        child = type(parent)(config)
    paths = {module: path for path, module in parent.named_modules()}
    moves: dict[str, str] = {}
    child_stacks = {}
    for name, stack in stacks.items():
        path, shared = paths[stack.layers], len(stack.layers) == 1  # ALBERT runs one layer many times.
        layers = child.get_submodule(path)
        if len(layers) != (1 if shared else len(kept[name])):
            raise ValueError(f"its config does not set the depth of its {name} in a known way")
        moves |= {f"{path}.{new}.": f"{path}.{old}." for new, old in enumerate(kept[name]) if not shared}
        child_stacks[name] = replace(stack, layers=layers, depth=len(kept[name]))
    if hasattr(parent.base_model, "pooler"):  # The config does not say whether there is one.
        child.base_model.pooler = copy.deepcopy(parent.base_model.pooler)
    _lend(parent, child, moves)
    if repair := _REPAIRS.get(config.model_type):
        for name, stack in child_stacks.items():
            repair(config, stack.layers, kept[name])
    if getattr(parent, "generation_config", None) is not None:
        child.generation_config = _saveable(parent.generation_config)
    return child.eval(), child_stacks


def cut(parent: Any, stacks: Mapping[str, Stack], kept: Kept) -> tuple[Any, dict[str, Stack]]:
    """The smaller network and its stacks. Its weights are frozen, and share the parent's memory."""
    try:
        return _build(parent, stacks, kept)
    except (AttributeError, KeyError, NotImplementedError, TypeError, ValueError) as error:
        raise SithError(
            f"SITH cannot remove these layers from a {parent.config.model_type} model ({first_line(error)}). "
            "If it is quantised or has adapters, give the plain checkpoint."
        ) from None
