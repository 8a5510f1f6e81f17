"""Greedy decoding of packed branches, a step at a time, so that replies can join and leave between any two."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch
from transformers import RepetitionPenaltyLogitsProcessor

from numhal.errors import NumhalError
from numhal.models.engine.packing import Branch, sent

# Replies quote their question, and the few that use the whole budget mostly loop. So where a reply's last tokens have
# occurred before, what followed them is run too, as a guess, and kept only as far as the model chooses the same.
MATCHED_TOKENS = 3
SHORTEST_GUESS, LONGEST_GUESS = 4, 32
# So early in a reply, nearly all guesses are right.
_QUOTING_TOKENS = 16
# Every page of a step gets as many rows as its busiest photo has.
_MOST_ROWS_A_PHOTO = 128


@dataclass(eq=False)
class Draft:
    """A reply while it is being written."""

    branch: Branch
    budget: int
    has_ended: Callable[[list[int]], bool]
    repetition_penalty: float
    # Collects the logits of its tokens.
    seen: list[torch.Tensor] | None = None
    tokens: list[int] = field(default_factory=list)
    guess_length: int = SHORTEST_GUESS
    ended: bool = False
    # Where each run of tokens last ended, in as much of the branch as has been read.
    run_ends: dict[tuple[int, ...], int] = field(default_factory=dict)
    read: int = 0
    # Of the prompt and the reply, for a repetition penalty.
    distinct: set[int] = field(init=False)

    def __post_init__(self) -> None:
        self.distinct = {*self.branch.prefix.tokens, *self.branch.tokens}


def step(drafts: Sequence[Draft], next_logits: Callable[[list[Branch]], torch.Tensor], cheap_rows: int) -> None:
    """Give each draft a token or more. Past `cheap_rows` in a pass, a guess costs about what it may save."""
    spare = cheap_rows // len(drafts) - 1
    branches = Counter(draft.branch.prefix for draft in drafts)
    for draft in drafts:
        longest = LONGEST_GUESS if len(draft.tokens) < _QUOTING_TOKENS else spare
        longest = min(longest, _MOST_ROWS_A_PHOTO // branches[draft.branch.prefix] - 1)
        guess = _guess(draft, longest) if draft.tokens and longest > 0 else []
        draft.branch.tokens += guess
        draft.branch.guessed = len(guess)
    logits = next_logits([draft.branch for draft in drafts])
    for penalty in {draft.repetition_penalty for draft in drafts} - {1}:
        _penalise(logits, drafts, penalty)
    best = logits.max(-1)
    # A step's one wait for a GPU.
    chosen, row = best.indices.masked_fill(best.values.isnan(), -1).tolist(), 0
    # It would reach the photo's other questions too, through the pages that they share.
    if -1 in chosen:
        raise NumhalError("the model's logits are not numbers, as after an overflow: try dtype=bfloat16 or float32")
    for draft in drafts:
        rows = draft.branch.guessed + 1
        accepted = _accept(draft, chosen[row : row + rows])
        if draft.seen is not None:
            draft.seen.extend(logits[row : row + accepted])
        row += rows


def _guess(draft: Draft, longest: int) -> list[int]:
    tokens = draft.branch.tokens
    for end in range(max(draft.read, MATCHED_TOKENS), len(tokens)):
        draft.run_ends[tuple(tokens[end - MATCHED_TOKENS : end])] = end
    draft.read = len(tokens)
    start = draft.run_ends.get(tuple(tokens[-MATCHED_TOKENS:]), len(tokens))
    # A guess past the budget could lie past the model's last position.
    length = min(draft.guess_length, longest, draft.budget - len(draft.tokens) - 1)
    return (tokens[start : start + length] * length)[:length]


def _accept(draft: Draft, chosen: list[int]) -> int:
    """Take the model's choices up to the first that departs from the guess, and say how many."""
    branch = draft.branch
    sure = len(branch.tokens) - branch.guessed
    right = 0
    for token, guessed in zip(chosen, [*branch.tokens[sure:], None], strict=True):
        draft.tokens.append(token)
        draft.distinct.add(token)
        draft.ended = len(draft.tokens) >= draft.budget or draft.has_ended(draft.tokens)
        if draft.ended or token != guessed:
            break
        right += 1
    if branch.guessed:
        draft.guess_length = min(2 * right, LONGEST_GUESS) if right == branch.guessed else SHORTEST_GUESS
    branch.tokens[sure + right :] = draft.tokens[-1:]
    branch.done = sure + right
    return right + 1


def _penalise(logits: torch.Tensor, drafts: Sequence[Draft], penalty: float) -> None:
    """The rows of the drafts that have this penalty."""
    rows = [(draft, guessed) for draft in drafts for guessed in range(draft.branch.guessed + 1)]
    histories = {
        row: [*draft.distinct, *draft.branch.tokens[-1 - draft.branch.guessed :][: 1 + guessed]]
        for row, (draft, guessed) in enumerate(rows)
        if draft.repetition_penalty == penalty
    }
    longest = max(map(len, histories.values()))
    # A token that comes twice is penalised once.
    padded = sent([each + each[:1] * (longest - len(each)) for each in histories.values()], logits.device)
    places = sent(list(histories), logits.device)
    logits[places] = RepetitionPenaltyLogitsProcessor(float(penalty))(padded, logits[places])
