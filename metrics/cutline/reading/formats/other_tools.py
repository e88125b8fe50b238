"""Outputs of Weka, Vowpal Wabbit and lm-eval, which look like ordinary tables and would be misread as such.

Most are refused by name, with a way to convert them. The tests run the code in these messages.
"""

import re
from dataclasses import replace

from cutline.errors import InputError
from cutline.reading import column_names
from cutline.reading.table import Field, Table

WEKA = (
    "these are Weka's predictions as plain text, or with the whole distribution. Have Weka write CSV with its default "
    "settings: `-classifications weka.classifiers.evaluation.output.prediction.CSV`"
)
WEKA_UNKNOWN = (
    "these are Weka's predictions, and some rows have no truth, which Weka writes like a class, as 1:?. "
    "Keep only the other rows: `grep -v ':?,' FILE > known.csv`"
)
VOWPAL_WABBIT_SCORES = (
    "these are class:score pairs, as Vowpal Wabbit writes them. Convert them with pandas: "
    "`pd.DataFrame(dict(cell.split(':') for cell in line.split() if ':' in cell) for line in open(FILE))"
    ".add_prefix('score_').to_csv('scores.csv', index=False)`"
)
VOWPAL_WABBIT_DATA = (
    "this is a Vowpal Wabbit data file with tags. Keep only the truth, which is each line's first word: "
    "`cut -d' ' -f1 FILE > truth.txt`"
)
LM_EVAL = (
    "these are lm-eval's samples. Generated text has nothing to threshold. If each row has the same number of choices, "
    "and its target is the number of the right one, convert them with pandas: "
    "`rows = pd.read_json(FILE, lines=True); cutline.save('val.npz', "
    "[[float(choice[0]) for choice in row] for row in rows.filtered_resps], rows.target, kind='logits')`"
)

# A file is refused if most of its first lines match one of these patterns.
REFUSED_LINES = {
    r"(?=.*\.)\d+:[\d.e+-]+( \d+:[\d.e+-]+)+( [^\s:]+)?": VOWPAL_WABBIT_SCORES,  # 1:0.2 2:0.8 tag
    r"[\d.,+-]+ ('[^|]*|[^|]*[^\s|])(\|[^\s|]* [^|]+)+": VOWPAL_WABBIT_DATA,  # 1 'tag|features 3:0.25
}
WEKA_HEADER = re.compile(r"inst#\W+actual\W+predicted\W+error")
REFUSED_WEKA_LINE = re.compile(r"\d+ +(\d+:|\?)|\d.*[,\t]\*\d")  # spaces between the cells, or *0.9 among them
WEKA_CLASS_COLUMNS = ("actual", "predicted")


def refuse_text(lines: list[str]) -> None:
    """Refuse a text file with these first lines, if it is the output of a tool that must be converted."""
    if any(map(WEKA_HEADER.match, lines)) and any(map(REFUSED_WEKA_LINE.match, lines)):
        raise InputError(WEKA)
    for pattern, refusal in REFUSED_LINES.items():
        if 2 * sum(bool(re.fullmatch(pattern, line)) for line in lines) > len(lines):
            raise InputError(refusal)


def without_quirks(table: Table) -> Table:
    """Return a table with Weka's unknown truth left blank. Refuse lm-eval's samples, unless scores were added."""
    if "filtered_resps" in table.by_name and not any(map(_is_added_score, table.fields)):
        raise InputError(LM_EVAL)
    return _without_unknown_class(table) if "inst#" in table.by_name else table


def _is_added_score(field: Field) -> bool:
    """Return whether a column of lm-eval's samples holds scores. Those under "doc" come from the task's data."""
    is_named = column_names.has_word(field.name, column_names.SCORES | column_names.PREDICTED | column_names.RAW_SCORES)
    return is_named and field.has_fractions and not field.name.startswith("doc.")


def _without_unknown_class(table: Table) -> Table:
    """Read a column of only Weka's 1:? as blank."""
    columns = [field for field in table.fields if field.name in WEKA_CLASS_COLUMNS and field.is_text]
    if any(len(field.distinct) > 1 and any(name.endswith(":?") for name in field.distinct) for field in columns):
        raise InputError(WEKA_UNKNOWN)

    def blanked(field: Field) -> Field:
        return replace(field, values=field.values.str.replace(r"^\d+:\?$", "", regex=True))

    return table.with_fields(blanked(field) if field in columns else field for field in table.fields)
