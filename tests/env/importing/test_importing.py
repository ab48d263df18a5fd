"""The importers against plain loops, on files as people save them."""

import csv
import gzip
import io
import random
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from slate_env import Logs
from slate_env.importing.reading import Reading
from slate_env.importing.sessions import import_sessions
from slate_env.importing.slates import import_slates
from slate_env.importing.table import Account
from slate_env.importing.visits import read_visits

IDS = ["007", "7", "7.0", "NA", "null", 'é, "x"', "=1+1", "10", "2"]
HEADER = ["slate", "user", "position", "item", "click", "propensity"]
SHOWN = [
    [slate, f"u{slate % 2}", place, IDS[(3 * slate + place) % 9], (slate + place) % 2, 0.25 * place]
    for slate in range(1, 5)
    for place in (1, 2, 3)
]


def text(rows, separator=",", end="\n", **options):
    csv.writer(out := io.StringIO(), delimiter=separator, lineterminator=end, **options).writerows(
        rows
    )
    return out.getvalue()


def written(folder, content, name="table [1].csv"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def parquet(rows):
    pl.DataFrame(rows[1:], rows[0], orient="row").write_parquet(out := io.BytesIO())
    return out.getvalue()


def changed(column, change):
    return [HEADER, *([*r[:column], change(r[column]), *r[column + 1 :]] for r in SHOWN)]


CLEAN = text([HEADER, *SHOWN])
SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": text(changed(5, lambda p: str(p).replace(".", ",")), ";"),
    "tabs": text([HEADER, *SHOWN], "\t"),
    "bars": text([HEADER, *SHOWN], "|"),
    "BOM and CRLF": "\ufeff" + text([HEADER, *SHOWN], end="\r\n", quoting=csv.QUOTE_ALL),
    "CR": text([HEADER, *SHOWN], end="\r"),
    "no last newline": CLEAN.rstrip(),
    "blank rows": "\n" + text([HEADER, [], *SHOWN[:4], [""] * 6, ["  "], *SHOWN[4:], [], []]),
    "a title": "Clicks by item, slate and position\nsep=;\n\n" + text([HEADER, *SHOWN], ";"),
    "other names": text([["Slate ID", "QUERY", "Rank", "product_id", "Clicked", "pscore"], *SHOWN]),
    "TRUE": text(changed(4, lambda click: ["FALSE", " True"][click])),
    "1.0": text(changed(4, float)),
    "from 0": text(changed(2, lambda place: place - 1)),
    "text slates": text(changed(0, lambda slate: ["", "7", "007", "a", "b"][slate])),
    "shuffled": text([HEADER, *random.Random(0).sample(SHOWN, 12)]),
    "more columns": text([["note", *row[::-1], ""] for row in [HEADER, *SHOWN]]),
    "commas in a name": text(
        [[*row, "name, short, long, a, b, c, d, e"] for row in [HEADER, *SHOWN]], "\t"
    ),
    "notes of two lines": text([[*HEADER, "note"], *([*row, "one, two\nthree"] for row in SHOWN)]),
    "gzip": gzip.compress(CLEAN.encode()),
    "parquet": parquet(changed(4, bool)),
    "gzipped parquet": gzip.compress(parquet([HEADER, *SHOWN])),
}


@pytest.mark.parametrize("form", SAVED)
def test_slates_are_the_same_however_the_file_was_saved(form, tmp_path):
    import_slates(written(tmp_path, SAVED[form]))[0].save(tmp_path / "logs.parquet")
    logs = Logs.load(tmp_path / "logs.parquet")
    assert logs.item_ids[logs.slates].ravel().tolist() == [row[3] for row in SHOWN]
    assert logs.clicks.ravel().tolist() == [row[4] for row in SHOWN]
    assert logs.propensities.ravel().tolist() == [row[5] for row in SHOWN]
    assert logs.user_ids[logs.users].tolist() == ["u1", "u0", "u1", "u0"]


def with_cell(row, column, value):
    rows = [HEADER, [], *map(list, SHOWN)]
    rows[row - 1][column] = value
    return text(rows)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (text([HEADER]), "no rows"),
        (CLEAN.replace("item", "thing"), "row 1 has no item column among .*'thing'.* --item"),
        (CLEAN.replace("user", "Item"), "2 columns called"),
        (with_cell(5, 4, "maybe"), "row 5: click is 'maybe'"),
        (with_cell(5, 4, ""), "row 5: click is empty"),
        (with_cell(6, 3, " "), "row 6: item is empty"),
        (with_cell(6, 0, ""), "row 6: slate is empty"),
        (with_cell(7, 2, "1.5"), "row 7: position is '1.5'"),
        (with_cell(7, 5, "0"), "row 7: propensity is '0'"),
        (with_cell(7, 2, 1), "row 7: slate '2' has two items at position 1; the other is in row 6"),
        (with_cell(7, 3, "7 "), "row 7: only spaces set the item '7 ' apart"),
        (text(changed(2, lambda place: place + 1)), "row 2: the top position is 2"),
        (text([HEADER, *SHOWN[:-1]]), "row 12: slate '4' does not have just the positions 1 to 3"),
        (text([HEADER, *SHOWN], quoting=csv.QUOTE_ALL)[:-12], "row 13: the file is cut off"),
        (CLEAN[:-9], "row 13: the file is cut off"),
        (CLEAN + "5,u1,1,a,0,0.5,more\n", "row 14: it has more cells"),
        (CLEAN + '5,u1,1,"a,0,0.5\n5,u1,2,b,0,0.5\n', "row 14 opens a quote"),
        (CLEAN.encode("cp1252"), "row 3 is not UTF-8.*--encoding"),
        (CLEAN.encode("utf-16"), "row 1 is not UTF-8"),
        (SAVED["gzip"][:-12], "cut off or damaged at row"),
        (SAVED["parquet"][:-12], "cut off or damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_fault_names_the_file_and_the_row(content, message, tmp_path):
    with pytest.raises(ValueError, match=rf"table \[1\].csv.*{message}"):
        import_slates(written(tmp_path, content))


def test_options_answer_what_a_file_leaves_open(tmp_path):
    def read(content, **options):
        return import_slates(written(tmp_path, content), reading=Reading(**options))[0]

    for encoding in ("cp1252", "utf-16"):
        assert sorted(read(CLEAN.encode(encoding), encoding=encoding).item_ids) == sorted(IDS)
    assert read(CLEAN.replace("item", "Art. Nr"), columns={"item": "Art. Nr"}).n_items == 9
    assert read(CLEAN, columns={"user": ""}).n_users == 1
    spaced = with_cell(3, 3, "7 ")
    assert (read(spaced, spaces="keep").n_items, read(spaced, spaces="trim").n_items) == (10, 9)
    typed = read("slate, position, item, click\n1, 1, a b, 1\n1, 2, 007, 0\n")
    assert typed.item_ids.tolist() == ["007", "a b"]


def test_uneven_slates_are_cut_on_request_and_every_row_is_accounted_for(tmp_path):
    path = written(tmp_path, text([HEADER, *SHOWN[:3], *SHOWN[4:8], *SHOWN[9:]]))
    logs, account = import_slates(path, slate_size=2)
    expected = [[SHOWN[i][3], SHOWN[i + 1][3]] for i in (0, 6, 9)]
    assert logs.item_ids[logs.slates].tolist() == expected
    assert [count for what, count in account.lines if what.startswith("dropped")] == [2, 2]


def test_each_session_may_count_its_slates_from_1(tmp_path):
    content = "session,page,rank,item,click\nb,1,0,x,1\na,1,0,y,0\na,2,0,z,0\n"
    logs = import_slates(written(tmp_path, content))[0]
    found = zip(logs.visits.tolist(), logs.item_ids[logs.slates[:, 0]], strict=True)
    assert sorted(found) == [(0, "y"), (0, "z"), (1, "x")]


def made_up_clicks(seed):
    """Rows of session, time, item and bought, in no order. Some visits run past a month's end."""
    rng, rows = random.Random(seed), []
    for visit in range(1, 30):
        start = datetime(2014, rng.randint(1, 12), rng.choice([3, 28]), tzinfo=UTC)
        for hours in rng.sample(range(150), rng.randint(1, 9)):
            time = start + timedelta(hours=hours, seconds=rng.randrange(3600))
            rows.append([visit, time, str(rng.randrange(12)), int(rng.random() < 0.1)])
    return rng.sample(rows, len(rows))


def by_a_plain_loop(rows, k, keep_repeats=False):
    visits, bought = defaultdict(list), {(visit, item) for visit, _, item, flag in rows if flag}
    for visit, _, item, _ in sorted(rows):
        if keep_repeats or item not in visits[visit]:
            visits[visit].append(item)
    return [
        [(item, (visit, item) in bought) for item in items[start : start + k]]
        for visit, items in visits.items()
        for start in range(0, len(items) - k + 1, k)
    ]


def as_pairs(logs):
    rows = zip(logs.item_ids[logs.slates].tolist(), logs.clicks.tolist(), strict=True)
    return [list(zip(*row, strict=True)) for row in rows]


def sessions(folder, rows, spell=datetime.isoformat, **options):
    table = [[visit, spell(time), item, bought] for visit, time, item, bought in rows]
    path = written(folder, text([["SessionId", "Time", "ItemId", "bought"], *table]))
    return import_sessions(path, **{"slate_size": 2} | options)


@given(st.integers(0, 10**6), st.integers(1, 4), st.booleans())
def test_sessions_equal_a_plain_loop(tmp_path_factory, seed, k, keep):
    rows = made_up_clicks(seed)
    logs, account = sessions(tmp_path_factory.mktemp("s"), rows, slate_size=k, keep_repeats=keep)
    assert as_pairs(logs) == by_a_plain_loop(rows, k, keep)
    dropped = sum(count for what, count in account.lines if what.startswith("dropped"))
    assert dropped + logs.slates.size == len(rows)


SPELLINGS = [
    lambda time: time.timestamp() + 0.5,
    lambda time: int(time.timestamp() * 1000),
    lambda time: time.astimezone(timezone(timedelta(hours=time.second % 9))).isoformat(),
    lambda time: time.astimezone(timezone(timedelta(hours=time.second % 9))).strftime(
        "%a %b %d %Y %X GMT%z (Local Time)"
    ),
    lambda time: f"{time.month}/{time.day}/{time:%y %I:%M:%S %p}",
    *(
        lambda time, spelling=spelling: time.strftime(spelling)
        for spelling in (
            "%Y-%m-%dT%H:%M:%S.250Z",
            "%Y-%m-%d %H:%M:%S",
            "%Y/%m/%d %H:%M",
            "%d/%m/%Y %H:%M:%S",
            "%d.%m.%Y %H:%M:%S,5",
            "%a, %d %b %Y %H:%M:%S GMT",
            "%B %d, %Y %I:%M%p",
            "%d/%b/%Y:%H:%M:%S +0000",
        )
    ),
]


@pytest.mark.parametrize("spell", SPELLINGS)
def test_any_spelling_of_the_times_gives_the_same_slates(spell, tmp_path):
    rows = made_up_clicks(0)
    assert as_pairs(sessions(tmp_path, rows, spell)[0]) == by_a_plain_loop(rows, 2)


def test_an_ambiguous_date_is_refused_only_where_it_decides_an_order(tmp_path):
    def read(*times, **options):
        rows = [[1, time, item, 1] for time, item in zip(times, "ab", strict=True)]
        logs = sessions(tmp_path, rows, str, reading=Reading(**options))[0]
        return "".join(logs.item_ids[logs.slates[0]])

    assert read("03/04/2014 10:00", "03/04/2014 09:00") == "ba"
    with pytest.raises(ValueError, match=r"row \d: .*'0\d/0\d/2014 10:00'.*--dates"):
        read("03/04/2014 10:00", "04/03/2014 10:00")
    assert read("03/04/2014 10:00", "04/03/2014 10:00", dates="day-first") == "ba"
    assert read("03/04/2014 10:00", "04/03/2014 10:00", dates="month-first") == "ab"
    month_end = "10-04-01 00:01:00", "10-03-31 23:59:00"  # only year-first puts b first
    with pytest.raises(ValueError, match=r"row \d: .*'10-0\d-\d\d .*--dates year-first"):
        read(*month_end)
    assert read(*month_end, dates="year-first") == "ba"
    assert read(*month_end, dates="day-first") == "ab"
    assert read(*(time.replace("-", "/") for time in month_end)) == "ab"
    assert read("14-04-04 09:00:00", "14-04-03 10:00:00") == "ba"  # in every reading
    for bad in ("soon", "2014-13-03 10:00:00", "2014-04-03 10:61", "17", "2014-04-03 10:00 XYZT"):
        with pytest.raises(ValueError, match=f"row [23]: Time is '({bad}|2014-04-03 09:00)'"):
            read("2014-04-03 09:00", bad)


def test_a_date_beside_a_clock_is_quoted_where_its_order_is_in_doubt(tmp_path):
    content = "session,date,time,item\n1,10-04-01,00:01,a\n1,10-03-31,23:59,b\n"
    with pytest.raises(ValueError, match=r"'10-0\d-\d\d'.*--dates year-first"):
        order_of(tmp_path, content)
    assert order_of(tmp_path, content, dates="year-first") == "ba"


def order_of(folder, content, buys=None, **options):
    paths = written(folder, content), buys and written(folder, buys, "buys.csv")
    found = read_visits(*paths, Reading(**options), Account(), markets=False)
    clicks = zip(found.item_ids[found.items], found.bought, strict=True)
    return "".join(item.upper() if bought else item for item, bought in clicks)


@pytest.mark.parametrize(
    "times",
    [
        ("2014-04-04,00:01", "2014-04-03,23:59"),
        ("20140404,100", "20140403,235900"),
        ("4 Apr 2014,60", "3 Apr 2014,86340"),
    ],
)
def test_a_date_column_goes_with_times_that_lack_it(times, tmp_path):
    content = "session,event_date,event_time,item\n1,{},a\n1,{},b\n".format(*times)
    assert order_of(tmp_path, content) == "ba"


def test_times_that_cannot_order_a_visit_are_refused(tmp_path):
    content = "session,date,item\n" + "".join(f"1,2014-04-03,{item}\n" for item in "cba")
    with pytest.raises(ValueError, match="date is too coarse"):
        order_of(tmp_path, content)
    assert order_of(tmp_path, content, columns={"time": ""}) == "cba"
    with pytest.raises(ValueError, match="row 3: time is '1,200'"):
        order_of(tmp_path, "session;time;item\n1;950;a\n1;1,200;b\n")
    whole = "session,item,time\n" + "".join(f"1,{i},139686786{i}\n" for i in range(9))
    assert order_of(tmp_path, whole[:-1]) == "012345678"
    with pytest.raises(ValueError, match="row 10: the file is cut off"):
        order_of(tmp_path, whole[:-4])


def test_stray_quotes_swallow_no_rows(tmp_path):
    content = 'session\titem\ttitle\n1\ta\t"Best of\n1\tb\tx\n\n1\tc\tTV 40"\n1\td\tx\n'
    with pytest.raises(ValueError, match=r"row 2: a quoted cell .* --quotes no"):
        order_of(tmp_path, content)
    assert order_of(tmp_path, content, quotes=False) == "abcd"


def test_a_file_of_purchases_may_say_which_rows_are(tmp_path):
    clicks = "Exported,2024-01-05 10:30,,\nsession,item,x,y\n1,a,,\n1,b,,\n"
    assert order_of(tmp_path, clicks, "session,item,bought\n1,a,0\n1,b,1\n") == "aB"


def test_parquet_ids_may_be_bytes_and_may_not_be_nan(tmp_path):
    assert (
        order_of(tmp_path, parquet([["session", "item"], [b"\xff", "a"], [b"\xfe", "b"]])) == "ba"
    )
    with pytest.raises(ValueError, match="row 2: session is empty"):
        order_of(tmp_path, parquet([["session", "item"], [1.0, "a"], [np.nan, "b"]]))


def test_yoochooses_own_files_need_no_header(tmp_path):
    rows = made_up_clicks(1)
    lines = [[visit, f"{time:%Y-%m-%dT%H:%M:%S}.123Z", item] for visit, time, item, _ in rows]
    clicks = written(tmp_path, text([[*line, "S"] for line in lines]), "clicks.dat")
    buys = [[*line, 0, 1] for line, row in zip(lines, rows, strict=True) if row[3]]
    buys = written(tmp_path, text([*buys, [1, lines[0][1], "unclicked", 0, 1]]), "buys.dat")
    logs, account = import_sessions(clicks, buys, slate_size=2)
    assert as_pairs(logs) == by_a_plain_loop(rows, 2)
    assert dict(account.lines)["dropped: purchases of an item that the visit never clicked"] == 1
    with pytest.raises(ValueError, match="needs a bought column, or --buys"):
        import_sessions(clicks)


def test_rare_items_and_slates_with_no_purchase_are_dropped(tmp_path):
    rows = made_up_clicks(2)
    everything = by_a_plain_loop(rows, 2)
    clicks = Counter(item for _, item in {(row[0], row[2]) for row in rows})
    purchases = Counter(item for _, item in {(row[0], row[2]) for row in rows if row[3]})
    top = sorted(clicks, key=lambda item: (-purchases[item], -clicks[item], int(item)))[:8]
    common = [slate for slate in everything if all(item in top for item, _ in slate)]
    assert as_pairs(sessions(tmp_path, rows, max_items=8)[0]) == common != everything

    positive = [slate for slate in everything if any(bought for _, bought in slate)]
    thinned = [sessions(tmp_path, rows, max_empty_share=0.5, seed=seed)[0] for seed in (0, 0, 1)]
    assert [slate for slate in as_pairs(thinned[0]) if slate in positive] == positive
    assert thinned[0].histogram()[0] == len(positive) < len(everything) / 2
    assert as_pairs(thinned[0]) == as_pairs(thinned[1]) != as_pairs(thinned[2])
    with pytest.raises(ValueError, match=r"no slate is left.*groups of 50"):
        sessions(tmp_path, rows, slate_size=50)


def test_the_real_files_give_the_known_counts(real_data):
    files = real_data / "yoochoose-clicks.dat", real_data / "yoochoose-buys.dat"
    merged, kept = (import_sessions(*files, keep_repeats=keep)[0] for keep in (False, True))
    assert merged.histogram().tolist() == [328, 17, 15, 11, 4, 3]
    assert (len(kept), kept.histogram()[5]) == (749, 42)
    assert len(import_sessions(real_data / "yoochoose-buying-sessions.csv.gz")[0]) == 50_895
    pages = import_slates(real_data / "yandex-search-slates.csv.gz")[0]
    assert (len(pages), pages.n_items, pages.n_users, pages.clicks.sum()) == (
        35_064,
        995,
        20,
        42_703,
    )
    assert np.allclose(pages.clicks.mean(axis=0)[[0, -1]], [0.257, 0.045], atol=0.001)


def test_rows_with_no_user_are_one_users_and_are_counted(tmp_path):
    logs, account = import_slates(written(tmp_path, text(changed(1, lambda u: u.strip("u0")))))
    assert logs.user_ids[logs.users].tolist() == ["1", "", "1", ""]
    assert ("rows with no user, who count as one", 6) in account.lines


def test_shown_items_are_not_taken_for_clicks_unless_the_user_says_so(tmp_path):
    path = written(tmp_path, CLEAN.replace("slate", "session"))
    with pytest.raises(ValueError, match="shown items, which import-slates reads"):
        import_sessions(path)
    logs, _ = import_sessions(path, slate_size=3, reading=Reading({"bought": "click"}))
    assert logs.clicks.ravel().tolist() == [row[4] for row in SHOWN]


def test_uneven_slates_get_the_size_that_keeps_most_rows(tmp_path):
    rows = [[s, p, "a", 0] for s, size in enumerate([2, 3, 3, 3, 5]) for p in range(size)]
    with pytest.raises(ValueError, match=r"--slate-size 3: .* 2 to 5 rows, .* the most rows: 75%"):
        import_slates(written(tmp_path, text([["slate", "position", "item", "click"], *rows])))
