"""Damaged, hostile and oversized files get an InputError, quickly."""

import gzip
import io
import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import torch

import cutline
from made import multilabel, span_rows, wide

SCORES, TRUTH = multilabel(30)
FRAME = wide(SCORES, TRUTH)
WRITERS = {
    "val.npz": lambda f: np.savez_compressed(f, logits=SCORES, labels=TRUTH),
    "val.pt": lambda f: torch.save({"logits": torch.tensor(SCORES), "labels": torch.tensor(TRUTH)}, f),
    "val.safetensors": lambda f: safetensors.numpy.save_file({"logits": SCORES, "labels": TRUTH}, f),
    "val.parquet": FRAME.to_parquet,
    "val.feather": FRAME.to_feather,
    "val.xlsx": FRAME.to_excel,
    "val.csv.gz": FRAME.to_csv,
    "val.json": FRAME.to_json,
    "val.csv": FRAME.to_csv,
    "spans.jsonl": lambda f: pd.DataFrame(span_rows(5)).to_json(f, orient="records", lines=True),
    "out.conll": lambda f: Path(f).write_text("Ann B-PER B-PER\nsat O O\n\n" * 9),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.slow
def test_damage_never_gives_a_traceback(folder, name):
    WRITERS[name](name)
    whole, rng, refusals = np.frombuffer(Path(name).read_bytes(), np.uint8), np.random.default_rng(0), 0
    for trial in range(60):
        broken = whole[: rng.integers(len(whole))].copy() if trial % 2 else whole.copy()
        if not trial % 2:
            broken[rng.integers(len(whole), size=3)] = rng.integers(256, size=3)
        Path(name).write_bytes(broken.tobytes())
        try:
            json.dumps(cutline.evaluate(cutline.load(name)).to_dict(), allow_nan=False)
        except cutline.InputError as error:
            assert str(error).startswith(name)
            refusals += 1
    assert refusals >= 15


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung"),)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("val.pkl", lambda f: Path(f).write_bytes(pickle.dumps(Trap(), 0))),
        ("disguised.csv", lambda f: Path(f).write_bytes(pickle.dumps(Trap()))),
        ("packed.gz", lambda f: Path(f).write_bytes(gzip.compress(pickle.dumps(Trap())))),
        ("val.npy", lambda f: np.save(f, np.array([Trap()]))),
        ("val.npz", lambda f: np.savez(f, logits=np.array([Trap()]))),
        ("val.pt", lambda f: torch.save({"logits": Trap()}, f)),
    ],
)
def test_a_pickle_is_never_opened(folder, name, write):
    write(name)
    with pytest.raises(cutline.InputError, match=r"pickle.*cutline\.save"):
        cutline.load(name)
    assert not Path("sprung").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("label,score\n", "no rows"),
        ("label,score\n1,0.9\n0,oops\n1,0.8\n0,0.2\n", "'score'.*row 2 holds 'oops'"),
        ("label,score\n1,oops\n0,0.1\n1,0.8\n0,0.2\n", "'score'.*row 1 holds 'oops'"),
        ("label,score\n1,0.9\n0,\n1,0.8\n", r"row 2 .*missing"),
        ("id,label,score\na,1,0.9\nb,0,0.1\nc,1,0.8\nd,0\n", "row 4 has 2 cells"),
        (
            '{"scores": {"a": 0.1, "b": 0.2}, "labels": ["a"]}\n' * 20
            + '{"scores": {"a": null, "b": 0.2}, "labels": []}',
            "row 21 .*missing",
        ),
        ("label,score\n1,1\n0,0\n1,0\n", "no scores"),
        ("alert,score\n" + "1,0.9\n0,0.1\n" * 30, "own predictions"),
        ("label,pred\n1,1\n0,0\n1,0\n", "hard predictions"),
        ("label,amount\n1,0.5\n0,0.25\n", "no scores"),
        ("fold,score\n1,0.5\n0,0.25\n", "no truth"),
        ("label,prob\n1,1.5\n0,0.25\n", "outside 0 to 1"),
        ('logits,labels\n"[0.1 ... 0.3]","[0, 1]"\n', "shortened"),
        ("logits,labels\n\"[__import__('os').getcwd()]\",[1]\n", "not a whole list"),
        ('{"score": 0.1, "label": 1}\n{"score": 0.', "line 2"),
    ],
)
def test_refusals_name_the_place_and_the_cause(folder, content, message):
    Path("val.txt").write_text(content)
    with pytest.raises(cutline.InputError, match=f"^val.txt: .*{message}"):
        cutline.load("val.txt")


def npy_claiming(shape):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": shape})
    return file.getvalue() + bytes(80)


OVERSIZED = {
    "bomb.csv.gz": (lambda f: Path(f).write_bytes(gzip.compress(b"0,0\n" * 2**22) * 256), "limit"),
    "claims.npy": (lambda f: Path(f).write_bytes(npy_claiming((10**9, 10**4))), "limit"),
    "short.npy": (lambda f: Path(f).write_bytes(npy_claiming((10**7, 90))), "cut off"),
    "view.pt": (lambda f: torch.save({"logits": torch.zeros(1).expand(10**6, 10**5)}, f), "limit"),
    "deep.json": (lambda f: Path(f).write_text("[" * 10**6), "nested"),
    "wide.csv": (lambda f: Path(f).write_text("0.5," * 10**6), "limit"),
    "sparse.jsonl": (
        lambda f: Path(f).write_text("".join(f'{{"scores": {{"n{n}": 0.5}}, "labels": []}}\n' for n in range(100_001))),
        "limit",
    ),
}
CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
from cutline.cli.main import main
sys.exit(main(["evaluate", sys.argv[1]]))
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_DATA")
@pytest.mark.parametrize("name", OVERSIZED)
def test_input_past_a_limit_is_refused_under_a_cap(folder, name):
    write, message = OVERSIZED[name]
    write(name)
    run = subprocess.run([sys.executable, "-c", CAPPED, name], capture_output=True, text=True)
    assert (run.returncode, message in run.stderr, "Traceback" in run.stderr) == (2, True, False), run.stderr


def test_a_missing_extra_gives_its_install_command(folder, monkeypatch):
    WRITERS["val.pt"]("val.pt")
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(cutline.InputError, match=r"pip install .*\[torch\]"):
        cutline.load("val.pt")
