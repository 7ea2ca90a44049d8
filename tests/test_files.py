"""Scoring users' files, as they really save them."""

import csv
import datetime
import io
import json
import tempfile
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

import deadpan
from deadpan.cli import main
from deadpan.tables.reading import open_table
from deadpan.tables.scoring import Job, score_file

TEXTS = ["Oh great, the café is shut; love it", "", 'She said "fine"\nand left', "=1+1 so clever", "Thanks, it’s here"]  # noqa: RUF001
IDS = ["1234567890123456789", "007", "1e5", "", "5"]
FORMATS = [".csv", ".tsv", ".xlsx", ".jsonl", ".parquet"]


@pytest.fixture(scope="module")
def model(detector):
    return deadpan.load(detector)


@pytest.fixture
def predict(detector, capsys):
    def run(*arguments, code=0):
        assert main(["predict", "--model", str(detector), *map(str, arguments)]) == code
        return capsys.readouterr()

    return run


def delimited(rows, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    return text.getvalue()


def save(path, rows):
    header, *body = rows
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        for cell in (cell for row in book.active for cell in row if cell.data_type == "f"):
            cell.data_type = "s"
        book.save(path)
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(dict(zip(header, row, strict=True))) + "\n" for row in body))
    elif path.suffix == ".parquet":
        pq.write_table(pa.table(dict(zip(header, zip(*body, strict=True), strict=True))), path)
    else:
        path.write_text(delimited(rows, "\t" if path.suffix == ".tsv" else ","), newline="")
    return path


def load(path):
    if path.suffix == ".xlsx":
        header, *body = openpyxl.load_workbook(path, data_only=True).active.values
        return [dict(zip(header, row, strict=True)) for row in body]
    if path.suffix == ".jsonl":
        return [json.loads(line) for line in path.read_text().splitlines()]
    if path.suffix == ".parquet":
        return pq.read_table(path).to_pylist()
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t" if path.suffix == ".tsv" else ","))


@pytest.mark.parametrize("source", FORMATS)
@pytest.mark.parametrize("target", FORMATS)
def test_every_format_keeps_every_cell_in_every_format(predict, model, tmp_path, source, target):
    file = save(tmp_path / f"in{source}", [("id", "text"), *zip(IDS, TEXTS, strict=True)])
    predict("--input", file, "--output", tmp_path / f"out{target}")
    rows = load(tmp_path / f"out{target}")
    assert [(row["id"] or "", row["text"] or "") for row in rows] == list(zip(IDS, TEXTS, strict=True))
    assert list(rows[0]) == ["id", "text", "status", "sarcastic", "probability", "evidence", "devices", "model"]
    assert [row["status"] for row in rows] == ["ok", "empty", "ok", "ok", "ok"]
    expected = [prediction.probability or 0 for prediction in model.predict(TEXTS)]
    assert [float(row["probability"] or 0) for row in rows] == pytest.approx(expected, abs=1e-5)
    assert sorted(path.name for path in tmp_path.iterdir()) == [f"in{source}", f"out{target}"]


BODY = list(zip(IDS, TEXTS, strict=True))
EXPORTS = {
    "Excel, German": delimited([("Id", "TEXT "), *BODY], ";").encode("cp1252"),
    "Excel, UTF-8": ("sep=,\r\n" + delimited([("Id", "Text"), *BODY])).encode("utf-8-sig"),
    "Brandwatch": delimited(
        [["Report:", "Mentions"], ["Text"], [], ("Url", "Full Text", "x"), *((*r, "y") for r in BODY)]
    ).encode(),
    "Google Play": delimited([("Review Title", "Review Text"), *BODY]).encode("utf-16"),
    "help desk": delimited([("Subject", "Description"), *BODY], "\t").encode(),
    "unknown names": delimited([("Nr", "What they wrote"), *BODY], "|").encode(),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_exports_give_the_result_of_a_clean_file(predict, model, tmp_path, name):
    (tmp_path / "export.CSV").write_bytes(EXPORTS[name])
    rows = [json.loads(line) for line in predict("--input", tmp_path / "export.CSV", "--json").out.splitlines()]
    assert [list(row.values())[1] for row in rows] == TEXTS
    assert [row["probability"] for row in rows] == pytest.approx(
        [p.probability for p in model.predict(TEXTS)], abs=1e-5
    )


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a.csv", "text\nWell, fine, thanks\n\nOh; good\n", ["Well, fine, thanks", None, "Oh; good"]),
        ("a.tsv", 'id\ttext\n1\t"Great\n2\tplain\n3\tend"\n', ['"Great', "plain", 'end"']),
        ("a.tsv", 'id\ttext\n1\t"Great" he said\n', ['"Great" he said']),
        ("a.tsv", 'My tweets\nid\ttext\n1\t"Great\n2\tplain\n3\tend"\n', ['"Great', "plain", 'end"']),
        ("a.tsv", 'My tweets\nid\ttext\n1\t"two\nlines"\n', ["two\nlines"]),
        ("a.tsv", '"Ticket\nnumber"\ttext\n1\t"a ""fine"" day"\n', ['a "fine" day']),
        ("a.txt", 'One, two\r\n\r\n"three', ["One, two", "", '"three']),
        ("a.txt", "id\ttext\n1\tfrom Excel\n", ["from Excel"]),
        ("a.csv", "id,text\n" + "1,plain\n" * 3000 + "2,café\n", ["plain"] * 3000 + ["café"]),
        ("a.csv", ",text\n0,from pandas\n1,too\n", ["from pandas", "too"]),
        ("a.csv", "kind,said\nreview,first\ncomment,second\n", ["first", "second"]),
        ("a.csv", "type,id,msg\n,A1,first\ncomment,A2,second\npost,A3,third\n", ["first", "second", "third"]),
        ("a.csv", "Your answer\nfirst\n\nComment\nlast\n", ["first", None, "Comment", "last"]),
    ],
    ids=range(13),
)
def test_files_as_people_and_scripts_write_them(tmp_path, name, content, texts):
    (tmp_path / name).write_bytes(content.encode("cp1252"))
    assert [row[-1] for row in open_table(tmp_path / name).rows()] == texts


@pytest.mark.parametrize("text", ["Great™", "£5?!", "bell \x07 \x1b[0m"])
def test_short_utf8_is_not_taken_for_a_code_page(tmp_path, text):
    (tmp_path / "a.txt").write_bytes(text.encode())
    assert list(open_table(tmp_path / "a.txt").rows()) == [[text]]


def test_a_count_named_comments_is_not_the_text(predict, tmp_path):
    (tmp_path / "a.csv").write_text("user,caption,comments\nbob,Oh great more rain today,12\n")
    assert "column 'caption'" in predict("--input", tmp_path / "a.csv").out


def test_a_workbooks_data_sheet_is_found_and_its_cells_survive(predict, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet("Info").write_row(0, 0, ["Field", "Description"])
        sheet = book.add_worksheet("Data")
        for number, row in enumerate([("text", "price"), ("one\r\ntwo", 1), ("three", 1.5)]):
            sheet.write_row(number, 0, row)
    predict("--input", tmp_path / "a.xlsx", "--output", tmp_path / "b.parquet")
    assert [(row["text"], row["price"]) for row in load(tmp_path / "b.parquet")] == [("one\r\ntwo", 1), ("three", 1.5)]


def test_a_damaged_parquet_page_gets_one_message(predict, tmp_path):
    file = save(tmp_path / "a.parquet", [["text"], *([f"text {n}"] for n in range(100))])
    file.write_bytes(b"PAR1" + bytes(40) + file.read_bytes()[44:])
    assert "damaged" in predict("--input", file, code=2).err


cells = st.text('ab é,;|\t"\n', max_size=8)


@given(st.lists(st.tuples(cells, cells, cells), max_size=6), st.sampled_from(",;\t|"))
def test_whatever_a_csv_writer_writes_is_read_back(rows, separator):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.csv").write_text(delimited([("id", "text", "x"), *rows], separator), newline="")
        assert list(map(tuple, open_table(Path(folder, "a.csv")).rows())) == rows


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "comment,reply\none two three,four five six\n", "Candidates: 'comment', 'reply'"),
        ("a.csv", "Id,Subject\n1,My order has not come\n", "Candidates: 'Subject'"),
        ("a.csv", "1,I just love waiting for hours.\n2,It came on time.\n", "looks like data, not a header"),
        ("a.csv", "id,text\n1,fine\n2,well, fine\n3,ok\n", "Row 3 of a.csv has 3 cells"),
        ("a.csv", "id,text\n1,well, fine\n2,oh, good\n", "Row 2 of a.csv has 3 cells"),
        ("a.csv", 'id,text\n1,"open\n2,fine\n', "starts on line 2"),
        ("a.tsv", 'id\ttext\tnote\n1\t"Great\n2\tplain\tx\n3\tend"\n', "in row 2 of a.tsv joins lines"),
        ("a.csv", "Oh great more rain\nI like it a lot\n", "looks like data"),
        ("a.csv", "answer\nOh great, more rain today\nWell, thanks a lot then\n", "looks like data"),
        ("a.csv", "Id,Subject,Organization\n1,Printer broken,Acme Widget Corp\n", "'Organization', 'Subject'"),
        ("a.csv", "", "is empty"),
        ("a.jsonl", '{"text": "a"}\n[1]\n', "Line 2"),
        ("a.xlsx", "text\na\n", "not an .xlsx workbook"),
        ("a.parquet", "text\na\n", "not a Parquet file"),
        ("a.xls", "text\na\n", "Save it as one of"),
    ],
)
def test_an_ambiguous_or_broken_file_gets_one_message_and_no_output(predict, tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    assert message in predict("--input", tmp_path / name, code=2).err.splitlines()[-1]
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_the_input_is_never_overwritten(predict, tmp_path):
    file = save(tmp_path / "a.csv", [["text"], ["Hi"]])
    (tmp_path / "link.csv").symlink_to(file)
    assert "overwrite the input" in predict("--input", file, "--output", tmp_path / "link.csv", code=2).err
    assert load(file) == [{"text": "Hi"}]


def test_reddit_dumps_keep_their_own_keys_and_taken_names_get_a_prefix(predict, model, tmp_path):
    rows = [{"id": 2**70, "body": "[removed]", "status": {"a": [1]}}, {"body": "Sure.", "parent": ["Rain?", "Yes."]}]
    (tmp_path / "a.jsonl").write_text("\n\n".join(map(json.dumps, rows)))
    assert "No verdict for 1" in predict("--input", tmp_path / "a.jsonl", "--context-column", "Parent").out
    scored = load(tmp_path / "a.scored.jsonl")
    assert [{key: value for key, value in row.items() if not key.startswith("deadpan_")} for row in scored] == rows
    assert scored[0]["deadpan_status"] == "empty"
    with_turns, without = model.predict(["Sure.", "Sure."], [["Rain?", "Yes."], []])
    assert scored[1]["deadpan_probability"] == pytest.approx(with_turns.probability, abs=1e-6) != without.probability


def test_typed_cells_keep_their_types_and_odd_ones_do_not_break_a_workbook(predict, tmp_path):
    moment = datetime.datetime(2026, 3, 1, 12, 30)
    file = save(tmp_path / "a.parquet", [("text", "id", "at", "n"), ("bell \x07 here", 2**60, moment, float("nan"))])
    predict("--input", file)
    assert pq.read_schema(tmp_path / "a.scored.parquet").types[:4] == pq.read_schema(file).types
    predict("--input", file, "--output", tmp_path / "b.xlsx")
    (row,) = load(tmp_path / "b.xlsx")
    assert (row["id"], row["at"], row["n"], row["status"]) == (str(2**60), moment, None, "ok")


def test_evidence_never_becomes_a_formula(predict, tmp_path):
    predict("=", "--threshold", "0", "--output", tmp_path / "a.csv")
    assert [(row["text"], row["evidence"]) for row in load(tmp_path / "a.csv")] == [("=", "'=")]


class Counting:
    def __init__(self, model, dies_after=None):
        self.model, self.dies_after, self.seen = model, dies_after, []
        self.name, self.threshold = model.name, model.threshold

    def predict(self, texts, contexts, threshold):
        if self.dies_after and len(self.seen) >= self.dies_after:
            raise KeyboardInterrupt
        self.seen += texts
        return self.model.predict(texts, contexts, threshold)


def test_duplicates_are_scored_once_and_an_interrupted_run_resumes(model, tmp_path):
    texts = [f"text number {n % 5000}" for n in range(7000)]
    file, fields = save(tmp_path / "a.csv", [["text"], *zip(texts)]), ["status", "sarcastic"]
    first, second = Counting(model, dies_after=3000), Counting(model)
    with pytest.raises(KeyboardInterrupt):
        score_file(Job(first, fields), file, tmp_path / "b.csv")
    assert not (tmp_path / "b.csv").exists()
    score_file(Job(second, fields), file, tmp_path / "b.csv")
    assert first.seen + second.seen == texts[:5000] and second.seen
    assert [row["text"] for row in load(tmp_path / "b.csv")] == texts


def test_a_cell_too_long_for_a_workbook_loses_no_scores(predict, tmp_path):
    file = save(tmp_path / "a.csv", [["text"], ["fine"], ["word " * 7000]])
    assert "does not fit in a workbook" in predict("--input", file, "--output", tmp_path / "b.xlsx", code=2).err
    assert "2 were repeats or already scored" in predict("--input", file, "--output", tmp_path / "b.csv").out


def test_standard_input_is_one_text_a_line(predict, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("Café time\r\n\r\nGreat.".encode("utf-16"))))
    assert [json.loads(line)["status"] for line in predict("--json").out.splitlines()] == ["ok", "empty", "ok"]
