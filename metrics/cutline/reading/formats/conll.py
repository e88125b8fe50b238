"""CoNLL files, which have one token a line and a blank line between sentences.

Tag columns are counted from the right, with negative indexes, because a token may contain a space.
"""

import re

from cutline.arrays import objects
from cutline.data.tags import PADDING, TAG, are_bare_tags
from cutline.data.truth import is_number
from cutline.errors import InputError
from cutline.phrases import quoted
from cutline.reading import column_names
from cutline.reading.source import Source
from cutline.reading.table import Field, Table

Line = list[str]

SNIFFED_LINES = 2000


def is_conll(head: str) -> bool:
    """Return whether a text that starts with `head` is CoNLL, rather than a table that has a column of tags."""
    lines = [_split_line(line) for line in head.splitlines()[:SNIFFED_LINES]]
    filled = [line for line in lines if line]
    tag_columns = _tag_columns(filled)
    if not tag_columns or (len(filled[0]) == 1 and "," in filled[0][0]):
        return False
    if [] in lines[1:-1]:
        return True
    has_prefixed_tags = any(len(cell) > 2 and TAG.fullmatch(cell) for line in filled for cell in line[1:] or line)
    if has_prefixed_tags:  # a table would have a column that numbers its sentences
        return not any("sent" in cell.lower() for cell in filled[0][:-1])
    return len(tag_columns) > 1 and not any(map(column_names.has_role, filled[0]))


def read_conll(source: Source) -> list[Table]:
    """Parse a CoNLL file into a table with one row for each sentence, whose cells are lists."""
    lines = [_split_line(line) for line in source.text().split("\n")]
    filled = [line for line in lines if line]
    has_a_sentence_a_line = all(TAG.fullmatch(cell) for line in filled[:SNIFFED_LINES] for cell in line)
    if has_a_sentence_a_line and max(map(len, filled)) > 2:
        return [Table.of([Field("tags", objects(filled), named=False)])]
    tag_columns = _tag_columns(filled[:SNIFFED_LINES])
    header, sentences = _split_sentences(lines, filled, tag_columns)
    if not sentences:
        raise InputError("no line has a tag in every tag column. Save one token a line, with its tags.")
    return [Table.of(_fields(sentences, header, tag_columns))]


def _split_line(line: str) -> Line:
    line = line.strip(" \t")
    return re.split(r" *\t[\t ]*" if "\t" in line else r" +", line) if line else []


def _cells_in(lines: list[Line], column: int) -> list[str]:
    return [line[column] for line in lines if len(line) >= -column]


def _tag_columns(lines: list[Line]) -> list[int]:
    width = min(map(len, lines[len(lines) // 2 :]), default=0)
    return [column for column in range(-min(width, 12), 0) if _are_tags(_cells_in(lines, column))]


def _are_tags(cells: list[str]) -> bool:
    cells = [cell for cell in cells if not PADDING.fullmatch(cell)]  # the column of tokens may be padded too
    tags = [cell for cell in cells if TAG.fullmatch(cell)]
    are_most = len(tags) >= max(0.9 * len(cells) - 3, len(cells) / 2)
    return (are_most and any(len(tag) > 1 or tag == "O" for tag in tags)) or are_bare_tags(cells)


def _split_sentences(lines: list[Line], filled: list[Line], tag_columns: list[int]) -> tuple[Line, list[list[Line]]]:
    """Return the header, which may be empty, and the token lines of each sentence. `filled` omits the blank lines."""
    # Any word could be a tag without a B- or I- prefix, so the cells of such a column cannot be checked.
    bare = {column for column in tag_columns if are_bare_tags(_cells_in(filled[:SNIFFED_LINES], column))}
    prefixed = [column for column in tag_columns if column not in bare]

    def is_token(line: Line) -> bool:
        is_comment = line[0] == "#" and len(line) != len(filled[-1])
        is_header = line is filled[0] and column_names.has_role(line[-1])
        has_tags = len(line) >= -tag_columns[0] and all(TAG.fullmatch(line[column]) for column in prefixed)
        return has_tags and not (bare and (is_comment or is_header))

    header: Line = []
    sentences: list[list[Line]] = [[]]
    for number, line in enumerate(lines, 1):
        if not line or line[0] in ("-DOCSTART-", "-X-"):
            if sentences[-1]:
                sentences.append([])
        elif is_token(line):
            sentences[-1].append(line)
        elif not sentences[0]:
            header = line
        elif not line[0].startswith("#"):
            raise InputError(
                f"line {number} lacks a tag such as O or B-PER in one of its {len(tag_columns)} tag columns: "
                f"{quoted(' '.join(line))}. If the file was cut off, save it again. Otherwise correct that line."
            )
    return header, [sentence for sentence in sentences if sentence]


def _fields(sentences: list[list[Line]], header: Line, tag_columns: list[int]) -> list[Field]:
    """Return a field for the tokens, one for each tag column, and one for a last column of scores."""
    first_line = sentences[0][0]
    width = len(first_line)
    named = len(header) == width and header[0] != "#"

    def field(name: str, column: int) -> Field:
        return Field(name, objects([[line[column] for line in sentence] for sentence in sentences]), named=named)

    fields = [field(header[column] if named else f"column {width + column + 1}", column) for column in tag_columns]
    if (columns_before_tags := width + tag_columns[0]) > 0:
        tokens_are_numbered = first_line[0] in ("0", "1") and columns_before_tags > 1
        fields.insert(0, field("tokens", 1 if tokens_are_numbered else 0))
    if tag_columns[-1] < -1 and all(is_number(line[-1]) for sentence in sentences for line in sentence):
        fields.append(Field("scores", objects([[float(line[-1]) for line in sentence] for sentence in sentences])))
    return fields
