import numpy
import pytest

import mxcy as mx
from mxcy import gluon, np, npx
from tests.np.checks import arrays_for, assert_alike, by_numpy, evaluate, leaves
from tests.np.expressions import OF_NUMPY, ON_THE_HOST
from tests.np.test_expressions import NOT_COMPILED

pytestmark = pytest.mark.filterwarnings("error::mxcy.base.HostFallbackWarning")
# These read values, or make an array on the current context.
ELSEWHERE = {
    *ON_THE_HOST,
    *NOT_COMPILED,
    "np.array(j)",
    "np.array([z, z])",
    *(text for text in OF_NUMPY if "np.eye(2))" in text),
}


@pytest.mark.parametrize("text", [text for text in OF_NUMPY if text not in ELSEWHERE])
def test_an_expression_is_computed_where_its_arrays_are(text):
    with mx.gpu():
        arrays = arrays_for(text)
    found = evaluate(text, arrays)
    assert_alike(found, by_numpy(text))
    assert not arrays or {getattr(each, "ctx", mx.gpu()) for each in leaves(found)} == {mx.gpu()}


@npx.use_np
class Classifier(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.table = gluon.nn.Embedding(9, 4, sparse_grad=True, weight_initializer=mx.init.Constant(0.5))
        self.weight = self.params.get("weight", shape=(4, 3), init=mx.init.Constant(numpy.tri(4, 3)))

    def forward(self, ids, labels):
        rows = np.where((ids > 0)[..., None], self.table(ids), 0)
        odds = np.exp(np.einsum("btd,dc->bc", rows, self.weight.data()) + rows[:, -1] @ self.weight.data())
        return -np.log((odds / odds.sum(1, keepdims=True))[range(len(ids)), labels]).mean()


@pytest.mark.parametrize("hybridize", [False, True])
def test_a_training_step_never_waits_for_the_device(hybridize, counts):
    losses = []
    for ctx in (mx.cpu(), mx.gpu()):
        net, ids, labels = Classifier(), np.array([[1, 0, 3], [8, 2, 2]], ctx=ctx), np.array([2, 0], "int32", ctx)
        net.initialize(ctx=ctx)
        net.hybridize(hybridize)
        trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.1})
        for _ in range(4):
            counts.clear()
            with mx.autograd.record():
                loss = net(ids, labels)
            loss.backward()
            trainer.step(1)
        assert not counts["waits"]
        losses.append(loss.item())
    assert losses[1] == pytest.approx(losses[0], 1e-4)
