"""The paper's three networks. Each takes streams of tokens by letter, and gives (window, knot, 7) poses."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from .layers import Attention, DecoderLayer, Encoder, Memory, sinusoids

POSE = 7


class Shape(NamedTuple):
    streams: dict[str, int]  # the width of a token; outside Y, its last channel says whether anything is known
    tokens: int
    knots: int
    width: int
    layers: int
    heads: int
    hidden: int
    dropout: float

    def encoder(self, inputs: int) -> Encoder:
        return Encoder(inputs, self.tokens, self.width, self.layers, self.heads, self.hidden, self.dropout)


class EarlyFusion(nn.Module):
    """M_Transformer: the inputs' embeddings side by side, a Transformer over time, and a linear head."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.embed = nn.ModuleDict({letter: nn.Linear(size, shape.width) for letter, size in shape.streams.items()})
        self.encoder = shape.encoder(shape.width * len(shape.streams))
        self.head = nn.Linear(shape.width, shape.knots * POSE)

    def forward(self, streams: dict[str, Tensor]) -> Tensor:
        tokens = torch.cat([embed(streams[letter]) for letter, embed in self.embed.items()], dim=2)
        return self.head(self.encoder(tokens)[:, -1]).unflatten(1, (-1, POSE))


class Cascade(nn.Module):
    """CXA: an encoder for each input, cross-attention from ego-motion to each in turn, and a decoder.

    The decoder reads its own predictions, in training too.
    """

    positions: Tensor

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        others = [letter for letter in shape.streams if letter != "Y"]
        self.encoders = nn.ModuleDict({letter: shape.encoder(size) for letter, size in shape.streams.items()})
        self.norms = nn.ModuleDict({letter: nn.LayerNorm(shape.width) for letter in others})
        self.cascade = nn.ModuleDict({letter: Attention(shape.width, shape.heads) for letter in others})
        self.embed = nn.Linear(POSE, shape.width)
        self.register_buffer("positions", sinusoids(shape.knots, shape.width), persistent=False)
        sizes = shape.width, shape.heads, shape.hidden, shape.dropout
        self.decoder = nn.ModuleList(DecoderLayer(*sizes) for _ in range(shape.layers))
        self.head = nn.Sequential(nn.LayerNorm(shape.width), nn.Linear(shape.width, POSE))

    def forward(self, streams: dict[str, Tensor]) -> Tensor:
        fused = self.encoders["Y"](streams["Y"])
        for letter, attend in self.cascade.items():
            assert isinstance(attend, Attention)
            memory = attend.remember(self.encoders[letter](streams[letter]))
            fused = fused + attend(self.norms[letter](fused), memory, streams[letter][..., -1] > 0)
        layers = [layer for layer in self.decoder if isinstance(layer, DecoderLayer)]
        contexts = [layer.cross.remember(fused) for layer in layers]
        earlier: list[Memory | None] = [None] * len(layers)
        poses = [streams["Y"][:, -1:, -POSE:]]
        for position in self.positions:
            token = self.embed(poses[-1]) + position
            for depth, layer in enumerate(layers):
                token, earlier[depth] = layer(token, earlier[depth], contexts[depth])
            poses.append(self.head(token))
        return torch.cat(poses[1:], dim=1)


class Pooled(nn.Module):
    """EgoCast's forecasting module: Post-LN layers with no positions, pooling that keeps time order, and an MLP."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width = self.width = shape.width
        self.encoder = nn.Sequential(
            nn.Linear(sum(shape.streams.values()), width),
            *(
                nn.TransformerEncoderLayer(width, shape.heads, shape.hidden, shape.dropout, batch_first=True)
                for _ in range(shape.layers)
            ),
        )
        self.head = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, shape.knots * POSE))

    def forward(self, streams: dict[str, Tensor]) -> Tensor:
        encoded = self.encoder(torch.cat(list(streams.values()), dim=2))
        return self.head(functional.adaptive_avg_pool1d(encoded.flatten(1), self.width)).unflatten(1, (-1, POSE))
