"""Synthesizer's networks: depthwise convolutions and perceptrons over patches of 10 ms."""

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, layer_norm

from ..training.cuda import compile_in_graph
from .layers import convolve
from .signals import Reference

PATCH = 10  # samples
KERNEL = 9  # patches
STEP_SCALE = 0.01  # degrees: about a fixation's sample-to-sample noise


def compress(steps: Tensor) -> Tensor:
    """Bring fixation noise and saccades, a hundred times larger, into one range."""
    return torch.asinh(steps / STEP_SCALE) / 1.5


def expand(values: Tensor) -> Tensor:
    return torch.sinh(1.5 * values.clamp(-3.8, 3.8)) * STEP_SCALE  # up to 1500 degrees a second


def describe(reference: Reference) -> Tensor:
    """The reference as six channels."""
    flags = torch.stack([reference.knots, reference.clean], 1)
    return torch.cat([compress(reference.slope), 5 * reference.slope, flags], 1)


class Block(nn.Module):
    def __init__(self, width: int, condition: int) -> None:
        super().__init__()
        self.conv = nn.Conv1d(width, width, KERNEL, padding=KERNEL // 2, groups=width)
        self.film = nn.Linear(condition, 3 * width)
        self.up, self.down = nn.Linear(width, 2 * width), nn.Linear(2 * width, width)
        for weight in self.film.parameters():
            nn.init.zeros_(weight)

    @compile_in_graph
    def forward(self, hidden: Tensor, condition: Tensor) -> Tensor:
        scale, shift, gain = self.film(condition).float()[:, None].chunk(3, -1)
        mixed = layer_norm(hidden + convolve(self.conv, hidden), hidden.shape[-1:])
        return torch.addcmul(hidden, self.down(gelu(self.up(torch.addcmul(shift, mixed, 1 + scale)))), 1 + gain)


class PatchNetwork(nn.Module):
    """Maps two signal channels and the described reference to `outputs` channels, sample for sample."""

    def __init__(self, width: int, blocks: int, condition: int, outputs: int = 2) -> None:
        super().__init__()
        # Each patch also reads and writes its neighbours, so that their borders leave no trace.
        self.entry = nn.Conv1d(8 * PATCH, width, 3, padding=1)
        self.blocks = nn.ModuleList(Block(width, condition) for _ in range(blocks))
        self.exit = nn.Conv1d(width, outputs * PATCH, 3, padding=1)
        nn.init.zeros_(self.exit.weight)

    def forward(self, signal: Tensor, guide: Tensor, condition: Tensor) -> Tensor:
        patches = torch.cat([signal, guide], 1).mT.reshape(len(signal), -1, 8 * PATCH)
        exact = torch.autocast(signal.device.type, enabled=False)  # bf16 would put a 2% ripple on saccades
        with exact:
            hidden = convolve(self.entry, patches)
        for block in self.blocks:
            hidden = block(hidden, condition)
        with exact:
            return convolve(self.exit, hidden).reshape(len(signal), signal.shape[-1], -1).mT
