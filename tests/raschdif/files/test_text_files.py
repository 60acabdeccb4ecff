"""A CSV file as people save it gives what a clean one gives, or a message that names the cause."""

import copy
import pickle
import re
import unicodedata

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from surveys import CASES, case

import raschdif
from rasch import DataError

CLEAN = """\
i1,i2,group,weight
1,0,Größe,1.5
0,,Liberal,0.25
1,1,None,1200.5
0,1,Größe,2
1,0,Liberal,0.75
0,0,Liberal,1
"""
EXPECTED = pd.DataFrame(
    {
        "i1": [1, 0, 1, 0, 1, 0],
        "i2": [0, np.nan, 1, 1, 0, 0],
        "group": ["Größe", "Liberal", "None", "Größe", "Liberal", "Liberal"],
        "weight": [1.5, 0.25, 1200.5, 2, 0.75, 1],
    }
)
LINES = CLEAN.splitlines()
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")

SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "blank rows": "\n".join(["", *LINES[:3], "", "  ", ",,,", *LINES[3:], ",,,", '"","","",""', ""]),
    "spaces": CLEAN.replace(",", " , "),
    "quoted after a space": "\n".join(", ".join(f'"{cell}"' for cell in line.split(",")) for line in LINES),
    "a title": "Survey of 2020\n\n" + CLEAN,
    "a padded title": "Survey of 2020,,,\nExported,Monday,,\n,,,\n" + CLEAN,
    "a line for Excel": "sep=;\n" + CLEAN.replace(",", ";"),
    "an empty last column": CLEAN.replace("\n", ",\n"),
    "decimal commas": EUROPEAN,
    "decimal commas in quotes": "\n".join(",".join(f'"{c}"' for c in line.split(";")) for line in EUROPEAN.split()),
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"'),
    "thousands points": EUROPEAN.replace("1200,5", "1.200,5"),
    "thousands spaces": EUROPEAN.replace("1200,5", "1\xa0200,5"),
    "yes and no": CLEAN.replace("\n1,", "\nYes,", 1).replace("\n1,", "\nTRUE,", 1).replace("\n0,", "\nno ,"),
    "R's NA": CLEAN.replace("0,,", "0,NA,"),
    "Stata's dot": CLEAN.replace("0,,", "0,.,"),
    "a spreadsheet error": CLEAN.replace("0,,", "0,#N/A,"),
    "another spelling": CLEAN.replace("Liberal", "liberal ", 1),
    "R's write.csv": '"i1","i2","group","weight"\n'
    + re.sub(r"([^\W\d]+)", r'"\1"', "\n".join(LINES[1:])).replace("0,,", "0,NA,"),
    "a padding byte": CLEAN.replace("Liberal", "Liberal\0", 1),
}


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "survey.CSV"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return raschdif.read(path, **options)

    return read


@pytest.mark.parametrize("variant", SAME)
def test_a_saved_file_reads_as_the_clean_one(read, variant):
    pd.testing.assert_frame_equal(read(SAME[variant]), EXPECTED)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "survey.CSV is empty"),
        (CLEAN + "1,0,Liberal,1,9\n", "Row 8 of survey.CSV has 5 fields for 4 column names: '1,0,Liberal,1,9'"),
        (CLEAN + "1,0", "Row 8 of survey.CSV has 2 fields"),
        (CLEAN.replace(",0.25", ',"0.25'), "Line 3 of survey.CSV opens a quotation"),
        (CLEAN.replace("Größe", '"Größe'), "Line 2 of survey.CSV opens a quotation"),
        ("id,a,b\n1,1,0\n2,0,1\nTotal,1,1\n\n", "The last row of survey.CSV starts with 'Total'"),
        ('ticked,w\n"1,3",1.234\n2,1.500\n', "'1.234' may have a decimal mark or a thousands separator"),
        ("1,1,A\n0,1,B\n1,0,A\n", "Row 1 of survey.CSV holds data where the column names should be"),
        ("\n".join([LINES[0], "First?,Second?,Group,Weight", *LINES[1:]]), "Set label_rows = 1"),
        ("a;w\n1;1.234\n0;2.500\n1;7\n", "'1.234' may have a decimal mark or a thousands separator. Set decimal"),
        ('a,w\n1,"1,234"\n0,"2,500"\n', "'1,234' may have a decimal mark or a thousands separator. Set decimal"),
        ("a;b\n0.5;0,25\n1.5;1,5\n", "both '0.5' in column 'a' and '0,25' in column 'b'"),
        (b"PK\x03\x04" + bytes(range(256)) * 4, "is not a text file"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(DataError, match=message):
        read(content)


def test_each_setting_settles_its_doubt(read):
    assert read("a;w\n1;1.234\n0;2.500\n", decimal=",")["w"].tolist() == [1234, 2500]
    assert read("a;w\n1;1.234\n0;2.500\n", decimal=".")["w"].tolist() == [1.234, 2.5]
    labelled = read("\n".join([LINES[0], "First?,Second?,Group,Weight", *LINES[1:]]), label_rows=1)
    pd.testing.assert_frame_equal(labelled, EXPECTED)
    assert labelled.attrs["variable_labels"]["i2"] == "Second?"
    pd.testing.assert_frame_equal(read("a,b,c,d\n" + CLEAN, skip_rows=1), EXPECTED)
    assert read("city,n\nŁódź,1\n".encode("cp1250"), encoding="cp1250")["city"][0] == "Łódź"
    assert read("a:b\n1:2\n", delimiter=":")["b"][0] == 2


def test_decimal_commas_show_that_points_mark_thousands(read):
    assert read("w\tincome\n0,5\t1.200\n1,25\t25.400\n")["income"].tolist() == [1200, 25400]


def test_a_wrong_encoding_is_named(read):
    with pytest.raises(DataError, match=r"cannot be read as utf-8 text\. Set encoding"):
        read(CLEAN.encode("cp1252"), encoding="utf-8")


def test_an_accent_far_down_the_file_is_read(read):
    data = read(("i1,group\n" + "1,Liberal\n" * 30_000 + "0,Größe\n").encode("cp1252"))
    assert data["group"].iloc[-1] == "Größe"


def test_groups_named_none_or_na_stay_groups(read):
    data = read("religion,country\nNone,NA\nNA,NO\nnull,NO\nHindu,NA\n")
    assert data["religion"].tolist() == ["None", "NA", "null", "Hindu"]
    assert data["country"].tolist() == ["NA", "NO", "NO", "NA"]
    assert "has the text 'NA' in 1 row" in " ".join(data.attrs["notes"])


def test_a_bare_na_is_a_gap_where_all_text_is_quoted(read):
    data = read('"","country","w"\n"1","NA",1e-04\n"2",NA,NA\n"3","NO",2\n')
    assert data["country"].fillna("-").tolist() == ["NA", "-", "NO"]
    assert data.attrs["missing"] == {"country": {"NA": 1}, "w": {"NA": 1}}
    assert read('"country","w"\nNA,1\nNO,2\n')["country"].tolist() == ["NA", "NO"]


def test_line_breaks_and_stray_quotes_within_cells_lose_no_row(read):
    data = read('q,said\n1,"two\nlines"\n\n0,"yes" \n1,5\'11"\n')
    assert data["said"].tolist() == ["two lines", "yes", "5'11\""]


def test_columns_can_be_kept_as_written(read):
    text = "id;class;w\n007;1.1;0,5\n9;1.10;9\n010;NA;2\n"
    data = read(text, as_text=["id", "class"], missing_codes=9).fillna({"class": "-", "w": -1})
    assert data.to_dict("list") == {"id": ["007", "9", "010"], "class": ["1.1", "1.10", "-"], "w": [0.5, -1, 2]}
    with pytest.raises(DataError, match="as_text names 'id', which was not read"):
        read(text, columns="w", as_text="id")


def test_missing_codes_are_found_however_the_number_is_spelt(read):
    data = read("age;income\n-99,00;1.200,50\n34,00;99.999\n", missing_codes=[-99, 99999])
    assert data.attrs["missing"] == {"age": {"-99": 1}, "income": {"99999": 1}}


def test_letters_are_answers_only_beside_their_opposite(read):
    data = read("sex,agrees\nF,Y\nF,N\n")
    assert data["sex"].tolist() == ["F", "F"]
    assert data["agrees"].tolist() == [1, 0]


def test_long_identifiers_are_not_rounded(read):
    assert read("id,a\n90071992547409931,1\n90071992547409932,0\n")["id"].nunique() == 2


def test_merged_spellings_are_noted(read):
    assert read(SAME["another spelling"]).attrs["notes"] == ("Column 'group' reads 'liberal' (1 row) as 'Liberal'.",)


def test_repeated_names_are_told_apart(read):
    assert list(read("q,q,,r\n1,0,5,1\n0,1,6,1\n")) == ["q (column 1)", "q (column 2)", "column 3", "r"]
    with pytest.raises(DataError, match="has no column 'q'"):
        read("q,q,r\n1,0,1\n", columns=["q"])


def test_choosing_columns_keeps_every_person(read):
    pd.testing.assert_frame_equal(read(SAME["blank rows"], columns=["i2"]), EXPECTED[["i2"]])
    assert list(read(CLEAN.upper(), columns=["weight", "i1"])) == ["weight", "i1"]
    with pytest.raises(DataError, match=r"no column 'wieght'\. Did you mean 'weight'"):
        read(CLEAN, columns="wieght")
    with pytest.raises(DataError, match=r"are in row 2\. Set skip_rows = 1"):
        read("a,b,c\nx,y,z\nu,v,w\n", columns=["x", "y"])


def test_qualtrics_export():
    data = raschdif.read(CASES / "qualtrics.csv")
    items = [f"i{k}" for k in range(1, 6)]
    answers = case("missing_codes")[items]
    pd.testing.assert_frame_equal(2 - data[items], answers.where(answers.isin([0, 1])))
    assert data.attrs["variable_labels"]["i1"] == "Do you back proposal 1, as described?"


def test_missing_codes_are_counted_by_reason():
    data = raschdif.read(CASES / "missing_codes.csv", missing_codes=[8, 9, -99])
    assert pd.DataFrame(data.attrs["missing"]).sum(axis=1).to_dict() == {"8": 16, "9": 14, "-99": 24}
    assert list(raschdif.read(CASES / "missing_codes.csv", missing_codes={"i1": 8}).attrs["missing"]) == ["i1"]


def test_labels_survive_pandas_and_pickling(read):
    data = read(SAME["yes and no"])
    for other in (data[data["i1"] == 1], copy.deepcopy(data), pickle.loads(pickle.dumps(data)), pd.concat([data] * 2)):
        assert other.attrs["value_labels"] == {"i1": {0: "No", 1: "Yes"}}
    del data.copy().attrs["value_labels"]["i1"]
    assert "i1" in data.attrs["value_labels"]


LONG = "id,sex,question,said,seconds\na1,f,q1,1,3\na1,,q2,0,4\nA1,m,q2,1,5\nb,m,q1,,6\nb,m,q2,0,7\n"
LAYOUT = {"person": "id", "item": "question", "answer": "said"}


def test_one_row_for_each_answer(read):
    data = read(LONG, **LAYOUT)
    expected = {"id": ["a1", "A1", "b"], "sex": ["f", "m", "m"], "q1": [1, np.nan, np.nan], "q2": [0, 1, 0]}
    pd.testing.assert_frame_equal(data, pd.DataFrame(expected))
    assert data.attrs["missing"]["q1"] == {"blank": 1, "no row": 1}
    assert list(read(LONG, columns=["q2", "sex"], **LAYOUT)) == ["q2", "sex"]
    with pytest.raises(DataError, match="'seconds' differs between the rows of one person"):
        read(LONG, columns=["q1", "seconds"], **LAYOUT)
    with pytest.raises(DataError, match="Person 'b' answers item 'q2' more than once"):
        read(LONG + "b,m,q2,1,8\n", **LAYOUT)


def test_questions_numbered_1_1_and_1_10_are_two_items(read):
    data = read("id,question,said\na,1.1,1\nb,1.10,0\nb,1.2,1\n", **LAYOUT)
    assert list(data) == ["id", "1.1", "1.10", "1.2"]


@given(st.text(alphabet='ab1,;."\n\r \t', max_size=60))
def test_arbitrary_text_is_read_or_refused(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "arbitrary.csv"
    path.write_text(text)
    try:
        assert raschdif.read(path).columns.is_unique
    except DataError as error:
        assert "arbitrary.csv" in str(error) or "decimal" in str(error)


def test_many_decimals_are_read_exactly(read):
    weights = np.append(np.random.default_rng(1).lognormal(sigma=4, size=6_000), np.nan)
    data = read(pd.DataFrame({"q": 1, "w": weights}).to_csv(index=False))
    np.testing.assert_array_equal(data["w"], weights)


WESTERN = ["Québec", "España", "Malmö", "São Paulo", "Groß", "Århus", "£10k", "Tromsø", "città", "Don’t know", "€5–€9"]


@pytest.mark.parametrize("word", WESTERN)
@pytest.mark.parametrize("count", [1, 100])
def test_one_accented_word_among_numbers(read, word, count):
    groups = [word] * count + ["Nord"] * (200 - count)
    text = "id,i1,w,group\n" + "".join(f"{k},{k % 2},{1 + k / 77:.3f},{group}\n" for k, group in enumerate(groups))
    data = read(text.encode("cp1252"))
    if (word, count) in [("España", 100), ("£10k", 100)]:  # one word is too little to tell the code page by
        assert data["group"].value_counts().tolist() == [100, 100]
        assert "set encoding" in data.attrs["notes"][0]
        data = read(text.encode("cp1252"), encoding="cp1252")
    assert data["group"].tolist() == groups


@pytest.mark.parametrize(
    ("words", "encoding"), {"女性 男性 わからない": "cp932", "教育 北京 上海 男 女": "gbk"}.items()
)
def test_japanese_and_chinese_groups(read, words, encoding):
    groups = words.split() * 20
    text = "i1,group\n" + "".join(f"{k % 2},{group}\n" for k, group in enumerate(groups))
    assert read(text.encode(encoding))["group"].tolist() == groups


@pytest.mark.parametrize(("word", "encoding"), {"Łódź": "cp1250", "Москва": "cp1251", "Süd": "mac_roman"}.items())
def test_another_code_page_gets_a_note_that_names_the_setting(read, word, encoding):
    content = f"i1,group\r1,{word}\r0,Nord\r".encode(encoding)
    assert "set encoding" in read(content).attrs["notes"][0]
    assert read(content, encoding=encoding)["group"].tolist() == [word, "Nord"]


def test_a_row_with_one_unit_is_not_a_person(read):
    text = "i1,i2,age\n,,years\n0,1,30\n1,1,41\n0,0,52\n1,0,63\n"
    with pytest.raises(DataError, match="'years' in 'age'"):
        read(text)
    assert read(text, label_rows=1)["age"].tolist() == [30, 41, 52, 63]


@pytest.mark.parametrize(
    ("text", "remedy"),
    [("a,b\n0,1,\n1,1,\n1,0,\n", "the rows end in a spare ','"), ("a,b,\n0,1\n1,1\n1,0\n", "the names end in a spare")],
)
def test_a_spare_delimiter_is_named(read, text, remedy):
    with pytest.raises(DataError, match=remedy):
        read(text, delimiter=",")


@pytest.mark.parametrize(("text", "values"), [("x\n1,5\n2\n3,25\n", [1.5, 2, 3.25]), ("x\na\nb, c\n", ["a", "b, c"])])
def test_a_file_of_one_column(read, text, values):
    assert read(text)["x"].tolist() == values


def test_a_column_can_be_added_to_a_wide_file_without_a_warning(read):
    data = read(pd.DataFrame(np.eye(150, dtype=int)).add_prefix("q").to_csv(index=False))
    data["total"] = data.sum(axis=1)
    assert (data["total"] == 1).all()
