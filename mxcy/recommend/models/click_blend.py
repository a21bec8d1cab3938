"""The click side of `auto`: several click models, chosen and weighted on a validation part."""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import ModuleType

import numpy as np

import mxcy as mx
from mxcy import gluon
from mxcy.recommend import storage
from mxcy.recommend.data.clicks import ClickLog
from mxcy.recommend.data.crosses import CrossCounts, telling_pairs
from mxcy.recommend.data.rows import Rows
from mxcy.recommend.data.state import State
from mxcy.recommend.messages import InputError, counted, listed, log
from mxcy.recommend.models.click_counts import Crosses
from mxcy.recommend.models.click_model import ClickModel, Piece
from mxcy.recommend.models.click_trials import Audition, Result
from mxcy.recommend.models.dcn import DCN
from mxcy.recommend.models.deepfm import DeepFM
from mxcy.recommend.models.din import DIN
from mxcy.recommend.models.ffm import FFM
from mxcy.recommend.models.final_mlp import FinalMLP
from mxcy.recommend.models.fm import FM
from mxcy.recommend.models.gradient import Tensor
from mxcy.recommend.models.linear import Linear
from mxcy.recommend.models.options import option
from mxcy.recommend.serving.onnx import Scoring
from mxcy.recommend.training.blending import blended
from mxcy.recommend.training.run import Run
from mxcy.recommend.training.search import Curve

CROSSES = "crosses"
MEMBERS: dict[str, type[ClickModel]] = {CROSSES: Crosses} | {
    each.name: each for each in (Linear, FM, DeepFM, DIN, DCN, FinalMLP, FFM)
}
SHARED_OPTIONS = "seed", "ctx", "kvstore", "table_cache", "batch_size", "shuffle_buffer"
# By effort: the most rows that members are tried on, and the work that each gets for the root of a row.
TRIAL_ROWS = {1: 1 << 18, 2: 1 << 20, 3: 1 << 22}
WORK = {1: 1e7, 2: 5e7, 3: 3e8}
# The factors of a feature in a typical blend, by which `max_features` is chosen.
TYPICAL_DIM = 24


class BlendNetwork(gluon.HybridBlock):
    """A weighted sum of its members' logits. One that counts crosses reads a third input."""

    def __init__(self, members: Mapping[str, ClickModel], weights: Mapping[str, float], prior: float) -> None:
        super().__init__(prefix="")
        self.parts = [(member.network, weights[name], name == CROSSES) for name, member in members.items()]
        self.bias = prior * (1 - sum(weights.values()))
        for member in members.values():
            self.register_child(member.network)

    def hybrid_forward(self, F: ModuleType, *inputs: Tensor) -> Tensor:
        logits = (weight * part(*(inputs[2:] if counts else inputs[:2]))[0] for part, weight, counts in self.parts)
        total = sum(logits, self.bias)
        return total, F.zeros_like(total)


class ClickBlend(ClickModel, name="_click-blend"):
    """Tries each click model on a validation part, and adds up the logits of those that lower the log loss.

    Beside the models that have a name, there is "crosses": an MLP on how often the values of two fields had each label
    together. After `fit`, `members` has the weight of each model that was kept.

    `effort` sets how much work each model may take, and one that costs more is left out. With `epochs`, each is
    trained that long in one setting. A checkpoint is written once the members are chosen.
    """

    effort: int = option(2, 1, 3, help="how much work the search may take, from 1 to 3")

    defaults = {}

    @property
    def members(self) -> dict[str, float]:
        """The weight of each member's logit, the most useful member first."""
        self.require_fitted()
        return dict(self._weights)

    def build(self) -> BlendNetwork:
        """Return the sum of the members' networks."""
        return BlendNetwork(self._members, self._weights, self.prior)

    def values_per_row(self, width: int) -> int:
        """Return the most that a member needs."""
        members = self._members.values()
        return max((each.values_per_row(width) for each in members), default=self.fields * width * TYPICAL_DIM)

    def scoring(self) -> Scoring:
        """Give the probability of each row of what `inputs` makes: "ids", "values", and with crosses "statistics"."""
        shape = (None, self.fields, None)
        inputs: State = {"ids": (np.int32, shape), "values": (np.float32, shape)}
        if isinstance(crosses := self._members.get(CROSSES), Crosses):
            inputs["statistics"] = np.float32, (None, crosses.width)
        logits = self.network(*map(mx.sym.var, inputs))[0]
        return Scoring(logits.sigmoid(), inputs)

    def _pieces(self, rows: Rows, most: int, in_order: bool = False) -> Iterator[Piece]:
        crosses = self._members.get(CROSSES)
        for chosen, inputs in super()._pieces(rows, most, in_order):
            yield chosen, (*inputs, crosses.statistics(rows.select(chosen))) if isinstance(crosses, Crosses) else inputs

    # Training

    def prepare(self, data: object) -> ClickLog:
        """Learn the columns and the features, which all members share."""
        if self._team.is_distributed:
            raise InputError(f"A blend trains in one process. On ranks, use {listed(list(MEMBERS)[1:], 'or')}.")
        self._members: dict[str, ClickModel] = {}
        self._weights: dict[str, float] = {}
        return super().prepare(data)

    def _fit(self, data: object, folder: Path | None = None, resume: bool = False) -> None:
        examples = self.prepare(data)
        self._is_fitted, self._bits, self.history = True, None, []
        run = Run(self, examples, folder)
        if resume:
            run.resume()
        plan = run.resumed[0]["plan"] if run.resumed else self._choose(examples)
        if folder:
            history = list(map(dataclasses.asdict, self.history))
            storage.write(folder, storage.CHECKPOINT, {"run": run.identity, "history": history, "plan": plan}, {})
        for each in plan:
            member = self._members[each["name"]] = self._member(each["name"])
            rows, self._weights[each["name"]] = examples, each["weight"]
            if isinstance(member, Crosses):
                member.counts = CrossCounts(np.array(each["pairs"], np.int64)).added(examples, self.fields)
                rows = member.described(self._sampled(examples), counted=True)
            elif isinstance(member, DIN):
                member.adopt_candidates(each["candidates"])
            Run(member, rows).finish(each["setting"], each["epochs"])
            self._record(each["name"])
        self.setting = {"epochs": max(each["epochs"] for each in plan)}
        self._build()
        if folder:
            self.save(folder)
        self._remove_checkpoint(folder)

    def _choose(self, examples: ClickLog) -> list[State]:
        """Return for each member that is kept its name, weight, setting and epochs."""
        if (parts := self.hold_out(examples, np.random.default_rng(0))) is None:
            log.info("There are too few rows to choose a model by, so it is linear.")
            setting, epochs = self._member("linear")._completed({}), self.epochs or self.epochs_without_search
            return [{"name": "linear", "weight": 1.0, "setting": setting, "epochs": epochs}]
        train, held = self._sampled(parts[0]), parts[1].rewritten(lambda rows: rows)
        audition = Audition(train, held, WORK[self.effort] * math.sqrt(len(train)), len(examples), self.epochs)
        pairs, results, candidates = telling_pairs(train, self.fields), dict[str, Result](), list[int | None]()
        for name in MEMBERS:
            member = self._member(name)
            if isinstance(member, Crosses):
                if not len(pairs):
                    continue
                member.counts = CrossCounts(pairs).added(train, self.fields)
                result = audition.of(name, member, member.described(train, True), member.described(held, False))
            elif isinstance(member, DIN):
                candidates = member.find_candidates(train)
                result = audition.of(name, member, train, held) if candidates else None
            elif isinstance(member, FFM) and self.fields == 1:
                continue
            else:
                result = audition.of(name, member, train, held)
            self.history += [Curve({"model": name, **c.setting}, c.loss, c.validation) for c in member.history]
            results |= {name: result} if result else {}
        if not results:
            raise InputError("Training diverged for every model. Try a lower learning rate.")
        logits = {name: result.logits for name, result in results.items()}
        chosen = blended(logits, audition.labels, audition.row_weights, self.prior)
        _report([(name, *part) for name, part in chosen.items()], [name for name in results if name not in chosen])
        # More rows than the trials had give as many steps in fewer epochs.
        share = {name: 1 if self.epochs or name == CROSSES else len(train) / len(parts[0]) for name in chosen}
        return [
            {"name": name, "weight": part.weight, "setting": results[name].setting, "pairs": pairs.tolist()}
            | {"epochs": math.ceil(results[name].epochs * share[name]), "candidates": candidates}
            for name, part in chosen.items()
        ]

    def _sampled(self, clicks: ClickLog) -> ClickLog:
        step = -(-len(clicks) // TRIAL_ROWS[self.effort])
        return (clicks.part(0, step) if step > 1 else clicks).rewritten(lambda rows: rows)

    def _member(self, name: str) -> ClickModel:
        # The steps of the tables are not those of an MLP on counts.
        names = SHARED_OPTIONS + (() if name == CROSSES else ("learning_rate", "regularization"))
        member = MEMBERS[name](**{each: getattr(self, each) for each in names})
        member._encoder, member._mean, member._scope, member._is_fitted = self._encoder, self._mean, f"{name}_", True
        return member

    def _record(self, name: str) -> None:
        member = self._members[name]
        self.history.append(Curve({"model": name, **member.history[-1].setting}, member.history[-1].loss))
        member._publish(member)

    def _update(self, examples: ClickLog, epochs: int | None) -> None:
        for name, member in self._drafted():
            member._encoder, member.history = self._encoder, list(self.history)
            if isinstance(member, Crosses):
                # Its MLP stays as it is: rows that come a second time would teach it to trust a count of 1.
                member.counts = member.counts.added(examples, self.fields)
            else:
                member._update(examples, epochs)
                self._record(name)
        self._build()

    def _drafted(self) -> list[tuple[str, ClickModel]]:
        self._members = {name: member._draft() for name, member in self._members.items()}
        return list(self._members.items())

    def _quantize(self, bits: int) -> bool:
        shrunk = [member._quantize(bits) for _, member in self._drafted()]
        self._bits = bits
        self._build()
        return any(shrunk)

    # Saving

    def state(self) -> State:
        """Return the features, each member's weight and setting, the counts of the crosses, and din's candidates."""
        members = [[name, self._weights[name], member.setting] for name, member in self._members.items()]
        crosses = self._members.get(CROSSES)
        counts = crosses.counts.state() if isinstance(crosses, Crosses) else {}
        own = {f"cross_{name}": each for name, each in counts.items()}
        own |= {"candidates": din.candidate_fields} if isinstance(din := self._members.get("din"), DIN) else {}
        return super().state() | {"members": members} | own

    def restore(self, state: State) -> None:
        """Take over what `state` returned."""
        super().restore(state)
        self._weights = {name: float(weight) for name, weight, _ in state["members"]}
        if not (
            self._weights and self._weights.keys() <= MEMBERS.keys() and math.isfinite(sum(self._weights.values()))
        ):
            raise ValueError("its members make no sense")
        self._members = {name: self._member(name) for name in self._weights}
        for name, _, setting in state["members"]:
            self._members[name].setting = dict(setting)
        if isinstance(crosses := self._members.get(CROSSES), Crosses):
            crosses.counts = CrossCounts(state["cross_pairs"], state["cross_keys"], state["cross_counts"])
        if isinstance(din := self._members.get("din"), DIN):
            din.adopt_candidates(state["candidates"])

    def _learnt(self) -> dict[str, storage.Savable]:
        members = self._members.items()
        return {f"{name}/{key}": each for name, member in members for key, each in member._learnt().items()}

    def _adopt(self, arrays: Mapping[str, np.ndarray]) -> None:
        for name, member in self._members.items():
            member._bits = self._bits
            member._adopt(storage.within(arrays, f"{name}/"))
        self._build()


def _report(kept: Sequence[tuple[str, float, float]], others: Sequence[str]) -> None:
    (first, weight, before), *later = kept
    log.info(f"Kept {counted(len(kept), 'model')}. {first}, with the weight {weight:.2f}, has log loss {before:.4f}.")
    for name, weight, loss in later:
        log.info(f"{name}, with the weight {weight:.2f}, lowers it by {before - loss:.4f} to {loss:.4f}.")
        before = loss
    if others:
        log.info(f"{listed(others)} {'adds' if len(others) == 1 else 'add'} too little to keep.")
