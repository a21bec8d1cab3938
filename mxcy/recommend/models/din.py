"""The deep interest network (Zhou et al., 2018): attention over a bag of past items, given the candidate."""

from collections.abc import Sequence
from types import ModuleType

import numpy as np

import mxcy as mx
from mxcy import gluon, init
from mxcy.recommend.data.clicks import COMPARED_ROWS, ClickLog
from mxcy.recommend.data.crosses import first_entries
from mxcy.recommend.data.encoders import TableEncoder
from mxcy.recommend.data.features import name_key
from mxcy.recommend.data.rows import Rows
from mxcy.recommend.data.state import State
from mxcy.recommend.messages import InputError, log, shown
from mxcy.recommend.models.click_factors import DeepModel
from mxcy.recommend.models.click_networks import FactorNetwork, LinearNetwork, factor_table, mlp, squared_norms
from mxcy.recommend.models.gradient import Tensor
from mxcy.recommend.models.options import option

ATTENTION_UNITS = 16
# A bag holds a column's items if this share of the values in each also occur in the other.
LEAST_OVERLAP = 0.2


class DINNetwork(gluon.HybridBlock):
    """The last fields are bags, and `candidates` has for each of those the field that it is compared with, or None.

    `twins` gives a bag's feature the id of the same value as a candidate, so that the two share their factors.
    """

    def __init__(
        self,
        prior: float,
        fields: int,
        dim: int,
        hidden: Sequence[int],
        candidates: list[int | None],
        twins: np.ndarray,
    ) -> None:
        super().__init__(prefix="")
        self.candidates, self.singles = candidates, fields - len(candidates)
        self.linear, self.factors = LinearNetwork(len(twins), prior), factor_table(len(twins), dim)
        self.twins = self.params.get_constant("twins", mx.nd.array(twins, dtype="int32"))
        self.units = gluon.nn.HybridSequential(prefix="")
        self.units.add(*(mlp(3 * dim + 1, (ATTENTION_UNITS, 1), f"deep_unit{at}_") for at in range(len(candidates))))
        self.deep = mlp(fields * dim + len(candidates) * (dim + 1), (*hidden, 1), "deep_", init.Zero())
        self.dim = dim

    def hybrid_forward(self, F: ModuleType, ids: Tensor, values: Tensor, twins: Tensor) -> Tensor:
        def fields(tensor: Tensor, first: int, end: int, places: int | None) -> Tensor:
            return F.slice(tensor, (None, first, 0), (None, end, places))

        singles = self.factors(*(fields(each, 0, self.singles, 1) for each in (ids, values)))
        inputs, norms, products = [F.flatten(singles)], squared_norms(F, singles), 0
        for bag, (candidate, unit) in enumerate(zip(self.candidates, self.units), self.singles):
            past, shares = F.take(twins, fields(ids, bag, bag + 1, None)), fields(values, bag, bag + 1, None)
            keys = self.factors.rows(past)
            if candidate is None:
                query, same = F.sum(singles, axis=1, keepdims=True), F.zeros_like(shares)
            else:
                query = F.slice_axis(singles, 1, candidate, candidate + 1)
                same = F.cast(F.broadcast_equal(past, fields(ids, candidate, candidate + 1, 1)), "float32")
            parts = keys, F.broadcast_like(query, keys), F.broadcast_mul(keys, query), F.expand_dims(same, 3)
            # There is no softmax, so that the sum keeps the strength of an interest.
            attention = 1 + F.reshape_like(unit(F.reshape(F.concat(*parts, dim=3), (-1, 3 * self.dim + 1))), shares)
            interest = F.flatten(F.sum(F.broadcast_mul(keys, F.expand_dims(attention * shares, 3)), axis=2))
            matches = interest * F.flatten(query)
            inputs += [interest, matches, F.sum(same * (shares > 0), axis=2)]
            products += F.sum(matches, axis=1)
            norms = norms + squared_norms(F, F.broadcast_mul(keys, F.expand_dims(shares, 3)))
        return self.linear(ids, values)[0] + products + F.reshape(self.deep(F.concat(*inputs, dim=1)), (-1,)), norms


class DIN(DeepModel, name="din"):
    """Like `WideDeep`, but the items in a bag, such as a user's past clicks, count by their relevance to the candidate.

    A bag is a table's column of lists, or of cells such as `a|b|c`. Its candidate is the column whose values it shares
    most, unless `candidate` names one, and the two share their factors. A bag that is like no column is weighed against
    the whole row.
    """

    candidate: str | None = option(None, help="the column that the items in a bag are weighed against")

    def prepare(self, data: object) -> ClickLog:
        """Learn the columns and the features, and find each bag's candidate."""
        if not self.find_candidates(examples := super().prepare(data)):
            cause = f"{examples.name} has no column of bags, so din has nothing to attend to"
            if self.candidate:
                raise InputError(f"{cause}.")
            log.warning(f"{cause}, and is the same as wide-deep.")
        return examples

    def find_candidates(self, examples: ClickLog) -> list[int | None]:
        """Choose and return for each bag the field that it is weighed against, or None for the whole row."""
        self.candidate_fields: list[int | None] = []
        if not (isinstance(encoder := self._encoder, TableEncoder) and (bags := encoder.named_fields(bags=True))):
            return []
        columns = encoder.named_fields(bags=False)
        named = [field for field, name in columns.items() if name == name_key(self.candidate or "")]
        if self.candidate and not named:
            raise InputError(f"The candidate {shown(self.candidate)} is no column of ids in {examples.name}.")
        ids = examples.sample(lambda _, rows: _first_ids(rows, self.fields), COMPARED_ROWS)
        for bag, name in bags.items():
            overlaps = {
                field: min((encoder.twins(ids[:, a], a, b) >= 0).mean() for a, b in ((bag, field), (field, bag)))
                for field in columns
            }
            alike = (field for field in columns if overlaps[field] >= LEAST_OVERLAP)
            self.candidate_fields.append(best := max(named or alike, key=overlaps.__getitem__, default=None))
            against = "the whole row" if best is None else f"column {shown(columns[best])}"
            log.info(f"The items in column {shown(name)} are weighed against {against}.")
        return self.candidate_fields

    def build(self) -> DINNetwork | FactorNetwork:
        """Return a linear part, factors, an attention unit for each bag, and an MLP."""
        if not (isinstance(encoder := self._encoder, TableEncoder) and self.candidate_fields):
            return FactorNetwork(self.features, self.prior, self.fields, self.dim, pairs=False, hidden=self.hidden)
        twins = np.arange(self.features)
        for bag, candidate in zip(encoder.named_fields(bags=True), self.candidate_fields, strict=True):
            if candidate is not None:
                found = encoder.twins(np.arange(self.features), bag, candidate)
                twins = np.where(found >= 0, found, twins)
        return DINNetwork(self.prior, self.fields, self.dim, self.hidden, self.candidate_fields, twins)

    def state(self) -> State:
        """Return the features, and each bag's candidate."""
        return super().state() | {"candidates": self.candidate_fields}

    def restore(self, state: State) -> None:
        """Take over what `state` returned."""
        super().restore(state)
        self.adopt_candidates(state["candidates"])

    def adopt_candidates(self, candidates: Sequence[int | None]) -> None:
        """Take over what `find_candidates` returned."""
        self.candidate_fields = list(candidates)
        fields = self._encoder.named_fields(bags=False) if isinstance(self._encoder, TableEncoder) else {}
        if not all(each is None or each in fields for each in self.candidate_fields):
            raise ValueError("its candidates are not among its columns")


def _first_ids(rows: Rows, fields: int) -> np.ndarray:
    ids = first_entries(rows, fields)
    assert rows.ranks is not None
    ids[:, rows.ranks.shape[1] :][:, : rows.cells.shape[1]] = rows.cells
    return ids
