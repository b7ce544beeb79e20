"""Every way of saving one table gives the same rows; what is ambiguous is refused by name."""

import bz2
import csv
import gzip
import io
import json
import lzma
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from datasets import Dataset, DatasetDict
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pairsmith import PairsmithError
from pairsmith.core.sources.tables import read_table

HEADER = ["query", "answer"]
ROWS = [
    ["Où est le café?", "À gauche; c’est ouvert, dit-on."],
    ['Who said "hello"?', '"Hello," said the parrot.'],
    ["NA", "007"],
    ["null", "=1+1"],
    ["When is the fair?", "2024-02-01"],
]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
TABLE = pa.Table.from_pylist(RECORDS)
with_files = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def delimited(rows=(HEADER, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def json_lines(records=RECORDS):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


def workbook(cells=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    for place, value in (cells or {}).items():
        sheet[place] = value
    return written(book.save)


def arrow(new):
    def write(file):
        with new(file, TABLE.schema) as writer:
            writer.write(TABLE)

    return written(write)


def zipped(name, content):
    def write(file):
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(name, content)
            archive.writestr(f"__MACOSX/._{name}", "\0")

    return written(write)


@pytest.fixture
def read(tmp_path, runtime):
    def rows(name, content, columns=HEADER, **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return [
            list(row)
            for batch in read_table(path, runtime, columns, **options)
            for row in zip(*(batch.strings(batch.pick(c, ())) for c in columns), strict=True)
        ]

    return rows


SAVED = {
    "plain.csv": delimited(),
    "semicolons.csv": delimited(delimiter=";"),
    "tabs.csv": delimited(delimiter="\t"),
    "bars.txt": delimited(delimiter="|"),
    "declared.csv": "sep=;\n" + delimited(delimiter=";"),
    "all-quoted.tsv": delimited(delimiter="\t", quoting=csv.QUOTE_ALL),
    "bare-quotes.tsv": "".join("\t".join(row) + "\n" for row in [HEADER, *ROWS]),
    "crlf.csv": delimited(lineterminator="\r\n"),
    "unended.csv": delimited().rstrip(),
    "titled.csv": delimited([["Our questions", ""], [], HEADER, *ROWS]),
    "titled-in-full.csv": delimited([["Exported", "Monday"], HEADER, *ROWS]),
    "gaps.csv": delimited([HEADER, [], *ROWS[:2], ["", ""], *ROWS[2:], []]),
    "header-case.csv": delimited([[" Query ", "ANSWER"], *ROWS]),
    "joined.csv": delimited([HEADER, *ROWS[:2], HEADER, *ROWS[2:]]),
    "bom.csv": delimited().encode("utf-8-sig"),
    "utf-16.tsv": delimited(delimiter="\t").encode("utf-16"),
    "utf-16-unmarked.csv": delimited().encode("utf-16-le"),
    "windows.csv": delimited().encode("cp1252"),
    "packed.csv.gz": gzip.compress(delimited().encode()),
    "packed.csv.bz2": bz2.compress(delimited().encode()),
    "packed.jsonl.xz": lzma.compress(json_lines().encode()),
    "packed.jsonl.zst": pa.compress(json_lines().encode(), "zstd", asbytes=True),
    "unpacked.csv.gz": delimited(),
    "archive.zip": zipped("pairs.csv", delimited()),
    "lines.jsonl": json_lines(),
    "lines.json": json_lines(),
    "gaps.jsonl": "\ufeff\n" + json_lines().replace("\n", "\r\n\r\n"),
    "not-a-number.jsonl": json_lines([{**record, "x": float("nan")} for record in RECORDS]),
    "array.json": json.dumps(RECORDS, indent=2),
    "array.jsonl": json.dumps(RECORDS),
    "wrapped.json": json.dumps({"version": 1, "data": RECORDS}),
    "columns.json": json.dumps(TABLE.to_pydict()),
    "pandas.json": TABLE.to_pandas().to_json(),
    "table.parquet": written(lambda file: pq.write_table(TABLE, file)),
    "file.arrow": arrow(pa.ipc.new_file),
    "stream.arrow": arrow(pa.ipc.new_stream),
    "book.xlsx": workbook(pairs=[HEADER, *ROWS]),
    "offset.xlsx": workbook(pairs=[[], [None, "Title"], *([None, *r] for r in [HEADER, *ROWS])]),
    "sheets.xlsx": workbook(notes=[["Read me"]], a=[HEADER, *ROWS[:2]], b=[HEADER, *ROWS[2:]]),
}


@pytest.mark.parametrize("name", SAVED)
def test_each_way_of_saving_gives_the_same_rows(read, name):
    assert read(name, SAVED[name]) == ROWS


@pytest.mark.parametrize("delimiter", ",;\t")
def test_columns_without_a_header_go_by_number(read, delimiter):
    assert read("rows.csv", delimited(ROWS, delimiter=delimiter), ["1", "2"]) == ROWS


def test_a_space_after_each_comma_is_not_text(read):
    assert read("a.csv", 'query, answer\nWhy?, "Well, why not"\n') == [["Why?", "Well, why not"]]


def test_json_lines_that_turn_irregular_late_lose_no_row(read):
    rows = [[f"Question {n}", "2024-02-01"] for n in range(50_000)]
    regular = json_lines(dict(zip(HEADER, row, strict=True)) for row in rows)
    odd = json_lines([{"answer": 7, "query": "Last", "extra": [1]}])
    assert read("a.jsonl", regular + odd) == [*rows, ["Last", "7"]]
    with pytest.raises(PairsmithError, match="line 50001 is not valid JSON"):
        read("a.jsonl", regular + "{oops}")


def test_numbers_read_as_they_were_typed(read):
    assert read("a.xlsx", workbook(a=[HEADER, [7, 1.5]])) == [["7", "1.5"]]
    mixed = [{"query": 7, "answer": 1.5}, {"query": "x7", "answer": None}]
    assert read("a.jsonl", json_lines(mixed)) == [["7", "1.5"], ["x7", ""]]


@pytest.mark.parametrize(
    "rows",
    [
        [['"Stop', "He spoke."], ["It rang.", 'It was 5"']],
        [['"Stop."', "He spoke."], ["It rang.", "It stopped."]],
    ],
)
def test_bare_quotes_that_could_pass_for_quoting_stay(read, rows):
    assert read("a.tsv", "".join("\t".join(row) + "\n" for row in [HEADER, *rows])) == rows


def test_quoting_and_encoding_are_told_however_late_they_first_show(read):
    rows = [[f"Question {n}", "A plain answer that fills the file."] for n in range(9000)] + ROWS
    assert read("a.tsv", delimited([HEADER, *rows], delimiter="\t").encode("cp1252")) == rows


cells = st.text(st.sampled_from("ab1 ,;|\t\n\"'é\u2028\f"), max_size=8).map("x{}".format)


@with_files
@given(st.lists(st.lists(cells, min_size=2, max_size=2), min_size=1), st.sampled_from(",;\t"))
def test_whatever_a_csv_writer_wrote_is_read_back(read, rows, delimiter):
    assert read("a.csv", delimited([HEADER, *rows], delimiter=delimiter)) == rows


@settings(with_files, max_examples=300)
@given(st.sampled_from(list(SAVED)), st.floats(0, 1), st.integers(0, 9), st.binary(max_size=4))
def test_a_damaged_file_is_read_or_refused_by_name(read, name, place, cut, patch):
    content = SAVED[name].encode() if isinstance(SAVED[name], str) else SAVED[name]
    at = int(place * len(content))
    try:
        rows = read(name, content[:at] + patch + content[at + cut :])
    except PairsmithError as error:
        assert name in str(error) or "pairs.csv" in str(error)
    else:
        assert rows


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "a.csv holds no rows"),
        ("a.csv", "query,answer\n", "a.csv holds no rows"),
        ("a.csv", "query,anwser\nWhy?,So.\n", "no column 'answer'. Did you mean 'anwser'"),
        ("a.csv", "query,answer\nWhy?,So.\nWell, why?,So.\n", "line 3 has 3 cells"),
        ("a.csv", 'query,answer\nWhy?,"So.\nHow?,Thus.\n', "line 2: a quoted text does not end"),
        ("a.csv", "query,answer,answer\nWhy?,So.,No.\n", "two columns named 'answer'"),
        ("a.csv", "cat,chat\ndog,chien\n", r"line 1 \(cat, chat\) could be a header or data"),
        ("a.csv", "query,answer\nПривет,Хорошо\n".encode("cp1251"), "Save it as UTF-8"),
        ("a.csv", delimited().encode() + b"caf\xe9,x\n", "Save it as UTF-8"),
        ("a.jsonl", json_lines() + "\n{oops}\n", "line 7 is not valid JSON"),
        ("a.jsonl", '{"query": "\\ud83d", "answer": "b"}\n', "line 1 is not valid JSON"),
        ("a.jsonl", '{"query": {"a": 1}, "answer": "b"}\n', "line 1: 'query' holds"),
        ("a.csv.gz", SAVED["packed.csv.gz"][:-20], "a.csv.gz cannot be read"),
        ("a.jsonl.zst", SAVED["packed.jsonl.zst"][:-20], "a.jsonl.zst cannot be read"),
        ("a.parquet", "query,answer\n", "not a sound parquet file"),
        ("a.xlsx", workbook(a=[["x", "y"], [1, 2]], b=[["x", "y"]]), "has the sheets a, b"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_fault_is_named(read, name, content, message):
    with pytest.raises(PairsmithError, match=message):
        read(name, content)


def repeated_rows(file):
    texts = pa.DictionaryArray.from_arrays([0] * 100_000, ["x" * 100_000])
    table = pa.table({"query": texts, "answer": texts})
    pq.write_table(table, file, store_schema=False, write_statistics=False)


@pytest.mark.parametrize(
    ("name", "make", "message"),
    [
        ("a.jsonl.gz", lambda: gzip.compress(b" " * 9999 * 999 + b"\n") * 999, "expands"),
        ("a.csv.bz2", lambda: bz2.compress(b"query,answer\n" + b"\n" * (40 << 20)), "expands"),
        ("a.zip", lambda: zipped("a.csv", b"a" * (70 << 20)), "expands"),
        ("a.parquet", lambda: written(repeated_rows), "expands"),
        ("a.csv", lambda: b"query,answer\n" + b"a" * (40 << 20), "line 2 is longer than 32 MB"),
        ("a.csv", lambda: "x," * 6000, "over 5,000 columns"),
        ("a.json", lambda: "[" * 100_000 + "]" * 100_000, "not valid JSON"),
        ("a.jsonl", lambda: json_lines({f"k{n}": 1} for n in range(6000)), "different keys"),
        ("a.xlsx", lambda: workbook({"XFD1000000": 1}, a=[HEADER]), "stray cell"),
    ],
)
def test_input_past_a_limit_is_refused(read, name, make, message):
    with pytest.raises(PairsmithError, match=message):
        read(name, make())


def test_a_limit_stops_reading_before_later_damage(read):
    content = gzip.compress(
        json_lines(RECORDS + [{"query": f"{n**5}"} for n in range(150_000)]).encode(), 1
    )[:-99]
    assert read("a.jsonl.gz", content, limit=3) == ROWS[:3]


def test_a_dataset_gives_its_rows_and_splits(runtime):
    rows = Dataset.from_list(RECORDS)
    source = DatasetDict(train=rows.select([4, 2]), test=rows.select([0]))
    found = [(batch.split, batch.strings("query")) for batch in read_table(source, runtime)]
    assert found == [("train", [ROWS[4][0], "NA"]), ("test", [ROWS[0][0]])]
