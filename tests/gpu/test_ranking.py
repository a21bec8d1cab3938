import pytest

import mxcy as mx
from mxcy import recommend
from mxcy.ndarray import NDArray
from tests.serving.brute_force import CASES, all_scores, check
from tests.serving.shop import history_of, trained


@pytest.mark.parametrize("name", ["als", "bpr", "two-tower"])
def test_rules_and_top_k_apply_on_the_device(name, gpu, tmp_path, monkeypatch):
    monkeypatch.setattr("mxcy.recommend.serving.scores.ITEMS_IN_A_TILE", 100)
    with mx.cpu():
        (on_host := trained(name)).save(tmp_path)
        scores, near = all_scores(on_host, [3, 17]), on_host.similar(5, 4, exclude=[10])
    model, fetched, fetch = recommend.load(tmp_path, ctx=gpu), [], NDArray.asnumpy
    monkeypatch.setattr(NDArray, "asnumpy", lambda array: fetched.append(array.shape) or fetch(array))
    for case in CASES if name == "als" else ["exclude"]:
        for own, (user, ranking) in zip(scores, model.recommend_many([3, 17], 4, **CASES[case][0])):
            check(ranking, own, history_of(user), case, 4)
        # Only the users' vectors and each tile's best come to the host.
        assert "cap" in case or max(shape[-1] for shape in fetched) <= 32
    assert dict(model.similar(5, 4, exclude=[10])) == pytest.approx(dict(near), abs=1e-5)
