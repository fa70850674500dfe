"""Tensors in a safetensors file with a JSON header and a checksum."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from .errors import InputError
from .serialization import from_json, to_json
from .storage import FORMAT_VERSION, require_version
from .writing import OverwritePolicy, write_atomically


def compute_checksum(arrays: Mapping[str, Any]) -> str:
    """Return the SHA-256 of the names, dtypes, shapes and values of tensors or NumPy arrays, on any device."""
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        tensor = array.detach().cpu() if isinstance(array, Tensor) else torch.from_numpy(array.copy())
        digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        digest.update(tensor.contiguous().reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


def validate_finite_weights(tensors: Mapping[str, Tensor], path: Path) -> None:
    """Raise if any of the `tensors` that were read from `path` holds NaN or infinity."""
    for name, tensor in tensors.items():
        if not tensor.isfinite().all():
            raise InputError(f"{path} is damaged: {name} holds NaN or infinity. Copy it again, or fit the model again.")


def write_tensors(
    path: str | Path, tensors: dict[str, Tensor], header: dict[str, Any], *, overwrite: OverwritePolicy
) -> None:
    copies = {
        name: tensor.detach().cpu().clone(memory_format=torch.contiguous_format) for name, tensor in tensors.items()
    }
    metadata = to_json({"version": FORMAT_VERSION} | header | {"checksum": compute_checksum(copies)})
    with write_atomically(path, overwrite=overwrite) as temporary_path:
        temporary_path.write_bytes(save(copies, {"gazelab": metadata}))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """Return the tensors and the header. The checksum is verified if the header has one; older files have none."""
    try:
        with safe_open(path, "pt") as file:
            header = from_json((file.metadata() or {})["gazelab"])
            require_version(header["version"], path)
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, KeyError, OSError, json.JSONDecodeError):
        raise InputError(
            f"{path} was not saved by gazelab, or is cut short. Give a file written by .save(); "
            "for a tracker's own file, use gazelab.read_gaze."
        ) from None
    if "checksum" in header and header["checksum"] != compute_checksum(tensors):
        raise InputError(f"{path} is damaged: its weights do not match their checksum. Copy or save it again.")
    return tensors, header
