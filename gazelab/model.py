"""The base of every model: a configuration, weights, and one file that holds both."""

from __future__ import annotations

import hashlib
import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

import gazelab

from .errors import InputError, require_choice, require_path, require_whole
from .storage import require_savable
from .weights import compute_checksum, read_tensors, validate_finite_weights, write_tensors

ZERO_RUN_LENGTH = 64  # consecutive weights that training never leaves at exactly zero


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch inside the block, and give the caller's random state back after it."""
    with torch.random.fork_rng(devices=range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []):
        reseed(seed)
        yield


def reseed(seed: int) -> None:
    seed = require_whole("seed", seed, 0)
    # torch.manual_seed would queue a call for CUDA each time until CUDA starts.
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed(seed)
    elif torch.backends.mps.is_available():
        torch.mps.manual_seed(seed)


def pick_device(device: str | torch.device | None = None) -> torch.device:
    """The device asked for, else CUDA, else MPS, else the CPU."""
    best = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    return torch.device(device or best)


class Model(torch.nn.Module):
    """A subclass passes its constructor's arguments up as `config`, and is a public name of gazelab.

    `facts` holds what fitting learned besides weights (the people and tasks seen, the budget), as plain data.
    `history` has a row of losses for each training step; it is not saved.
    """

    def __new__(cls, *args: Any, **keywords: Any) -> Self:
        # Constructors forward **keywords to their base class, which would store a misspelt one in `config`.
        for name in keywords:
            require_choice("setting", name, cls.list_keywords())
        return super().__new__(cls)

    def __init__(self, **config: Any) -> None:
        super().__init__()
        self.config = config
        self.facts: dict[str, Any] = {}
        self.history = pd.DataFrame()

    @classmethod
    def list_keywords(cls) -> list[str]:
        """Return the named parameters of the constructor, and of the base constructors that it forwards to."""
        names: list[str] = []
        for base in cls.__mro__[: cls.__mro__.index(Model)]:
            if "__init__" in vars(base):
                signature = inspect.getfullargspec(inspect.unwrap(vars(base)["__init__"]))
                names += signature.args[1:] + signature.kwonlyargs
                if not signature.varkw:
                    break
        return list(dict.fromkeys(names))

    @property
    def device(self) -> torch.device:
        return next((tensor.device for tensor in chain(self.parameters(), self.buffers())), torch.device("cpu"))

    @property
    def fingerprint(self) -> str:
        """Equal for two models with the same weights."""
        return hashlib.sha256(b"".join(part.numpy(force=True).tobytes() for part in self.parameters())).hexdigest()

    def record(self, histories: dict[str, pd.DataFrame], **facts: Any) -> None:
        """Note a finished fit, from the history of each of its stages."""
        self.history = pd.concat(
            [history.assign(stage=stage) for stage, history in histories.items()], ignore_index=True
        )
        self.history.index = pd.RangeIndex(1, len(self.history) + 1, name="step")
        seconds = sum(history.attrs["seconds"] for history in histories.values())
        device = next(iter(histories.values())).attrs["device"]
        self.history.attrs = {"seconds": seconds, "device": device}
        self.facts = self.facts | facts | {"steps": len(self.history)} | self.history.attrs

    def describe_config(self) -> dict[str, Any]:
        """Return the class and the constructor arguments, as entries of a provenance record."""
        arguments = {f"constructor argument {name}": value for name, value in self.config.items()}
        return {"model class": type(self).__name__} | arguments

    def describe_initial_state(self) -> dict[str, Any]:
        """Return what a fit of this model starts from, as entries of a provenance record."""
        # Weights that the constructor draws follow from `config`, and their last bits vary between CPU types.
        drawn = type(self)(**self.config).state_dict()
        other = {name: tensor for name, tensor in self.state_dict().items() if not tensor.cpu().equal(drawn[name])}
        return self.describe_config() | {"initial weights": compute_checksum(other)}

    def validate_output(self, description: str, *arrays: np.ndarray) -> None:
        """Raise FloatingPointError unless every value in `arrays`, which this model computed, is finite."""
        if not all(np.isfinite(array).all() for array in arrays):
            raise FloatingPointError(
                f"{type(self).__name__} computed NaN or infinity for {description}. Its weights are damaged or have "
                "diverged, or the input has extreme values. Load or fit the model again, and check the input's units."
            )

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the weights with their checksum, the configuration and the facts as one safetensors file.

        Parameters
        ----------
        path : str or Path
            The file to write. A file that `save` wrote earlier is replaced.
        overwrite : bool, default False
            Whether to replace any other existing file.
        """
        header = {"kind": type(self).__name__, "config": self.config, "facts": self.facts}
        write_tensors(path, self.state_dict(), header, overwrite=require_savable(path, overwrite=overwrite))

    @classmethod
    def load(cls, path: str | Path, device: str | None = None) -> Self:
        """Read a saved model.

        Parameters
        ----------
        path : str or Path
            A file that `save` wrote.
        device : str, optional
            Where to put the model. By default CUDA, else MPS, else the CPU.

        Raises
        ------
        InputError
            If the file holds another class, or its weights are non-finite, zeroed or fail their checksum.
        """
        path = require_path(path)
        tensors, header = read_tensors(path)
        name = str(header.get("kind"))
        kind = cls if name == cls.__name__ else getattr(gazelab, name, None)
        if not (isinstance(kind, type) and issubclass(kind, cls)):
            raise InputError(f"{path} holds a {name}, not a {cls.__name__}. Give a file written by its .save().")
        validate_finite_weights(tensors, path)
        try:
            model = kind(**kind.migrate_config(header["config"]))
            model.facts = header["facts"]
            zeroed = [] if "checksum" in header else model._find_zeroed_tensors(tensors)
            model.load_state_dict(tensors)
        except (TypeError, RuntimeError) as error:
            raise InputError(f"{path} does not fit a {name}: {str(error)[:200]}. Save the model again.") from None
        if zeroed:
            raise InputError(f"{path} is damaged: {zeroed[0]} is filled with zeros. Copy or save it again.")
        return model.to(pick_device(device)).eval()

    def _find_zeroed_tensors(self, stored: dict[str, torch.Tensor]) -> list[str]:
        """Name the `stored` tensors that are zero where this newly constructed model's are not.

        An interrupted copy leaves such zeros, and a file without a checksum gives no other sign of them.
        """
        parameters, zeroed = dict(self.named_parameters()), []
        for name, initial in self.state_dict().items():
            if name in stored and initial.numel():
                is_zeroed = ((stored[name] == 0) & (initial != 0)).flatten()
                # A buffer may be a mask, so all of it must be zero.
                run_length = min(ZERO_RUN_LENGTH, len(is_zeroed)) if name in parameters else len(is_zeroed)
                if is_zeroed.unfold(0, run_length, run_length).all(1).any():
                    zeroed.append(name)
        return zeroed

    @classmethod
    def migrate_config(cls, config: dict[str, Any]) -> dict[str, Any]:
        """Convert a saved configuration to constructor arguments. Override it when a default changes."""
        return config

    def __repr__(self) -> str:
        size = sum(part.numel() for part in self.parameters())
        return f"<{type(self).__name__}: {size:,} parameters, {'fitted' if self.facts else 'not fitted'}>"
