"""HTML copies of executed notebooks and their index, which load nothing from the network."""

from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

import nbformat
from nbconvert import HTMLExporter
from nbconvert.preprocessors import CoalesceStreamsPreprocessor
from pygments.formatters import HtmlFormatter
from traitlets.config import Config

from ..writing import write_atomically
from .manifest import FILE_NAME, INDEX, Manifest

STYLE = """
body { font: 16px/1.55 system-ui, sans-serif; color: #1f2328; max-width: 1040px; margin: 2em auto; padding: 0 1.2em }
a { color: #0b62c4; text-decoration: none } h1, h2, h3 { line-height: 1.25; margin: 1.3em 0 .4em }
pre, code { font: 13px/1.45 ui-monospace, Menlo, Consolas, monospace } pre { margin: 0; white-space: pre-wrap }
p code, li code { background: #f3f4f6; padding: .1em .3em; border-radius: 4px; font-size: .88em }
.highlight { background: #f6f8fa; padding: .7em 1em; border-radius: 6px; margin: .7em 0 }
.output_subarea { overflow-x: auto; margin: .5em 0 } .output_subarea > img { max-width: 100%; height: auto }
.output_stderr, .note { color: #656d76 } .output_error, .failed { color: #b42318 }
.anchor-link, .prompt { display: none }
table { border-collapse: collapse; border: 0; font-size: 14px } table.dataframe td { text-align: right }
th, td { border: 0; border-bottom: 1px solid #e4e7eb; padding: .3em .8em; vertical-align: top }
table.dataframe tbody th { text-align: left }
.steps { width: 100%; font-size: 16px } .steps td { padding: .7em .8em } .steps .note { font-size: 14px }
"""
SHOWN = [
    "text/html",
    "text/markdown",
    "image/svg+xml",
    "image/png",
    "image/jpeg",
    "application/javascript",
    "text/plain",
]


def write_notebook(notebook: nbformat.NotebookNode, out: Path, name: str) -> None:
    CoalesceStreamsPreprocessor().preprocess(notebook, {})  # leaves only the last state of each progress bar
    with write_atomically(out / f"{name}.ipynb", overwrite=True) as temporary_path:
        nbformat.write(notebook, temporary_path)
    # Widgets need a kernel, so the static form of each output is the one that is shown.
    config = {"NbConvertBase": {"display_data_priority": SHOWN}}
    notebook.metadata.pop("widgets", None)
    body, _ = HTMLExporter(Config(config), template_name="basic").from_notebook_node(notebook)
    back = f'<a href="{"../" * name.count("/")}{INDEX}">← All notebooks</a>'
    _write_page(out / f"{name}.html", name, back + body, HtmlFormatter().get_style_defs(".highlight"))


def write_index(manifest: Manifest) -> Path:
    rows = "".join(_row(name, record) for name, record in manifest.steps.items())
    body = (
        f"<h1>gazelab: {escape(manifest.out.resolve().name)}</h1><table class='steps'>{rows}</table>"
        f"<p class='note'>Parameters, versions and checksums are in <a href='{FILE_NAME}'>{FILE_NAME}</a>.</p>"
    )
    _write_page(manifest.out / INDEX, "gazelab results", body)
    return manifest.out / INDEX


def _row(name: str, record: dict[str, Any]) -> str:
    parameters = record["parameters"]
    notes = [", ".join(f"{key} = {parameters[key]}" for key in record["given"]), *record["skipped"]]
    if parameters.get("data", "") is None:
        notes.insert(0, "On simulated data, which shows that the steps work and says nothing of their quality.")
    details = "".join(f"<div class='note'>{escape(note)}</div>" for note in notes if note)
    if record["status"] != "done":
        details += f"<div class='failed'>{escape(record.get('error') or 'Interrupted.')}</div>"
    title, links = f"<b>{escape(record.get('title') or name)}</b>", ""
    if f"{name}.html" in record["files"]:
        title, links = f"<a href='{quote(name)}.html'>{title}</a>", f"<a href='{quote(name)}.ipynb'>.ipynb</a>"
    return (
        f"<tr><td class='note'>{escape(name)}</td><td>{title}{details}</td>"
        f"<td class='note' align='right'>{record['seconds']:.0f}&nbsp;s</td><td class='note'>{links}</td></tr>"
    )


def _write_page(path: Path, title: str, body: str, style: str = "") -> None:
    head = f"<meta charset='utf-8'><meta name='viewport' content='width=device-width'><title>{escape(title)}</title>"
    page = f"<!doctype html><html lang='en'><head>{head}<style>{style}{STYLE}</style></head><body>{body}</body></html>"
    with write_atomically(path, overwrite=True) as temporary_path:  # `run` checks beforehand that the page is its own
        temporary_path.write_text(page, "utf-8")
