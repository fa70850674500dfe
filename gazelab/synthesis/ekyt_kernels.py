"""Frozen dense EKYT folds as Triton kernels: pooled features and their input gradient, in half precision.

The input and each layer's output are one chunk of 32 channels, stored once. Every later layer applies its own
normalisation to them as it loads, so the concatenated activations never reach memory.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from .folds import FEATURES, Fold

WIDTH = tl.constexpr(32)  # channels in a chunk
LAYERS = tl.constexpr(8)
CHANNELS = tl.constexpr(WIDTH.value * (LAYERS.value + 1))
PADDING = CHANNELS.value - FEATURES  # zero channels before the two of the input
ROWS = tl.constexpr(128)  # samples that one program computes
LAUNCH_OPTIONS = {"num_warps": 4, "num_stages": 2}


def pool_dense_folds(folds: list[Fold], scores: Tensor, weight: Tensor) -> Tensor:
    """`DenseFold.pool` for each fold's (fold, window, 2, sample) z-scores, as (window, fold, 258)."""
    with torch.cuda.device_of(scores):
        return _Pool.apply(scores, weight.float().contiguous(), *_pack_weights(folds)).transpose(0, 1)


@torch.no_grad()
def _pack_weights(folds: list[Fold]) -> tuple[Tensor, Tensor]:
    """Taps (fold, layer, tap, channel, 32), and the (fold, layer, 2, channel) scale and shift before each layer."""
    norms: list[Any] = [norm for fold in folds for norm in fold.norms]
    gain, bias, mean, variance = (
        torch.cat([getattr(norm, name) for norm in norms]).view(len(folds), -1)
        for name in ("weight", "bias", "running_mean", "running_var")
    )
    scale = gain * (variance + norms[0].eps).rsqrt()
    parts = torch.stack([scale, bias - mean * scale], 1).split([norm.num_features for norm in folds[0].norms], -1)
    affine = scale.new_zeros(len(folds), LAYERS.value + 1, 2, CHANNELS.value)  # the last one precedes pooling
    affine[:, 0, 0] = 1
    taps = scale.new_zeros(len(folds), LAYERS.value, 3, CHANNELS.value, WIDTH.value, dtype=torch.float16)
    for layer, part in enumerate(parts):
        weights = torch.stack([fold.convs[layer].weight for fold in folds])
        taps[:, layer, :, PADDING : PADDING + weights.shape[2]] = weights.permute(0, 3, 2, 1)
        affine[:, layer + 1, :, PADDING : PADDING + part.shape[2]] = part
    return taps, affine


class _Pool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, scores: Tensor, weight: Tensor, taps: Tensor, affine: Tensor) -> Tensor:
        fold_count, window_count, _, length = scores.shape
        chunks = taps.new_empty(fold_count, window_count, LAYERS.value + 1, length, WIDTH.value)
        chunks[:, :, 0] = 0
        chunks[:, :, 0, :, PADDING:] = scores.mT
        grid = triton.cdiv(length, ROWS.value), window_count, fold_count
        sums = affine.new_empty(*reversed(grid), CHANNELS.value)
        for chunk in range(LAYERS.value + 1):
            _compute_chunk[grid](chunks, sums, weight, taps, affine, chunk, length, **LAUNCH_OPTIONS)
        ctx.save_for_backward(chunks, weight, taps, affine)
        ctx.grid = grid
        return sums.sum(2)[..., PADDING:]

    @staticmethod
    def backward(ctx: Any, output_gradient: Tensor) -> tuple[Tensor | None, ...]:
        chunks, weight, taps, affine = ctx.saved_tensors
        # Brings each window's gradient into float16's range.
        unit = (output_gradient.abs().amax(-1, keepdim=True) * weight.amax(-1, keepdim=True)).clamp(min=1e-30)
        pooled_gradient = torch.nn.functional.pad(output_gradient / unit, (PADDING, 0)).contiguous()
        gradients = torch.empty_like(chunks)
        for chunk in range(LAYERS.value, -1, -1):
            _compute_chunk_gradient[ctx.grid](
                chunks, gradients, pooled_gradient, weight, taps, affine, chunk, weight.shape[1], **LAUNCH_OPTIONS
            )
        return gradients[:, :, 0, :, PADDING:].mT * unit[..., None], None, None, None


@triton.jit
def _locate_chunk(chunk: tl.tensor, time: tl.tensor, length: tl.tensor) -> tl.tensor:
    """Offsets of this program's fold and window in (fold, window, chunk, sample, channel)."""
    signal = (tl.program_id(2) * tl.num_programs(1) + tl.program_id(1)).to(tl.int64)
    return (signal * (LAYERS + 1) + chunk) * length * WIDTH + (time * WIDTH + tl.arange(0, WIDTH)[None, :])


@triton.jit
def _load_chunk(chunks: tl.tensor, chunk: tl.tensor, time: tl.tensor, length: tl.tensor) -> tl.tensor:
    return tl.load(chunks + _locate_chunk(chunk, time, length), (time >= 0) & (time < length), 0.0)


@triton.jit
def _load_affine(affine: tl.tensor, layer: tl.tensor, chunk: tl.tensor) -> tl.tuple:
    scale = (
        affine + (tl.program_id(2) * (LAYERS + 1) + layer) * 2 * CHANNELS + chunk * WIDTH + tl.arange(0, WIDTH)[None, :]
    )
    return tl.load(scale), tl.load(scale + CHANNELS)


@triton.jit
def _load_tap(taps: tl.tensor, layer: tl.tensor, tap: tl.tensor, chunk: tl.tensor) -> tl.tensor:
    row = ((tl.program_id(2) * LAYERS + layer) * 3 + tap) * CHANNELS + chunk * WIDTH + tl.arange(0, WIDTH)[:, None]
    return tl.load(taps + row * WIDTH + tl.arange(0, WIDTH)[None, :])


@triton.jit
def _get_dilation(layer: tl.tensor) -> tl.tensor:
    return 1 << (layer % 7)  # 1, 2, 4, ..., 64, 1


@triton.jit(do_not_specialize=["chunk", "length"])
def _compute_chunk(
    chunks: tl.tensor,
    sums: tl.tensor,
    weight: tl.tensor,
    taps: tl.tensor,
    affine: tl.tensor,
    chunk: tl.tensor,
    length: tl.tensor,
) -> None:
    """Compute a chunk from those before it, and its pooled sum over this program's samples."""
    time = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    layer = chunk - 1
    floor = tl.where(layer > 0, 0.0, -float("inf"))  # no ReLU precedes the first layer
    output = tl.zeros((ROWS, WIDTH), tl.float32)
    for source in range(chunk):
        scale, shift = _load_affine(affine, layer, source)
        for tap in tl.static_range(3):
            lagged = time + (tap - 1) * _get_dilation(layer)
            active = tl.maximum(_load_chunk(chunks, source, lagged, length) * scale + shift, floor)
            active = tl.where((lagged >= 0) & (lagged < length), active, 0.0).to(tl.float16)
            output = tl.dot(active, _load_tap(taps, layer, tap, source), output)
    if chunk == 0:
        output = _load_chunk(chunks, chunk, time, length).to(tl.float32)
    else:
        tl.store(chunks + _locate_chunk(chunk, time, length), output.to(tl.float16), time < length)
    pool_scale, pool_shift = _load_affine(affine, LAYERS, chunk)
    sample_weight = tl.load(weight + tl.program_id(1) * length + time, time < length, 0.0)
    pooled = tl.sum(tl.maximum(output * pool_scale + pool_shift, 0.0) * sample_weight, 0)
    row = (tl.program_id(2) * tl.num_programs(1) + tl.program_id(1)) * tl.num_programs(0) + tl.program_id(0)
    tl.store(sums + row * CHANNELS + chunk * WIDTH + tl.arange(0, WIDTH), pooled)


@triton.jit(do_not_specialize=["chunk", "length"])
def _compute_chunk_gradient(
    chunks: tl.tensor,
    gradients: tl.tensor,
    pooled_gradient: tl.tensor,
    weight: tl.tensor,
    taps: tl.tensor,
    affine: tl.tensor,
    chunk: tl.tensor,
    length: tl.tensor,
) -> None:
    """Gather a chunk's gradient from the pooling and from every layer that reads it."""
    time = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    values = _load_chunk(chunks, chunk, time, length)
    signal = tl.program_id(2) * tl.num_programs(1) + tl.program_id(1)
    from_pool = tl.load(pooled_gradient + signal * CHANNELS + chunk * WIDTH + tl.arange(0, WIDTH)[None, :])
    sample_weight = tl.load(weight + tl.program_id(1) * length + time, time < length, 0.0)
    pool_scale, pool_shift = _load_affine(affine, LAYERS, chunk)
    gradient = tl.where(values * pool_scale + pool_shift > 0, sample_weight * from_pool * pool_scale, 0.0)
    for layer in range(chunk, LAYERS):
        from_layer = tl.zeros((ROWS, WIDTH), tl.float32)
        for tap in tl.static_range(3):
            lagged = _load_chunk(gradients, layer + 1, time - (tap - 1) * _get_dilation(layer), length)
            from_layer = tl.dot(lagged, tl.trans(_load_tap(taps, layer, tap, chunk)), from_layer)
        scale, shift = _load_affine(affine, layer, chunk)
        gradient += tl.where((values * scale + shift > 0) | (layer == 0), from_layer * scale, 0.0)
    tl.store(gradients + _locate_chunk(chunk, time, length), gradient.to(tl.float16), time < length)
