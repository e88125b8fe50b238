"""Names keep their accents in every supported encoding, wherever in the file the first accent comes."""

import gzip
import json
from pathlib import Path

import pytest

import cutline
from cutline.reading.source import HEAD_BYTES, Source, decode, head_of
from cutline.reading.uploads import sort_uploads

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
NAMES = ["café", "niño", "Größe"]
LONG = 15_000  # rows: more than the start of a file from which its format and dialect are worked out


def write(name, text, encoding):
    Path(name).write_text(text, encoding=encoding)
    return name


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("name", NAMES)
def test_a_header_keeps_its_accents(folder, name, encoding):
    text = f"true_{name},true_b,prob_{name},prob_b\n1,0,0.9,0.2\n0,1,0.3,0.6\n"
    assert list(cutline.load(write("val.csv", text, encoding)).names) == [name, "b"]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("name", NAMES)
def test_a_names_file_keeps_its_accents(folder, name, encoding):
    write("val.csv", "0.9,0.2,1,0\n0.3,0.6,0,1\n0.4,0.7,1,1\n", "utf-8")
    assert list(cutline.load("val.csv", names=write("names.txt", f"{name}\nb", encoding)).names) == [name, "b"]


def csv_text(name, rows):
    return "label,score,place\n" + "1,0.75,home\n0,0.25,work\n" * (rows // 2) + f"1,0.5,{name}\n"


def jsonl_text(name, rows):
    last = json.dumps({"label": 1, "score": 0.5, "place": name}, ensure_ascii=False)
    return '{"label": 0, "score": 0.25, "place": "home"}\n' * rows + last


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("rows", [2, LONG])
@pytest.mark.parametrize("text_of", [csv_text, jsonl_text])
def test_the_only_accent_may_be_in_the_last_row(folder, text_of, rows, encoding):
    dataset = cutline.load(write("val.txt", text_of("café niño Größe", rows), encoding))._dataset
    assert (dataset.rows, list(dataset.columns["place"])[-1]) == (rows + 1, "café niño Größe")


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_conll_tags_keep_their_accents(folder, encoding):
    text = "Zoë B-Größe B-Größe\nsat O O\n\n" * 3
    assert list(cutline.load(write("val.conll", text, encoding)).names) == ["Größe"]


@pytest.mark.parametrize("text", ["€", "°C", "niño\nŁódź\n", "true_à;true_ÄÖÜ\n0;1\n", '["a→b", "😀"]', "日本語\n"])
def test_valid_utf8_is_never_taken_for_another_encoding(text):
    assert str(decode(text.encode())) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
@pytest.mark.parametrize("shift", range(4))
def test_the_head_of_a_file_ends_after_a_whole_character(shift, encoding):
    text = "x" * shift + "😀😀😀, é日\n" * HEAD_BYTES
    head = str(decode(head_of(text.encode(encoding))))
    assert text.startswith(head) and len(head) > HEAD_BYTES / 5


@pytest.mark.parametrize("start", ["", "\ufeff", "\ufeff  "])
def test_a_byte_order_mark_is_not_part_of_the_first_cell(folder, start):
    assert len(cutline.load(write("val.txt", f"{start}0.9 1\n0.2 0\n0.4 1\n", "utf-8"))) == 3


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf"], ids=["plain", "byte-order mark"])
@pytest.mark.parametrize("cell", [b"caf\xe9", "“hi”".encode() + b"\xe2\x80", "東京、大阪。".encode("shift_jis")])
def test_stray_bytes_in_a_text_column_change_neither_names_nor_counts(folder, start, cell):
    header = "prob_café,prob_b,true_café,true_b,text\n".encode()
    Path("val.csv").write_bytes(start + header + b"0.9,0.2,1,0," + cell + b"\n0.3,0.6,0,1,ok\n")
    assert cutline.evaluate(cutline.load("val.csv")).per_label.tp.to_dict() == {"café": 1, "b": 1}


def test_a_stray_byte_in_json_lines_does_not_stop_the_reading(folder):
    Path("val.jsonl").write_bytes(
        b'{"label": 1, "score": 0.9, "text": "\x81"}\n{"label": 0, "score": 0.2, "text": "a"}'
    )
    assert cutline.evaluate(cutline.load("val.jsonl")).per_label.tp.tolist() == [1]


def test_windows_1252_is_preferred_to_latin_1():
    assert str(decode("“€” café".encode("cp1252"))) == "“€” café"


def test_an_uploaded_file_that_is_compressed_counts_as_data():
    packed = Source("val.csv.gz", gzip.compress(csv_text("café", 2).encode(), mtime=0x81))
    assert sort_uploads([packed]).data == (packed,)
