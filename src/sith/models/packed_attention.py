"""Attention over short sentences laid end to end, for training on the CPU.

Padded batches come in hundreds of shapes, and oneDNN compiles kernels for each and is slow on a sentence's
small matrices. Here each query row looks at one span of key rows, so a batch needs no padding and no mask.

States are float32 (rows, heads, head width). Scores are (place in the span, query rows, heads), so that
torch's softmax runs across whole vector registers, which one sentence's keys would not fill.
"""

from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from sith.geometry.jit import kernel

LANES = 32  # A head's width must be a multiple of this.

# Written as vectors, since Numba does not vectorise loops this short.
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_FAST = ("reassoc", "contract")


def _pointer(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    start = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(start, [offset]), _VECTOR.as_pointer())


def _pointers(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    return [_pointer(context, builder, signature.args[place], *values[place : place + 2]) for place in (0, 2)]


@intrinsic
def _dot(_: Any, first: Any, at: Any, second: Any, other: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors = [
            builder.load(pointer, align=4) for pointer in _pointers(context, builder, signature, values)
        ]
        kind = ir.FunctionType(_VECTOR.element, [_VECTOR.element, _VECTOR])
        total = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{LANES}f32")
        return builder.call(
            total, [_VECTOR.element(-0.0), builder.fmul(*vectors, flags=_FAST)], fastmath=_FAST
        )

    return types.float32(first, types.intp, second, types.intp), build


@intrinsic
def _add_scaled(_: Any, total: Any, at: Any, term: Any, other: Any, scale: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        to, source = _pointers(context, builder, signature, values)
        one = builder.insert_element(_VECTOR(None), values[4], ir.IntType(32)(0))
        scales = builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), LANES)(None))
        product = builder.fmul(builder.load(source, align=4), scales, flags=_FAST)
        builder.store(builder.fadd(builder.load(to, align=4), product, flags=_FAST), to, align=4)

    return types.void(total, types.intp, term, types.intp, types.float32), build


@kernel()
def _score(queries: np.ndarray, keys: np.ndarray, spans: np.ndarray, scores: np.ndarray) -> None:
    rows, heads, width = queries.shape
    for row in range(rows):
        for place in range(spans[row, 1]):
            query, key = row * heads * width, (spans[row, 0] + place) * heads * width
            for head in range(heads):
                total = np.float32(0)
                for lane in range(head * width, (head + 1) * width, LANES):
                    total += _dot(queries, query + lane, keys, key + lane)
                scores[place, row, head] = total


@kernel()
def _mix(weights: np.ndarray, terms: np.ndarray, spans: np.ndarray, sums: np.ndarray, to_keys: bool) -> None:
    """Add up the keys' rows for each query, or with `to_keys` the queries' rows for each key."""
    _, heads, width = terms.shape
    for row in range(len(spans)):
        for place in range(spans[row, 1]):
            query, key = row * heads * width, (spans[row, 0] + place) * heads * width
            to, source = (key, query) if to_keys else (query, key)
            for head in range(heads):
                for lane in range(head * width, (head + 1) * width, LANES):
                    _add_scaled(sums, to + lane, terms, source + lane, weights[place, row, head])


def _scores(queries: torch.Tensor, keys: torch.Tensor, spans: np.ndarray, outside: float) -> torch.Tensor:
    scores = queries.new_full((spans[:, 1].max(), *queries.shape[:2]), outside)
    _score(queries.numpy(), keys.numpy(), spans, scores.numpy())
    return scores


def _mixed(weights: torch.Tensor, terms: torch.Tensor, spans: np.ndarray, keys: int = 0) -> torch.Tensor:
    sums = terms.new_zeros((keys or len(spans), *terms.shape[1:]))
    _mix(weights.numpy(), terms.numpy(), spans, sums.numpy(), keys > 0)
    return sums


def _plain(states: torch.Tensor) -> torch.Tensor:
    return states.detach().float().contiguous()


class PackedAttention(torch.autograd.Function):
    """`spans` is (query rows, 2): the first key row that each may see, and how many."""

    @staticmethod
    def forward(
        context: Any,
        queries: torch.Tensor,
        keys: torch.Tensor,
        values: torch.Tensor,
        spans: np.ndarray,
        scale: float,
    ) -> torch.Tensor:
        # The kernels check no bounds.
        assert (
            queries.shape[2] % LANES == 0 and len(spans) == len(queries) and spans.sum(1).max() <= len(keys)
        )
        plain = [_plain(states) for states in (queries, keys, values)]
        weights = _scores(plain[0], plain[1], spans, -torch.inf).mul_(scale).softmax(0)
        context.save_for_backward(*plain, weights)
        context.spans, context.scale = spans, scale
        return _mixed(weights, plain[2], spans).to(queries.dtype)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> Any:
        (queries, keys, values, weights), spans = context.saved_tensors, context.spans
        to_output = _plain(gradient)
        to_scores = _scores(to_output, values, spans, 0.0).mul_(weights)
        to_scores.addcmul_(weights, to_scores.sum(0), value=-1).mul_(context.scale)
        gradients = (
            _mixed(to_scores, keys, spans),
            _mixed(to_scores, queries, spans, len(keys)),
            _mixed(weights, to_output, spans, len(keys)),
        )
        return *(part.to(gradient.dtype) for part in gradients), None, None
