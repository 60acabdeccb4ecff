"""One unusual column, object or row does not make a file unreadable, or silently wrong."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import xlsxwriter
from surveys import CASES, ROOT

import rasch
import raschdif
from rasch import DataError

FILES, CODES = CASES / "files", CASES / "codes"


@pytest.mark.parametrize(
    ("file", "column", "values"),
    [
        ("labelled_text.rds", "q", ["M", "F", None, "M"]),
        ("windows_1252.rds", "land", ["Côte", "Österreich", "Côte"]),
        ("na_level.rds", "g", ["a", "b", None, "a"]),
        ("repeated_level.rda", "f", ["x", "y", "y"]),
        ("integer64.rds", "id", [10000000001, 10000000002, None, 7]),
        ("scaled.rds", "z", pytest.approx([-1.162, -0.387, 0.387, 1.162], abs=5e-4)),  # R's scale(1:4)
        ("with_function.RData", "q1", [0, 1, 1, 0]),
        ("lowest_thru.rds", "q", [1, 2, None, None, 1]),
        ("lowest_thru.sav", "q", [1, 2, None, None, 1]),
        ("far_date.dta", "q", [1, 1, 2]),
        ("very_hidden.xlsx", "q1", [1, 0]),
    ],
)
def test_the_right_values(file, column, values):
    assert [None if pd.isna(value) else value for value in raschdif.read(FILES / file)[column]] == values


def test_labels_in_r_files():
    assert raschdif.read(FILES / "labelled_text.rds").attrs["value_labels"] == {"q": {"M": "Male", "F": "Female"}}
    attrs = raschdif.read(FILES / "bare_labels.rds").attrs
    assert (attrs["variable_labels"], attrs["value_labels"]) == ({"q": "Sex"}, {"q": {1: "male", 2: "female"}})


def test_r_factors_as_items_and_columns_that_cannot_be_read():
    data = raschdif.read(ROOT / "tests" / "data" / "r" / "factors.rds")
    assert [data[name].cat.ordered for name in data] == [True, True, False]
    assert rasch.fit(data, ["ordered", "arranged"], model="partial_credit").codes == ((1, 2, 3),) * 2
    assert [note.split("'")[1] for note in data.attrs["notes"]] == ["matrix", "list"]


def test_a_column_with_a_stray_byte_is_named():
    data = raschdif.read(FILES / "stray_byte.sav")
    assert len(data) == 200
    assert "'open' cannot be read" in data.attrs["notes"][0]
    with pytest.raises(DataError, match=r"'open' cannot be read.*Set encoding"):
        raschdif.read(FILES / "stray_byte.sav", columns=["i1", "open"])
    assert "open" in raschdif.read(FILES / "stray_byte.sav", encoding="latin-1")


def test_latin_1_in_a_stata_file(tmp_path):
    pd.DataFrame({"land": ["Côte", "Österreich"], "q": [1, 2]}).to_stata(tmp_path / "s.dta", write_index=False)
    assert raschdif.read(tmp_path / "s.dta", encoding="latin-1")["land"].tolist() == ["Côte", "Österreich"]


def test_stata_dates_and_text_beside_numbers(tmp_path):
    frame = pd.DataFrame({"day": pd.to_datetime(["2020-01-02", None]).date, "q": [1.5, np.nan], "who": ["a", "b"]})
    pyreadstat.write_dta(frame, tmp_path / "s.dta")
    assert raschdif.read(tmp_path / "s.dta").iloc[0].tolist() == ["2020-01-02", 1.5, "a"]


def test_a_transport_file_with_two_data_sets():
    with pytest.raises(DataError, match=r"several data sets: WAVE1, DEMO\. Set sheet"):
        raschdif.read(FILES / "two_members.xpt")
    assert len(raschdif.read(FILES / "two_members.xpt", sheet=1)) == 5
    assert raschdif.read(FILES / "two_members.xpt", sheet="DEMO")["AGE"].tolist() == [31, 45, 52]


def test_surveymonkey():
    data = raschdif.read(FILES / "two_header_rows.csv")
    assert (len(data), list(data)[4:]) == (200, [*(f"Statement {k}" for k in range(1, 6)), "Gender"])
    assert data.attrs["variable_labels"]["Statement 3"] == "How much do you agree?"


def test_cyrillic():
    assert set(raschdif.read(FILES / "cyrillic_1251.csv")["sex"]) == {"Мужской", "Женский"}


@pytest.mark.parametrize("statuses", [("Survey Preview", "IP Address"), (1, 0)])
def test_qualtrics_previews_are_left_out(tmp_path, statuses):
    rows = [f"{statuses[k > 1]},R_{k},{k}" for k in range(5)]
    (tmp_path / "s.csv").write_text("\n".join(["Status,ResponseId,q", "Response Type,Response ID,How?", *rows]))
    data = raschdif.read(tmp_path / "s.csv", columns="q")
    assert data.to_dict("list") == {"q": [2, 3, 4]}
    assert "2 rows that Qualtrics marks as a preview" in data.attrs["notes"][-1]


def test_missing_codes_for_every_column_take_no_region():
    with pytest.raises(DataError, match=r"8 = Region H, 9 = Region I lie next to the values of 'region'.*178 rows"):
        raschdif.read(CODES / "nine_regions.sav", missing_codes=[8, 9])
    data = raschdif.read(CODES / "nine_regions.sav", missing_codes={f"i{k}": [8, 9] for k in range(1, 6)})
    assert data["region"].nunique() == 9


def test_text_in_one_item_of_a_long_file_leaves_the_others_numbers():
    data = raschdif.read(CODES / "long_with_text.csv", person="person", item="item", answer="answer")
    assert list(data.select_dtypes("number")) == ["i1", "i2", "i3", "i4", "i5", "age"]


def test_many_numbers_keep_their_missing_codes_and_their_zeros(tmp_path):
    rows = [f"{k:05},{k / 7:.2f},{k // 10}.{k % 10 + 1}" for k in range(6_000)]
    (tmp_path / "s.csv").write_text("\n".join(["id,income,room", *rows, "6000,NA,1.1", "6001,-99,1.1", "6002,,1.1"]))
    data = raschdif.read(tmp_path / "s.csv", as_text="id", missing_codes=-99)
    assert (data["id"][7], data["income"][7]) == ("00007", 1)
    assert data.attrs["missing"] == {"income": {"NA": 1, "-99": 1, "blank": 1}}
    assert list(data.attrs["merged_numbers"]) == ["room"]


def test_ticked_boxes_stay_text():
    data = raschdif.read(FILES / "tick_all.csv")
    assert (data["race"][0], data["two"][0]) == ("1,10", "1,2")
    assert raschdif.read(FILES / "tick_all.csv", decimal=",")["two"][0] == 1.2


@pytest.mark.parametrize("cells", [["1", "1,5", "2", "4,5", "5", "4"], ["1", "2", "1,2", "2,1"], ["1", "1,25", "1,75"]])
def test_decimal_commas_are_no_ticked_boxes(tmp_path, cells):
    pd.DataFrame({"x": cells, "y": 0}).to_csv(tmp_path / "d.csv", index=False)
    assert raschdif.read(tmp_path / "d.csv")["x"].tolist() == [float(cell.replace(",", ".")) for cell in cells]


def test_columns_lined_up_with_blanks(tmp_path):
    expected = pd.read_csv(FILES / "aligned.dat", sep=r"\s+", na_values=".")
    assert expected.shape == (300, 6)
    pd.testing.assert_frame_equal(raschdif.read(FILES / "aligned.dat"), expected)
    (tmp_path / "d.txt").write_text('"town"   "n"\n"New York"   1 \n  "Rome" 2\n', encoding="utf-8")
    assert raschdif.read(tmp_path / "d.txt").to_dict("list") == {"town": ["New York", "Rome"], "n": [1, 2]}


def test_an_older_qualtrics_export_loses_its_preview_and_its_test():
    assert raschdif.read(FILES / "qualtrics_legacy.csv", columns="Q1").shape == (6, 1)


@pytest.mark.parametrize("summary", ["mean", "sum"])
def test_a_last_row_that_sums_up_the_others(tmp_path, summary):
    data = pd.read_csv(FILES.parent / "clean.csv")
    last = data.select_dtypes("number").agg([summary]).round(3)
    pd.concat([data, last]).to_csv(tmp_path / "d.csv", index=False)
    found = raschdif.read(tmp_path / "d.csv")
    pd.testing.assert_frame_equal(found, data)
    assert found.attrs["notes"] == (f"Left out: the last row, which holds the {summary}s of the rows above it.",)
    pd.concat([data, last + 0.25]).to_csv(tmp_path / "d.csv", index=False)
    assert len(raschdif.read(tmp_path / "d.csv")) == len(data) + 1


def test_a_chart_sheet_is_no_worksheet(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "d.xlsx") as book:
        page, sheet, chart = book.add_chartsheet(), book.add_worksheet("data"), book.add_chart({"type": "line"})
        for row, cells in enumerate([["a", "b"], [1, 2], [3, 4]]):
            sheet.write_row(row, 0, cells)
        chart.add_series({"values": "=data!$A$2:$A$3"})
        page.set_chart(chart)
    for which in (None, 1):
        assert raschdif.read(tmp_path / "d.xlsx", sheet=which).to_dict("list") == {"a": [1, 3], "b": [2, 4]}
