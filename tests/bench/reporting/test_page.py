import shutil

import pytest
from playwright.sync_api import sync_playwright

from slate_bench.reporting import figures
from slate_bench.reporting.formats import render
from slate_bench.reporting.leaderboard import build

HOSTILE = "<img src=x onerror='document.title=1'>$\\bad$\"</td>"
CURVE = {"step": [1, 10], "score": [2, 5]}


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_the_page_stands_alone_sorts_and_fits_a_phone(made_up, tmp_path):
    mine = made_up(HOSTILE, [5, 6], curve=CURVE) + made_up("broken", [None])
    reference = made_up("b", [9.5, 9.7]) + made_up("a", [10, 10.2])
    path = tmp_path / "page.html"
    path.write_text(render(build(mine, reference), "html"), encoding="utf-8")

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, requests, errors = browser.new_page(), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(path.as_uri())
        table = page.locator("section table")

        def agents():
            return table.locator("tbody td:nth-child(2)").all_inner_texts()

        assert agents() == ["a", "b", HOSTILE, "broken"]
        assert table.locator(".own").count() == 2
        for expected in (["a", "b", HOSTILE, "broken"], [HOSTILE, "b", "a", "broken"]):
            table.get_by_role("button", name="score").click()  # 10.1 is above 9.6, as a number
            assert agents() == expected
        assert (
            page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 2
        )
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert (page.title(), errors) == ("slate-env leaderboard", [])
        assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
        browser.close()


def test_a_learning_curve_is_the_mean_of_runs_that_may_stop_at_different_steps(made_up):
    longer = {"step": [1, 10, 100], "score": [4, 7, 9]}
    board = build(made_up("a", {0: 5}, curve=CURVE) + made_up("a", {1: 9}, curve=longer))
    (line,) = figures.learning_curves(board.boards[0], figures.colours(board)).axes[0].lines
    assert line.get_xydata().tolist() == [[1, 3], [10, 6], [100, 7]]
    assert line.axes.get_ylim() == pytest.approx((3, 7), abs=0.5)  # though its band is far wider


def test_a_lone_agent_is_inside_the_cost_figure(made_up):
    board = build(made_up("a", [5]))
    figure = figures.score_against_cost(board.boards[0], figures.colours(board))
    figure.draw_without_rendering()
    assert figure.axes[0].get_xlim() == (0.75, 3)


def test_a_crowded_figure_draws_the_users_agents_and_then_the_best(made_up):
    reference = [result for i in range(30) for result in made_up(f"ours {i}", [3 + i / 10])]
    (board,) = build(made_up("mine", [1]), reference).boards
    drawn = [row.agent for row in figures.drawn(board).rows]
    assert drawn == [*(f"ours {i}" for i in range(29, 14, -1)), "mine"]
