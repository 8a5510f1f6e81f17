"""The keys and values of all photos, in pages that are written in place.

A token has a slot, and a page of slots belongs to one prefix. Each branch of a prefix has a bit. A slot records the
bits of the branches that pass through it and its depth along them, which is all that a mask needs.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np
import torch

from numhal.models.engine.packing import Branch, Prefix, sent, shared_start

PAGE = 64
_EVERY_BRANCH, _NOBODY = -1, -1
_SLOTS_AHEAD = 8
# Moving a page costs about as much as attending over it this often.
_STEPS_A_MOVE = 8
# Between two batches the cache is nearly empty too, but not for this long.
_STEPS_BEFORE_SHRINKING = 64

# Indexes a layer's keys or values at some slots.
Places = tuple[torch.Tensor, slice, torch.Tensor]


def places_of(slots: Any, device: torch.device) -> Places:
    pages, columns = sent(np.divmod(slots, PAGE), device)
    return pages, slice(None), columns


@dataclass
class Lane:
    """A branch's share of the cache."""

    bit: int
    # By depth. A wrong guess is written over, and until then is deeper than any token that looks.
    slots: np.ndarray


@dataclass
class _Tree:
    number: int
    lanes: dict[Branch, Lane] = field(default_factory=dict)


class PagedCache:
    def __init__(self) -> None:
        # By layer, the keys and the values, each as (pages, heads, slots, width).
        self.layers: dict[int, list[torch.Tensor]] = {}
        self.bits = np.zeros((0, PAGE), np.int64)
        self.depths = np.zeros((0, PAGE), np.int64)
        self._owners = np.zeros(0, np.int64)
        self._stale = np.zeros(0, bool)
        self._trees: dict[Prefix, _Tree] = {}
        self._numbers = count()
        self._pages_wasted = self._steps_nearly_empty = 0

    def add(self, prefixes: Sequence[Prefix]) -> np.ndarray:
        """Slots for these prefixes' tokens, one prefix after another."""
        slots = []
        for prefix in prefixes:
            self._trees[prefix] = tree = _Tree(next(self._numbers))
            slots.append(self._new_slots(tree, len(prefix.tokens))[: len(prefix.tokens)])
            self._mark(slots[-1], _EVERY_BRANCH, 0)
        self._fit_tensors()
        return np.concatenate(slots)

    def keep_only(self, prefixes: Collection[Prefix | None]) -> None:
        for prefix in [each for each in self._trees if each not in prefixes]:
            self._free(self._pages(self._trees.pop(prefix)))

    def lane(self, branch: Branch) -> Lane:
        return self._trees[branch.prefix].lanes[branch]

    def open(self, branches: Sequence[Branch]) -> None:
        """Take in new branches of one prefix. Tokens that an earlier one of them has count as done."""
        lanes = self._trees[branches[0].prefix].lanes
        for at, branch in enumerate(branches):
            taken = sum(lane.bit for lane in lanes.values())
            branch.done, other = shared_start(branch, branches[:at])
            shared = lanes[other].slots[: branch.done] if branch.done else np.zeros(0, np.int64)
            lanes[branch] = lane = Lane(~taken & (taken + 1), shared)
            self.bits.reshape(-1)[shared] |= lane.bit
            self.extend(branch)

    def extend(self, branch: Branch) -> None:
        """See that each of its tokens has a slot."""
        tree = self._trees[branch.prefix]
        lane = tree.lanes[branch]
        if (missing := len(branch.tokens) - len(lane.slots)) <= 0:
            return
        pages = self._pages(tree)
        rows, columns = np.nonzero(self.bits[pages] == 0)
        slots = (pages[rows] * PAGE + columns)[: missing + _SLOTS_AHEAD]
        if len(slots) < missing:
            fresh = self._new_slots(tree, missing - len(slots))
            # A long reply takes whole pages, which are free again when it ends.
            slots = np.concatenate([slots, fresh])[: None if len(lane.slots) >= PAGE else missing + _SLOTS_AHEAD]
        self._mark(slots, lane.bit, len(branch.prefix.tokens) + len(lane.slots))
        lane.slots = np.concatenate([lane.slots, slots])

    def close(self, branch: Branch) -> None:
        tree = self._trees[branch.prefix]
        lane, pages = tree.lanes.pop(branch), self._pages(tree)
        self.bits.reshape(-1)[lane.slots] &= ~lane.bit
        self._free(pages[~self.bits[pages].any(1)])

    def pages_seen(self, branches: Sequence[Branch]) -> np.ndarray:
        """By any of these branches of one prefix."""
        pages = self._pages(self._trees[branches[0].prefix])
        return pages[(self.bits[pages] & sum(self.lane(each).bit for each in branches)).any(1)]

    def arrange(self, groups: Sequence[Sequence[Branch]]) -> list[np.ndarray]:
        """Ready the cache for a pass, and give the pages of these groups, which are read where they lie.

        All that lies between them is read too, so they are moved together once that has cost as much as moving would.
        """
        self._fit_tensors()
        if not groups:
            return []
        used = np.flatnonzero(self._owners != _NOBODY)
        self._steps_nearly_empty = self._steps_nearly_empty + 1 if 3 * len(used) < len(self._owners) else 0
        if self._steps_nearly_empty > _STEPS_BEFORE_SHRINKING:
            self._move_to_front(used)
            self._resize(len(used) + len(used) // 4)
            self._fit_tensors()
        seen = [self.pages_seen(group) for group in groups]
        read = np.concatenate(seen)
        between = int(read.max() - read.min()) + 1 - len(read)
        self._pages_wasted = self._pages_wasted + between if 8 * between > len(read) else 0
        if self._pages_wasted <= _STEPS_A_MOVE * np.count_nonzero(read >= len(read)):
            return seen
        self._pages_wasted, moved = 0, self._move_to_front(read)
        return [moved[pages] for pages in seen]

    def write(self, layer: int, places: Places, keys: torch.Tensor, values: torch.Tensor) -> None:
        """They come as (tokens, heads, width)."""
        if layer not in self.layers:
            self.layers[layer] = [
                each.new_zeros(len(self.bits), each.shape[1], PAGE, each.shape[2]) for each in (keys, values)
            ]
        for kept, new in zip(self.layers[layer], (keys, values), strict=True):
            kept[places] = new

    def bytes_in_use(self) -> int:
        a_page = sum(each.stride(0) * each.element_size() for pair in self.layers.values() for each in pair)
        return a_page * int(np.count_nonzero(self._owners != _NOBODY))

    def _pages(self, tree: _Tree) -> np.ndarray:
        return np.flatnonzero(self._owners == tree.number)

    def _mark(self, slots: np.ndarray, bits: int, first_depth: int) -> None:
        self.bits.reshape(-1)[slots] = bits
        self.depths.reshape(-1)[slots] = first_depth + np.arange(len(slots))

    def _new_slots(self, tree: _Tree, least: int) -> np.ndarray:
        wanted = -(-least // PAGE)
        needed = int(np.count_nonzero(self._owners != _NOBODY)) + wanted
        if needed > len(self._owners):
            self._resize(needed + needed // 4)
        pages = np.flatnonzero(self._owners == _NOBODY)[:wanted]
        self._owners[pages] = tree.number
        return _slots_of(pages)

    def _free(self, pages: np.ndarray) -> None:
        self._owners[pages], self.bits[pages], self._stale[pages] = _NOBODY, 0, True

    def _resize(self, pages: int) -> None:
        def resized(table: np.ndarray, filler: int) -> np.ndarray:
            more = np.full((max(0, pages - len(table)), *table.shape[1:]), filler, table.dtype)
            return np.concatenate([table[:pages], more])

        self.bits, self.depths = resized(self.bits, 0), resized(self.depths, 0)
        self._owners, self._stale = resized(self._owners, _NOBODY), resized(self._stale, False)

    def _fit_tensors(self) -> None:
        """One tensor at a time, so that there is never a second copy of the cache."""
        # No mask hides a NaN, so one that another photo left must go.
        stale = np.flatnonzero(self._stale & (self._owners != _NOBODY))
        self._stale[stale] = False
        for pair in self.layers.values():
            for at, old in enumerate(pair):
                if old.shape[0] != len(self.bits):
                    pair[at] = old.new_zeros(len(self.bits), *old.shape[1:])
                    pair[at][: len(old)] = old[: len(self.bits)]
                if len(stale):
                    pair[at].index_fill_(0, sent(stale, old.device), 0)

    def _move_to_front(self, pages: np.ndarray) -> np.ndarray:
        """Swap these pages with others, and give each page's new place."""
        outside, inside = pages[pages >= len(pages)], np.setdiff1d(np.arange(len(pages)), pages)
        sources, targets = np.concatenate([outside, inside]), np.concatenate([inside, outside])
        for table in (self.bits, self.depths, self._owners, self._stale):
            table[targets] = table[sources]
        for pair in self.layers.values():
            source, target = sent(sources, pair[0].device), sent(targets, pair[0].device)
            for paged in pair:
                paged.index_copy_(0, target, paged.index_select(0, source))
        moved = np.arange(len(self.bits))
        moved[sources] = targets
        for tree in self._trees.values():
            for lane in tree.lanes.values():
                lane.slots = moved[lane.slots // PAGE] * PAGE + lane.slots % PAGE
        return moved


def _slots_of(pages: np.ndarray) -> np.ndarray:
    return (pages[:, None] * PAGE + np.arange(PAGE)).reshape(-1)
