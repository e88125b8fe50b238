"""A file of label names gives each name whole and in its place."""

import pytest

from cutline.reading.label_names import read_names
from cutline.reading.source import Source


@pytest.mark.parametrize(
    ("file", "text", "names"),
    [
        ("names.csv", "0,a\n1,\n2,c\n", ("a", "", "c")),
        ("names.csv", "id,name,,\n0,a,,\n1,b,,\n", ("a", "b")),
        ("names.csv", "id,name,remarks\n0,a,new\n1,b,old\n", ("a", "b")),
        ("table.csv", "0,a,0.3\n1,b,0.9\n", ("0,a,0.3", "1,b,0.9")),
        ("table.csv", "id,label,prob\n0,a,0.3\n", ("id,label,prob", "0,a,0.3")),
        ("names.csv", "0.0,a\n1.0,b\n", ("a", "b")),
        ("names.csv", "name,id\na,0\nb,1\n", ("a", "b")),
        ("names.csv", "Diabetes,1\nDiabetes,2\n", ("Diabetes,1", "Diabetes,2")),
        ("names.txt", "<head>\n</head>\n<body>\n", ("<head>", "</head>", "<body>")),
    ],
)
def test_names_are_read_whole(file, text, names):
    assert read_names(Source(file, text.encode())) == names
