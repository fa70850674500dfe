"""data_catalog.yaml: the data sets and models that gazelab knows, and those that a user adds."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic
import yaml

from .errors import InputError, require_choice, require_path
from .gaze.screen import Screen
from .resources import BUNDLE
from .storage import require_version
from .tables import column_name

FILE_NAME = "data_catalog.yaml"
PlainName = Annotated[str, pydantic.Field(pattern=r"^\w[\w .+()-]*$")]  # names a file or folder, so holds no path
Keyword = Annotated[str, pydantic.StringConstraints(to_lower=True)]


class _Section(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _as_typed(cls, fields: Any) -> Any:
        """Keys may be in any letter case, and one that is left empty counts as absent."""
        if not isinstance(fields, dict):
            return fields
        return {column_name(key).replace("license", "licence"): value for key, value in fields.items() if value != ""}


class Download(_Section):
    name: PlainName
    url: Annotated[str, pydantic.Field(pattern=r"^https?://")]
    bytes: int | None = None
    md5: Keyword | None = None
    sha256: Keyword | None = None
    unpack: bool = False


class _Geometry(_Section):
    pixels: tuple[int, int]
    size_mm: tuple[float, float]
    distance_mm: float
    origin: Keyword | None = None


class Entry(_Section):
    """What data sets and models have in common. `hub` is a Hugging Face repository."""

    title: str = ""
    homepage: str = ""
    licence: str = ""
    terms: str = ""
    citation: str = ""
    files: list[Download] = []
    hub: str | None = None


class ModelEntry(Entry):
    role: Keyword = ""


class DatasetEntry(Entry):
    layout: Literal["files", "gazebase", "egotraj"] = "files"
    path: Path | None = None
    pattern: str | None = None
    screen: _Geometry | None = None
    columns: dict[Keyword, str] | None = None
    time_unit: Keyword | None = None
    unit: Keyword | None = None
    rate: float | None = None

    @property
    def read_options(self) -> dict[str, Any]:
        """Arguments for `read_gaze`."""
        options = self.model_dump(include={"columns", "time_unit", "unit", "rate"}, exclude_none=True)
        if self.screen is None or self.layout == "gazebase" or self.unit in ("deg", "rad"):
            return options  # for angles, the screen only documents the set-up
        return options | {"screen": Screen(**self.screen.model_dump())}


class Catalog(_Section):
    version: int = 1
    datasets: dict[PlainName, DatasetEntry] = {}
    models: dict[PlainName, ModelEntry] = {}

    def __getitem__(self, name: str) -> DatasetEntry | ModelEntry:
        entries = self.datasets | self.models
        return entries[require_choice("catalog entry", name.lower(), entries)]

    def folder(self, name: str) -> Path:
        """Where an entry's files are or will be: its `path`, else its name under $GAZELAB_DATA or ~/gazelab_data."""
        downloads = Path(os.environ.get("GAZELAB_DATA") or "~/gazelab_data").expanduser()
        return getattr(self[name], "path", None) or downloads / name.lower()

    def locate(self, name: str) -> Path:
        """`folder`, or an error that says how to get the files."""
        if not (folder := self.folder(name)).exists() and (self[name].files or self[name].hub):
            raise InputError(f"{name} is not in {folder} yet. Download it with: gazelab fetch {name}")
        return require_path(folder)


def load_catalog(path: str | Path | None = None) -> Catalog:
    """gazelab's entries and yours, from `path` or from a data_catalog.yaml in this folder or one of the two above."""
    nearby = (folder / FILE_NAME for folder in (Path.cwd(), *Path.cwd().parents[:2]))
    own = require_path(path) if path else next(filter(Path.is_file, nearby), None)
    parts = [_read(file) for file in dict.fromkeys([BUNDLE / FILE_NAME, own]) if file]
    return Catalog.model_construct(
        datasets={name.lower(): entry for part in parts for name, entry in part.datasets.items()},
        models={name.lower(): entry for part in parts for name, entry in part.models.items()},
    )


class _Loader(yaml.BaseLoader):
    """Leaves every value as text for pydantic to type, so `no` and 0123 stay as written, and refuses repeated keys."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.value.lower() in seen:
                raise yaml.MarkedYAMLError(None, None, "this key is repeated, or is not a plain name", key.start_mark)
            seen.add(key.value.lower())
        return super().construct_mapping(node, deep)


def _read(path: Path) -> Catalog:
    try:
        catalog = Catalog.model_validate(yaml.load(path.read_bytes(), _Loader) or {})
    except (yaml.YAMLError, RecursionError) as error:
        cause = " ".join(str(error).replace('"<byte string>", ', "").split())[:300]
        raise InputError(
            f"{path} is not valid YAML: {cause}. Indent with spaces, and quote text with {{ or :."
        ) from None
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        cause = "unknown key" if fault["type"] == "extra_forbidden" else fault["msg"].lower()
        place = " > ".join(map(str, fault["loc"])) or "top level"
        raise InputError(f"{path}, {place}: {cause}. Compare with the example in {BUNDLE / FILE_NAME}.") from None
    require_version(catalog.version, path)
    for name, entry in catalog.datasets.items():
        if entry.path:
            catalog.datasets[name] = entry.model_copy(update={"path": path.absolute().parent / entry.path.expanduser()})
    return catalog
