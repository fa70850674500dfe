"""The networks of an identity ensemble: velocity in, features averaged over time and an embedding out."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool1d, pad

from ..training.cuda import compile_in_graph
from .layers import convolve

FEATURES, EMBEDDING = 258, 128


class Fold(nn.Module):
    """`mean` and `deviation` z-score the input; they start at the values of the published first fold."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, convs: list[nn.Conv1d], widths: list[int]) -> None:
        super().__init__()
        self.convs: list[nn.Conv1d] = nn.ModuleList(convs)  # type: ignore[assignment]
        self.norms = nn.ModuleList(nn.BatchNorm1d(width) for width in widths)
        self.head = nn.Linear(FEATURES, EMBEDDING)
        self.register_buffer("mean", torch.tensor(-0.061461955))
        self.register_buffer("deviation", torch.tensor(67.94398))
        for conv in convs:
            nn.init.kaiming_normal_(conv.weight)
        nn.init.zeros_(self.head.bias)

    def z_score(self, speed: Tensor, known: Tensor) -> Tensor:
        return (speed - self.mean) / self.deviation * known[:, None]

    def pool(self, scores: Tensor, weight: Tensor) -> Tensor:
        """The features' weighted sum over time, from (batch, 2, samples) z-scores."""
        raise NotImplementedError

    def forward(self, scores: Tensor) -> Tensor:
        return self.head(self.pool(scores, torch.full_like(scores[:, 0], 1 / scores.shape[-1])))


class DenseFold(Fold):
    """EKYT's own: eight dilated layers, each reading all the layers before it."""

    def __init__(self) -> None:
        widths, dilations = range(2, FEATURES, 32), (1, 2, 4, 8, 16, 32, 64, 1)
        convs = [_conv(width, 32, dilation) for width, dilation in zip(widths, dilations, strict=True)]
        super().__init__(convs, [width + 32 for width in widths])

    @compile_in_graph
    def pool(self, scores: Tensor, weight: Tensor) -> Tensor:
        active = scores.mT.contiguous()
        features = active
        for conv, norm in zip(self.convs, self.norms, strict=True):
            output = convolve(conv, active)
            features = torch.cat([features.to(output.dtype), output], -1)
            active = _activate(norm, features)
        return _sum_over_time(active, weight)


class LightFold(Fold):
    """Four layers over patches of 4 ms, all pooled. A compressed copy of the input lets it see fixations at once."""

    patch = 4

    def __init__(self) -> None:
        super().__init__(
            [_conv(4 * self.patch, 64, 1, 5), *(_conv(64, 64, dilation) for dilation in (1, 3, 9))], [64] * 4
        )

    @compile_in_graph
    def pool(self, scores: Tensor, weight: Tensor) -> Tensor:
        compressed = torch.asinh(30 * scores) / 2
        pooled, spare = [(compressed.abs() * weight[:, None]).sum(-1)], (0, -scores.shape[-1] % self.patch)
        active = pad(torch.cat([scores, compressed], 1), spare).mT.reshape(len(scores), -1, 4 * self.patch)
        weight = self.patch * avg_pool1d(pad(weight, spare), self.patch)
        for conv, norm in zip(self.convs, self.norms, strict=True):
            active = _activate(norm, convolve(conv, active))
            pooled.append(_sum_over_time(active, weight))
        return torch.cat(pooled, -1)


def _conv(inputs: int, outputs: int, dilation: int, kernel: int = 3) -> nn.Conv1d:
    return nn.Conv1d(inputs, outputs, kernel, dilation=dilation, padding="same", bias=False)


def _activate(norm: Any, signal: Tensor) -> Tensor:
    if norm.training or signal.is_cuda:
        return norm(signal.flatten(0, 1)).relu_().view(signal.shape)
    scale = norm.weight * (norm.running_var + norm.eps).rsqrt()  # several times faster than a CPU's batch_norm
    return torch.addcmul(norm.bias - norm.running_mean * scale, signal, scale).relu_()


def _sum_over_time(active: Tensor, weight: Tensor) -> Tensor:
    with torch.autocast(active.device.type, enabled=False):
        return (weight[:, None] @ active.float())[:, 0]
