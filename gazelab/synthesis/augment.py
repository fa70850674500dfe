"""More people than were recorded: one random change of eye and tracker, applied to a whole group of windows."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d, max_pool1d, pad

from .signals import CLEAN, Reference

WARP = 0.17  # the largest log change of pace
MARGIN = 0.2  # the share of extra samples that the fastest pace consumes
AUGMENTED_FRACTION = 0.65  # of the groups; the others stay as recorded
ECHOES = 24  # milliseconds over which the random filters ring


def remake(steps: Tensor, status: Tensor, changed: Tensor, group: int, length: int) -> tuple[Tensor, Tensor]:
    """Steps with blinks bridged, and which samples are clean, for the first `length` samples.

    Each run of `group` windows that `changed` flags gets its own pace, gains, saccade dynamics and noise spectrum.
    """
    clean = status == CLEAN
    steps = Reference.of(steps, clean).mend(steps)

    def draw(*shape: int, uniform: bool = False) -> Tensor:
        size = (len(steps) // group, *shape)
        values = torch.rand(size, device=steps.device) * 2 - 1 if uniform else torch.randn(size, device=steps.device)
        return values[:, None].expand(-1, group, *shape).flatten(0, 1)

    size = 1 << (steps.shape[-1] + 4 * ECHOES).bit_length()
    lag = torch.arange(ECHOES + 1, device=steps.device)

    def filtered(part: Tensor, cepstrum: Tensor) -> Tensor:
        """Through a minimum-phase filter that leaves slow movement as it is."""
        log_response = torch.fft.rfft(cepstrum * (lag > 0), size)
        return torch.fft.rfft(part, size) * (log_response - log_response[..., :1]).exp()

    speed = avg_pool1d(steps, 7, 1, 3).square().sum(1, keepdim=True).sqrt()
    saccadic = avg_pool1d(max_pool1d((speed > 0.03).float(), 21, 1, 10), 11, 1, 5)
    dynamics = 0.035 * draw(1, ECHOES + 1) + 0.02 * draw(2, ECHOES + 1)
    colour = (0.16 * draw(1, ECHOES + 1) + 0.08 * draw(2, ECHOES + 1)) / lag.clamp(min=1)
    loudness = (0.18 * draw(1, 1) + 0.1 * draw(2, 1)).exp()
    spectrum = filtered(steps * saccadic, dynamics) + loudness * filtered(steps * (1 - saccadic), colour)

    # Reading a four times finer signal keeps the noise that linear interpolation would smooth away.
    pace = (WARP * draw(1, uniform=True)).exp()
    place = torch.arange(length, device=steps.device) * pace
    fine, below = 4 * torch.fft.irfft(spectrum, 4 * size), (4 * place).long()[:, None].expand(-1, 2, -1)
    warped = fine.gather(-1, below).lerp(fine.gather(-1, below + 1), (4 * place).frac()[:, None]) * pace[:, None]
    warped_clean = (clean & pad(clean, (0, 1))[:, 1:]).gather(-1, place.long())

    mirror = 1 - 2 * (draw(2, 1, uniform=True) > 0.8)
    gain = (0.12 * draw(1, 1) + 0.08 * draw(2, 1)).exp() * mirror
    warped = gain * (warped + 0.07 * draw(2, 1) * warped.flip(1))
    return (
        torch.where(changed[:, None, None], warped, steps[..., :length]),
        torch.where(changed[:, None], warped_clean, clean[:, :length]),
    )
