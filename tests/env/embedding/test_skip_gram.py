"""Each addition to skip-gram has its effect on planted data, and lacks it when turned off."""

import numpy as np
import pytest

from slate_env import Logs
from slate_env.embedding.settings import SkipGram
from slate_env.embedding.skip_gram import embed
from slate_env.embedding.vectors import ItemVectors
from slate_env.importing.visits import Visits

N = 200  # items, in topics of 10
IDS = np.array([f"{i:03}" for i in range(N)], np.dtypes.StringDType())
TOPICS = np.arange(N) // 10


def visits_of(rows, bought=False, markets=None):
    numbers = np.repeat(np.arange(len(rows)), rows.shape[1])
    flags = np.broadcast_to(bought, rows.shape).ravel()
    return Visits(numbers, rows.ravel(), flags, IDS, None if markets is None else markets.ravel())


def browsing(rng, topics, length=6):
    return 10 * topics[:, None] + rng.integers(10, size=(len(topics), length))


def cosines(visits, shown=None, **settings):
    vectors = embed(visits, SkipGram(**{"epochs": 5} | settings), shown).vectors
    return vectors @ vectors.T


def test_items_of_a_topic_are_each_others_nearest(tmp_path):
    rng = np.random.default_rng(0)
    visits = visits_of(browsing(rng, rng.integers(20, size=4000)))
    embed(visits, SkipGram(epochs=5)).save(tmp_path / "items.safetensors")
    loaded = ItemVectors.load(tmp_path / "items.safetensors")
    assert {item for item, _ in loaded.similar("007", 9)} == {*IDS[:10]} - {"007"}
    assert np.array_equal(loaded.vectors, embed(visits, SkipGram(epochs=5)).vectors)
    assert not np.array_equal(loaded.vectors, embed(visits, SkipGram(epochs=5, seed=1)).vectors)
    with pytest.raises(ValueError, match="no item has the id '7'; ids look like '000'"):
        loaded.similar("7")


def test_a_purchase_draws_near_the_clicks_that_are_far_from_it():
    """A visit to topic t < 10 wanders through other topics, and then buys item 190 + t."""
    rng = np.random.default_rng(0)
    topics = rng.integers(10, size=4000)
    rows = np.c_[browsing(rng, topics, 4), rng.integers(100, 190, (4000, 16)), 190 + topics]
    visits = visits_of(rows, np.arange(21) == 20)

    def right(**settings):
        return (cosines(visits, **settings)[:100, 190:].argmax(axis=1) == TOPICS[:100]).mean()

    assert right(window=2) > 0.95 > 0.5 > right(window=2, no_purchase_context=True)


def test_market_negatives_tell_apart_the_topics_of_one_market():
    """A market has two topics, and a third of a visit's clicks stray to the other."""
    rng = np.random.default_rng(0)
    rows = browsing(rng, rng.integers(20, size=6000))
    rows = np.where(rng.random(rows.shape) < 0.3, rows % 10 + 10 * (rows // 10 ^ 1), rows)
    visits = visits_of(rows, markets=rows // 20)

    def gap(**settings):
        found = cosines(visits, **settings)
        same = (TOPICS[:, None] == TOPICS) & ~np.eye(N, dtype=bool)
        return found[same].mean() - found[TOPICS[:, None] == TOPICS ^ 1].mean()

    assert gap() > 1.3 * gap(market_negatives=0, negatives=7) > 0


def test_items_passed_over_above_a_click_are_pushed_away():
    """Who clicks 0 has passed over 1. Item 2 stood below the click, and 3 was clicked too."""
    rng = np.random.default_rng(0)
    visits = visits_of(browsing(rng, rng.integers(20, size=4000)))
    shown = Logs(np.tile([1, 3, 0, 2], (500, 1)), np.tile([0, 1, 1, 0], (500, 1)), item_ids=IDS)
    plain, pushed = cosines(visits)[0], cosines(visits, shown)[0]
    assert pushed[1] < pushed[2:10].min() - 0.2
    assert plain[1] > plain[2:10].min() - 0.1


def test_an_item_with_no_context_gets_no_vector():
    visits = Visits(np.array([0, 0, 1]), np.array([0, 2, 1]), np.zeros(3, bool), IDS[:4])
    assert embed(visits, SkipGram()).item_ids.tolist() == ["000", "002"]


def test_visits_that_give_nothing_to_learn_are_refused():
    with pytest.raises(ValueError, match="no visit has two clicks"):
        embed(visits_of(np.arange(N)[:, None]), SkipGram())
    with pytest.raises(ValueError, match="no item of these visits was passed over"):
        embed(visits_of(np.arange(N)[None]), SkipGram(), Logs([[0, 1]], [[0, 1]]))
