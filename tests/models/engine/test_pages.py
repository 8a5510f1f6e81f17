"""The paged cache, and what a decoding step over it costs."""

import numpy as np
import pytest
import torch
from decoding import cost_on
from tiny_runs import ASKED, loaded, queries, spy, stock, texts
from torch._subclasses import FakeTensorMode

from numhal.models.engine import greedy, packed_route, paged_attention, pages
from numhal.models.engine.engine import Engine
from numhal.models.engine.packing import Branch, Layer, Prefix
from numhal.models.engine.pages import PAGE, PagedCache, places_of
from numhal.models.engine.step import Step

LAYERS = [Layer(None, 0), Layer(50, 0)]


def vectors(tokens, heads):
    """Made of the tokens alone, so that what attention should give is known."""
    return (torch.tensor(tokens)[:, None] * torch.arange(1, heads * 8 + 1)).sin().view(-1, heads, 8)


def prefilled(cache, tokens):
    prefix = Prefix(tokens, len(tokens))
    cache.write(0, places_of(cache.add([prefix]), torch.device("cpu")), vectors(tokens, 2), vectors(tokens, 2).cos())
    return prefix


def take_step(cache, branches, checked=True):
    step = Step(cache, branches, LAYERS)
    query, key = (vectors(step.tokens, heads).transpose(0, 1)[None] for heads in (4, 2))
    for layer, (window, _) in enumerate(LAYERS):
        found = iter(step.attend(layer, query, key, key.cos(), None)[0, step.ends])
        for branch in branches if checked else ():
            tokens = branch.prefix.tokens + branch.tokens
            for stop in range(len(tokens) - branch.guessed, len(tokens) + 1):
                keys = vectors(tokens[:stop][-(window or stop) :], 2).repeat_interleave(2, 1)
                weights = ((keys * vectors([tokens[stop - 1]], 4)).sum(2, True) / 8**0.5).softmax(0)
                assert torch.allclose(next(found), (weights * keys.cos()).sum(0), atol=1e-5)
    for branch in branches:
        branch.done = len(branch.tokens)
    return step


def test_attention_is_right_whatever_comes_goes_and_moves(monkeypatch):
    monkeypatch.setattr(pages, "_STEPS_BEFORE_SHRINKING", 2)
    cache, prefixes, live, chance = PagedCache(), [], [], np.random.default_rng(0)
    moves, sizes = spy(monkeypatch, PagedCache, "_move_to_front"), []

    def some(most, kinds=300):
        return chance.integers(1, kinds, chance.integers(1, most)).tolist()

    for at in range(90):
        if not live or (at % 45 < 20 and at % 2):
            prefixes = [*prefixes[-2:], prefilled(cache, some(200))]
            live += [Branch(prefixes[chance.integers(len(prefixes))], some(9, 3)) for _ in range(3)]
        elif at % 45 == 20:
            prefixes = []
        cache.keep_only({*prefixes, *(branch.prefix for branch in live)})
        take_step(cache, live, checked=at % 3 != 2)
        sizes.append(len(cache.bits))
        for branch in list(live):
            if chance.random() < 0.2:
                live.remove(branch)
                cache.close(branch)
                continue
            # Some of the guess was wrong.
            branch.done -= chance.integers(branch.guessed + 1)
            branch.tokens[branch.done :] = new = some(30)
            branch.guessed = min(2, len(new) - 1)
    assert len(moves) > 3 and any(np.diff(sizes) < 0)


def test_one_long_reply_inflates_nothing_else():
    cache = PagedCache()
    short = [Branch(prefilled(cache, [at + 1] * 40), [1, 2]) for at in range(8)]
    long = Branch(short[0].prefix, [1, 3])
    for _ in range(64):
        take_step(cache, [*short, long], checked=False)
        long.tokens += [5] * PAGE
        for branch in short:
            branch.done -= 1
    assert len(cache.layers[0][0]) < 1.3 * (64 + 8)
    cache.close(long)
    for _ in range(70):
        take_step(cache, short, checked=False)
        for branch in short:
            branch.done -= 1
    assert len(cache.layers[0][0]) < 1.3 * 8


def test_a_nan_stays_with_its_photo():
    cache = PagedCache()
    spoilt, kept = prefilled(cache, [torch.nan] * PAGE), prefilled(cache, [1, 2])
    cache.keep_only({kept})
    branches = [Branch(prefilled(cache, [3, 4]), [5]), Branch(kept, [5])]
    for _ in range(2):
        take_step(cache, branches)
        for branch in branches:
            branch.tokens.append(6)
    assert spoilt not in cache._trees


@pytest.mark.parametrize("family", ["llava", "qwen3_vl"])
def test_a_step_costs_the_same_for_any_number_of_photos(family, tiny_model):
    model, processor = loaded(tiny_model(family))
    few, many = (cost_on(model, processor, True, photos) for photos in (4, 32))
    assert few.operations == many.operations and many.waits == 0


def test_a_step_copies_no_part_of_the_cache():
    cache = PagedCache()
    branches = [Branch(prefilled(cache, [at + 1] * 300), [1]) for at in range(4)]
    take_step(cache, branches, checked=False)
    places = [each.data_ptr() for each in cache.layers[0]]
    for branch in branches:
        branch.tokens.append(2)
    with torch.profiler.profile(profile_memory=True) as profile:
        step = Step(cache, branches, LAYERS)
        step.attend(0, torch.ones(1, 4, 4, 8), *torch.ones(2, 1, 2, 4, 8), None)
    assert places == [each.data_ptr() for each in cache.layers[0]]
    assert 0 < max(event.self_cpu_memory_usage for event in profile.events()) < cache.layers[0][0].nbytes / 4


@pytest.mark.parametrize("family", ["qwen3_vl", "sliding", "shared_keys"])
def test_wrong_guesses_and_many_pages_change_no_token(family, tiny_model, monkeypatch):
    monkeypatch.setattr(greedy, "_guess", lambda *_: [9] * 8)
    folder, settings = tiny_model(family), {"max_new_tokens": 50, "eos_token_id": 2}
    steps, asked = spy(monkeypatch, packed_route, "Step"), [ASKED[0], ASKED[1], ASKED[-1]]
    assert texts(Engine(*loaded(folder), True, None), queries(asked, **settings)) == stock(folder, asked, **settings)
    assert len(steps[-1][0].bits) * PAGE < 3 * 50 * 9


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_the_kernels_agree_where_a_token_sees_nothing(dtype):
    query, key, value = torch.randn(3, 2, 3, PAGE, 8, generator=torch.Generator().manual_seed(0)).to(dtype)
    mask = torch.zeros(2, 1, PAGE, PAGE, dtype=dtype)
    mask.masked_fill_(torch.ones_like(mask).triu().bool(), max(paged_attention._HIDDEN, torch.finfo(dtype).min))
    kernels = paged_attention.with_log_sums, paged_attention._by_products
    for output, log_sums in (found := [kernel(query, key, value, mask, None) for kernel in kernels]):
        assert output.isfinite().all() and (log_sums[:, :, 0] < -1e4).all()
    for one, other in zip(*found, strict=True):
        assert torch.allclose(one[:, :, 1:], other[:, :, 1:], atol=0.05)


def test_cudas_kernel_takes_what_it_is_given():
    with FakeTensorMode():
        query, key, mask = (torch.empty(5, *shape) for shape in ((2, 3, 8), (2, PAGE, 8), (1, 3, PAGE)))
        output, log_sums = paged_attention._on_cuda(query, key, key, mask, None)
    assert (output.shape, log_sums.shape) == ((5, 2, 3, 8), (5, 2, 3))
