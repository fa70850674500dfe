"""The denoiser's gated blocks as Triton kernels, forward and backward, in half precision.

Signals are (window, sample, channel). `stream` is a block's input with its diffusion-step offset added, and
`increments` take it from one block's offset to the next one's. `FoldedWeights` describes the other operands.
"""

from functools import cache
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

ROWS = 64  # samples in a tile
MAX_TILES = 10  # tiles that one program computes, so that it loads the weights once
HALF = tl.constexpr(0.5**0.5)
IS_INTERPRETED = tl.constexpr(triton.knobs.runtime.interpret)


def run_block(
    stream: Tensor,
    output: Tensor,
    gates: Tensor,
    increment: Tensor,
    taps: Tensor,
    shift: Tensor,
    residual: Tensor,
    dilation: int,
    skip: Tensor | None = None,
) -> None:
    """Write the next block's stream to `output` and the gated values to `gates`.

    Given `skip`, their product with it is added to `gates` instead, which keeps sampling inside the L2 cache.
    """
    condition_stride = int(len(taps) > 1)  # all windows may share one condition
    operands = stream, output, gates, increment, taps, shift, residual, skip, gates.stride(1)
    _launch(_compute_block, operands, stream, dilation, condition_stride)


def run_entry(signals: Tensor, weight: Tensor, bias: Tensor, offset: Tensor, stream: Tensor, skips: Tensor) -> None:
    """Write the input layer of (window, 4, sample) `signals` plus `offset` to `stream`, and zero `skips`."""
    _launch(_compute_entry, (signals, weight, bias, offset, stream, skips), stream)


def run_exit(skips: Tensor, skip_bias: Tensor, weight: Tensor, bias: Tensor, output: Tensor) -> None:
    """Write the output layer to (window, 2, sample) `output`."""
    _launch(_compute_exit, (skips, skip_bias, weight, bias, output), skips)


class GatedBlocks(torch.autograd.Function):
    """The sum of all blocks' skip outputs, with one condition for each window."""

    @staticmethod
    def forward(
        ctx: Any,
        stream: Tensor,
        increments: Tensor,
        taps: Tensor,
        shift: Tensor,
        residual: Tensor,
        skip: Tensor,
        dilations: list[int],
        lags: Tensor,
    ) -> Tensor:
        taps, residual, skip = (weight.half().contiguous() for weight in (taps, residual, skip))
        streams = taps.new_empty(len(dilations) + 1, *stream.shape)
        streams[0] = stream
        gates = taps.new_empty(*stream.shape[:2], len(dilations), stream.shape[2])
        for index, dilation in enumerate(dilations):
            weights = increments[index], taps[index], shift[index], residual[index]
            run_block(streams[index], streams[index + 1], gates[:, :, index], *weights, dilation)
        ctx.save_for_backward(streams, gates, taps, shift, residual, skip, lags)
        ctx.dilations = dilations
        return (gates.flatten(2) @ skip.flatten(0, 1)).float()

    @staticmethod
    def backward(ctx: Any, output_gradient: Tensor) -> tuple[Tensor | None, ...]:
        streams, gates, taps, shift, residual, skip, lags = ctx.saved_tensors
        unit = output_gradient.abs().amax().clamp(min=1e-30) / 16  # brings the gradient into float16's range
        skip_gradient = (output_gradient / unit).half().contiguous()
        stream_gradients = torch.empty_like(streams)
        stream_gradients[-1] = 0
        mixed_gradients = streams.new_empty(*streams[1:].shape[:3], shift.shape[-1])
        for index, dilation in reversed(list(enumerate(ctx.dilations))):
            next_gradient = stream_gradients[index + 1]
            weights = taps[index], shift[index], residual[index], skip[index]
            signals = streams[index], next_gradient, skip_gradient, mixed_gradients[index]
            _launch(_compute_mixed_gradient, signals + weights, next_gradient, dilation)
            operands = mixed_gradients[index], next_gradient, stream_gradients[index], taps[index]
            _launch(_compute_stream_gradient, operands, next_gradient, dilation)
        gates = gates.permute(2, 0, 1, 3)
        zero_lags = lags[:, 1:2].contiguous()
        gradients = (
            stream_gradients[0].float(),
            stream_gradients[1:].sum(2, dtype=torch.float32),
            _correlate(streams[:-1], mixed_gradients, lags),
            mixed_gradients.sum(2, dtype=torch.float32),
            _correlate(gates, stream_gradients[1:], zero_lags).sum((1, 2)) * HALF.value,
            _correlate(gates, skip_gradient.expand_as(gates), zero_lags).sum((1, 2)),
        )
        return *(gradient.mul_(unit) for gradient in gradients), None, None


def _launch(kernel: Any, operands: tuple[Any, ...], stream: Tensor, *scalars: int) -> None:
    window_count, length, width = stream.shape
    tile_count = min(MAX_TILES, triton.cdiv(window_count * length, ROWS * 256))  # enough programs to fill a GPU
    grid = triton.cdiv(length, ROWS * tile_count), window_count
    with torch.cuda.device_of(stream):
        kernel[grid](*operands, *scalars, length, tile_count, width, ROWS, num_stages=_count_stages(stream.device))


@cache
def _count_stages(device: torch.device) -> int:
    """Prefetching the next tile takes more shared memory than workstation GPUs have."""
    has_room = device.type == "cuda" and torch.cuda.get_device_capability(device) in ((8, 0), (9, 0), (10, 0))
    return 2 if has_room else 1


def _correlate(left: Tensor, right: Tensor, lags: Tensor) -> Tensor:
    """Sum left[t + lag]ᵀ right[t] over time, as (block, window, lag, left channel, right channel)."""
    block_count, window_count, length, width = left.shape
    output = left.new_empty(block_count, window_count, lags.shape[1], width, right.shape[-1], dtype=torch.float32)
    strides = *left.stride()[:3], *right.stride()[:3]
    grid = lags.shape[1], window_count, block_count
    _compute_correlation[grid](left, right, lags, output, *strides, length, width, right.shape[-1], ROWS)
    return output


@triton.jit
def _tanh(value: tl.tensor) -> tl.tensor:
    if IS_INTERPRETED:
        return 2 * tl.sigmoid(2 * value) - 1
    else:
        return tl.inline_asm_elementwise("tanh.approx.f32 $0, $1;", "=f,f", [value], tl.float32, True, 1)


@triton.jit
def _load_rows(
    signal: tl.tensor, time: tl.tensor, length: tl.tensor, stride: tl.tensor, width: tl.constexpr
) -> tl.tensor:
    """A tile of one window's signal, zero outside the window."""
    return tl.load(signal + time * stride + tl.arange(0, width)[None, :], (time >= 0) & (time < length), 0.0)


@triton.jit
def _store_rows(
    signal: tl.tensor, values: tl.tensor, time: tl.tensor, length: tl.tensor, stride: tl.tensor, width: tl.constexpr
) -> None:
    tl.store(signal + time * stride + tl.arange(0, width)[None, :], values.to(tl.float16), time < length)


@triton.jit
def _load_matrix(matrix: tl.tensor, stride: tl.constexpr, width: tl.constexpr) -> tl.tensor:
    return tl.load(matrix + tl.arange(0, width)[:, None] * stride + tl.arange(0, width)[None, :])


@triton.jit
def _load_taps(taps: tl.tensor, width: tl.constexpr) -> tl.tuple:
    """The three (width, width) matrices of the gate, or with `taps` advanced by `width`, of the value."""
    return (
        _load_matrix(taps, 2 * width, width),
        _load_matrix(taps + 2 * width * width, 2 * width, width),
        _load_matrix(taps + 4 * width * width, 2 * width, width),
    )


@triton.jit
def _activate(signals: tl.tuple, taps: tl.tuple, shift: tl.tensor) -> tl.tensor:
    mixed = tl.dot(signals[2], taps[2], tl.dot(signals[1], taps[1], tl.dot(signals[0], taps[0])))
    return _tanh(mixed + shift)


@triton.jit
def _load_lagged(
    signal: tl.tensor, time: tl.tensor, dilation: tl.tensor, length: tl.tensor, stride: tl.tensor, width: tl.constexpr
) -> tl.tuple:
    return (
        _load_rows(signal, time - dilation, length, stride, width),
        _load_rows(signal, time, length, stride, width),
        _load_rows(signal, time + dilation, length, stride, width),
    )


@triton.jit(do_not_specialize=["dilation", "condition_stride", "length", "tile_count"])
def _compute_block(
    stream: tl.tensor,
    output: tl.tensor,
    gates: tl.tensor,
    increment: tl.tensor,
    taps: tl.tensor,
    shift: tl.tensor,
    residual: tl.tensor,
    skip: tl.tensor,
    gates_stride: tl.tensor,
    dilation: tl.tensor,
    condition_stride: tl.tensor,
    length: tl.tensor,
    tile_count: tl.tensor,
    width: tl.constexpr,
    rows: tl.constexpr,
) -> None:
    start = tl.program_id(1).to(tl.int64) * length
    condition = tl.program_id(1) * condition_stride
    channel = tl.arange(0, width)[None, :]
    gate_taps = _load_taps(taps + condition * 6 * width * width, width)
    value_taps = _load_taps(taps + condition * 6 * width * width + width, width)
    gate_shift = tl.load(shift + condition * 2 * width + channel)
    value_shift = tl.load(shift + condition * 2 * width + width + channel)
    residual_matrix = _load_matrix(residual, width, width)
    if skip is not None:
        skip_matrix = _load_matrix(skip, width, width)
    increment_row = tl.load(increment + condition * width + channel)
    for tile in range(tile_count):
        time = (tl.program_id(0) * tile_count + tile) * rows + tl.arange(0, rows)[:, None]
        signals = _load_lagged(stream + start * width, time, dilation, length, width, width)
        gate = _activate(signals, gate_taps, gate_shift)
        value = _activate(signals, value_taps, value_shift)
        gated = ((1 + gate) * value).to(tl.float16)
        if skip is None:
            stored = gated
        else:
            total = _load_rows(gates + start * gates_stride, time, length, gates_stride, width)
            stored = tl.dot(gated, skip_matrix, total.to(tl.float32))
        _store_rows(gates + start * gates_stride, stored, time, length, gates_stride, width)
        advanced = tl.dot(gated, residual_matrix, signals[1].to(tl.float32)) * HALF + increment_row
        _store_rows(output + start * width, advanced, time, length, width, width)


@triton.jit(do_not_specialize=["dilation", "length", "tile_count"])
def _compute_mixed_gradient(
    stream: tl.tensor,
    next_gradient: tl.tensor,
    skip_gradient: tl.tensor,
    output: tl.tensor,
    taps: tl.tensor,
    shift: tl.tensor,
    residual: tl.tensor,
    skip: tl.tensor,
    dilation: tl.tensor,
    length: tl.tensor,
    tile_count: tl.tensor,
    width: tl.constexpr,
    rows: tl.constexpr,
) -> None:
    """The gradient at the convolution's output. Recomputing the activations is faster than storing them."""
    window = tl.program_id(1)
    start = window.to(tl.int64) * length * width
    channel = tl.arange(0, width)[None, :]
    gate_taps = _load_taps(taps + window * 6 * width * width, width)
    value_taps = _load_taps(taps + window * 6 * width * width + width, width)
    gate_shift = tl.load(shift + window * 2 * width + channel)
    value_shift = tl.load(shift + window * 2 * width + width + channel)
    residual_matrix = tl.trans(_load_matrix(residual, width, width))
    skip_matrix = tl.trans(_load_matrix(skip, width, width))
    for tile in range(tile_count):
        time = (tl.program_id(0) * tile_count + tile) * rows + tl.arange(0, rows)[:, None]
        signals = _load_lagged(stream + start, time, dilation, length, width, width)
        gate = _activate(signals, gate_taps, gate_shift)
        value = _activate(signals, value_taps, value_shift)
        gradient = tl.dot(_load_rows(next_gradient + start, time, length, width, width), residual_matrix) * HALF
        gradient = tl.dot(_load_rows(skip_gradient + start, time, length, width, width), skip_matrix, gradient)
        _store_rows(output + 2 * start, gradient * value * (1 - gate * gate), time, length, 2 * width, width)
        value_gradient = gradient * (1 + gate) * (1 - value * value)
        _store_rows(output + 2 * start + width, value_gradient, time, length, 2 * width, width)


@triton.jit(do_not_specialize=["dilation", "length", "tile_count"])
def _compute_stream_gradient(
    mixed_gradient: tl.tensor,
    next_gradient: tl.tensor,
    output: tl.tensor,
    taps: tl.tensor,
    dilation: tl.tensor,
    length: tl.tensor,
    tile_count: tl.tensor,
    width: tl.constexpr,
    rows: tl.constexpr,
) -> None:
    start = tl.program_id(1).to(tl.int64) * length * width
    gate_taps = _load_taps(taps + tl.program_id(1) * 6 * width * width, width)
    value_taps = _load_taps(taps + tl.program_id(1) * 6 * width * width + width, width)
    for tile in range(tile_count):
        time = (tl.program_id(0) * tile_count + tile) * rows + tl.arange(0, rows)[:, None]
        gradient = _load_rows(next_gradient + start, time, length, width, width).to(tl.float32) * HALF
        gates = _load_lagged(mixed_gradient + 2 * start, time, -dilation, length, 2 * width, width)
        values = _load_lagged(mixed_gradient + 2 * start + width, time, -dilation, length, 2 * width, width)
        for tap in tl.static_range(3):
            gradient = tl.dot(gates[tap], tl.trans(gate_taps[tap]), gradient)
            gradient = tl.dot(values[tap], tl.trans(value_taps[tap]), gradient)
        _store_rows(output + start, gradient, time, length, width, width)


@triton.jit(do_not_specialize=["length"])
def _compute_correlation(
    left: tl.tensor,
    right: tl.tensor,
    lags: tl.tensor,
    output: tl.tensor,
    left_block_stride: tl.tensor,
    left_window_stride: tl.tensor,
    left_stride: tl.tensor,
    right_block_stride: tl.tensor,
    right_window_stride: tl.tensor,
    right_stride: tl.tensor,
    length: tl.tensor,
    left_width: tl.constexpr,
    right_width: tl.constexpr,
    rows: tl.constexpr,
) -> None:
    window = tl.program_id(1).to(tl.int64)
    block = tl.program_id(2).to(tl.int64)
    lag = tl.load(lags + block * tl.num_programs(0) + tl.program_id(0))
    left += block * left_block_stride + window * left_window_stride
    right += block * right_block_stride + window * right_window_stride
    total = tl.zeros((left_width, right_width), tl.float32)
    for start in range(0, length, rows):
        time = start + tl.arange(0, rows)[:, None]
        lagged = _load_rows(left, time + lag, length, left_stride, left_width)
        total = tl.dot(tl.trans(lagged), _load_rows(right, time, length, right_stride, right_width), total)
    row = ((block * tl.num_programs(1) + window) * tl.num_programs(0) + tl.program_id(0)) * left_width
    tl.store(
        output + (row + tl.arange(0, left_width)[:, None]) * right_width + tl.arange(0, right_width)[None, :], total
    )


@triton.jit(do_not_specialize=["length", "tile_count"])
def _compute_entry(
    signals: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    offset: tl.tensor,
    stream: tl.tensor,
    skips: tl.tensor,
    length: tl.tensor,
    tile_count: tl.tensor,
    width: tl.constexpr,
    rows: tl.constexpr,
) -> None:
    start = tl.program_id(1) * length
    channel = tl.arange(0, width)[None, :]
    for tile in range(tile_count):
        time = (tl.program_id(0) * tile_count + tile) * rows + tl.arange(0, rows)[:, None]
        zeros = tl.zeros((rows, width), tl.float32)
        hidden = zeros + tl.load(bias + channel)
        for index in tl.static_range(4):
            hidden += tl.load(signals + 4 * start + index * length + time, time < length) * tl.load(
                weight + 4 * channel + index
            )
        _store_rows(
            stream + start * width,
            tl.maximum(hidden, 0.0, tl.PropagateNan.ALL) + tl.load(offset + channel),
            time,
            length,
            width,
            width,
        )
        _store_rows(skips + start * width, zeros, time, length, width, width)


@triton.jit(do_not_specialize=["length", "tile_count"])
def _compute_exit(
    skips: tl.tensor,
    skip_bias: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    output: tl.tensor,
    length: tl.tensor,
    tile_count: tl.tensor,
    width: tl.constexpr,
    rows: tl.constexpr,
) -> None:
    start = tl.program_id(1) * length
    channel = tl.arange(0, width)[None, :]
    for tile in range(tile_count):
        time = (tl.program_id(0) * tile_count + tile) * rows + tl.arange(0, rows)[:, None]
        mixed = _load_rows(skips + start * width, time, length, width, width) + tl.load(skip_bias + channel)
        hidden = tl.maximum(mixed, 0.0, tl.PropagateNan.ALL)  # an overflow must reach the output, where it raises
        for index in tl.static_range(2):
            total = tl.sum(hidden * tl.load(weight + index * width + channel), 1, keep_dims=True) + tl.load(
                bias + index
            )
            tl.store(output + 2 * start + index * length + time, total, time < length)
