"""Every file format at the stated limit of 10 million ids."""

import numpy as np
import pyarrow.parquet as pq
import pytest

from slate_agents import Agent, Problem
from slate_env import Logs, make_world
from slate_env.core.world import MAX_ITEMS
from slate_env.embedding.vectors import ItemVectors
from slate_env.response.model import ResponseModel


class Lookup(Agent):
    def act(self, observations):
        return np.array([self.slates[user] for user in observations])


def test_ten_million_ids_of_64_characters_come_back(tmp_path):
    ids = np.strings.zfill(np.arange(MAX_ITEMS).astype(np.dtypes.StringDType()), 64)
    path = tmp_path / "file"

    Logs([[0, MAX_ITEMS - 1]], [[1, 0]], item_ids=ids).save(path)
    assert pq.read_table(path, columns=["slates"]).to_pydict() == {"slates": [[0, MAX_ITEMS - 1]]}
    assert np.array_equal(Logs.load(path).item_ids, ids)

    ItemVectors(np.ones((MAX_ITEMS, 1), np.float32), ids).save(path)
    assert np.array_equal(ItemVectors.load(path).item_ids, ids)

    small = make_world("SlateResponse-v0").model
    type(small)(small.weights | {"items": np.ones((MAX_ITEMS, 8), np.float32)}, ids).save(path)
    assert np.array_equal(ResponseModel.load(path).item_ids, ids)
    path.unlink()


@pytest.mark.parametrize("slate", [[3, 1], np.array([3, 1])], ids=["lists", "arrays"])
def test_an_agent_with_a_slate_for_each_of_many_users_comes_back(tmp_path, slate):
    agent, count = Lookup(Problem(4, 2)), 10_000
    agent.slates = {f"{user:064}": slate for user in range(count)}
    agent.save(path := tmp_path / "agent")
    with path.open("rb") as file:
        assert int.from_bytes(file.read(8), "little") < 1000  # the header's size
    assert Lookup.load(path).act([f"{count - 1:064}"]).tolist() == [[3, 1]]
    path.unlink()
