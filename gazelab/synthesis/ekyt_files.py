"""Reads the published EKYT checkpoints without running their pickles."""

import io
import pickle
import re
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from .. import limits
from ..errors import InputError, require_path

STORAGE_TYPES = {"FloatStorage": torch.float32, "LongStorage": torch.int64}


def read_published(folder: str | Path) -> dict[Path, dict[str, torch.Tensor]]:
    """The embedder's tensors in each fold's file (`..._f0....ckpt`, or the same arrays as `.npz`), by our names."""
    folder = require_path(folder)
    files: dict[str, Path] = {}
    for path in sorted(folder.iterdir(), key=lambda path: path.suffix) if folder.is_dir() else [folder]:
        if match := re.search(r"_f(\d)(_.*)?\.(ckpt|npz|pth?)$", path.name):
            earlier = files.setdefault(match[1], path)
            if earlier != path and earlier.suffix == path.suffix:
                raise InputError(f"{earlier} and {path.name} are both fold {match[1]}. Keep one model to a folder.")
    if not files:
        raise InputError(f"{folder} holds no EKYT checkpoint. They are named like ekyt_..._f0_epoch=99.ckpt.")
    return {path: _rename(_read(path)) for _, path in sorted(files.items())}


def _read(path: Path) -> dict[str, torch.Tensor]:
    try:
        with zipfile.ZipFile(path) as archive:
            limits.require_bytes(sum(member.file_size for member in archive.infolist()), str(path))
            if path.suffix == ".npz":
                with np.load(path) as arrays:
                    return {name: torch.from_numpy(array) for name, array in arrays.items()}
            content = _TensorUnpickler(archive).load()
        return {name: value for name, value in content.get("state_dict", content).items() if torch.is_tensor(value)}
    except InputError:
        raise
    except Exception as error:  # a damaged pickle can fail in any way
        raise InputError(f"{path} is not an EKYT checkpoint, or is cut short ({error}). Download it again.") from None


def _rename(tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    renamed = {}
    for name, tensor in tensors.items():
        if match := re.search(
            r"embedder\.(?:block_sequence\.0\.block_sequence\.(\d)\.)?(conv|bn|bn2|fc)\.(\w+)$", name
        ):
            layer = int(match[1] or 8)  # they normalise before each layer; we do after the one before
            owner = {"conv": f"convs.{layer}", "fc": "head"}.get(match[2], f"norms.{layer - 1}")
            renamed[f"{owner}.{match[3]}"] = tensor
    return renamed


class _Inert(dict):
    """Stands in for every class and function that a checkpoint names."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def __hash__(self) -> int:  # type: ignore[override]
        return id(self)

    def __setstate__(self, state: Any) -> None:
        pass


class _TensorUnpickler(pickle.Unpickler):
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive, self.root = archive, archive.namelist()[0].split("/")[0]
        super().__init__(io.BytesIO(archive.read(f"{self.root}/data.pkl")))

    def find_class(self, module: str, name: str) -> Any:
        if name == "_rebuild_tensor_v2":
            return lambda storage, offset, shape, strides, *_: storage.as_strided(shape, strides, offset)
        return OrderedDict if name == "OrderedDict" else STORAGE_TYPES.get(name) or type(name, (_Inert,), {})

    def persistent_load(self, key: Any) -> torch.Tensor:
        _, dtype, name, *_ = key
        return torch.frombuffer(bytearray(self.archive.read(f"{self.root}/data/{name}")), dtype=dtype)
