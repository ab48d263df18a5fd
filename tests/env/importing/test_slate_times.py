"""The times of imported slates, against the standard library's."""

from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import polars as pl
import pytest

from slate_env.importing.reading import Reading
from slate_env.importing.slates import import_slates

STARTS = [(2014, 4, 3, 23, 59, 58), (2013, 12, 25, 9), (2014, 3, 4, 14, 5), (2014, 3, 4, 2, 5)]
# Two rows a slate. In every other slate the lower one is the earlier.
MOMENTS = [
    datetime(*start, tzinfo=UTC) + timedelta(seconds=5 * ((slate + place) % 2))
    for slate, start in enumerate(STARTS)
    for place in (0, 1)
]
SECONDS = [datetime(*start, tzinfo=UTC).timestamp() for start in STARTS]
MIDNIGHTS = [datetime(*start[:3], tzinfo=UTC).timestamp() for start in STARTS]
SHOWN = {
    "slate": [1, 1, 2, 2, 3, 3, 4, 4],
    "position": [1, 2] * 4,
    "item": list("abcdbadc"),
    "click": [0, 1, 0, 0, 1, 1, 1, 0],
}


def spelled(spelling):
    return [moment.strftime(spelling) for moment in MOMENTS]


def twice(*values):
    return [value for value in values for _ in range(2)]


def imported(folder, columns, dates=None, parquet=False, **named):
    frame, path = pl.DataFrame(SHOWN | columns), folder / "pages"
    (frame.write_parquet if parquet else frame.write_csv)(path)
    logs, account = import_slates(path, reading=Reading(named, dates=dates))
    assert logs.item_ids[logs.slates].ravel().tolist() == SHOWN["item"]
    return None if logs.times is None else logs.times.tolist(), dict(account.lines)


@pytest.mark.parametrize(
    "columns",
    [
        {"timestamp": spelled("%Y-%m-%d %H:%M:%S")},
        {"Time": spelled("%Y-%m-%dT%H:%M:%S.000Z")},
        {"ts": [m.astimezone(timezone(timedelta(hours=m.day % 9))).isoformat() for m in MOMENTS]},
        {"created_at": spelled("%d.%m.%Y %H:%M:%S")},
        {"time": spelled("%d/%m/%y %H:%M:%S")},
        {"time": spelled("%m/%d/%Y %I:%M:%S %p")},
        {"time": spelled("%d/%b/%Y:%H:%M:%S +0000")},
        {"date": spelled("%A, %B %d, %Y %H:%M:%S")},
        {"event_date": spelled("%Y/%m/%d %H:%M:%S")},
        {"date": spelled("%d/%m/%Y"), "time": spelled("%H:%M:%S")},
        {"time": [int(moment.timestamp()) for moment in MOMENTS], "date": ["unknown"] * 8},
    ],
    ids=lambda columns: str(next(iter(columns.values()))[0]),
)
def test_each_spelling_gives_the_seconds_of_a_slates_earliest_row(tmp_path, columns):
    assert imported(tmp_path, columns)[0] == SECONDS


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_parquet_times_become_seconds_from_any_unit(tmp_path, unit):
    column = pl.Series(MOMENTS).dt.cast_time_unit(unit)
    found, _ = imported(tmp_path, {"time": column}, parquet=True)
    assert found == pytest.approx(SECONDS, abs=1e-6, rel=0)


@pytest.mark.parametrize("parquet", [False, True])
@pytest.mark.parametrize("name", ["date", "event_date"])
def test_dates_alone_give_midnights(tmp_path, name, parquet):
    assert imported(tmp_path, {name: [m.date() for m in MOMENTS]}, parquet=parquet)[0] == MIDNIGHTS


def test_numbers_stay_as_they_are_and_options_choose_the_column(tmp_path):
    columns = {"time": [8, 7, 1, 2, 5, 6, 3, 4], "served": spelled("%c")}
    assert imported(tmp_path, columns)[0] == [7, 1, 5, 3]
    assert imported(tmp_path, columns, time="served")[0] == SECONDS
    assert imported(tmp_path, columns | {"date": spelled("%F")}, time="")[0] is None


def test_clocks_as_digits_order_the_slates_of_a_day(tmp_path):
    found, _ = imported(tmp_path, {"date": spelled("%F"), "time": spelled("%H%M%S")})
    assert np.argsort(found).tolist() == np.argsort(SECONDS).tolist()
    assert [time - time % 86_400 for time in found] == MIDNIGHTS


def test_a_slate_that_is_cut_keeps_its_time_and_one_that_is_dropped_takes_it_along(tmp_path):
    path = tmp_path / "pages.csv"
    path.write_text("slate,position,item,click,ts\n1,2,a,0,5\n2,1,b,1,9\n2,2,a,0,8\n3,1,a,0,7\n")
    assert import_slates(path, slate_size=1)[0].times.tolist() == [8, 7]


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        ([None] * 8, "row 2: time is empty"),
        ([*spelled("%F")[:7], "NA"], "row 9: time is 'NA'"),
        (spelled("%H:%M:%S"), "with no date"),
        (spelled("%H:%M:%SZ"), "a date with its year"),
        (spelled("%A"), "a date with its year"),
        (twice("5 minutes", "9 minutes", "1 minute", "2 minutes"), "a date with its year"),
        (twice("12s", "3s", "7s", "1s"), "time is '12s'"),
        ([timedelta(seconds=n) for n in range(8)], "holds durations"),
        ([[n] for n in range(8)], "not one value a row"),
    ],
)
def test_what_is_no_time_is_left_out_if_found_and_refused_if_named(tmp_path, column, cause):
    parquet = isinstance(column[0], timedelta | list)
    found, account = imported(tmp_path, {"time": column}, parquet=parquet)
    assert found is None
    assert cause in account["times left out"]
    with pytest.raises(ValueError, match=cause):
        imported(tmp_path, {"time": column}, parquet=parquet, time="time")


def test_numbers_that_look_like_dwell_times_are_read_only_if_named(tmp_path):
    columns = {"time": [0, 31, 0, 0, 0, 12, 55, 0]}
    found, account = imported(tmp_path, columns)
    assert found is None
    assert "as durations do" in account["times left out"]
    assert imported(tmp_path, columns, time="time")[0] == [0, 0, 0, 0]


def test_two_columns_called_time_do_not_stop_an_import(tmp_path):
    found, account = imported(tmp_path, {"time": range(8), "Time": range(8)})
    assert found is None
    assert "2 columns called" in account["times left out"]


def test_the_order_of_day_and_month_is_asked_for_where_it_changes_that_of_the_slates(tmp_path):
    columns = {"date": twice("03/04/2014", "04/03/2014", "05/05/2014", "05/05/2014")}
    with pytest.raises(ValueError, match=r"row 2: .*'03/04/2014'.*--dates day-first"):
        imported(tmp_path, columns)
    april, march = MIDNIGHTS[0], MIDNIGHTS[2]
    assert imported(tmp_path, columns, "day-first")[0][:2] == [april, march]
    assert imported(tmp_path, columns, "month-first")[0][:2] == [march, april]

    found, account = imported(tmp_path, {"date": twice(*(f"0{day}/04/2014" for day in "3456"))})
    assert found == [april + 86_400 * day for day in range(4)]
    assert "day-first" in account["dates"]


@pytest.mark.parametrize("separator", "-/.")
@pytest.mark.parametrize(
    ("dates", "parts"), [("day-first", "dmy"), ("month-first", "mdy"), ("year-first", "ymd")]
)
def test_two_digit_years_are_read_in_the_order_given(tmp_path, dates, parts, separator):
    date = separator.join(f"%{part}" for part in parts)
    for columns in (
        {"time": spelled(f"{date} %H:%M:%S")},
        {"time": spelled(f"{date}T%H:%M:%SZ")},
        {"date": spelled(date), "time": spelled("%H:%M:%S")},
    ):
        assert imported(tmp_path, columns, dates)[0] == SECONDS
    assert imported(tmp_path, {"date": spelled(date)}, dates)[0] == MIDNIGHTS


@pytest.mark.parametrize(
    "columns",
    [
        {"time": spelled("%y-%m-%d %H:%M:%S")},
        {"time": spelled("%d-%m-%y %H:%M:%S")},
        {"date": spelled("%y-%m-%d"), "time": spelled("%H:%M:%S")},
        # Day-first and month-first agree with each other here.
        {"date": twice("10-03-31", "10-04-01", "10-04-02", "10-04-03")},
    ],
)
def test_a_year_that_may_come_first_is_asked_about(tmp_path, columns):
    with pytest.raises(ValueError, match=r"--dates day-first.*--dates year-first"):
        imported(tmp_path, columns)


@pytest.mark.parametrize(
    ("spelling", "year"), [("%y-%m-%d", 1999), ("%d-%m-%y", 1999), ("%m-%d-%y", 2014)]
)
def test_readings_that_the_dates_rule_out_drop_away(tmp_path, spelling, year):
    days = [datetime(year, *day, tzinfo=UTC) for day in [(4, 1), (3, 31), (4, 2), (1, 5)]]
    found, account = imported(tmp_path, {"date": twice(*(day.strftime(spelling) for day in days))})
    assert found == [day.timestamp() for day in days]
    assert "dates" not in account


def test_year_first_keeps_full_years_that_come_first_and_refuses_those_that_come_last(tmp_path):
    assert imported(tmp_path, {"date": spelled("%F")}, "year-first")[0] == MIDNIGHTS
    with pytest.raises(ValueError, match="03-04-2014"):
        imported(tmp_path, {"date": spelled("%d-%m-%Y")}, "year-first", date="date")
