"""Two gated MLPs with a bilinear fusion (Mao et al., 2023)."""

from collections.abc import Sequence
from types import ModuleType

from mxcy import gluon, init
from mxcy.recommend.messages import InputError
from mxcy.recommend.models.click_factors import DeepModel
from mxcy.recommend.models.click_networks import LinearNetwork, factor_table, mlp, squared_norms
from mxcy.recommend.models.gradient import Tensor
from mxcy.recommend.models.options import option


class Stream(gluon.HybridBlock):
    """An MLP behind a learnt gate for each input. It returns its last hidden layer, and a logit from that."""

    def __init__(self, inputs: int, hidden: Sequence[int], prefix: str) -> None:
        super().__init__(prefix=prefix)
        with self.name_scope():
            self.gate = self.params.get("gate", shape=(1, inputs), init=init.Normal(0.5))
            self.layers, self.top = mlp(inputs, hidden, "hidden_"), mlp(hidden[-1], (1,), "top_")

    def hybrid_forward(self, F: ModuleType, inputs: Tensor, gate: Tensor) -> Tensor:
        units = F.relu(self.layers(F.broadcast_mul(inputs, 2 * F.sigmoid(gate))))
        return units, F.reshape(self.top(units), (-1,))


class FinalMLPNetwork(gluon.HybridBlock):
    """Two streams read the fields' vectors. Each of `heads` parts of one meets the same part of the other."""

    def __init__(self, features: int, prior: float, fields: int, dim: int, hidden: Sequence[int], heads: int) -> None:
        super().__init__(prefix="")
        self.linear, self.factors = LinearNetwork(features, prior), factor_table(features, dim)
        self.left, self.right = (Stream(fields * dim, hidden, f"deep_{side}_") for side in ("left", "right"))
        self.heads, part = heads, hidden[-1] // heads
        self.fusion = self.params.get("deep_fusion", shape=(heads, part, part), init=init.Normal(part**-0.5))

    def hybrid_forward(self, F: ModuleType, ids: Tensor, values: Tensor, fusion: Tensor) -> Tensor:
        vectors = self.factors(ids, values)
        inputs = F.flatten(F.sum(vectors, axis=2))
        units, logits = zip(self.left(inputs), self.right(inputs))
        left, right = (F.swapaxes(F.reshape(each, (0, self.heads, -1)), 0, 1) for each in units)
        fused = F.sum(F.sum(F.batch_dot(left, fusion) * right, axis=2), axis=0)
        return self.linear(ids, values)[0] + logits[0] + logits[1] + fused, squared_norms(F, vectors)


class FinalMLP(DeepModel, name="final-mlp"):
    """`Linear`, beside two MLPs with the `hidden` layers, each of which gates the `dim` factors of each field.

    Their last layers are cut into `heads` parts, and each pair of parts adds a bilinear form.
    """

    heads: int = option(1, 1, 2**14, help="how many heads share the last layer")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.hidden[-1] % self.heads:
            raise InputError(f"heads must divide the last hidden layer's {self.hidden[-1]} units, and is {self.heads}.")

    def build(self) -> FinalMLPNetwork:
        """Return a linear part, factors, two MLPs and their fusion."""
        return FinalMLPNetwork(self.features, self.prior, self.fields, self.dim, self.hidden, self.heads)
