"""What every public writer guarantees."""

import errno
from contextlib import contextmanager

import pytest

import gazelab as gl

GAZE = gl.simulate_gaze(seconds=5)
SESSION = gl.simulate_walks(1, 20)["walk_01"]
# Each writer, by the name of the file that it writes.
WRITERS = {
    "gaze.edf": GAZE.save,
    "session.mp4": SESSION.save,
    "model.pt": lambda path, **options: gl.save(gl.Synthesizer.pretrained(), path, **options),
    "table.csv.gz": lambda path, **options: gl.save(GAZE.to_frame(), path, **options),
    "scores.zip": lambda path, **options: gl.save(GAZE.data, path, **options),
    "table.csv": lambda path, **options: gl.export_table(GAZE.to_frame(), path, **options),
    "table.parquet": lambda path, **options: gl.export_table(GAZE.to_frame(), path, **options),
    "walks.h5": lambda path, **options: gl.export_egotraj({"a": SESSION, "b": SESSION}, path, **options),
    "sub-1_physioevents.tsv.gz": lambda path, **options: gl.export_bids_events(GAZE.events(), path, **options),
    "video_walk_part1.mp4": lambda path, **options: gl.simulate_recording(path.parent, 1, size=256, parts=1, **options),
}


@contextmanager
def limit_file_size(byte_count):
    """Make writes beyond `byte_count` fail, as on a full disk."""
    resource = pytest.importorskip("resource")
    previous_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, previous_limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, previous_limits)


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


@pytest.mark.parametrize("name", WRITERS)
def test_foreign_file_is_replaced_only_with_overwrite(name, saved, tmp_path):
    path = saved("mine", name)
    with pytest.raises(gl.InputError, match="overwrite=True"):
        WRITERS[name](path)
    assert read_directory(tmp_path) == {name: b"mine"}
    WRITERS[name](path, overwrite=True)
    assert path.read_bytes() != b"mine"


@pytest.mark.parametrize("name", WRITERS)
def test_full_disk_names_the_target_and_changes_nothing(name, tmp_path):
    path = tmp_path / name
    WRITERS[name](path)
    expected = read_directory(tmp_path)
    size = len(expected[name])
    for byte_count in (size // 2, size * 9 // 10):
        with pytest.raises(OSError) as caught, limit_file_size(byte_count):
            WRITERS[name](path, overwrite=True)
        assert (caught.value.errno, caught.value.filename) == (errno.EFBIG, str(path))
        assert read_directory(tmp_path) == expected


def test_save_replaces_only_what_save_wrote(tmp_path):
    path = tmp_path / "a.h5"
    GAZE.save(path)
    SESSION.save(path)
    assert gl.load(path).name == "walk_01"
    with pytest.raises(FileExistsError):
        gl.export_egotraj(SESSION, path)
    gl.export_egotraj(SESSION, path, overwrite=True)
    with pytest.raises(FileExistsError):
        SESSION.save(path)


def test_existing_annotations_stop_the_whole_export(saved, tmp_path):
    annotations = saved("[]", "annotations.json")
    with pytest.raises(FileExistsError):
        gl.export_egotraj(SESSION, tmp_path / "a.h5", annotations=annotations)
    with pytest.raises(gl.InputError, match="two different files"):
        gl.export_egotraj(SESSION, annotations, annotations=annotations, overwrite=True)
    assert read_directory(tmp_path) == {"annotations.json": b"[]"}
