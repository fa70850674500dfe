"""Which notebooks a run has, in which order, and with which parameters."""

import ast
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import InputError, suggest_name
from ..listing import files_under
from ..resources import BUNDLE

ORDER = ("tour", "preprocess", "annotate", "train", "sample", "evaluate")
PATH_PARAMETERS = ("data", "ratings", "videos", "annotations")
WORDS = {"none": None, "null": None, "true": True, "false": False}


@dataclass
class Step:
    """One notebook. `name` is its path in the results, without the ending: "train", or "gaze/train" among others."""

    name: str
    source: Path
    defaults: dict[str, Any]
    given: dict[str, Any] = field(default_factory=dict)


def find_steps(target: str) -> tuple[list[Step], Path]:
    """The notebooks that `target` names, in order, and the folder for their results if none is given.

    A name such as gaze, gaze/train or all is looked up in ./notebooks, where `gazelab init` puts them, and then
    among those that come with gazelab.
    """
    places = [Path(target).expanduser()]
    for home in (Path("notebooks"), BUNDLE / "notebooks"):
        places += [home] if target == "all" else [home / target, home / f"{target}.ipynb"]
    for place in places:
        files = [file for file in files_under(place) if file.suffix == ".ipynb" and file.is_file()]
        if files:
            break
    else:
        raise InputError(
            f"No notebook is at {target}. Give a notebook, a folder of them, or gaze, walks, tour, eyemakeyou or all."
        )
    root = place if place.is_dir() else place.parent
    rank = {name: number for number, name in enumerate(ORDER)}
    files.sort(key=lambda file: (file.parent, rank.get(file.stem, len(ORDER)), file.name))
    steps = [Step(file.relative_to(root).with_suffix("").as_posix(), file, _defaults(file)) for file in files]
    folder = root.resolve().name
    return steps, Path("runs", folder if folder in ("gaze", "walks") else Path(target).resolve().stem)


def assign(steps: list[Step], parameters: Mapping[str, Any]) -> None:
    """Give each parameter to the notebooks that have it. `train.steps` or `gaze.data` reaches only those so named."""
    for key in sorted(parameters, key=lambda key: "." in key):
        scope, _, name = key.rpartition(".")
        scope = scope.replace(".", "/")
        if name == "out":
            raise InputError("Give the folder for the results with --out, not as a parameter.")
        scoped = [
            step for step in steps if not scope or f"/{scope}/" in f"/{step.source.parent.name}/{step.source.stem}/"
        ]
        if not scoped:
            raise InputError(f"{key}: no notebook is called {scope!r}. This run has {[step.name for step in steps]}.")
        takers = [step for step in scoped if name in step.defaults]
        if not takers:
            known = sorted({each for step in scoped for each in step.defaults} - {"out"})
            guess = suggest_name(name, known)
            raise InputError(f"No notebook has a parameter {name!r}.{guess} They have: {', '.join(known) or 'none'}.")
        if key == "data" and {"gaze", "walks"} <= {step.source.parent.name for step in takers}:
            raise InputError("The gaze and walks notebooks take different data. Give -p gaze.data or -p walks.data.")
        for step in takers:
            step.given[name] = _value(name, parameters[key], step.defaults[name])


def _value(name: str, text: Any, default: Any) -> Any:
    """What was typed, as the kind of value that the default is."""
    if not isinstance(text, str):
        return str(text) if isinstance(text, Path) else text
    value: Any = WORDS.get(text.lower(), text)
    if isinstance(default, str) or (default is None and name in PATH_PARAMETERS):
        return None if value is None else text
    with suppress(ValueError, SyntaxError):
        value = json.loads(json.dumps(ast.literal_eval(text), default=list))
    if isinstance(default, list | tuple) and not isinstance(value, list | None):
        return [_value(name, part.strip(), next(iter(default), None)) for part in text.strip("[]()").split(",")]
    if isinstance(default, int | float) and not isinstance(value, int | float | None):
        kind = "true or false" if isinstance(default, bool) else "a number"
        raise InputError(f"The parameter {name} must be {kind}, like its default {default}, not {text!r}.")
    return int(value) if type(default) is int and isinstance(value, float) and value.is_integer() else value


def _defaults(path: Path) -> dict[str, Any]:
    """The assignments in the cell tagged `parameters`, read without running it."""
    try:
        cells = json.loads(path.read_bytes())["cells"]
        tagged = ["".join(cell["source"]) for cell in cells if "parameters" in cell["metadata"].get("tags", ())]
        statements = ast.parse(re.sub(r"(?m)^[%!].*", "", "\n".join(tagged))).body
    except (ValueError, KeyError, TypeError, SyntaxError) as error:
        raise InputError(f"{path} is not a valid notebook ({error}). Open it in Jupyter and save it again.") from None
    defaults: dict[str, Any] = {}
    for line in statements:
        if isinstance(line, ast.Assign | ast.AnnAssign) and line.value:
            for target in line.targets if isinstance(line, ast.Assign) else [line.target]:
                defaults[ast.unparse(target)] = None
                with suppress(ValueError):
                    defaults[ast.unparse(target)] = ast.literal_eval(line.value)
    return defaults
