"""A process with little memory is told the limit that its file passes, or else that memory ran out."""

import errno
import io
import json
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cutline
from cutline.errors import located
from cutline.reading import source
from cutline.reading.source import BytesOnDisk, damage_as
from made import multilabel, wide

SIZE = 8 * 10**9
CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (6 * 10**9, 6 * 10**9))
from cutline.cli.main import main
sys.exit(main(["evaluate", sys.argv[1]]))
"""


def npy_header(shape):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
    return file.getvalue()


def safetensors_header(shape):
    header = json.dumps({"logits": {"dtype": "F32", "shape": shape, "data_offsets": [0, SIZE]}}).encode()
    return len(header).to_bytes(8, "little") + header


OVERSIZED = {
    "val.json": (b'{"score": 0.5, "label": 1}\n' * 9000, "past the limit of 4,096 MiB"),
    "val.npy": (npy_header((2 * 10**7, 100)), "past the limit of 1,000,000,000 cells"),
    "val.safetensors": (safetensors_header((2 * 10**7, 100)), "past the limit of 1,000,000,000 cells"),
    "line.csv": (b"1" * 2**17, "longer than the limit of 64 MiB"),
    "val.csv": (b"label,score\n" + b"1,0.5\n0,0.2\n" * 30_000, "memory limit of this process"),
    "val.parquet": (b"PAR1", "memory limit of this process"),
}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs sparse files and RLIMIT_AS")
@pytest.mark.parametrize("name", OVERSIZED)
def test_a_file_larger_than_the_address_space_is_refused_with_its_limit(folder, name):
    start, message = OVERSIZED[name]
    with open(name, "wb") as file:
        file.write(start)
        file.truncate(len(start) + SIZE)  # the rest is a hole, which takes no room on the disk
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # each thread reserves address space
    run = subprocess.run([sys.executable, "-c", CAPPED, name], capture_output=True, text=True, env=one_thread)
    os.remove(name)
    assert run.returncode == 2 and message in " ".join(run.stderr.split()), run.stderr


@pytest.mark.parametrize("kind", [MemoryError, OSError, RuntimeError])
def test_a_lack_of_memory_is_not_called_damage(kind):
    with pytest.raises(cutline.InputError, match=r"^val: too large for"), located("val"), damage_as("PyTorch"):
        raise kind(f"an allocator failed ({os.strerror(errno.ENOMEM)})")


def test_slices_of_a_file_on_disk_equal_those_of_its_bytes(tmp_path):
    content, ends = bytes(range(40)), st.none() | st.integers(-50, 50)
    (tmp_path / "file").write_bytes(content)

    @given(ends, ends)
    def check(start, stop):
        assert BytesOnDisk(tmp_path / "file", len(content))[start:stop] == content[start:stop]

    check()


@pytest.mark.parametrize("name", ["val.csv", "val.parquet", "val.json", "val.csv.gz", "val.feather"])
def test_a_large_file_is_read_as_a_small_one_is(folder, monkeypatch, name):
    getattr(wide(*multilabel()), f"to_{name.split('.')[1]}")(name)
    expected = cutline.evaluate(cutline.load(name)).to_dict()
    monkeypatch.setattr(source, "BLOCK_BYTES", 1000)
    assert cutline.evaluate(cutline.load(name)).to_dict() == expected
