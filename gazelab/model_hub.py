"""Downloads from the Hugging Face hub."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import InputError

CONFIG_PATTERNS = ["*.json", "*.txt", "*.jinja"]
# In order of preference. transformers reads the second with torch's weights-only loader, which runs no code.
WEIGHT_PATTERNS = ("*.safetensors", "pytorch_model*.bin")


def download_model(repository: str, directory: Path | None = None) -> Path:
    """Download a model's configuration and weights into `directory`, by default the hub's own cache."""
    from huggingface_hub import snapshot_download

    # The weights come last, so a directory that has them has the rest.
    snapshot_download(repository, local_dir=directory, allow_patterns=CONFIG_PATTERNS, ignore_patterns=["*/*"])
    for pattern in WEIGHT_PATTERNS:
        snapshot = snapshot_download(repository, local_dir=directory, allow_patterns=[pattern], ignore_patterns=["*/*"])
        if any(Path(snapshot).glob(pattern)):
            return Path(snapshot)
    raise FileNotFoundError(f"no file matches {' or '.join(WEIGHT_PATTERNS)}")


def download_dataset(repository: str, directory: Path, ignore_patterns: list[str]) -> Path:
    from huggingface_hub import snapshot_download

    return Path(
        snapshot_download(repository, repo_type="dataset", local_dir=directory, ignore_patterns=ignore_patterns)
    )


@contextmanager
def translate_hub_errors(repository: str) -> Iterator[None]:
    """Turn what the hub's client raises into one line that names `repository`."""
    try:
        yield
    except ImportError:
        raise InputError(f"{repository} is on the Hugging Face hub. Install gazelab's `scene` extra first.") from None
    except Exception as error:  # the client raises errors of several HTTP libraries and of Xet, with no common base
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(f"Could not download {repository} from the Hugging Face hub: {cause}") from error
