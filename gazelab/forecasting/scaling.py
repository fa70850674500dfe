"""Z-scores whose statistics come from training windows alone."""

import numpy as np
import torch

SMALLEST_SPREAD = 1e-3
SCENE_FLOOR = 0.1  # scene inputs are fractions, and many hardly ever vary


class Scaler(torch.nn.Module):
    """Takes values to z-scores within ±`limit`. What is missing becomes 0, the mean."""

    mean: torch.Tensor
    spread: torch.Tensor

    def __init__(self, *shape: int, limit: float = 6.0) -> None:
        super().__init__()
        self.limit = limit
        self.register_buffer("mean", torch.zeros(shape))
        self.register_buffer("spread", torch.ones(shape))

    def fit(self, values: np.ndarray, floor: np.ndarray | float = SMALLEST_SPREAD) -> None:
        """Take the statistics along the first axis. `floor` keeps what hardly varies from being blown up."""
        examples = torch.as_tensor(values)
        mean = examples.nanmean(0).nan_to_num()
        spread = (examples - mean).square().nanmean(0).sqrt().nan_to_num(1.0)
        self.mean.copy_(mean)
        self.spread.copy_(spread.clamp(min=torch.as_tensor(floor)))

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return ((values - self.mean) / self.spread).nan_to_num().clamp(-self.limit, self.limit)

    def restore(self, scores: torch.Tensor) -> torch.Tensor:
        return scores * self.spread + self.mean
