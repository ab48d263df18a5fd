import csv
import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from msgspec.structs import force_setattr, replace
from scipy import stats

from slate_bench.reporting.formats import records, render
from slate_bench.reporting.leaderboard import build
from slate_bench.results.intervals import estimate
from slate_bench.tasks.finding import reference_definitions


def rows(*results, reference=()):
    return {row["agent"]: row for row in records(build(sum(results, []), reference))}  # noqa: RUF017


@given(st.integers(2, 12), st.floats(0, 1))
def test_intervals_and_significance_equal_scipys(count, gap):
    a, b = np.random.default_rng(count).normal(size=(2, count))
    test, lead = stats.ttest_rel(a + gap, b), estimate(a + gap - b)
    assert (lead.low, lead.high) == pytest.approx(test.confidence_interval())
    assert lead.excludes_zero == (test.pvalue < 0.05)


def test_a_small_steady_lead_is_significant_though_the_intervals_overlap(made_up):
    board = rows(made_up("b", [3, 6, 9]), made_up("a", [3.1, 6.11, 9.1]), made_up("c", [5, 4, 6]))
    assert [(name, row["rank"], row["lead_significant"]) for name, row in board.items()] == [
        ("a", 1, True),
        ("b", 2, False),
        ("c", 3, None),
    ]
    assert (board["b"]["next_agent"], board["b"]["lead"], board["b"]["normalised"]) == ("c", 1, 0.5)
    interval = stats.t.interval(0.95, 2, 5, stats.sem([5, 4, 6]))
    assert (board["c"]["ci_low"], board["c"]["ci_high"]) == pytest.approx(interval)


def test_intervals_stay_within_what_is_possible(made_up):
    results = made_up("a", [3, 9]) + made_up("b", [4, 2])
    first = rows(results)["a"]
    assert (first["ci_low"], first["ci_high"]) == (0, 10)
    assert (first["lead_ci_low"], first["lead_ci_high"]) == (-10, 10)
    assert "+3.00 (-10.00 to 10.00)" in render(build(results))


def test_an_interval_of_regret_is_not_negative(made_up):
    results = made_up("a", [9, 9], "sim-100-online")
    for result, regret in zip(results, (10, 900), strict=True):
        force_setattr(result.scores, "regret", {"interactions": [100_000], "regret": [regret]})
    assert rows(results)["a"]["cumulative_regret_ci_low"] == 0


def test_small_rates_keep_three_digits(made_up):
    table = render(build(made_up("a", [0.00512, 0.00514]) + made_up("b", [0.00412, 0.00404])))
    assert all(text in table for text in ("0.00513", "0.00500 to 0.00526", "+0.00105"))


def test_agents_are_ranked_on_the_seeds_that_they_share(made_up):
    board = rows(made_up("few", {0: 4}), made_up("many", [3, 9, 9]))
    assert (board["few"]["rank"], board["few"]["lead"], board["few"]["ci_low"]) == (1, 1, None)


def test_the_overall_score_uses_shared_seeds_and_the_table_says_so(made_up):
    board = build(made_up("few", [6]) + made_up("many", [8, 2, 2]))
    assert [standing[:3] for standing in board.overall()] == [(1, "many", 0.75), (2, "few", 0.5)]
    assert "These agents ran different seeds" in render(board)


def test_the_reference_joins_on_the_users_tasks_and_seeds_only(made_up):
    reference = (
        made_up("ours", [1, 2, 9]) + made_up("both", [1, 4]) + made_up("far", [5], "personal")
    )
    board = rows(made_up("both", [3]), made_up("mine", [5, 5]), reference=reference)
    assert {name: row["mean"] for name, row in board.items()} == {
        "both": 3.5,
        "ours": 1.5,
        "mine": 5,
    }


def test_different_definitions_of_a_task_are_never_mixed(made_up):
    other = replace(reference_definitions()["sim-100"], budget=5)
    found = records(
        build(made_up("a", [3]) + made_up("a", [9], definition=other), made_up("b", [1]))
    )
    assert sorted((row["task"][:8], row["mean"]) for row in found) == [
        ("sim-100", 1),
        ("sim-100", 3),
        ("sim-100@", 9),
    ]


def test_versions_are_not_mixed_and_namesakes_are_kept_apart(made_up):
    old, new = made_up("a", [1, 1, 1], code="old"), made_up("a", [5], code="new", time=1.0)
    assert (rows(new, old)["a"]["scores"], len(build(new + old).superseded)) == ({0: 5}, 3)
    assert list(rows(new, made_up("a", [2], target="b:A"))) == ["a (mine:Mine)", "a (b:A)"]


def test_failed_seeds_are_shown_and_a_success_outranks_a_later_failure(made_up):
    results = made_up("flaky", [9, None]) + made_up("dead", [None]) + made_up("fine", [3, 3])
    board = rows(results, made_up("fine", [None], time=5.0))
    assert [(row["rank"], row["mean"], row["failures"]) for row in board.values()] == [
        (1, 3, {}),
        (None, None, {0: "it broke"}),
        (None, 9, {1: "it broke"}),
    ]
    for format_name in ("table", "markdown", "csv", "json", "html"):
        assert "it broke" in render(build(results), format_name)


def test_the_overall_rank_needs_every_task(made_up):
    results = made_up("all", [4]) + made_up("all", [8], "personal") + made_up("one", [10])
    overall = [standing[:3] for standing in build(results).overall()]
    assert overall == [(1, "all", 0.5), (None, "one", None)]


NAMES = [
    "=1+1",
    " @SUM(A1)",
    "-2+3",
    "a|b",
    "<b>x</b>",
    "[x](y) *z* `c`",
    "[red]\\",
    'a,"b"',
    "&amp;",
]


@pytest.mark.parametrize("name", NAMES)
def test_a_name_stays_text(made_up, name):
    board = build(made_up(name, [5, 6]))
    assert json.loads(render(board, "json"))[0]["agent"] == name
    assert name in render(board, "table")
    (row,) = csv.DictReader(io.StringIO(render(board, "csv")))
    assert row["agent"] == (f"'{name}" if name.strip()[0] in "=@-" else name)
    tokens = MarkdownIt().enable("table").parse(render(board, "markdown"))
    inline = [[(t.type, t.content) for t in token.children] for token in tokens if token.children]
    assert [("text", name.strip())] in inline


def test_a_name_cannot_steer_the_terminal(made_up):
    assert "a [2J b" in render(build(made_up("a\x1b[2J\nb", [5])))
    board = build(made_up("a\x1b[2J\x9b\x07\rb", [5, None]))
    for format_name in ("table", "markdown", "csv", "json", "html"):
        assert not {*"\x1b\x9b\x07\r"} & {*render(board, format_name)}


def test_ties_share_a_rank_and_a_tiny_significant_lead_shows_its_digits(made_up):
    board = build(made_up("a", [5, 6]) + made_up("b", [5, 6]) + made_up("c", [4.999, 5.999]))
    assert [row["rank"] for row in records(board)] == [s.rank for s in board.overall()] == [1, 1, 3]
    assert "+0.001 ±" in render(board)


@pytest.mark.parametrize(("score", "expected"), [(3, {0: 3, 1: 4}), (3.5, {0: 3.5})])
def test_edited_code_is_joined_to_the_reference_only_if_their_runs_agree(made_up, score, expected):
    own = made_up("ours", [score], code="edited"), made_up("mine", [5, 5])
    assert rows(*own, reference=made_up("ours", [3, 4]))["ours"]["scores"] == expected


def test_long_settings_are_named_by_what_differs_with_the_digits_that_tell_them_apart(made_up):
    tuned = "a[rate=0.00123456789012, decay=0.91234567890123]"
    assert list(rows(made_up(tuned, [5]))) == ["a[rate=0.00123, decay=0.912]"]
    close = made_up(tuned.replace("0.9123", "0.9124"), [4])
    assert list(rows(made_up(tuned, [5]), close))[1] == "a[rate=0.001235, decay=0.9124]"
    hashed = made_up("a[settings 39452558]", [5], settings={"x": 1, "y": 3})
    assert list(rows(hashed, made_up("a", [4], settings={"x": 1, "y": 2}))) == ["a[y=3]", "a"]
