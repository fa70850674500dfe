"""Finding pretrained models, by name on the Hugging Face hub or in a folder."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import InputError
from ..model_hub import WEIGHT_PATTERNS, download_model
from .journal import digest

# The default models. data_catalog.yaml gives their licences.
LARGE_ANNOTATOR = "Qwen/Qwen2.5-VL-7B-Instruct"
SMALL_ANNOTATOR = "HuggingFaceTB/SmolVLM-256M-Instruct"
DETECTOR = "facebook/detr-resnet-50"
POSE = "usyd-community/vitpose-base-simple"
SEGMENTER = "shi-labs/oneformer_ade20k_swin_tiny"
DEPTH = "depth-anything/Depth-Anything-V2-Small-hf"

HUB_TIMEOUT = 5.0  # seconds to learn whether the hub can be reached


class ModelUnavailable(InputError):
    """A model can't be downloaded, loaded or reached. Nothing is ever used in its place."""


class Weights(NamedTuple):
    name: str
    folder: Path
    version: str  # changes whenever the model's files do


def find_weights(name: str | Path) -> Weights:
    """A model's files, downloaded unless they are here already."""
    if not all(find_spec(package) for package in ("transformers", "torchvision", "timm")):
        raise ModelUnavailable(f"{name} needs gazelab's scene extra. In gazelab's folder, run: pip install '.[scene]'")
    folder = Path(name).expanduser()
    if folder.is_dir():
        if not _is_complete(folder):
            raise ModelUnavailable(f"{folder} lacks config.json or weights. Give a folder written by save_pretrained.")
        files = sorted((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in folder.glob("*.*"))
        return Weights(str(name), folder.resolve(), digest(files))
    folder = _download(str(name))
    return Weights(str(name), folder, folder.name)  # the hub names the folder after the commit


def _download(name: str) -> Path:
    import huggingface_hub as hub

    with suppress(OSError, ValueError):
        folder = Path(hub.hf_hub_download(name, "config.json", local_files_only=True)).parent
        if _is_complete(folder):
            return folder
    try:
        hub.model_info(name, timeout=HUB_TIMEOUT)  # fails quickly where the hub can't be reached
        return download_model(name)
    except Exception as error:  # the hub's client raises errors of several HTTP libraries, with no common base
        raise ModelUnavailable(
            f"{name} is no folder here and can't be downloaded ({type(error).__name__}). "
            "Check the name and the network, or give a folder that holds the model."
        ) from None


def _is_complete(folder: Path) -> bool:
    shards = [
        name for index in folder.glob("*.index.json") for name in json.loads(index.read_bytes())["weight_map"].values()
    ]
    weights = [file for pattern in WEIGHT_PATTERNS for file in folder.glob(pattern)]
    return bool(weights) and all((folder / name).exists() for name in {"config.json", *shards})


@contextmanager
def loading(weights: Weights, role: str) -> Iterator[None]:
    """Load without transformers' notices, and say which model failed if one does."""
    from safetensors import SafetensorError
    from transformers.utils import logging

    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise ModelUnavailable(
            f"{weights.name} can't be loaded as a {role}: {str(error).splitlines()[0][:200]} "
            "Name another model, or download this one again."
        ) from None
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()


def load_network(kind: Any, weights: Weights, **options: Any) -> Any:
    """`kind.from_pretrained`, except that missing weights are an error: transformers would draw them at random."""
    network, report = kind.from_pretrained(weights.folder, output_loading_info=True, trust_remote_code=False, **options)
    # Unused norms and mask tokens come and go between versions of transformers; matrices don't.
    matrices = {name for name, values in network.named_parameters() if values.ndim > 1 and "mask_token" not in name}
    missing = sorted(matrices & set(report["missing_keys"]))
    if missing:
        raise ValueError(f"it has no weights for {missing[0]} and {len(missing) - 1} more.")
    return network.eval()
