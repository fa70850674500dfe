"""EyeMakeYou's network: DiffWave's gated dilated blocks, conditioned through FiLM."""

import math
from operator import attrgetter
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, relu

from ..training.cuda import can_run_kernel, validate_kernel
from .layers import convolve

STEP_CODE = 128
STEP_WIDTH = 512
HALF = math.sqrt(0.5)


class Block(nn.Module):
    def __init__(self, channels: int, dilation: int, condition: int, film: bool) -> None:
        super().__init__()
        self.step = nn.Linear(STEP_WIDTH, channels)
        self.conv = nn.Conv1d(channels, 2 * channels, 3, dilation=dilation, padding=dilation)
        self.condition = nn.Linear(condition, (4 if film else 2) * channels)
        self.out = nn.Linear(channels, 2 * channels)
        nn.init.kaiming_normal_(self.conv.weight)
        nn.init.kaiming_normal_(self.out.weight)
        for weight in self.condition.parameters():
            nn.init.zeros_(weight)

    def compute_modulation(self, condition: Tensor) -> tuple[Tensor, Tensor]:
        return split_modulation(self.condition(condition), self.conv.bias)  # type: ignore[arg-type]


class FoldedWeights(NamedTuple):
    """All blocks' weights, with FiLM in the convolutions and the head's first layer in the skip projections.

    The residual stream is kept without its biases, which join the step's shift as one offset for each block.
    """

    taps: Tensor  # (block, condition, 3, channels, 2 * channels)
    shift: Tensor  # (block, condition, 2 * channels)
    residual: Tensor  # (block, channels, channels)
    skip: Tensor  # (block, channels, channels)
    skip_bias: Tensor  # (channels,)
    step_weight: Tensor  # (block, channels, 512)
    step_bias: Tensor  # (block, channels)

    def compute_offsets(self, code: Tensor) -> Tensor:
        """The (block, step, channels) offsets for (step, 512) embeddings of diffusion steps."""
        return code @ self.step_weight.mT + self.step_bias[:, None]


class Denoiser(nn.Module):
    """Maps a noisy signal and its reference, each (batch, 2, samples), to an output of that shape."""

    lags: Tensor

    def __init__(self, channels: int, blocks: int, cycle: int, condition: int, *, film: bool, task: int) -> None:
        super().__init__()
        self.entry = nn.Linear(4, channels)
        self.task = nn.Linear(task, channels) if task else None
        self.task_gain = nn.Parameter(torch.tensor(0.1)) if task else None
        self.step = nn.Sequential(
            nn.Linear(STEP_CODE, STEP_WIDTH), nn.SiLU(), nn.Linear(STEP_WIDTH, STEP_WIDTH), nn.SiLU()
        )
        self.dilations = [2 ** (index % cycle) for index in range(blocks)]
        self.register_buffer("lags", torch.tensor(self.dilations)[:, None] * torch.arange(-1, 2), persistent=False)
        self.blocks: list[Block] = nn.ModuleList(  # type: ignore[assignment]
            Block(channels, dilation, condition, film) for dilation in self.dilations
        )
        self.mix, self.exit = nn.Linear(channels, channels), nn.Linear(channels, 2)
        nn.init.kaiming_normal_(self.entry.weight)
        nn.init.kaiming_normal_(self.mix.weight)
        nn.init.zeros_(self.exit.weight)

    def embed_step(self, step: Tensor) -> Tensor:
        """Between whole steps the code is interpolated, as in DiffWave's fast sampling."""
        whole = torch.stack([step.floor(), step.floor() + 1])[..., None]
        angles = whole * 10 ** (torch.arange(STEP_CODE // 2, device=step.device) * 4 / 63)
        low, high = torch.cat([angles.sin(), angles.cos()], -1)
        return self.step(low.lerp(high, step.frac()[:, None]))

    def enter(self, noisy: Tensor, reference: Tensor, task: Tensor) -> Tensor:
        return self.add_task_bias(relu(self.entry(torch.cat([noisy, reference], 1).mT)), task)

    def add_task_bias(self, hidden: Tensor, task: Tensor) -> Tensor:
        return hidden if self.task is None else hidden + (self.task_gain * self.task(task)).to(hidden.dtype)[:, None]

    def forward(self, noisy: Tensor, reference: Tensor, step: Tensor, condition: Tensor, task: Tensor) -> Tensor:
        code = self.embed_step(step.float())
        hidden = self.enter(noisy, reference, task)
        if can_run_kernel(check_block_kernels, hidden.device, hidden.shape[-1], torch.is_grad_enabled()):
            mixed = self._run_triton_blocks(hidden, code, condition)
        else:
            mixed = self._run_plain_blocks(hidden, code, condition)
        with torch.autocast(mixed.device.type, enabled=False):  # fixation noise lies below bf16's resolution
            return self.exit(relu(mixed)).mT

    def _run_plain_blocks(self, hidden: Tensor, code: Tensor, condition: Tensor) -> Tensor:
        channels = hidden.shape[-1]
        gates = []
        for block in self.blocks:
            scale, shift = block.compute_modulation(condition)
            convolved = convolve(block.conv, hidden + block.step(code)[:, None], bias=False)
            gate, value = torch.addcmul(shift[:, None], convolved, scale[:, None]).chunk(2, -1)
            # tanh(b) = 2 sigmoid(2b) - 1, and MKL's tanh is ten times slower than sigmoid on AMD CPUs.
            gates.append((gate.sigmoid() * (2 * value).sigmoid_().sub(0.5)).mul_(2).to(convolved.dtype))
            hidden = (hidden + linear(gates[-1], block.out.weight[:channels], block.out.bias[:channels])) * HALF
        # Every block's skip projection and their sum, as one product.
        weight = torch.cat([block.out.weight[channels:] for block in self.blocks], 1)
        bias = torch.stack([block.out.bias[channels:] for block in self.blocks]).sum(0)
        skips = linear(torch.cat(gates, -1), weight, bias)
        with torch.autocast(skips.device.type, enabled=False):
            return self.mix(skips.float() / math.sqrt(len(self.blocks)))

    def _run_triton_blocks(self, hidden: Tensor, code: Tensor, condition: Tensor) -> Tensor:
        from .denoiser_kernels import GatedBlocks

        with torch.autocast(hidden.device.type, enabled=False):
            folded = self.fold_weights(condition.float())
            offsets = folded.compute_offsets(code.float())
            weights = compute_increments(offsets), folded.taps, folded.shift, folded.residual, folded.skip
            stream = hidden + offsets[0, :, None]
            return GatedBlocks.apply(stream, *weights, self.dilations, self.lags) + folded.skip_bias

    def fold_weights(self, condition: Tensor) -> FoldedWeights:
        """Rearrange the blocks for a batch of conditions. The result is differentiable."""

        def stack(name: str) -> Tensor:
            return torch.stack([attrgetter(name)(block) for block in self.blocks])

        modulation = torch.baddbmm(
            stack("condition.bias")[:, None], condition.expand(len(self.blocks), -1, -1), stack("condition.weight").mT
        )
        scale, shift = split_modulation(modulation, stack("conv.bias")[:, None])
        channels = scale.shape[-1] // 2
        # sigmoid(a) tanh(b) = (1 + tanh(a / 2)) tanh(b) / 2, so one tanh serves both halves.
        halving = torch.where(torch.arange(2 * channels, device=scale.device) < channels, 0.5, 1.0)
        taps = stack("conv.weight").permute(0, 3, 2, 1).contiguous()[:, None] * (scale * halving)[:, :, None, None]
        residual, skip = (stack("out.weight").mT / 2).chunk(2, -1)
        residual_bias, skip_bias = stack("out.bias").chunk(2, -1)
        mix = self.mix.weight.T / math.sqrt(len(self.blocks))
        index = torch.arange(len(self.blocks), device=scale.device)
        decay = (HALF ** (index[:, None] - index)).tril(-1)  # of each residual bias on its way to a later block
        return FoldedWeights(
            taps=taps,
            shift=shift * halving,
            residual=residual.contiguous(),
            skip=skip @ mix,
            skip_bias=skip_bias.sum(0) @ mix + self.mix.bias,
            step_weight=stack("step.weight"),
            step_bias=stack("step.bias") + decay @ residual_bias,
        )


def split_modulation(modulation: Tensor, conv_bias: Tensor) -> tuple[Tensor, Tensor]:
    """The scale and shift before the gate, with the convolution's bias in the shift. No FiLM means scale 1."""
    *gamma, shift = modulation.float().split(conv_bias.shape[-1], -1)
    scale = 1 + gamma[0] if gamma else torch.ones_like(shift)
    return scale, shift + scale * conv_bias


def compute_increments(offsets: Tensor) -> Tensor:
    """What a block adds to a stream that holds its own offset, so that it holds the next block's."""
    return offsets.roll(-1, 0) - HALF * offsets


def make_random_denoiser(channels: int) -> Denoiser:
    """Three blocks with conditions of size 4 and no layer that starts at zero, for checking kernels."""
    network = Denoiser(channels, 3, 3, 4, film=True, task=4)
    for layer in (network.exit, *(block.condition for block in network.blocks)):
        nn.init.normal_(layer.weight, std=0.1)
    return network


def check_block_kernels(device: torch.device, channels: int, with_backward: bool) -> None:
    """Raise unless the Triton blocks agree with the plain ones on a small random network."""
    network = make_random_denoiser(channels).to(device)
    inputs = [
        torch.randn(2, *shape, device=device, requires_grad=True) for shape in [(150, channels), (STEP_WIDTH,), (4,)]
    ]
    differentiated = [*inputs, *network.blocks[0].parameters()] if with_backward else []
    validate_kernel(network._run_triton_blocks(*inputs), network._run_plain_blocks(*inputs), differentiated)
