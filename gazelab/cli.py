"""The `gazelab` command."""

import argparse
import re
import shutil
import signal
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from . import __version__
from .errors import InputError, require_path
from .listing import files_under
from .resources import BUNDLE


def main(arguments: list[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    if options.command is None:
        parser.print_help()
        return 0
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)  # a scheduler's stop is as tidy as Ctrl-C
    try:
        options.command(options)
    except (InputError, OSError) as error:
        print(f"gazelab: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        resumes = options.command in (_run, _fetch)
        print(
            "\ngazelab: stopped." + " Repeat the command, without --overwrite, to continue." * resumes, file=sys.stderr
        )
        return 130
    finally:
        signal.signal(signal.SIGTERM, previous)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("gazelab", description="Analyse, synthesise and forecast eye and head movements.")
    parser.add_argument("--version", action="version", version=f"gazelab {__version__}")
    parser.set_defaults(command=None)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")

    def command(name: str, function: Callable[[argparse.Namespace], None]) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=function.__doc__, description=function.__doc__)
        added.set_defaults(command=function)
        return added

    run = command("run", _run)
    run.add_argument("notebooks", help="gaze, walks, tour, all, one of them such as gaze/train, or a path")
    run.add_argument("--out", metavar="DIR", help="the folder for the results (default: under runs/)")
    run.add_argument(
        "-p",
        "--parameter",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "VALUE"),
        help="set a parameter in every notebook that has it; gaze.data or train.steps sets it in those alone",
    )
    run.add_argument("--overwrite", action="store_true", help="start afresh, deleting what these notebooks made in DIR")

    view = command("view", _view)
    view.add_argument("path", help="a recording, a folder of them, or EgoTraj's HDF5 file")
    view.add_argument("--videos", metavar="DIR", help="the folder of the sessions' videos")
    view.add_argument("--annotations", metavar="PATH", help="the sessions' annotations")
    view.add_argument("--port", type=int, default=0, help="the port on this computer (default: a free one)")
    view.add_argument("--no-browser", dest="browser", action="store_false", help="only print the address")

    fetch = command("fetch", _fetch)
    fetch.add_argument("name", nargs="?", help="an entry of the catalog; leave it out to list them")
    fetch.add_argument("--to", metavar="DIR", help="default: NAME under $GAZELAB_DATA or ~/gazelab_data")
    fetch.add_argument("--subjects", type=_numbers, help="only these people of GazeBase, as in 1,4,10-20 or test")
    fetch.add_argument("--rounds", type=_numbers, help="only these rounds of GazeBase, as in 1-2")
    fetch.add_argument("--videos", action="store_true", help="also download and unpack EgoTraj's video archives")
    fetch.add_argument("--catalog", metavar="FILE", help="your own catalog (default: ./data_catalog.yaml)")

    command("init", _init).add_argument("folder", nargs="?", default=".", help="default: this folder")
    return parser


def _run(options: argparse.Namespace) -> None:
    """Run notebooks, and keep their results, HTML copies and a manifest."""
    from .running.run import run

    index = run(options.notebooks, options.out, dict(options.parameter), options.overwrite)
    print(f"Open {index.absolute()}")


def _view(options: argparse.Namespace) -> None:
    """Open recordings in the viewer."""
    for path in filter(None, (options.path, options.videos, options.annotations)):
        require_path(path)  # before the viewer's slow imports
    serve = import_module("gazelab.widgets").serve
    serve(
        options.path, videos=options.videos, annotations=options.annotations, port=options.port, browser=options.browser
    )


def _fetch(options: argparse.Namespace) -> None:
    """Download a data set or a model."""
    from .catalog import load_catalog
    from .download import fetch

    catalog = load_catalog(options.catalog)
    if options.name is None:
        if options.to or options.subjects or options.rounds or options.videos:
            raise InputError("--to, --subjects, --rounds and --videos need the name of an entry to download.")
        for heading, entries in (("Data sets", catalog.datasets), ("Models", catalog.models)):
            print(
                heading, *(f"  {name:<16} {each.licence:<18} {each.title}" for name, each in entries.items()), sep="\n"
            )
        return
    entry = catalog[options.name]
    facts = {"": entry.title, "Licence: ": f"{entry.licence}. {entry.terms}".strip(". "), "Cite: ": entry.citation}
    print("\n".join(label + fact for label, fact in facts.items() if fact), flush=True)
    folder = fetch(
        options.name,
        options.to,
        subjects=options.subjects,
        rounds=options.rounds,
        videos=options.videos,
        catalog=options.catalog,
    )
    print(f"The files are in {folder}")


def _init(options: argparse.Namespace) -> None:
    """Copy the notebooks and the catalog into a folder of your own. No file is replaced."""
    from .writing import write_atomically

    folder = Path(options.folder).expanduser()
    for source in [*files_under(BUNDLE / "notebooks"), BUNDLE / "data_catalog.yaml"]:
        if source.suffix in (".ipynb", ".yaml") and "runs" not in source.relative_to(BUNDLE).parts:
            copy = folder / source.relative_to(BUNDLE)
            print("kept   " if copy.exists() else "created", copy)
            if not copy.exists():
                with write_atomically(copy, overwrite=False) as temporary_path:
                    shutil.copyfile(source, temporary_path)
    print(f"In {folder.absolute()}, open them with `jupyter lab notebooks`, or run them with `gazelab run all`.")


def _numbers(text: str) -> list[int]:
    numbers: list[int] = []
    for part in text.lower().replace(",", " ").split():
        if part == "test":
            from .gaze.readers.gazebase import TEST_SUBJECTS

            numbers += TEST_SUBJECTS
        elif match := re.fullmatch(r"(\d{1,4})(?:-(\d{1,4}))?", part):
            numbers += range(int(match[1]), int(match[2] or match[1]) + 1)
        else:
            raise argparse.ArgumentTypeError(f"{part!r} is neither a number nor a range such as 10-20")
    return numbers
