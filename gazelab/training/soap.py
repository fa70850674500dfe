"""SOAP (Vyas et al., 2024): AdamW in the eigenbasis of each weight matrix's gradients."""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor

COVARIANCE_DECAY = 0.98  # per step
REFRESH_INTERVAL = 20  # steps between updates of the bases
MIN_WIDTH = 16  # thinner weights, such as biases and depthwise filters, get plain AdamW
MAX_WIDTH = 400  # a longer axis is not rotated, since the cost grows with its cube
DAMPING = 1e-6  # added to a covariance of unit trace, so that its Cholesky factorisation exists


class Soap(torch.optim.Optimizer):
    """Weights of one shape are updated as one batch. The state is plain tensors, so a checkpoint needs no pickle."""

    def __init__(self, weights: Iterable[Tensor], betas: tuple[float, float], weight_decay: float) -> None:
        super().__init__(weights, {"lr": 0.0, "betas": betas, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            weights_by_shape = defaultdict(list)
            for weight in group["params"]:
                if weight.grad is not None:
                    weights_by_shape[weight.shape].append(weight)
            for shape, weights in weights_by_shape.items():
                gradients = torch.stack([weight.grad for weight in weights])
                matrices = gradients.reshape(len(weights), shape[0] if len(shape) > 1 else 1, -1)
                directions = _compute_directions(self.state[weights[0]], matrices, group["betas"])
                torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
                torch._foreach_sub_(weights, directions.reshape_as(gradients).unbind(), alpha=group["lr"])


def _compute_directions(state: dict[str, Tensor], gradients: Tensor, betas: tuple[float, float]) -> Tensor:
    """The Adam update of (weight, row, column) gradients, computed in their eigenbases."""
    if not state:
        state.update(step=torch.zeros(()), mean=torch.zeros_like(gradients), square=torch.zeros_like(gradients))
    step = int(state["step"].add_(1))
    mean = state["mean"].lerp_(gradients, 1 - betas[0])
    widths = {axis: gradients.shape[axis] for axis in (1, 2) if min(gradients.shape[1:]) >= MIN_WIDTH}
    bases = {axis: _update_basis(state, gradients, axis, step) for axis, width in widths.items() if width <= MAX_WIDTH}
    if bases and step == 1:  # in a basis made from this gradient alone, the other components are rounding error
        return torch.zeros_like(gradients)
    square = state["square"].lerp_(_rotate(gradients, bases).square(), 1 - betas[1])
    directions = _rotate(mean, bases) / (1 - betas[0] ** step) / ((square / (1 - betas[1] ** step)).sqrt() + 1e-8)
    if len(bases) < len(widths):  # unrotated, all entries of a low-rank gradient move together and would overshoot
        directions /= max(widths.values()) ** 0.5
    return _rotate(directions, {axis: basis.mT for axis, basis in bases.items()})


def _rotate(matrices: Tensor, bases: dict[int, Tensor]) -> Tensor:
    for axis, basis in bases.items():
        matrices = basis.mT @ matrices if axis == 1 else matrices @ basis
    return matrices


def _update_basis(state: dict[str, Tensor], gradients: Tensor, axis: int, step: int) -> Tensor:
    """Track the eigenvectors of the gradients' covariance along `axis`, by occasional power iterations."""
    vectors = gradients if axis == 1 else gradients.mT
    covariance_key = f"covariance {axis}"
    basis_key = f"basis {axis}"
    if step == 1:
        state[covariance_key] = vectors @ vectors.mT
        eigenvectors = torch.linalg.eigh(state[covariance_key].cpu().double()).eigenvectors
        state[basis_key] = eigenvectors.flip(-1).to(gradients).contiguous()
        return state[basis_key]
    covariance = state[covariance_key].baddbmm_(vectors, vectors.mT, beta=COVARIANCE_DECAY)
    if step % REFRESH_INTERVAL == 0 or step in (3, 6, 10):  # the first bases rest on few gradients
        basis, order = _iterate_basis(covariance, state[basis_key])
        state[basis_key] = basis.to(gradients).contiguous()
        state["square"] = state["square"].take_along_dim(order.to(gradients.device).unsqueeze(3 - axis), axis)
    return state[basis_key]


def _iterate_basis(covariance: Tensor, basis: Tensor) -> tuple[Tensor, Tensor]:
    """One power iteration: the new orthonormal columns by falling eigenvalue, and their previous indices."""
    device = covariance.device if covariance.is_cuda else "cpu"  # MPS has no float64
    covariance = covariance.to(device).double()
    basis = basis.to(device).double()
    trace = covariance.diagonal(dim1=1, dim2=2).sum(1)[:, None, None]
    product = (covariance / (trace + 1e-30)) @ basis + DAMPING * basis
    order = (product * basis).sum(1).argsort(descending=True, stable=True)
    product = product.take_along_dim(order[:, None], 2)
    # QR through a Cholesky factor, because CUDA's Householder QR handles one matrix at a time.
    factor = torch.linalg.cholesky(product.mT @ product, upper=True)
    return torch.linalg.solve_triangular(factor, product, upper=True, left=False), order
