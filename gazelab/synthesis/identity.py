"""Identity vectors that record the model that computed them, and the recordings that they are computed from."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from ..corpus import Corpus
from ..errors import InputError
from ..gaze.core import Gaze
from ..provenance import validate_provenance
from ..subjects import is_placeholder, normalize_subject

Recordings = Gaze | Sequence[Gaze] | Corpus[Gaze]
Identity = Recordings | xr.DataArray | np.ndarray | str

PROVENANCE_ATTRS = ("generator", "encoder_checksum")


def is_recorded(identity: object) -> bool:
    """Return whether `identity` is given as recordings, rather than as a vector or a name."""
    members = identity if isinstance(identity, list | tuple) else [identity]
    return any(isinstance(member, Gaze | Corpus) for member in members)


def list_recordings(recordings: Recordings) -> list[Gaze]:
    """Return one person's recordings as a list, or raise if they state more than one subject."""
    if isinstance(recordings, Corpus):
        _validate_one_subject(recordings.subjects)  # before any is read
        recordings = list(recordings.values())
    members: list[Any] = [*recordings] if isinstance(recordings, list | tuple) else [recordings]
    if not members or not all(isinstance(member, Gaze) for member in members):
        raise InputError(f"Got {recordings!r:.60} to enrol, expected a Gaze, or a list or Corpus of one person's.")
    _validate_one_subject([member.attrs["subject"] for member in members if "subject" in member.attrs])
    return members


def _validate_one_subject(subjects: list[Any]) -> None:
    stated = list({normalize_subject(each): each for each in subjects if not is_placeholder(each)}.values())
    if len(stated) > 1:
        raise InputError(
            f"An identity belongs to one person: got recordings of {len(stated)} subjects, such as {stated[:3]}, "
            f"expected 1. Choose one, as in corpus.select(subject={stated[0]!r})."
        )


def validate_identity_source(vector: xr.DataArray, expected: Mapping[str, Any]) -> None:
    """Raise if the attributes of `vector` name another model than `expected` does."""
    stored = {name: vector.attrs.get(name) for name in PROVENANCE_ATTRS}
    fix = "Pass the person's recordings as identity=, or a vector from this model's enrol."
    validate_provenance(stored, expected, "The identity vector was computed by another model", fix)


def convert_identity_vector(identity: Any, size: int) -> np.ndarray:
    """Return `identity` as `size` finite float32 values, or raise."""
    try:
        vector = np.array(identity, np.float32)
    except (TypeError, ValueError):
        vector = np.empty(0, np.float32)
    if vector.shape != (size,) or not np.isfinite(vector).all():
        raise InputError(
            f"identity must be recordings of one person, or the {size} numbers from this model's enrol. "
            f"Got {identity!r:.60}."
        )
    return vector
