from rank_passages import rank

from systemone.testing import FakeServer


def test_passages_are_ranked_one_to_a_request_and_ties_keep_their_order():
    passages = [f"passage {number}" for number in range(70)]
    levels = {"passage 65": 3, "passage 2": 1, "passage 40": 1}
    server = FakeServer(lambda state: {"relevance": levels.get(state["passage"], 0)})
    ranked = rank(server.client(), "a query", passages)
    assert ranked[:5] == [("passage 65", 3), ("passage 2", 1), ("passage 40", 1), ("passage 0", 0), ("passage 1", 0)]
    assert len(server.requests) == 70
