"""Choosing layers to remove: the hull scores shortlist, and measured loss decides."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from sith.views import Layer

_SHORTEST_LIST = 6
_KEPT_ON_THE_LIST = 2


class Cut(NamedTuple):
    layer: Layer  # as the parent numbers it
    loss: float  # with it and all before it removed


def shortlist_length(layers: int) -> int:
    return max(_SHORTEST_LIST, layers // 4)


def _shortlist(by_score: Sequence[Layer], last_losses: Mapping[Layer, float], length: int) -> list[Layer]:
    """The last round's runners-up stay. Its other layers make way for the lowest scores not yet tried."""
    runners_up = sorted((layer for layer in by_score if layer in last_losses), key=last_losses.__getitem__)
    fresh = [layer for layer in by_score if layer not in last_losses]
    return [*runners_up[:_KEPT_ON_THE_LIST], *fresh, *runners_up[_KEPT_ON_THE_LIST:]][:length]


def search(
    layers: Sequence[Layer],
    quotas: Mapping[str, int],
    scores_without: Callable[[list[Layer]], Sequence[float]],
    loss_without: Callable[[list[Layer]], float],
    earlier: Sequence[Layer] = (),
) -> Iterator[Cut]:
    """Cut after cut, until each stack has lost its quota.

    Damage does not add up, so every cut is scored and measured on what the earlier ones left.
    `scores_without` gives a score for each layer that is left, in order.
    """
    removed = list(earlier)
    losses: dict[Layer, float] = {}
    length = shortlist_length(len(layers))
    while True:
        left = [layer for layer in layers if layer not in removed]
        open_stacks = {
            stack for stack, quota in quotas.items() if quota > sum(cut.stack == stack for cut in removed)
        }
        candidates = [layer for layer in left if layer.stack in open_stacks]
        if not candidates:
            return
        if len(candidates) > length:
            ranks = ranks_in_stack(dict(zip(left, scores_without(removed), strict=True)))
            candidates = _shortlist(sorted(candidates, key=ranks.__getitem__), losses, length)
        losses = {layer: loss_without([*removed, layer]) for layer in candidates}
        removed.append(min(losses, key=losses.__getitem__))
        yield Cut(removed[-1], losses[removed[-1]])


def ranks_in_stack(scores: Mapping[Layer, float]) -> dict[Layer, float]:
    """From 0 to 1, since two stacks' scores are not on one scale. An undefined score goes last."""
    ranks: dict[Layer, float] = {}
    for stack in {layer.stack for layer in scores}:
        own = [layer for layer in scores if layer.stack == stack]
        own.sort(key=lambda layer: (scores[layer] != scores[layer], scores[layer]))
        ranks |= {layer: (place + 0.5) / len(own) for place, layer in enumerate(own)}
    return ranks
