"""Greedy decoding of several answers at once, free or held to a script.

Three things make it faster than a `generate` loop. The instructions are read once for all frames. The frames of a
batch share each pass over the weights. And text that the script dictates is fed in one pass, not token by token.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F

ATTENTION = "gazelab_slots"  # the name under which transformers knows `attend`
NOTE_TOKENS, NARRATION_TOKENS = 20, 60  # free text is closed at this length
SPARE_TOKENS = 192  # room to grow, so that a step seldom copies the keys and values


class Blank(NamedTuple):
    """Dictated text, and the gap after it that the model fills."""

    key: str
    opening: str
    end: str  # what follows the gap
    choices: Mapping[str, str] | None = None  # each label's wording; None for free text
    lead: str = ""  # the last words of the opening, where they belong to the answer


class Slots:
    """Attention's keys and values for several sequences, each of its own length.

    The network sees the new tokens of all sequences as one row; `arrange` says whose they are.
    """

    def __init__(self, count: int, start: "Slots | None" = None) -> None:
        """`start` has one sequence, with which all of these begin."""
        self.lengths: list[int] = [start.lengths[0] if start else 0] * count
        # layer: (key or value, slot, head, place, channel)
        shared = start.buffers if start else {}
        self.buffers: dict[int, torch.Tensor] = {layer: one.repeat(1, count, 1, 1, 1) for layer, one in shared.items()}

    def _buffer(self, layer: int, key: torch.Tensor, length: int) -> torch.Tensor:
        if layer not in self.buffers:
            self.buffers[layer] = key.new_zeros(2, len(self.lengths), key.shape[1], 0, key.shape[3])
        if (lacking := length - self.buffers[layer].shape[3]) > 0:
            self.buffers[layer] = F.pad(self.buffers[layer], (0, 0, 0, lacking + SPARE_TOKENS))
        return self.buffers[layer]

    def arrange(self, counts: Mapping[int, int], device: torch.device) -> None:
        """The next pass brings `counts[slot]` tokens for each of these slots, in this order."""
        self.span = slice(min(counts), max(counts) + 1)
        tokens = [
            (slot - self.span.start, rank, self.lengths[slot] + rank) for slot in counts for rank in range(counts[slot])
        ]
        self.slot, self.rank, self.place = torch.tensor(tokens, device=device).T
        newest = torch.tensor(self.lengths[self.span])[:, None] + torch.arange(max(counts.values()))
        for slot, count in counts.items():
            self.lengths[slot] += count
        self.visible = (torch.arange(max(self.lengths[self.span])) <= newest[:, None, :, None]).to(device)

    def attend(self, layer: int, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, scale: float) -> Any:
        slots, _, longest, length = self.visible.shape
        keys, values = self._buffer(layer, key, length)[:, self.span, :, :length]
        keys[self.slot, :, self.place] = key[0].transpose(0, 1)
        values[self.slot, :, self.place] = value[0].transpose(0, 1)
        queries = query.new_zeros(slots, query.shape[1], longest, query.shape[3])
        queries[self.slot, :, self.rank] = query[0].transpose(0, 1)
        # Heads that share their keys attend together, so each key is read once.
        grouped = queries.view(slots, key.shape[1], -1, query.shape[3])
        visible = self.visible.repeat(1, 1, query.shape[1] // key.shape[1], 1)
        mixed = F.scaled_dot_product_attention(grouped, keys, values, visible, scale=scale)
        return mixed.reshape(queries.shape)[self.slot, :, self.rank][None]


def attend(module: Any, query: Any, key: Any, value: Any, mask: Any, *, slots: Slots, scaling: float, **_: Any) -> Any:
    return slots.attend(module.layer_idx, query, key, value, scaling), None


class Vocabulary:
    """Which tokens may begin free text, and which may continue or end it."""

    def __init__(self, tokenizer: Any, size: int, stops: Sequence[int], device: torch.device) -> None:
        self.tokenizer, self.stops = tokenizer, set(stops)
        self.texts = tokenizer.batch_decode([[token] for token in range(min(size, len(tokenizer)))])
        self.texts += [""] * (size - len(self.texts))
        for token in tokenizer.added_tokens_decoder:
            self.texts[token] = ""
        plain = r'[^"\\{}\x00-\x1f\ufffd]'
        self.first, self.later = (
            torch.tensor([bool(pattern.fullmatch(text)) for text in self.texts], device=device)
            for pattern in (re.compile(r" ?[^\W_]+"), re.compile(rf'{plain}+|{plain}*"[,}}\s]*'))
        )
        self.later[list(stops)] = True

    def encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False)


class Batch:
    """Sequences that advance together. Tokens wait in `pending` until a choice depends on them."""

    def __init__(self, network: Any, vocabulary: Vocabulary, slots: Slots) -> None:
        self.network, self.vocabulary, self.slots = network, vocabulary, slots
        self.rows = range(len(slots.lengths))
        self.pending: list[list[int]] = [[] for _ in self.rows]
        self.positions = [0] * len(self.rows)

    def read(self, row: int, tokens: torch.Tensor, positions: torch.Tensor, **picture: torch.Tensor) -> None:
        """Take in part of one row's prompt."""
        self.slots.arrange({row: tokens.shape[1]}, tokens.device)
        self.network.model(input_ids=tokens, position_ids=positions, use_cache=False, slots=self.slots, **picture)
        self.positions[row] = int(positions.max()) + 1

    def _advance(self, rows: Sequence[int]) -> torch.Tensor:
        """Feed these rows their pending tokens, and return each one's scores for the next."""
        device, counts = self.network.device, {row: len(self.pending[row]) for row in rows}
        tokens = [(token, self.positions[row] + rank) for row in rows for rank, token in enumerate(self.pending[row])]
        ids, positions = torch.tensor(tokens, device=device).T[:, None]
        for row in rows:
            self.positions[row] += counts[row]
            self.pending[row] = []
        self.slots.arrange(counts, device)
        last = torch.tensor(list(counts.values()), device=device).cumsum(0) - 1
        output = self.network(
            input_ids=ids, position_ids=positions, use_cache=False, slots=self.slots, logits_to_keep=last
        )
        return output.logits[0]

    def write(self, limit: int) -> list[str]:
        """Let every row write until it stops."""
        written: list[list[int]] = [[] for _ in self.rows]
        active = list(self.rows)
        while active:
            for row, token in zip(active, self._advance(active).argmax(-1).tolist(), strict=True):
                if token not in self.vocabulary.stops:
                    written[row].append(token)
                    self.pending[row].append(token)
            active = [row for row in active if self.pending[row] and len(written[row]) < limit]
        return [self.vocabulary.tokenizer.decode(tokens, skip_special_tokens=True) for tokens in written]

    def fill(self, scripts: Sequence[Sequence[Blank]]) -> list[dict[str, str]]:
        """Have each row fill the blanks of its script. The scripts may differ only in their openings."""
        columns = {}
        for blanks in zip(*scripts, strict=True):
            for row, blank in enumerate(blanks):
                self.pending[row] += self.vocabulary.encode(blank.opening)
            if blank.choices:
                columns[blank.key] = self._choose(blank.choices, blank.end)
            else:
                phrases = self._phrase(NARRATION_TOKENS if blank.key == "narration" else NOTE_TOKENS, blank.end)
                columns[blank.key] = [blank.lead + phrase for phrase in phrases]
        return [{key: values[row] for key, values in columns.items()} for row in self.rows]

    def _choose(self, choices: Mapping[str, str], end: str) -> list[str]:
        # The end is part of each spelling, to tell "pedestrians" from "pedestrians and vehicles".
        close = self.vocabulary.encode(end)[0]
        spellings = {label: [*self.vocabulary.encode(words), close] for label, words in choices.items()}
        left = [list(choices) for _ in self.rows]
        active, depth = list(self.rows), 0
        while active:
            for row, scores in zip(active, self._advance(active), strict=True):
                options = [spellings[label][depth] for label in left[row]]
                token = options[int(scores[options].argmax())]
                left[row] = [label for label in left[row] if spellings[label][depth] == token]
                self.pending[row] = [token] if len(left[row]) > 1 else spellings[left[row][0]][depth:-1]
            active, depth = [row for row in active if len(left[row]) > 1], depth + 1
        return [labels[0] for labels in left]

    def _phrase(self, limit: int, end: str) -> list[str]:
        vocabulary = self.vocabulary
        written: list[list[int]] = [[] for _ in self.rows]
        active = list(self.rows)
        for step in range(limit):
            barred = ~vocabulary.later if step else ~vocabulary.first
            tokens = self._advance(active).masked_fill(barred, -torch.inf).argmax(-1).tolist()
            for row, token in zip(list(active), tokens, strict=True):
                before, ended, _ = vocabulary.texts[token].partition(end[0])
                decimal = end == "." and step and vocabulary.texts[written[row][-1]][-1:].isdigit()
                if (ended and not decimal) or token in vocabulary.stops:
                    self.pending[row] = vocabulary.encode(before)
                    active.remove(row)
                else:
                    self.pending[row] = [token]
                written[row] += self.pending[row]
            if not active:
                break
        phrases = [vocabulary.tokenizer.decode(tokens).rstrip(" .,") for tokens in written]
        return [phrase + "…" * (row in active) for row, phrase in enumerate(phrases)]
