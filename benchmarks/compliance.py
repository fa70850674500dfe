"""The share of replies that fit the schema, for each prompt, with and without constrained decoding.

    python benchmarks/compliance.py [MODEL]

The frames are the two real ones, where GAZELAB_TEST_DATA has them, and two of the simulated street.
"""

import os
import sys
import tempfile
from pathlib import Path

from PIL import Image

import gazelab as gl

WAYS = [("questions", True), ("steps", True), ("plain", True), ("steps", False), ("plain", False)]


def main():
    session, model = gl.open_walks()["filmed_walk"], gl.LocalModel(*sys.argv[1:2])
    files = sorted(Path(os.environ.get("GAZELAB_TEST_DATA", "."), "frames").glob("street_*.jpg"))
    with tempfile.TemporaryDirectory() as folder:
        for row in (len(session) // 4, 3 * len(session) // 4):
            files.append(Path(folder, f"simulated_{row}.png"))
            Image.fromarray(session.frame(row)).save(files[-1])
        tables = [gl.annotate(files, model=model, prompt=one, constrained=held, cache=folder) for one, held in WAYS]
    print(gl.compliance(*tables).to_string(), "\n")
    print(
        tables[0]
        .set_index(tables[0].session.map(os.path.basename))
        .loc[:, "annotation":"intent"]
        .to_json(orient="index", indent=1)
    )


if __name__ == "__main__":
    main()
