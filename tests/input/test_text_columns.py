"""Text that is or is not a category, and the advice that converts it."""

import datetime as dt
import io
import re

import equiclust as ec
import numpy as np
import pandas as pd
import polars as pl
import pytest


def table_of(texts, repeats=10):
    return pl.DataFrame({"x": np.arange(len(texts) * repeats) % 7 / 2, "odd": texts * repeats})


def fit(table, scale="auto", **roles):
    return ec.NashKMeans(2, scale=scale).fit(table, **roles)


def refusal(table, scale="auto", **roles):
    with pytest.raises((TypeError, ValueError)) as caught:
        fit(table, scale, **roles)
    return str(caught.value)


def readings(message, texts):
    """What each expression in the message makes of the texts."""
    frame = pl.DataFrame({"odd": texts})
    expressions = re.findall(r"`(.*?)`", message)
    return [frame.select(eval(code)).to_series().to_list() for code in expressions]


DAY, NOON = dt.datetime(2024, 3, 25), dt.datetime(2024, 3, 25, 12, 30)
NOON_UTC = NOON.replace(tzinfo=dt.UTC)
FORMS = [
    (["1,167", "12,500,000", "8"], [1167, 12_500_000, 8]),
    (["1,167", "25"], [1167, 25], [1.167, 25]),
    (["1.167", "2.500"], [1.167, 2.5], [1167, 2500]),
    (["0,167", "1,250"], [0.167, 1.25]),
    (["$884,790.00", "-$5.25", "($3.00)"], [884_790, -5.25, -3]),
    (["8%", "-12.5 %"], [8, -12.5]),
    (["1.234,5", "7,25 €"], [1234.5, 7.25]),
    (["(12)", "7", "+3"], [-12, 7, 3]),
    (["1 200", "3\xa0400", "5\u202f600,5"], [1200, 3400, 5600.5]),
    (["1'200.5", "'7"], [1200.5, 7]),
    (["12,34,567", "5"], [1_234_567, 5]),
    (["12.5-", "−4", " 1e-3 ", "-2"], [-12.5, -4, 0.001, -2]),
    (["2024-03-25"], [DAY]),
    (["2024/3/25 "], [DAY]),
    (["25.03.2024 12:30"], [NOON]),
    (["3/25/24 12:30 PM"], [NOON]),
    (["01/02/2024"], [dt.datetime(2024, 2, 1)], [dt.datetime(2024, 1, 2)]),
    (["March 25th, 2024"], [DAY]),
    (["Mon, 25 Mar 2024 12:30:00 GMT"], [NOON]),
    (["25-Mar-24"], [DAY]),
    (["2024年3月25日"], [DAY]),
    (["2024-03-25T12:30:00.000Z", "2024-03-25T18:00:00+05:30"], [NOON_UTC, NOON_UTC]),
    (["2024-03-25", "25.03.2024 12:30"], [DAY, NOON]),
    (["8:05", "12:30:15"], [dt.time(8, 5), dt.time(12, 30, 15)]),
    ([" $ 1,500.00 ", " $ (2.00)", *[" $ -   "] * 9], [1500, -2, *[0] * 9]),
    ([" 1.500,00 € ", " -   € "], [1500, 0]),
    ([" 1,500.00 ", " -   "], [1500, 0]),
    (["135:31", "7:05", "1:02:03.5"], [8131, 425, 3723.5]),
    (
        ["$475K", "$1.5M", "-$2 B", "$950", "£3m", "$1,200.5k", "4bn", "7K"],
        [475e3, 1.5e6, -2e9, 950, 3e6, 1_200_500, 4e9, 7e3],
    ),
]


@pytest.mark.parametrize("scale", ["auto", None])
@pytest.mark.parametrize("blanks", [[], ["N/A", "", "-", "n.a.", None]], ids=["full", "blanks"])
@pytest.mark.parametrize("form", FORMS, ids=lambda form: form[0][0])
def test_the_advice_gives_the_values(form, blanks, scale):
    texts, *values = form
    message = refusal(table_of(texts + blanks), scale)
    assert readings(message, texts + blanks) == [some + [None] * len(blanks) for some in values]


@pytest.mark.parametrize("texts", [["1,5", "2.5"], ["25. Mai 2024", "1. Okt. 2024"]])
def test_no_expression_is_advised_that_would_lose_values(texts):
    assert re.fullmatch("column 'odd' holds [^`]* as text[^`]*", refusal(table_of(texts)))


@pytest.mark.parametrize("words", [["none"], ["none", "waived"]])
@pytest.mark.parametrize(("form", "end"), [("${}.50", 22), ("2024-03-{}", 22), ("{} USD", 50)])
def test_many_values_beside_common_words_are_no_category(form, end, words, in_pieces):
    table = table_of([form.format(n) for n in range(10, end)] + words * 50)
    with pytest.raises(ValueError, match=r"as text.*beside 'none'.*Other text becomes null"):
        in_pieces(ec.NashKMeans(2, scale="auto").fit, table)


@pytest.mark.parametrize("form", ["%b-%y", "%b-%Y", "%B %Y", "%b '%y", "%Y-%m", "%m/%Y", "%Y %b"])
def test_months_are_dates_and_a_few_get_a_warning(form):
    months = [dt.datetime(2011, month, 1) for month in range(1, 13)]
    texts = [month.strftime(form) for month in months]
    assert readings(refusal(table_of(texts)), [*texts, "N/A"]) == [[*months, None]]
    with pytest.warns(ec.DataWarning, match="'odd' holds months as text") as caught:
        fit(table_of(texts[:3]))
    assert [readings(str(warning.message), texts) for warning in caught] == [[months]]


def test_years_of_two_digits_get_advice_for_dates_that_are_past():
    texts = ["12/23/65", "1/31/99", "2/13/04"]
    message = refusal(table_of(texts))
    read, past = re.search(r"`(.*?)`.*century is ambiguous.* add (.*?\(d\)\))", message).groups()
    assert [day.year for day in readings(f"`{read}{past}`", texts)[0]] == [1965, 1999, 2004]
    assert "century" not in refusal(table_of(["12/23/1965"]))


def test_the_advice_says_how_to_apply_it_to_pandas():
    table = table_of(["Apr-13", "May-13"]).to_pandas()
    with pytest.warns(ec.DataWarning, match=r"pl\.from_pandas\(df\)\.with_columns"):
        fit(table)
    message = refusal(table, None)
    assert "pl.from_pandas(df).with_columns" in message
    converted = pl.from_pandas(table).with_columns(eval(message.split("`")[1]))
    assert converted.schema == {"x": pl.Float64, "odd": pl.Datetime("us")}


@pytest.mark.parametrize("values", [[1, 2, "5+"], [b"a", b"b"], [["a"], ["b"]]], ids=str)
def test_a_type_that_no_scale_takes_is_not_told_to_be_numeric(values):
    message = refusal(pd.DataFrame({"odd": values * 10}))
    assert re.match("column 'odd' .*, which cannot be a feature; ", message)
    assert "auto" not in message


def test_predict_advises_too():
    model = fit(table_of([1.5, 2.5, 9.0]))
    with pytest.raises(TypeError, match="'odd' holds numbers as text") as caught:
        model.predict(table_of(["$1,200.50"]))
    assert readings(str(caught.value), ["$1,200.50"]) == [[1200.5]]


@pytest.mark.parametrize("rows", [300, 100_100])
@pytest.mark.parametrize("form", ["${:,}.00", "{} kg"])
def test_amounts_that_never_repeat_are_no_id(form, rows):
    texts = [form.format(number) for number in range(rows)]
    assert readings(refusal(table_of(texts, 1)), texts) == [list(range(rows))]


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["1,200.00 USD", "15.50 USD"], [[1200, 15.5]]),
        (["EUR 1.200,00", "EUR 15,50"], [[1200, 15.5]]),
        (["12 kg", "7.5kg", "N/A"], [[12, 7.5, None]]),
        (["1 month", "36 months"], [[1, 36]]),
        (["-3 °C", "20 °C"], [[-3, 20]]),
        (["500 g", "2 kg"], []),
    ],
)
def test_a_few_amounts_with_a_unit_get_one_warning(texts, values):
    with pytest.warns(ec.DataWarning, match="column 'odd' holds numbers in") as caught:
        fit(table_of(texts))
    assert [readings(str(warning.message), texts) for warning in caught] == [values]
    fit(table_of(texts), {"odd": "category"})


@pytest.mark.parametrize(
    "levels",
    [
        ["18_24", "25_34", "100_200"],
        ["1.2.3", "1.10.0", "3.11.14"],
        ["08:00-12:00", "12:00-16:00"],
        ["4", "6", "8", "10", "12", "rotary"],
        ["4", "6", "8", "10", "12", "rotary", "N/A"],
        ["rotary", "4", "6", "8", "10", "12"],
        ["18-24", "25-34", "65+"],
        ["10.0.0.1", "192.168.1.20"],
        ["1st", "2nd", "3rd"],
        ["2WD", "4WD"],
        ["3G", "4G", "5G"],
        ["3 Series", "5 Series"],
        ["1 poor", "2 fair", "3 good"],
        ["Zone 1", "Zone 2"],
        ["4K", "8K"],
        ["1B", "2B", "3B"],
        ["2009-10", "2010-11", "2011-12"],
        ["Marketing 2023", "Junior-12"],
        [*"0123456789", "10+"],
    ],
    ids=" ".join,
)
def test_levels_with_digits_are_levels(levels):
    count = len(set(levels) - {"N/A"})
    assert fit(table_of(levels)).preprocessing_["treatment"][1] == f"category of {count} levels"


@pytest.mark.parametrize("levels", [["1.5", "2,5"], ["2024-01-01", "2024-02-01"], ["1 kg", "2 kg"]])
def test_a_declared_category_is_one_whatever_its_levels(levels, in_pieces):
    for dtype in (pl.Enum(levels), pl.Categorical):
        model = in_pieces(ec.NashKMeans(2, scale="auto").fit, table_of(levels).cast({"odd": dtype}))
        assert model.preprocessing_["treatment"][1] == "category of 2 levels"


BAD = pl.DataFrame(
    {
        "x": np.arange(60) / 7,
        "price": ["$1.50", "$2.50"] * 30,
        "day": ["2024-01-01", "2024-01-02"] * 30,
        "name": [f"person {number}" for number in range(60)],
        "rate": ["8%", "9%"] * 30,
        "size": ["1,5", "2,5"] * 30,
    }
)


@pytest.mark.parametrize("scale", ["auto", "standard", None, "unit"])
@pytest.mark.parametrize("size", [pl.col("size"), pl.col("size").cast(pl.Binary)], ids=str)
def test_one_error_lists_every_bad_column(scale, size):
    table = BAD.with_columns(size)
    assert sorted(re.findall(r"- column '(\w+)'", refusal(table, scale))) == sorted(BAD.columns[1:])


@pytest.mark.parametrize("scale", ["auto", None])
def test_a_table_in_pieces_gets_one_error_too(scale, in_pieces):
    with pytest.raises((TypeError, ValueError), match="5 columns cannot be features"):
        in_pieces(ec.NashKMeans(2, scale=scale).fit, BAD)


CLEAN = pl.DataFrame(
    {"weight": np.arange(40) / 4, "stars": np.arange(40) % 5, "plan": ["annual", "monthly"] * 20}
)
HEADER, BODY = CLEAN.write_csv().split("\n", 1)


@pytest.mark.parametrize("scale", ["auto", None])
@pytest.mark.parametrize("read", [pl.read_csv, pd.read_csv])
@pytest.mark.parametrize("separator", [";", "\t", "|"])
def test_a_file_read_as_one_column_is_told_its_separator(separator, read, scale):
    table = read(io.StringIO(CLEAN.write_csv(separator=separator)))
    message = refusal(table, scale)
    assert f"separator={separator!r}" in message
    assert "id=" not in message


@pytest.mark.parametrize("scale", ["auto", None])
@pytest.mark.parametrize(
    ("start", "option"),
    [
        (f"Orders,,\n{HEADER}\n", "skip_rows="),
        (f"Orders,as of,2024-01-01\n,,\n{HEADER}\n", "skip_rows=2"),
        (f"{HEADER}\nkg,count,\n", "skip_rows_after_header=1"),
        (f"{HEADER}\nkg,,\n", "skip_rows_after_header=1"),
    ],
)
def test_first_rows_that_are_not_data_are_named(start, option, scale):
    for read in (pl.read_csv, pd.read_csv):
        message = refusal(read(io.StringIO(start + BODY)), scale)
        assert "first rows are not data" in message
        assert "skip_rows=" in message
        assert option in message


def test_a_word_among_a_first_rows_numbers_is_no_header():
    table = pl.read_csv(io.StringIO(f"{HEADER}\nheavy,3,annual\n{BODY}"))
    assert "'weight' holds numbers as text, such as '9.75', beside 'heavy'" in refusal(table)


@pytest.mark.parametrize(
    "other",
    [" Süd end", "su\u0308d end", "süd end.", "süd\tend", "süd  end", "ｓüd end", "süd end\0"],
)
def test_levels_that_look_alike_are_named_with_a_way_to_join_them(other):
    texts = ["süd end", other, "north"]
    with pytest.warns(ec.DataWarning, match="'odd' has levels that differ only in") as caught:
        fit(table_of(texts))
    joined = [readings(str(warning.message), texts) for warning in caught]
    assert joined == [[["süd end", "süd end", "north"]]]
