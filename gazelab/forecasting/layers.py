"""Attention and Transformer layers. Tensors are (window, token, channel)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

Memory = tuple[Tensor, Tensor]  # keys and values, (window, head, token, channel)


def sinusoids(tokens: int, width: int) -> Tensor:
    angles = torch.arange(tokens)[:, None] * 10_000 ** (-torch.arange(0, width, 2) / width)
    return torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1)[:, :width]


class Attention(nn.Module):
    """Multi-head attention whose keys and values can be computed once and kept."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key_value, self.out = (
            nn.Linear(width, width),
            nn.Linear(width, 2 * width),
            nn.Linear(width, width),
        )

    def remember(self, source: Tensor) -> Memory:
        keys, values = self.key_value(source).unflatten(2, (2, self.heads, -1)).permute(2, 0, 3, 1, 4)
        return keys, values

    def forward(self, tokens: Tensor, memory: Memory, known: Tensor | None = None) -> Tensor:
        """`known` (window, token) masks the memory. A window with nothing known gets zeros."""
        queries = self.query(tokens).unflatten(2, (self.heads, -1)).transpose(1, 2)
        anything = None if known is None else known.any(1, keepdim=True)
        mask = None if known is None or anything is None else (known | ~anything)[:, None, None]
        mixed = self.out(functional.scaled_dot_product_attention(queries, *memory, mask).transpose(1, 2).flatten(2))
        return mixed if anything is None else mixed * anything[..., None]


def feed_forward(width: int, hidden: int, dropout: float) -> nn.Module:
    return nn.Sequential(
        nn.LayerNorm(width), nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, width), nn.Dropout(dropout)
    )


class Encoder(nn.Module):
    """A linear embedding, sinusoidal positions and Pre-LN layers."""

    positions: Tensor

    def __init__(
        self, inputs: int, tokens: int, width: int, layers: int, heads: int, hidden: int, dropout: float
    ) -> None:
        super().__init__()
        self.embed = nn.Linear(inputs, width)
        self.register_buffer("positions", sinusoids(tokens, width), persistent=False)
        self.layers = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(width, heads, hidden, dropout, batch_first=True, norm_first=True)
                for _ in range(layers)
            ),
            nn.LayerNorm(width),
        )

    def forward(self, tokens: Tensor) -> Tensor:
        return self.layers(self.embed(tokens) + self.positions)


class DecoderLayer(nn.Module):
    """A Pre-LN layer that takes one token at a time, and keeps the keys and values of the earlier ones."""

    def __init__(self, width: int, heads: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.own, self.cross = Attention(width, heads), Attention(width, heads)
        self.own_norm, self.cross_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.feed_forward, self.dropout = feed_forward(width, hidden, dropout), nn.Dropout(dropout)

    def forward(self, token: Tensor, earlier: Memory | None, context: Memory) -> tuple[Tensor, Memory]:
        normed = self.own_norm(token)
        keys, values = self.own.remember(normed)
        if earlier is not None:
            keys, values = torch.cat([earlier[0], keys], 2), torch.cat([earlier[1], values], 2)
        token = token + self.dropout(self.own(normed, (keys, values)))
        token = token + self.dropout(self.cross(self.cross_norm(token), context))
        return token + self.feed_forward(token), (keys, values)
