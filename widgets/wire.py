"""What crosses to the browser: its program, and messages with arrays in them. web/link.js reads these."""

import io
import json
import math
import re
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

WEB = Path(__file__).parent / "web"
IMPORT = re.compile(r'^import \{[^}]*\} from "(.+?)";\n', re.MULTILINE)
ALIGN = 8  # bytes; a typed array must start at a multiple of its item's size


@cache
def program() -> str:
    """The modules in web/ as one, since a notebook can't serve files. Their top-level names must differ."""
    sources: dict[Path, str] = {}

    def add(path: Path) -> None:
        text = path.read_text("utf-8")
        for name in IMPORT.findall(text):
            if (imported := (path.parent / name).resolve()) not in sources:
                add(imported)
        sources[path] = IMPORT.sub("", text)

    add(WEB.resolve() / "app.js")
    return "\n".join([f"const STYLE = {json.dumps((WEB / 'style.css').read_text('utf-8'))};", *sources.values()])


def pack(message: dict[str, Any]) -> bytes:
    """The length of a JSON header, the header, then the arrays to which it points. NaN outside them becomes null."""
    blocks = bytearray()

    def plain(value: Any) -> Any:
        if isinstance(value, bytes):
            value = np.frombuffer(value, np.uint8)
        if isinstance(value, np.ndarray):
            place = {"$array": value.dtype.name, "offset": len(blocks), "size": value.size}
            blocks.extend(value.tobytes() + bytes(-value.nbytes % ALIGN))
            return place
        if isinstance(value, dict):
            return {str(key): plain(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        value = value.item() if isinstance(value, np.generic) else value
        return None if isinstance(value, float) and not math.isfinite(value) else value

    header = json.dumps(plain(message), default=str).encode()
    header += b" " * (-len(header) % ALIGN)
    return len(header).to_bytes(ALIGN, "little") + header + blocks


def floats(values: Any) -> np.ndarray:
    """Single precision, which is enough to draw with."""
    with np.errstate(over="ignore"):
        return np.asarray(values, np.float32)


def jpeg(picture: np.ndarray, width: float) -> bytes:
    """A picture for a place so many pixels wide. Only whole factors shrink it, as those are quick."""
    image, file = Image.fromarray(picture), io.BytesIO()
    factor = int(image.width / max(0.8 * width, 200))
    (image.reduce(factor) if factor > 1 else image).save(file, "JPEG", quality=86)
    return file.getvalue()
