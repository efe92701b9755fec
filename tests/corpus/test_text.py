import gzip
import io
import json
import sys
import unicodedata

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sith import SithError
from sith.corpus.aligning import read_corpus

LINES = [
    "Zwei Männer stehen vor der Tür und grüßen.",
    "Ein Mädchen läuft über die Straße.",
    "Das Café öffnet früh.",
]
CLEAN = "".join(f"{line}\n" for line in LINES)
AWKWARD = ['He said "no", twice.', '"Quoted" at the start', "tab\tinside", "=1+1", "NA", "two\nlines"]


@pytest.fixture
def file(tmp_path):
    def write(content, name="text.txt"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


def texts(source, **options):
    return [line.text for line in read_corpus(source, **options).lines]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.encode("utf-32"),
        CLEAN.encode("cp1252"),
        unicodedata.normalize("NFD", CLEAN),
        gzip.compress(CLEAN.encode(), mtime=0),
        CLEAN.rstrip(),
        CLEAN + "\n\n",
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
    ],
    ids=range(11),
)
def test_every_way_to_store_a_text_reads_the_same(file, content):
    corpus = read_corpus(file(content))
    assert [line.text for line in corpus.lines] == LINES
    assert corpus.fingerprints == read_corpus(LINES).fingerprints
    assert corpus.skipped == []


def test_a_guessed_encoding_is_reported(file):
    assert "Windows-1252" in read_corpus(file(CLEAN.encode("cp1252"))).warnings[0]


@pytest.mark.parametrize("stray", ["\r", "\u2028", "\u2029", "\x85", "\x0c"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_stray_break_does_not_split_a_line(file, stray, end):
    assert texts(file(f"one{stray}line{end}next{end}")) == [f"one{stray}line", "next"]


def test_tabs_and_quotes_in_plain_lines_are_text(file):
    lines = ['"Zwei Personen\tin einem Brunnen.', 'a,b,"c']
    assert texts(file("\n".join(lines), "train.de")) == lines


def test_standard_input_can_feed_two_columns(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(b"en\tde\nDog\tHund\n"))))
    (line,) = read_corpus("-", column="en", reference_column="de").lines
    assert (line.text, line.reference) == ("Dog", "Hund")


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.csv", lambda table, path: table.to_csv(path)),
        ("a.csv", lambda table, path: table.to_csv(path, sep=";", index=False, encoding="utf-8-sig")),
        ("a.tsv", lambda table, path: table.to_csv(path, sep="\t", index=False)),
        ("a.csv.gz", lambda table, path: table.to_csv(path, index=False)),
        ("a.jsonl", lambda table, path: table.to_json(path, orient="records", lines=True)),
        ("a.json", lambda table, path: table.to_json(path, orient="records", indent=2)),
    ],
)
def test_a_column_of_what_pandas_writes(tmp_path, name, write):
    write(pd.DataFrame({"id": range(len(AWKWARD)), "text": AWKWARD}), tmp_path / name)
    assert texts(tmp_path / name, column="text") == AWKWARD


def test_quotes_in_a_corpus_tsv_are_text(file):
    assert texts(file('en\tde\n"Hello\tHallo\nBye" now\tTschüss "du"\n', "a.tsv"), column="en") == [
        '"Hello',
        'Bye" now',
    ]


def test_a_column_name_may_differ_in_case_unless_that_is_ambiguous(file):
    assert texts(file("ID,EN\n1,Dog\n", "a.csv"), column="en") == ["Dog"]
    path = file("en,EN\nDog,Cat\n", "b.csv")
    assert texts(path, column="EN") == ["Cat"]
    with pytest.raises(SithError, match="several columns"):
        texts(path, column="En")


def test_a_quotation_over_several_rows_of_a_tsv_does_not_merge_them(file):
    path = file('en\tde\n"Stop,\tHalt,\nhe said\tsagte er\nnow"\tjetzt\n', "a.tsv")
    assert texts(path, column="en") == ['"Stop,', "he said", 'now"']


def test_a_reference_table_takes_the_same_column_unless_that_is_the_text(file):
    path = file("en,de\nDog,Hund\n", "a.csv")
    assert read_corpus(path, "en", reference=file("en\nHound\n", "b.csv")).lines[0].reference == "Hound"
    for same in (path, f"{path.parent}/./{path.name}"):
        with pytest.raises(SithError, match="is the text itself"):
            read_corpus(path, "en", reference=same)


def test_a_nested_json_field(file):
    path = file(json.dumps({"translation": {"en": "Dog", "de": "Hund"}}), "a.jsonl")
    assert texts(path, column="translation.de") == ["Hund"]


def test_a_blank_on_either_side_skips_the_pair_and_keeps_line_numbers(file):
    corpus = read_corpus(file("a\n\nc\nd\n"), reference=file("A\nB\n  \nD\n", "reference.txt"))
    assert [(line.number, line.text, line.reference) for line in corpus.lines] == [
        (1, "a", "A"),
        (4, "d", "D"),
    ]
    assert [(line.number, reason) for line, reason in corpus.skipped] == [(2, "blank"), (3, "blank")]


def test_one_malformed_row_is_skipped_and_many_are_an_error(file):
    rows = ['{"text": "fine"}'] * 20
    corpus = read_corpus(file("\n".join([*rows, '{"text": ', *rows]), "a.jsonl"))
    assert [(line.number, reason) for line, reason in corpus.skipped] == [(21, "malformed")]
    with pytest.raises(SithError, match=r"5 of the 25 rows .*lines 21, 22"):
        read_corpus(file("\n".join(rows + ["{"] * 5), "a.jsonl"))


def test_unequal_files_name_both_counts():
    with pytest.raises(
        SithError,
        match=r"4 lines in the reference list but 3 in the text list|3 lines in the text list but 4",
    ):
        read_corpus(["a", "b", "c"], reference=["A", "B", "C", "D"])


def test_limit_takes_the_first_lines():
    assert texts(["a", "", "c", "d"], limit=3) == ["a", "c"]


def test_missing_values_in_a_series_are_blank():
    assert texts(pd.Series(["a", None, "c"])) == ["a", "c"]


def test_the_bundled_sample_is_varied():
    assert len(set(texts(None))) == 100


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (b"", "a.txt", "no text in"),
        (b"\n \n", "a.csv", "no text in"),
        (bytes(range(256)) * 4, "a.txt", "binary"),
        (b"PK\x03\x04 and so on", "a.xlsx", "Office document"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "a.gz", "damaged gzip"),
        (
            "Привет, как твои дела сегодня утром?\n".encode("cp1251") * 3,
            "a.txt",
            "line 1, is not valid UTF-8",
        ),
        (CLEAN.encode() + b"caf\xe9\n", "a.txt", "line 4"),
        (b"en,de\na,b\n", "a.csv", "columns 'en' and 'de'.*--column"),
        (b'text\n"open\n', "a.csv", "stray quote"),
        (b'{"id": 1}\n', "a.jsonl", "no JSON row with text"),
    ],
    ids=range(10),
)
def test_unreadable_files_are_refused(file, content, name, message):
    with pytest.raises(SithError, match=message):
        read_corpus(file(content, name))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("no-such.txt", "Cannot read no-such.txt"),
        ("A dog runs.", "in a list"),
        (".", "is a folder"),
        (["a", 3], "Item 2"),
        (pd.DataFrame({"a": ["b"]}), "DataFrame"),
    ],
)
def test_what_is_no_text_is_refused(source, message):
    with pytest.raises(SithError, match=message):
        read_corpus(source)


@given(
    st.binary(max_size=60) | st.text(',;\t"\r\n{}[]:ab\\\x00\ufeff ', max_size=40).map(str.encode),
    st.sampled_from(["txt", "csv", "tsv", "jsonl"]),
    st.sampled_from([None, "a"]),
)
def test_any_bytes_are_read_or_refused_clearly(tmp_path_factory, content, extension, column):
    path = tmp_path_factory.getbasetemp() / f"fuzz.{extension}"
    path.write_bytes(content)
    try:
        assert all(texts(path, column=column))
    except SithError as error:
        assert path.name in str(error)
