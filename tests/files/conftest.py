import io
import zipfile

import pytest


@pytest.fixture
def saved(tmp_path):
    """Writes text or bytes to a file, and gives its path."""

    def write(content, name="table.csv"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.fixture(scope="session")
def zipped():
    def pack(members):
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        return buffer.getvalue()

    return pack


@pytest.fixture(scope="session")
def subject_zips(zipped):
    """Made-up files in the layout of GazeBase's release. Each recording's x is its subject's number."""

    def recordings(code):
        rows = "n,x,y,val,dP,lab,xT,yT\n" + "".join(f"{n},{code % 1000},0.5,0,900,1,NaN,NaN\n" for n in range(30))
        tasks = ("FXS", "HSS", "RAN", "TEX", "VD1", "VD2", "BLG")
        return {f"S{s}/S{s}_Task/S_{code}_S{s}_{task}.csv": rows for s in (1, 2) for task in tasks}

    return {f"Round_{code // 1000}/Subject_{code}.zip": zipped(recordings(code)) for code in (1001, 1002, 1003, 2001)}
