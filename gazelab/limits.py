"""Sizes beyond which input is refused. They lie well above real recordings; assign to one to raise it."""

from .errors import InputError

SAMPLES = 200_000_000  # in one recording or resampled clock: 27 hours at 2000 Hz
BYTES = 8 * 2**30  # of one file once unpacked, or of the arrays that it declares


def require_samples(count: float, what: str) -> None:
    if count > SAMPLES:
        raise InputError(
            f"{what} has {count:,.0f} samples, above the limit of {SAMPLES:,}. "
            "Check the time unit, split the recording, or raise gazelab.limits.SAMPLES."
        )


def require_bytes(count: float, what: str) -> None:
    if count > BYTES:
        raise InputError(
            f"{what} needs {count / 2**30:,.1f} GB, above the limit of {BYTES / 2**30:,.1f} GB. "
            "Split it, or raise gazelab.limits.BYTES."
        )
