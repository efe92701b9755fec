"""The paper's Transformer, as transformers' MarianMTModel: making one, and running it for training."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from transformers import AttentionInterface, AttentionMaskInterface, MarianConfig, MarianMTModel
from transformers.masking_utils import eager_mask

_SHORT_ATTENTION = "sith_short_sentences"


def _short_attention(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    mask: torch.Tensor | None,
    scaling: float,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    """Eager attention with the softmax over the outermost axis.

    A sentence's keys do not fill a vector register, so over the last axis the CPU takes twice as long.
    """
    scores = query @ key.mT
    scores = scores * scaling if mask is None else mask.add(scores, alpha=scaling)
    weights = scores.flatten(0, 2).T.contiguous().softmax(0).T.contiguous().view(scores.shape)
    return (weights @ value).transpose(1, 2), None


AttentionInterface.register(_SHORT_ATTENTION, _short_attention)
AttentionMaskInterface.register(_SHORT_ATTENTION, eager_mask)


def new_translator(
    tokenizer: Any,
    depth: tuple[int, int],
    width: int,
    feed_forward: int,
    heads: int,
    dropout: float,
    seed: int,
) -> Any:
    """Post-norm, with ReLU, sinusoidal positions and one scaled embedding for both languages and the head."""
    config = MarianConfig(
        vocab_size=len(tokenizer),
        max_position_embeddings=tokenizer.model_max_length,
        d_model=width,
        encoder_layers=depth[0],
        decoder_layers=depth[1],
        encoder_ffn_dim=feed_forward,
        decoder_ffn_dim=feed_forward,
        encoder_attention_heads=heads,
        decoder_attention_heads=heads,
        dropout=dropout,
        activation_function="relu",
        scale_embedding=True,
        pad_token_id=tokenizer.pad_token_id,
        eos_token_id=tokenizer.eos_token_id,
        decoder_start_token_id=tokenizer.bos_token_id,
        forced_eos_token_id=None,
        architectures=[MarianMTModel.__name__],
    )
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.default_generator.manual_seed(seed)
        network = MarianMTModel(config)
        # Once scaled, a word is then about as loud as its position.
        network.model.shared.weight.normal_(std=0.5 * width**-0.5)
    return network


def _stacks(network: Any) -> tuple[Any, Any]:
    return network.model.encoder, network.model.decoder


@contextmanager
def at_depth(network: Any, depth: tuple[int, int]) -> Iterator[None]:
    """Run only the first layers of each stack."""
    stacks, config = _stacks(network), network.config
    whole = [stack.layers for stack in stacks]

    def use(layers: list[Any]) -> None:
        stacks[0].layers, stacks[1].layers = layers
        config.encoder_layers, config.decoder_layers = map(len, layers)

    use([layers[:count] for layers, count in zip(whole, depth, strict=True)])
    try:
        yield
    finally:
        use(whole)


class _PooledDropout:
    """Masks cut at random places from one long draw. On the CPU, fresh draws take a third of a step."""

    _SPARE = 1 << 20

    def __init__(self, rate: float, dtype: torch.dtype) -> None:
        self._rate, self._pool = rate, torch.empty(0, dtype=dtype)

    def __call__(self, states: torch.Tensor) -> torch.Tensor:
        size = states.numel()
        if len(self._pool) < size + self._SPARE:
            self._pool = torch.nn.functional.dropout(
                self._pool.new_ones(2 * (size + self._SPARE)), self._rate
            )
        start = int(torch.randint(len(self._pool) - size, ()))
        return states * self._pool[start : start + size].view(states.shape)


def _swap(undo: ExitStack, holder: Any, name: str, value: Any) -> None:
    undo.callback(setattr, holder, name, getattr(holder, name))
    setattr(holder, name, value)


@contextmanager
def for_training(network: Any) -> Iterator[None]:
    """Training mode, with the attention and the dropout that are quickest on the network's device."""
    with ExitStack() as undo:
        undo.callback(network.train, network.training)
        network.train()
        if network.device.type == "cpu":
            _swap(undo, network.config, "_attn_implementation", _SHORT_ATTENTION)
        if network.device.type == "cpu" and network.config.dropout:
            drop = _PooledDropout(network.config.dropout, network.dtype)
            for stack in _stacks(network):
                for module in (stack, *stack.layers):
                    _swap(undo, module, "dropout", 0.0)
                # Where Marian has it: on the embeddings, and on each branch before it joins the stream.
                undo.enter_context(
                    stack.layers[0].register_forward_pre_hook(lambda _, args: (drop(args[0]), *args[1:]))
                )
                for name, module in stack.layers.named_modules():
                    if name.endswith(("out_proj", "fc2")):
                        undo.enter_context(module.register_forward_hook(lambda _, __, states: drop(states)))
        yield


def states_before_head(network: Any, sources: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """The (batch, tokens, d) states that predict `targets`. Both are ids, padded on the right."""
    config = network.config
    return network.model(
        input_ids=sources,
        attention_mask=sources != config.pad_token_id,
        decoder_input_ids=torch.nn.functional.pad(
            targets[:, :-1], (1, 0), value=config.decoder_start_token_id
        ),
        use_cache=False,
    ).last_hidden_state
