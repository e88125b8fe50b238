"""CoNLL columns: one token a line, and a blank line between sentences."""

import re

from cutline.arrays import objects
from cutline.data.tags import TAG, are_bare_tags
from cutline.data.truth import is_number
from cutline.errors import InputError
from cutline.phrases import quoted
from cutline.reading import column_names
from cutline.reading.source import Source
from cutline.reading.table import Field, Table


def _cells(line: str) -> list[str]:
    line = line.strip(" \t")
    return re.split(r" *\t[\t ]*" if "\t" in line else r" +", line) if line else []


def _tag_places(lines: list[list[str]]) -> list[int]:
    """The columns that hold tags, counted from the right."""
    width = min(map(len, lines[len(lines) // 2 :]), default=0)
    return [at for at in range(-min(width, 12), 0) if _holds_tags([line[at] for line in lines if len(line) >= -at])]


def _holds_tags(cells: list[str]) -> bool:
    tags = [cell for cell in cells if TAG.fullmatch(cell)]
    is_enough = len(tags) >= max(0.9 * len(cells) - 3, len(cells) / 2)
    return (is_enough and any(len(tag) > 1 or tag == "O" for tag in tags)) or are_bare_tags(cells)


def is_conll(head: str) -> bool:
    lines = [_cells(line) for line in head.splitlines()[:2000]]
    filled = [line for line in lines if line]
    if not filled or (len(filled[0]) == 1 and "," in filled[0][0]) or not _tag_places(filled):
        return False
    is_a_table = any("sent" in cell.lower() for cell in filled[0][:-1])
    has_prefixes = any(len(cell) > 2 and TAG.fullmatch(cell) for line in filled for cell in line[1:] or line)
    is_headed = any(map(column_names.has_role, filled[0])) or len(_tag_places(filled)) < 2
    return [] in lines[1:-1] or not (is_a_table if has_prefixes else is_headed)


def read_conll(source: Source) -> list[Table]:
    lines = [_cells(line) for line in source.text().split("\n")]
    filled = [line for line in lines if line]
    if max(map(len, filled)) > 2 and all(TAG.fullmatch(cell) for line in filled[:2000] for cell in line):
        return [Table.of([Field("tags", objects(filled), named=False)])]  # not columns: one sentence a line
    places = _tag_places(filled[:2000])
    bare = {at for at in places if are_bare_tags([line[at] for line in filled[:2000] if len(line) >= -at])}
    sentences: list[list[list[str]]] = [[]]
    header: list[str] = []
    for number, line in enumerate(lines, 1):
        tagged = len(line) >= -places[0] and all(at in bare or TAG.fullmatch(line[at]) for at in places)
        is_comment_or_header = (line[:1] == ["#"] and len(line) != len(filled[-1])) or (
            line is filled[0] and column_names.has_role(line[-1])
        )
        tagged = tagged and not (bare and is_comment_or_header)
        if not line or line[0] in ("-DOCSTART-", "-X-"):
            sentences += [[]] if sentences[-1] else []
        elif tagged:
            sentences[-1].append(line)
        elif len(sentences) == 1 and not sentences[0]:
            header = line
        elif not line[0].startswith("#"):
            raise InputError(
                f"line {number} lacks a tag such as O or B-PER in one of its {len(places)} tag columns: "
                f"{quoted(' '.join(line))}. If the file was cut off, save it again; else correct that line."
            )
    sentences = [sentence for sentence in sentences if sentence]
    if not sentences:
        raise InputError("no line has a tag in every tag column. Save one token a line, with its tags.")
    width = len(sentences[0][0])

    def column(name: str, at: int) -> Field:
        named = len(header) == width and header[0] != "#"
        values = objects([[line[at] for line in sentence] for sentence in sentences])
        return Field(header[at] if named and at < 0 else name, values, named=named)

    fields = [column(f"column {width + at + 1}", at) for at in places]
    if width > -places[0]:
        fields.insert(0, column("tokens", int(sentences[0][0][0] in ("0", "1") and width + places[0] > 1)))
    if places[-1] < -1 and all(is_number(line[-1]) for sentence in sentences for line in sentence):
        fields.append(Field("scores", objects([[float(line[-1]) for line in sentence] for sentence in sentences])))
    return [Table.of(fields)]
