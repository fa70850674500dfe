"""Opening HDF5 files so that neither another handle nor a full disk breaks the library."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py


def open_hdf5(path: Path) -> h5py.File:
    """Open a file for reading. It takes no lock, so that read-only and network drives work."""
    try:
        return h5py.File(path, "r", locking=False)
    except OSError as error:
        if "locking" not in str(error):
            raise
    # This process has the file open already, and HDF5 requires the same locking flags of each handle.
    return h5py.File(path, "r")


@contextmanager
def buffer_output(path: Path) -> Iterator[io.BytesIO]:
    """Yield a buffer for h5py or h5netcdf to write to, and copy it to `path` after the block.

    HDF5 must not write to the disk itself: after a failed write, it crashes the process when it closes the file.
    A file class written in Python does not help, since Ctrl-C within its methods has the same result.
    """
    buffer = io.BytesIO()
    yield buffer
    path.write_bytes(buffer.getbuffer())
