"""The denoiser rearranged for sampling: the same function, with all that is constant computed once."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import pad

from ..training.cuda import CudaGraph, can_run_kernel, validate_kernel
from .denoiser import HALF, Denoiser, compute_increments, make_random_denoiser
from .signals import WINDOW

GPU_BATCH_SIZE = 32  # windows denoised at a time

Predictor = Callable[[Tensor, float], Tensor]  # (noisy signal, step) -> the network's output


class FoldedDenoiser:
    """The denoiser for one identity, task and state, at the zero-based diffusion `steps` that a sampler visits."""

    def __init__(
        self, network: Denoiser, condition: Tensor, task: Tensor, steps: Sequence[float], *, use_graph: bool = True
    ) -> None:
        self.network = network
        self.task = task
        self.steps = list(steps)
        self.weights = network.fold_weights(condition)
        self.offsets = self.weights.compute_offsets(network.embed_step(condition.new_tensor(self.steps)))
        self.uses_graph = use_graph and condition.is_cuda

    @property
    def uses_triton(self) -> bool:
        return can_run_kernel(check_sampling_kernels, self.offsets.device, self.offsets.shape[-1])

    def split_windows(self, reference: Tensor) -> Iterator[Tensor]:
        """One recording's reference as batches of 5 s windows. The last may be padded or short."""
        if not self.uses_triton or reference.shape[-1] <= WINDOW:
            return iter(reference.split(WINDOW, -1))
        windows = pad(reference[0], (0, -reference.shape[-1] % WINDOW)).unflatten(-1, (-1, WINDOW)).transpose(0, 1)
        return iter(windows.contiguous().split(GPU_BATCH_SIZE))

    def bind(self, reference: Tensor) -> Predictor:
        """The network as a function of the noisy signal and the step. Each call may overwrite the previous result."""
        return self._bind_triton(reference) if self.uses_triton else partial(self._predict_plainly, reference)

    def _predict_plainly(self, reference: Tensor, noisy: Tensor, step: float) -> Tensor:
        skips = self._run_plain_blocks(self.network.enter(noisy, reference, self.task), self.steps.index(step))
        return self.network.exit(skips.add_(self.weights.skip_bias).relu_()).mT

    def _run_plain_blocks(self, entered: Tensor, step_index: int) -> Tensor:
        """One window, in place, since allocating costs a CPU more than multiplying."""
        _, length, channels = entered.shape
        reach = max(self.network.dilations)
        padded = pad(entered[0], (0, 0, reach, reach))
        hidden = padded[reach:-reach]
        skips = torch.zeros_like(hidden)
        gated = torch.empty_like(hidden)
        mixed = entered.new_empty(length, 2 * channels)
        offsets = self.offsets[:, step_index]
        # (1 + tanh a) tanh b = 4 sigmoid(2a) (sigmoid(2b) - 1/2), and sigmoid is the faster function on AMD CPUs.
        taps = 2 * self.weights.taps[:, 0]
        shifts = 2 * self.weights.shift[:, 0] + (offsets[:, None] @ taps.sum(1))[:, 0]
        for index, dilation in enumerate(self.network.dilations):
            # The padding cancels the offset, as the convolution's zero padding requires.
            padded[reach - dilation : reach] = -offsets[index]
            padded[reach + length :][:dilation] = -offsets[index]
            before, centre, after = taps[index]
            torch.addmm(shifts[index], hidden, centre, out=mixed)
            mixed.addmm_(padded[reach - dilation :][:length], before).addmm_(padded[reach + dilation :][:length], after)
            gate, value = mixed.sigmoid_().chunk(2, -1)
            torch.mul(gate, value.sub_(0.5), out=gated)
            hidden.addmm_(gated, self.weights.residual[index], beta=HALF, alpha=4 * HALF)
            skips.addmm_(gated, self.weights.skip[index], alpha=4)
        return skips[None]

    def _bind_triton(self, reference: Tensor) -> Predictor:
        """The whole network as one CUDA graph. It allocates nothing, so capturing it for each batch is cheap."""
        from .denoiser_kernels import run_block, run_entry, run_exit

        network = self.network
        weights = self.weights
        taps, residual, skip = (weight.half() for weight in (weights.taps, weights.residual, weights.skip))
        entry_offsets = network.add_task_bias(self.offsets[:1], self.task)
        step_vectors = torch.cat([entry_offsets, compute_increments(self.offsets)]).transpose(0, 1).contiguous()
        window_count, _, length = reference.shape
        *streams, skips = (taps.new_empty(window_count, length, skip.shape[-1]) for _ in range(3))
        signals = torch.cat([reference, reference], 1).contiguous()
        output = reference.new_empty(reference.shape)

        def launch_kernels(inputs: dict[str, Tensor]) -> None:
            entry_offset, *increments = inputs["step_vectors"]
            run_entry(signals, network.entry.weight, network.entry.bias, entry_offset, streams[0], skips)
            blocks = zip(increments, taps, weights.shift, residual, network.dilations, skip, strict=True)
            for index, operands in enumerate(blocks):
                run_block(streams[index % 2], streams[1 - index % 2], skips, *operands)
            run_exit(skips, weights.skip_bias, network.exit.weight, network.exit.bias, output)

        example = {"step_vectors": step_vectors[0]}
        # check_sampling_kernels runs them uncaptured first, so they need no warm-up here.
        replay = CudaGraph(launch_kernels, example, warm_up_count=0) if self.uses_graph else launch_kernels

        def predict(noisy: Tensor, step: float) -> Tensor:
            signals[:, :2] = noisy
            replay({"step_vectors": step_vectors[self.steps.index(step)]})
            return output

        return predict


@torch.no_grad()
def check_sampling_kernels(device: torch.device, channels: int) -> None:
    """Raise unless the Triton sampler agrees with the plain one on a small random network."""
    network = make_random_denoiser(channels).to(device)
    folded = FoldedDenoiser(
        network, torch.randn(1, 4, device=device), torch.randn(1, 4, device=device), [7.0], use_graph=False
    )
    noisy, reference = torch.randn(2, 1, 2, 150, device=device)
    validate_kernel(folded._bind_triton(reference)(noisy, 7.0), folded._predict_plainly(reference, noisy, 7.0), [])
