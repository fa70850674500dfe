"""All that a training run needs to go on, in one safetensors file."""

import logging
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from ..provenance import validate_provenance
from ..storage import is_saved_file
from ..weights import read_tensors, write_tensors

log = logging.getLogger("gazelab")


@dataclass
class Run:
    network: torch.nn.Module
    optimizer: torch.optim.Optimizer
    recipe: dict[str, Any]  # a checkpoint with another recipe belongs to another run
    seconds: float = 0.0
    rows: list[dict[str, float]] = field(default_factory=list)
    best: dict[str, torch.Tensor] = field(default_factory=dict)

    @property
    def history(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows, index=pd.RangeIndex(1, len(self.rows) + 1, name="step"))

    def save(self, path: Path) -> None:
        groups = {"weights": self.network.state_dict(), "best": self.best}
        groups |= {str(number): state for number, state in self.optimizer.state_dict()["state"].items()}
        history = self.history
        tensors = {f"{group}/{name}": tensor for group, members in groups.items() for name, tensor in members.items()}
        tensors["history/values"] = torch.tensor(history.to_numpy(float))
        header = {"kind": "training checkpoint", "recipe": self.recipe, "seconds": self.seconds}
        write_tensors(path, tensors, header | {"columns": list(history.columns)}, overwrite=is_saved_file)

    def resume(self, path: Path) -> None:
        tensors, header = read_tensors(path)
        stored, current = header.get("recipe", {}), self.recipe
        is_older_release = "checksum" not in header
        if stored and is_older_release:  # it recorded fewer entries
            current = {name: current.get(name) for name in stored}
            log.warning(
                "%s does not record its model's configuration, so only the training settings are checked.", path
            )
        fix = "Pass another checkpoint directory, or delete this one to start again."
        validate_provenance(stored, current, f"{path} belongs to another run", fix)
        groups: dict[str, dict[str, torch.Tensor]] = {"weights": {}, "best": {}}
        for key, tensor in tensors.items():
            group, name = key.split("/", 1)
            groups.setdefault(group, {})[name] = tensor
        self.network.load_state_dict(groups.pop("weights"))
        self.best, self.seconds = groups.pop("best"), header["seconds"]
        self.rows = [dict(zip(header["columns"], row, strict=True)) for row in groups.pop("history")["values"].tolist()]
        state = {int(number): moments for number, moments in groups.items()}
        if is_older_release and stored.get("optimizer") == "soap":  # its moments are not batched, so they restart
            state = {}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state})
