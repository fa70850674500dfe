"""Running networks quickly on (batch, samples, channels), the layout that CPUs and GPUs are both fastest in."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, pad


def convolve(conv: nn.Conv1d, signal: Tensor, bias: bool = True) -> Tensor:
    """Apply a length-preserving Conv1d without transposing anything in memory."""
    weight, dilation = conv.weight, conv.dilation[0]
    if signal.is_cuda and conv.groups == 1 and (spare := -signal.shape[-1] % 8):  # tensor cores want multiples of 8
        signal, weight = pad(signal, (0, spare)), pad(weight, (0, 0, 0, spare))
    reach = dilation * (weight.shape[-1] // 2)
    image = signal[:, None].permute(0, 3, 1, 2)
    return conv2d(image, weight[:, :, None], conv.bias if bias else None, 1, (0, reach), (1, dilation), conv.groups)[
        :, :, 0
    ].mT


def in_pieces(function: Callable[..., Tensor], *batches: Tensor) -> Tensor:
    """Apply a function to a few windows at a time: on a CPU, as many as stay in cache."""
    size = 64 if batches[0].is_cuda else max(1, 2000 // batches[0].shape[-1])
    return torch.cat([function(*piece) for piece in zip(*(batch.split(size) for batch in batches), strict=True)])
