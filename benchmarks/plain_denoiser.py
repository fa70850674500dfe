"""The paper's denoiser and sampler as one would first write them in PyTorch: the yardstick for speed and results."""

import math

import torch
from torch import nn
from torch.nn.functional import conv1d

from gazelab.synthesis.diffusion import BETAS, SIGNAL


def pointwise(layer: nn.Linear, signal: torch.Tensor) -> torch.Tensor:
    return conv1d(signal, layer.weight[..., None], layer.bias)


def plain_forward(network, noisy, reference, step, condition, task):
    code = network.embed_step(step.float())
    hidden = pointwise(network.entry, torch.cat([noisy, reference], 1)).relu()
    hidden = hidden + (network.task_gain * network.task(task))[..., None].to(hidden.dtype)
    skips = 0
    for block in network.blocks:
        gamma, shift = block.condition(condition)[..., None].chunk(2, 1)
        gate, value = ((1 + gamma) * block.conv(hidden + block.step(code)[..., None]) + shift).chunk(2, 1)
        residual, skip = pointwise(block.out, gate.sigmoid() * value.tanh()).chunk(2, 1)
        hidden, skips = (hidden + residual) / math.sqrt(2), skips + skip
    return pointwise(network.exit, pointwise(network.mix, skips / math.sqrt(len(network.blocks))).relu()).float()


@torch.no_grad()
def plain_sample(network, reference, condition, task, steps=range(49, -1, -1)):
    values = torch.randn_like(reference)
    for step in steps:
        noise = plain_forward(network, values, reference, values.new_full((1,), step), condition, task)
        values = (values - BETAS[step] / (1 - SIGNAL[step]) ** 0.5 * noise) / (1 - BETAS[step]) ** 0.5
        if step:
            values += (BETAS[step] * (1 - SIGNAL[step - 1]) / (1 - SIGNAL[step])) ** 0.5 * torch.randn_like(values)
    return values
