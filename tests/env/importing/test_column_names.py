"""No column is misread or passed over in silence: its values settle the doubt, or the user does."""

import csv
import gzip

import numpy as np
import polars as pl
import pytest

from slate_env.importing.offers import read_offers
from slate_env.importing.reading import Reading
from slate_env.importing.sessions import import_sessions
from slate_env.importing.slates import import_slates
from slate_env.importing.table import Account
from slate_env.importing.visits import read_visits

PAGES = {"slate": "1 1 2 2", "position": "1 2 1 2", "item": "a b c a", "click": "1 0 0 1"}
CLICKS = {"session": "1 1 1", "item": "c a b"}
OFFERS = {"case": "1 1 2 2", "item": "a b c a", "choice": "1 0 0 0"}


@pytest.fixture(params=["csv", "parquet"])
def write(request, tmp_path):
    """Takes each column as its cells with spaces between, and _ for an empty one."""

    def write(columns, name="table"):
        cells = {key: text.split() for key, text in columns.items() if text}
        frame = pl.DataFrame(cells).select(pl.all().replace("_", None))
        path = tmp_path / f"{name}.{request.param}"
        getattr(frame, f"write_{request.param}")(path)
        return path

    return write


def slates(path, **columns):
    return import_slates(path, reading=Reading(columns))[0]


def clicks(path, buys=None, **columns):
    """The clicked items in order, with those that were bought in capitals."""
    found = read_visits(path, buys, Reading(columns), Account(), markets=False)
    pairs = zip(found.item_ids[found.items], found.bought, strict=True)
    return " ".join(item.upper() if bought else item for item, bought in pairs)


def offers(path, **columns):
    return read_offers(path, Reading(columns))


@pytest.mark.parametrize(
    ("read", "table", "role", "name", "cells"),
    [
        (slates, PAGES | {"user": "u u u u"}, "user", "query", "q q r r"),
        (slates, PAGES | {"user": "u u u u"}, "user", "search_query", "q q r r"),
        (slates, PAGES | {"user": "_ _ _ _"}, "user", "visitor_id", "u u v v"),
        (slates, PAGES | {"session": "1 1 1 1"}, "session", "visit", "1 1 2 2"),
        (slates, PAGES, "item", "article_id", "w x y z"),
        (slates, PAGES, "item", "shown_item_id", "w x y z"),
        (slates, PAGES, "click", "label", "0 1 0 1"),
        (slates, PAGES, "click", "reward", "1.0 0.0 0.0 0.0"),
        (slates, PAGES, "position", "rank", "2 1 1 2"),
        (slates, PAGES, "position", "displayPosition", "1 0 0 1"),
        *((slates, PAGES, "user", name, "u u v v") for name in ("uid", "qid", "MemberID")),
        (slates, PAGES, "session", "user_session", "s s t t"),
        (slates, PAGES, "propensity", "action_prob", ".5 .5 .5 .5"),
        (slates, PAGES, "propensity", "pscore_item_position", ".2 .3 .4 .1"),
        (clicks, CLICKS, "session", "visit_id", "1 2 2"),
        (clicks, CLICKS, "item", "sku", "x x y"),
        (clicks, CLICKS | {"bought": "0 1 0"}, "bought", "purchase", "1 1 0"),
        *((clicks, CLICKS, "bought", name, "0 1 0") for name in ("is_ordered", "label")),
        *((clicks, CLICKS, "time", name, "3 1 2") for name in ("step", "ts_ms", "unixtime")),
        (clicks, CLICKS, "time", "viewed_at", "10:03 10:01 10:02"),
        (clicks, CLICKS, "time", "event_date", "2021-05-09 2021-05-07 2021-05-08"),
        (clicks, CLICKS | {"time": "5 20 40"}, "time", "event_time", "3 1 2"),
        (clicks, CLICKS | {"date": "1 2 2"}, "time", "view_time", "1 3 2"),
        (clicks, CLICKS | {"time": "00:01 23:58 23:59"}, "date", "day", "4-Apr 3-Apr 3-Apr"),
        (offers, OFFERS | {"case": "", "customer": "1 1 1 1"}, "case", "session", "1 1 2 2"),
        (offers, OFFERS | {"case": "", "offer_id": "1 2 3 4"}, "case", "customer", "1 1 2 2"),
        (offers, OFFERS, "choice", "bought", "0 1 0 0"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_column_in_doubt_stops_the_import_and_the_option_settles_it(
    write, read, table, role, name, cells
):
    path = write(table | {name: cells})
    with pytest.raises(ValueError, match=f"--{role} {name}"):
        read(path)
    read(path, **{role: name})


@pytest.mark.parametrize(
    "more",
    [
        {"sku": "1 2 3 1", "url": "x y z w", "alt": "x x y y", "item_shown": "1 1 1 0"},
        {"label": "true no 0 1", "reward": "9.5 0 0 3", "clicks": "70 3 9 70"},
        {"rank": "0 1 0 1", "slot": "top side top side", "pos": "_ _ _ _"},
        {"page": "1 1 1 1", "list": "home home cart cart"},
        {"user": "u u v v", "customer": "7 7 8 8", "user_name": "x x x y"},
        {"user_agent": "x x y y", "user_feature_0": "1 1 2 2", "click_prob": ".1 .2 .3 .4"},
        {"uid": "_ _ _ _", "evaluation_policy_pscore": ".1 .1 .2 .2"},
    ],
)
def test_columns_that_agree_or_mean_something_else_do_not_stop_slates(write, more):
    logs = slates(write(PAGES | more))
    assert logs.item_ids[logs.slates].tolist() == [["a", "b"], ["c", "a"]]
    assert logs.clicks.tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize(
    "more",
    [
        {"step": "1 2 3", "event_date": "2021-05-09 2021-05-09 2021-05-09"},
        {"dwell_time": "9 1 5", "release_date": "2003 2001 2002", "time_zone": "2 1 0"},
        {"timestamp": "1 2 3", "created_at": "10 20 20", "updated_at": "3 2 1"},
        {"on_sale": "0 1 0", "event_type": "view cart view", "clicks": "1 2 1"},
        {"prime_time": "late early noon"},
    ],
)
def test_columns_that_agree_or_mean_something_else_do_not_stop_visits(write, more):
    assert clicks(write(CLICKS | more)) == "c a b"


def test_a_customer_may_have_many_cases(write):
    cases = {"case": "1 1 2 2 3", "item": "a b a b a", "choice": "1 0 0 1 0"}
    path = write(cases | {"customer": "u u u u v"})
    assert offers(path)[1] == ["a", "b", None]


def test_the_article_being_read_is_not_taken_for_the_shown_item(write, tmp_path):
    pages = PAGES | {"item": "", "article_id": "x x y y"}
    with pytest.raises(ValueError, match="--item article_ids_inview"):
        slates(write(pages | {"article_ids_inview": "a b c a"}))
    path = write(pages | {"teaser": "a b c a"})
    with pytest.raises(ValueError, match=r"'article_id' is the same all down each slate.*--item"):
        slates(path)
    assert slates(path, item="teaser").item_ids.tolist() == ["a", "b", "c"]
    lists = {"impression_id": [1, 2], "article_id": [7, 7], "article_ids_inview": [[1, 2], [3]]}
    pl.DataFrame(lists | {"position": 1, "click": 1}).write_parquet(path := tmp_path / "lists")
    with pytest.raises(ValueError, match="both 'article_id' and 'article_ids_inview'"):
        slates(path)


def test_a_page_number_is_told_from_a_slate(write):
    path = write(PAGES | {"slate": "", "page": "1 1 1 1", "search_id": "7 7 8 8"})
    with pytest.raises(ValueError, match="try --slate search_id"):
        slates(path)
    assert len(slates(path, slate="search_id")) == len(slates(path, session="search_id")) == 2


def test_open_bandit_pipelines_products_give_each_items_propensity(write):
    scores = {"pscore": ".05 .05 .1 .1", "pscore_item_position": ".2 .2 .5 .3"}
    path = write(PAGES | scores | {"pscore_cascade": ".2 .05 .5 .1"})
    for named in ({}, {"propensity": "pscore_cascade"}):
        assert np.allclose(slates(path, **named).propensities, [[0.2, 0.25], [0.5, 0.2]])
    with pytest.raises(ValueError, match=r"row \d: pscore_cascade is a product"):
        slates(write(PAGES | {"pscore_cascade": ".2 .05 .1 .5"}))


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("pscore", ".05 .05 .1 .1"),
        ("pscore", ".2 .05 .5 .1"),
        ("propensity_score", ".2 .3 .5 .4"),
        ("propensity_score", ".25 .25 .25 .25"),
        ("propensity", ".05 .05 .1 .1"),
    ],
)
def test_propensities_that_could_be_of_another_kind_need_the_option(write, name, cells):
    path = write(PAGES | {name: cells})
    with pytest.raises(ValueError, match=f'--propensity {name}.*--propensity ""'):
        slates(path)
    assert slates(path, propensity="").propensities is None
    given = slates(path, propensity=name).propensities
    assert given.ravel().tolist() == [float(cell) for cell in cells.split()]


def test_cutting_slates_to_one_item_does_not_settle_a_pscore(write):
    with pytest.raises(ValueError, match="--propensity pscore"):
        import_slates(write(PAGES | {"pscore": ".05 .05 .1 .1"}), slate_size=1)


@pytest.mark.parametrize("weights", [[1, 1, 1, 1], [1, 2, 3, 4]])
def test_a_pscore_whose_values_show_it_to_be_conditional_is_read(write, weights):
    rng, weights = np.random.default_rng(0), np.array(weights) / sum(weights)
    items = np.array([rng.choice(4, 3, replace=False, p=weights) for _ in range(50)])
    shown = weights[items]
    truth = shown / (1 - shown.cumsum(axis=1) + shown)
    slate, position = np.indices(items.shape) + 1
    table = {"slate": slate, "position": position, "item": items, "click": items % 2}
    columns = {k: " ".join(map(str, v.flat)) for k, v in (table | {"pscore": truth}).items()}
    assert np.allclose(slates(write(columns)).propensities, truth)


@pytest.mark.parametrize(
    "content",
    [
        "sessionId;userId;itemId;timeframe;eventdate\n"
        "1;NA;c;9000;2021-05-09\n1;NA;a;100;2021-05-09\n1;NA;b;4000;2021-05-09\n",
        "session_id:token\titem_id:token\ttimestamp:float\n1\tc\t300\n1\ta\t100\n1\tb\t200\n",
        "session item timestamp\n1 c 300\n1 a 100\n1 b 200\n",
        'By session and item\nsession item time\r\n1 c "2:05 PM"\r\n1 a 9:00\r\n1 b 9:30\r\n',
    ],
)
def test_times_are_found_under_other_headers(content, tmp_path):
    (tmp_path / "clicks").write_bytes(content.encode())
    assert clicks(tmp_path / "clicks") == "a b c"


def test_a_point_in_a_time_is_not_guessed_to_mark_decimals(write):
    with pytest.raises(ValueError, match=r"time is '9\.000'.*thousands"):
        clicks(write(CLICKS | {"time": "9.000 100 4.000"}))
    assert clicks(write(CLICKS | {"time": "100.000 4.000 9.000"})) == "a b c"
    assert clicks(write(CLICKS | {"time": "100 4.5 9.125"})) == "a b c"


def test_a_date_does_not_overrule_times_that_hold_their_own(write):
    dates = {"date": "2003-01-01 2002-01-01 2001-01-01"}
    path = write(CLICKS | dates | {"timestamp": "1600000003 1600000001 1600000002"})
    with pytest.raises(ValueError, match=r'--date "".*--date date'):
        clicks(path)
    assert (clicks(path, date=""), clicks(path, date="date")) == ("a b c", "b a c")


@pytest.mark.parametrize(("ties", "expected"), [("row", "cab"), ("item", "abc")])
def test_times_that_tie_are_ordered_on_request(write, ties, expected):
    path = write(CLICKS | {"time": "5 5 5", "bought": "1 0 0"})
    with pytest.raises(ValueError, match="--ties row or --ties item"):
        import_sessions(path)
    logs, _ = import_sessions(path, slate_size=3, reading=Reading(ties=ties))
    assert "".join(logs.item_ids[logs.slates[0]]) == expected


@pytest.mark.parametrize(
    "more", [{"event": "view view transaction"}, {"transactionid": "_ _ 77"}, {"clicked": "1 0 1"}]
)
def test_rows_that_are_not_clicks_are_not_taken_for_clicks(write, more):
    path = write(CLICKS | more)
    with pytest.raises(ValueError, match=f"{next(iter(more))}.*--bought"):
        clicks(path)
    assert clicks(path, bought="") == "c a b"


def test_a_file_of_purchases_is_checked_too(write):
    views, buys = write(CLICKS), write(CLICKS | {"converted": "0 1 0"}, "buys")
    with pytest.raises(ValueError, match="--bought converted"):
        clicks(views, buys)
    assert clicks(views, buys, bought="converted") == "c A b"
    assert clicks(views, buys, bought="") == "C A B"


@pytest.mark.parametrize(
    ("name", "separator", "session", "item", "time"),
    [
        ("diginetica-views.csv.gz", ";", "session_id", "item_id", "timeframe"),
        ("movielens-100k.inter.gz", "\t", "user_id:token", "item_id:token", "timestamp:float"),
    ],
)
def test_real_visits_are_in_the_order_of_a_plain_sort(
    real_data, name, separator, session, item, time
):
    with gzip.open(real_data / name, "rt") as file:
        rows = list(csv.DictReader(file, delimiter=separator))
    rows.sort(key=lambda row: (int(row[session]), int(row[time])))
    reading = Reading({"session": session}, ties="row")
    found = read_visits(real_data / name, None, reading, Account(), markets=False)
    assert found.item_ids[found.items].tolist() == [row[item] for row in rows]


@pytest.mark.parametrize("policy", ["independent", "plackett-luce"])
def test_open_bandit_pipelines_own_logs(real_data, tmp_path, policy):
    logged = np.load(real_data / f"obp-values-{policy}.npz")
    table = pl.DataFrame({name: logged[name] for name in ("position", "action", "reward")})
    table = table.with_columns(slate_id=pl.int_range(pl.len()) // 3 + 1)

    def read(**scores):
        table.with_columns(**scores).write_csv(tmp_path / "logs.csv")
        return slates(tmp_path / "logs.csv", item="action").propensities

    kinds = {name: logged[name] for name in logged if name.startswith("pscore")}
    assert np.allclose(read(**kinds).prod(axis=1), logged["pscore"][::3])
    for values in kinds.values():
        with pytest.raises(ValueError, match="--propensity pscore"):
            read(pscore=values)
