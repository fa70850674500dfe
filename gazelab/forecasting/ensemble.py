"""The Forecaster's two networks. Tensors are (member, window, ...), and paths are sampled at the knots."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

DEPTH = 3
BENDS = 5  # control points of an alternative path's departure from the best one
RIDGE = 1e-3
GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))


def norm(vectors: Tensor, dim: int = -1) -> Tensor:
    """Lengths, with a gradient at zero."""
    return (vectors.square().sum(dim) + 1e-10).sqrt()


class Perceptrons(nn.Module):
    """Several residual perceptrons, run as one batched product a layer."""

    def __init__(self, members: int, inputs: int, width: int, outputs: int, dropout: float) -> None:
        super().__init__()
        self.dropout = dropout
        shapes = [(inputs, width), *[(width, width)] * (DEPTH - 1), (width, outputs)]
        weights = [(2 * torch.rand(members, *shape) - 1) / math.sqrt(shape[0]) for shape in shapes]
        weights[-1] *= 0.05
        self.weights = nn.ParameterList(weights)
        self.biases = nn.ParameterList(torch.zeros(members, 1, shape[1]) for shape in shapes)

    def forward(self, values: Tensor) -> Tensor:
        *hidden, (weight, bias) = zip(self.weights, self.biases, strict=True)
        for depth, (layer, offset) in enumerate(hidden):
            change = functional.silu(torch.baddbmm(offset, values, layer))
            if self.training:  # members train on different windows, so they can share one cheap mask
                change = change * ((torch.rand_like(change[:1]) > self.dropout) / (1 - self.dropout))
            values = values + change if depth else change
        return torch.baddbmm(bias, values, weight)


class BestPath(nn.Module):
    """Each member corrects a ridge regression's path, and predicts the head's turn and its own error ellipse."""

    line: Tensor
    ramp: Tensor
    typical: Tensor

    def __init__(self, members: int, features: int, motion: int, knots: int, width: int) -> None:
        super().__init__()
        self.motion, self.knots = motion, knots
        self.perceptrons = Perceptrons(members, features, width, knots * 10, dropout=0.15)
        self.shortcut = nn.Parameter(torch.zeros(members, features, knots * 3))
        self.register_buffer("line", torch.zeros(members, motion + 1, knots * 3))
        self.register_buffer("ramp", torch.arange(1, knots + 1)[:, None] / knots)
        self.register_buffer("typical", torch.ones(knots, 1))  # the regression's mean error in metres

    def _basis(self, features: Tensor) -> Tensor:
        return functional.pad(features[..., : self.motion], (0, 1), value=1.0)

    def regress(self, features: Tensor, paths: Tensor, seen: list[Tensor]) -> None:
        """Solve each member's regression on the rows that it may see."""
        for member, rows in enumerate(seen):
            basis, targets = self._basis(features[rows]).double(), paths[rows].flatten(1).double()
            gram = basis.T @ basis + RIDGE * len(rows) * torch.eye(self.motion + 1)
            self.line[member] = torch.linalg.solve(gram, basis.T @ targets)
        errors = (self._basis(features) @ self.line.mean(0)).view_as(paths) - paths
        self.typical[:, 0] = norm(errors).mean(0).clamp(min=1e-3)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Paths, changes to the head's quaternion, and spreads: a log size and two numbers of stretch."""
        path, turn, size, stretch = self.perceptrons(features).unflatten(2, (self.knots, 10)).split([3, 4, 1, 2], 3)
        path = (path + (features @ self.shortcut).view_as(path)) * self.typical
        line = (self._basis(features) @ self.line).view_as(path)
        return line + path, turn * self.ramp.sqrt() / 2, torch.cat([size.clamp(-5, 5) + self.typical.log(), stretch], 3)


def ellipse_loss(error: Tensor, spread: Tensor) -> Tensor:
    """The negative log-likelihood of a ground-plane error under an elliptical Laplace distribution."""
    right, ahead = error[..., 0], error[..., 2]
    size, along, across = spread.unbind(-1)
    round_part = (1 + along.square() + across.square()).sqrt() * (ahead.square() + right.square())
    squared = round_part - along * (ahead.square() - right.square()) - 2 * across * ahead * right
    return (squared.clamp(min=1e-10).sqrt() * (-size).exp() + size).mean()


class Alternatives(nn.Module):
    """Weighted departures from the best path, laid out along and across the direction of travel."""

    bends: Tensor
    anchors: Tensor

    def __init__(self, features: int, knots: int, paths: int, width: int) -> None:
        super().__init__()
        self.paths = paths
        self.perceptron = Perceptrons(1, features + 6, width, 1 + paths * (1 + 3 * BENDS), dropout=0.25)
        ramp = torch.arange(1, knots + 1) / knots
        self.register_buffer("bends", ramp * (1 - (ramp * (BENDS - 1) - torch.arange(BENDS)[:, None]).abs()).relu())
        # They start evenly spread over a disc, so that each is the nearest for some windows and gets to learn.
        number = torch.arange(paths)
        disc = torch.polar(1.5 * (number / paths).sqrt(), number * GOLDEN_ANGLE)
        self.register_buffer("anchors", torch.stack([disc.imag, 0 * disc.real, disc.real])[..., None])

    def forward(self, features: Tensor, path: Tensor, typical: Tensor) -> tuple[Tensor, Tensor]:
        """Control points (window, axis, path, bend) in metres, which `bends` takes to the knots, and logits."""
        middle, end = path[:, path.shape[1] // 2], path[:, -1]
        output = self.perceptron(torch.cat([features, middle.asinh(), end.asinh()], 1)[None])[0]
        size, logits, points = output.split([1, self.paths, self.paths * 3 * BENDS], 1)
        right, up, ahead = (points.unflatten(1, (3, self.paths, BENDS)) + self.anchors).unbind(1)
        travel = torch.stack([end[:, 0], end[:, 2] + 0.1])
        sine, cosine = (travel / norm(travel, 0) * (size[:, 0] / 2).clamp(-4, 4).exp())[..., None, None]
        return torch.stack(
            [cosine * right + sine * ahead, 0.3 * up, cosine * ahead - sine * right], 1
        ) * typical, logits

    def loss(self, points: Tensor, logits: Tensor, error: Tensor) -> tuple[Tensor, Tensor]:
        """The distance of the nearest alternative from the truth, and the cross-entropy of choosing it."""
        error = error.transpose(1, 2)
        with torch.no_grad():
            some = slice(error.shape[2] // 9, None, max(1, error.shape[2] // 5))
            nearest = norm(points @ self.bends[:, some] - error[:, :, None, some], 1).sum(2).argmin(1)
        chosen = points.take_along_dim(nearest[:, None, None, None], 2)[:, :, 0]
        return norm(chosen @ self.bends - error, 1).mean(), functional.cross_entropy(logits, nearest)
