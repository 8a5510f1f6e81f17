"""One packed pass over the paged cache, with as many operations for many photos as for few."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import torch

from numhal.models.engine.packing import Branch, Layer
from numhal.models.engine.paged_attention import Attention, Gathered, InPlace, Tokens
from numhal.models.engine.pages import PagedCache, Places, places_of
from numhal.models.engine.routes import in_batches


class Step:
    """Runs the new tokens of replies that go on, and the questions of those that start."""

    def __init__(self, cache: PagedCache, branches: Sequence[Branch], layers: Sequence[Layer]) -> None:
        self._cache, self.branches, self.layers = cache, branches, layers
        going = [each for each in branches if each.done]
        starting = _by_prefix([each for each in branches if not each.done])
        for branch in going:
            cache.extend(branch)
        for group in starting:
            cache.open(group)
        groups = _by_prefix(going)
        pages = cache.arrange(groups)
        # Photos of about one size attend together, so that little is padding.
        tiers = list(in_batches(starting, _size_class, lambda _: len(starting)))
        self._lay_out([*going, *(branch for tier in tiers for group in tier for branch in group)])
        self._parts: list[Attention] = []
        if going:
            self._parts.append(InPlace(cache, self._described, self._rows_of(groups), pages))
        for tier in tiers:
            seen = [cache.pages_seen(group) for group in tier]
            self._parts.append(Gathered(cache, self._described, self._rows_of(tier), seen))
        self._places: dict[torch.device, Places] = {}

    def attend(
        self, layer: int, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, scale: float | None
    ) -> torch.Tensor:
        window, source = self.layers[layer]
        if source == layer:
            if key.device not in self._places:
                self._places[key.device] = places_of(self._slots, key.device)
            self._cache.write(layer, self._places[key.device], key[0].transpose(0, 1), value[0].transpose(0, 1))
        _, heads, length, width = query.shape
        keys, values = self._cache.layers[source]
        queries = query.transpose(1, 2).reshape(-1, width)
        outputs = [part.attend(queries, keys, values, heads, window, scale) for part in self._parts]
        return (torch.cat(outputs) if len(outputs) > 1 else outputs[0]).view(1, length, heads, -1)

    def _lay_out(self, branches: Sequence[Branch]) -> None:
        new = [range(each.done, len(each.tokens)) for each in branches]
        stops = accumulate(map(len, new))
        self._rows = {each: range(stop - len(own), stop) for each, own, stop in zip(branches, new, stops, strict=True)}
        self.tokens: list[int] = []
        self.positions: list[int] = []
        self.ends = [row for each in self.branches for row in self._rows[each][-1 - each.guessed :]]
        self._slots: list[int] = []
        bits: list[int] = []
        depths: list[int] = []
        for branch, own in zip(branches, new, strict=True):
            lane, prefix = self._cache.lane(branch), branch.prefix
            self.tokens += branch.tokens[own.start :]
            self.positions += [prefix.next_position + at for at in own]
            self._slots += lane.slots[own.start : own.stop].tolist()
            bits += [lane.bit] * len(own)
            depths += [len(prefix.tokens) + at for at in own]
        self._described = Tokens(np.array(bits), np.array(depths))

    def _rows_of(self, groups: Sequence[Sequence[Branch]]) -> list[list[int]]:
        return [[row for branch in group for row in self._rows[branch]] for group in groups]


def _by_prefix(branches: Sequence[Branch]) -> list[list[Branch]]:
    return list(in_batches(branches, lambda each: each.prefix, lambda _: len(branches)))


def _size_class(group: Sequence[Branch]) -> tuple[int, int]:
    new = sum(len(each.tokens) - each.done for each in group)
    return new.bit_length(), (new + len(group[0].prefix.tokens)).bit_length()
