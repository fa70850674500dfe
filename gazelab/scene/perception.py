"""The pretrained models that find people, poses, classes and depth. Places are fractions of the picture."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch

from ..model import pick_device
from ..session.shots import GRID, JOINTS
from .grids import class_numbers, depth_grid
from .hub import Weights, load_network, loading

Pictures = Sequence[np.ndarray]  # RGB, all of one size

SEEN_JOINT = 0.3  # the least heat at which a joint counts as visible


class Perceiver:
    role: str
    architecture: str  # the class in transformers that loads it

    def __init__(self, weights: Weights, device: str | None = None) -> None:
        import transformers

        self.name, self.device = weights.name, pick_device(device)
        with loading(weights, self.role):
            self.network = load_network(getattr(transformers, self.architecture), weights, dtype=torch.float32)
            self.network.to(self.device)
            self.processor = self._processor(weights)
            self._prepare()

    def _processor(self, weights: Weights) -> Any:
        from transformers import AutoImageProcessor

        return AutoImageProcessor.from_pretrained(weights.folder, trust_remote_code=False)

    def _prepare(self) -> None:
        """Finish loading, or raise ValueError if the model does not suit the role."""

    def _run(self, pictures: Pictures, **options: Any) -> Any:
        inputs = self.processor(list(pictures), input_data_format="channels_last", return_tensors="pt", **options)
        with torch.inference_mode():
            return self.network(**inputs.to(self.device))


class Detector(Perceiver):
    role, architecture = "detector of people", "AutoModelForObjectDetection"

    def _prepare(self) -> None:
        self.names = {number: name.lower() for number, name in self.network.config.id2label.items()}
        if "person" not in self.names.values():
            raise ValueError("it has no class named person.")
        self.network.to(memory_format=torch.channels_last)  # faster convolutions

    def __call__(self, pictures: Pictures, kinds: Sequence[str], threshold: float) -> list[np.ndarray]:
        """For each picture, the (left, top, right, bottom) of all things of these kinds."""
        wanted = [number for number, name in self.names.items() if name in kinds]
        sizes = [(1, 1)] * len(pictures)
        found = self.processor.post_process_object_detection(
            self._run(pictures), threshold=threshold, target_sizes=sizes
        )
        return [one["boxes"].cpu().numpy()[np.isin(one["labels"].cpu().numpy(), wanted)].clip(0, 1) for one in found]


class PoseEstimator(Perceiver):
    role, architecture = "ViTPose model", "VitPoseForPoseEstimation"

    def _prepare(self) -> None:
        if self.network.config.num_labels != len(JOINTS):
            raise ValueError(f"it gives {self.network.config.num_labels} joints, not COCO's {len(JOINTS)}.")

    def __call__(self, pictures: Pictures, boxes: Sequence[np.ndarray]) -> list[np.ndarray]:
        """For each picture, the (u, v) of each joint in each of its boxes. NaN where a joint is not seen."""
        if not any(map(len, boxes)):
            return [np.zeros((0, len(JOINTS), 2)) for _ in boxes]
        size = np.array(pictures[0].shape[1::-1])
        corner_and_size = [np.hstack([one[:, :2] * size, (one[:, 2:] - one[:, :2]) * size]).tolist() for one in boxes]
        inputs = self.processor(list(pictures), corner_and_size, return_tensors="pt").to(self.device)
        if getattr(self.network.config.backbone_config, "num_experts", 1) > 1:  # ViTPose+; expert 0 is COCO's
            inputs["dataset_index"] = torch.zeros(len(inputs["pixel_values"]), dtype=torch.long, device=self.device)
        with torch.inference_mode():
            found = self.processor.post_process_pose_estimation(self.network(**inputs), corner_and_size)
        poses = [
            [
                np.where(one["scores"].numpy()[:, None] >= SEEN_JOINT, one["keypoints"].numpy() / size, np.nan)
                for one in people
            ]
            for people in found
        ]
        return [np.reshape(people, (-1, len(JOINTS), 2)) for people in poses]


class Segmenter(Perceiver):
    role, architecture = "OneFormer model", "OneFormerForUniversalSegmentation"

    def _processor(self, weights: Weights) -> Any:
        from transformers import OneFormerProcessor

        # The class file is a further download, and only instance and panoptic maps need it.
        return OneFormerProcessor.from_pretrained(weights.folder, class_info_file=None)

    def _prepare(self) -> None:
        self.classes = class_numbers([name for _, name in sorted(self.network.config.id2label.items())])

    def __call__(self, pictures: Pictures) -> list[np.ndarray]:
        output = self._run(pictures, task_inputs=["semantic"] * len(pictures))
        maps = self.processor.post_process_semantic_segmentation(output, target_sizes=[(GRID, GRID)] * len(pictures))
        return [self.classes[labels.cpu().numpy()] for labels in maps]


class DepthEstimator(Perceiver):
    role, architecture = "depth model", "AutoModelForDepthEstimation"

    def _prepare(self) -> None:
        if self.network.config.model_type not in ("depth_anything", "dpt"):
            raise ValueError("it is neither Depth Anything nor DPT.")

    def __call__(self, pictures: Pictures) -> list[np.ndarray]:
        maps = self._run(pictures).predicted_depth.cpu().numpy()
        if getattr(self.network.config, "depth_estimation_type", "") == "metric":
            maps = 1 / np.maximum(maps, 0.1)
        return [depth_grid(nearness) for nearness in maps]


@lru_cache(maxsize=4)
def loaded(kind: Any, weights: Weights, device: str | None = None) -> Any:
    """A model that stays in this process for the next session."""
    return kind(weights, device)


def batch_size(device: str | None) -> int:
    """A CPU gains nothing from more than a few pictures at once."""
    return 2 if pick_device(device).type == "cpu" else 8
