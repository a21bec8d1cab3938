"""Every optimizer's step, written once. `make generate` turns these into the C++ that CPUs and GPUs compile.

A rule takes the hyperparameters `h`, and a value of the gradient, of the weight and of each state. It returns the new
weight and states. What follows from `h` alone is computed once for each step, in double precision. A negative limit is
off, and `h.t` counts the steps from 1.
"""

import inspect
from collections.abc import Callable
from typing import Any

from mxcy.ops.terms import NOISE, NORM, RUNNING_SUM, Term, steps_to

Terms = tuple[Term, ...]
RULES: dict[str, "Rule"] = {}


class _Hyperparameters:
    """Has a term for any name that it is asked for."""

    def __getattr__(self, name: str) -> Term:
        return vars(self).setdefault(name, Term(""))


class Rule:
    """A traced step. The states that are named in `squares` hold squares, which float16 stores as roots."""

    def __init__(self, formula: Callable[..., Terms], squares: tuple[str, ...]) -> None:
        self.formula, self.name, self.number = formula, formula.__name__, len(RULES)
        self.inputs = {name: Term("") for name in list(inspect.signature(formula).parameters)[1:]}
        self.states = tuple(self.inputs)[2:]
        # A bit for the weight, and then one for each state.
        self.square_bits = sum(2 << self.states.index(name) for name in squares)
        self.results = formula(asked := _Hyperparameters(), *self.inputs.values())
        # In the order in which kernels take them.
        self.hyperparameters: dict[str, Term] = vars(asked)
        self.steps = steps_to(self.results, [*self.inputs.values(), *self.hyperparameters.values()])
        used = {term.primitive for term in self.steps}
        self.has_noise, self.has_norms, self.per_row = NOISE in used, NORM in used, RUNNING_SUM in used
        RULES[self.name] = self


def _rule(*squares: str) -> Callable[[Callable[..., Terms]], Rule]:
    return lambda formula: Rule(formula, squares)


def _clipped(h: Any, grad: Term) -> Term:
    return (grad * h.rescale_grad).clipped(h.clip_gradient)


def _decayed_and_clipped(h: Any, grad: Term, weight: Term) -> Term:
    return (grad * h.rescale_grad + h.wd * weight).clipped(h.clip_gradient)


def _descent(h: Any, grad: Term, weight: Term) -> Term:
    return h.lr * (_clipped(h, grad) + h.wd * weight)


def _average(old: Term, new: Term, kept: Any) -> Term:
    return kept * old + (1 - kept) * new


def _moments(h: Any, g: Term, mean: Term, var: Term) -> Terms:
    return _average(mean, g, h.beta1), _average(var, g * g, h.beta2)


def _with_momentum(h: Any, weight: Term, mom: Term, descent: Term) -> Terms:
    mom = h.momentum * mom - descent
    return weight + mom, mom


@_rule()
def sgd(h: Any, grad: Term, weight: Term) -> Terms:
    return (weight - _descent(h, grad, weight),)


@_rule()
def sgd_momentum(h: Any, grad: Term, weight: Term, mom: Term) -> Terms:
    return _with_momentum(h, weight, mom, _descent(h, grad, weight))


@_rule()
def nag(h: Any, grad: Term, weight: Term, mom: Term) -> Terms:
    # As in MXNet, the momentum that is kept has the decay of the new weight.
    moved = weight + h.momentum * h.momentum * mom - (1 + h.momentum) * _descent(h, grad, weight)
    return moved, h.momentum * mom - _descent(h, grad, moved)


@_rule()
def sign_sgd(h: Any, grad: Term, weight: Term) -> Terms:
    return ((1 - h.lr * h.wd) * weight - h.lr * grad.sign(),)


@_rule()
def signum(h: Any, grad: Term, weight: Term, mom: Term) -> Terms:
    mom = _average(mom, -(_clipped(h, grad) + h.wd * weight), h.momentum)
    return (1 - h.lr * h.wd_lh) * weight + h.lr * mom.sign(), mom


def _compensated(h: Any, grad: Term, weight: Term, previous: Term) -> Term:
    g = _clipped(h, grad)
    return h.lr * (g + h.wd * weight + h.lamda * g * g * (weight - previous))


@_rule()
def dcasgd(h: Any, grad: Term, weight: Term, previous: Term) -> Terms:
    return weight - _compensated(h, grad, weight, previous), weight


@_rule()
def dcasgd_momentum(h: Any, grad: Term, weight: Term, mom: Term, previous: Term) -> Terms:
    return *_with_momentum(h, weight, mom, _compensated(h, grad, weight, previous)), weight


@_rule()
def sgld(h: Any, grad: Term, weight: Term) -> Terms:
    return (weight - _descent(h, grad, weight) * 0.5 + h.lr.sqrt() * Term(NOISE),)


@_rule("history")
def adagrad(h: Any, grad: Term, weight: Term, history: Term) -> Terms:
    # Epsilon sits under the root, as in MXNet; PyTorch adds it outside.
    g = _clipped(h, grad)
    history = history + g * g
    return weight - h.lr * (g / (history + h.epsilon).sqrt() + h.wd * weight), history


@_rule("history")
def group_adagrad(h: Any, grad: Term, weight: Term, history: Term) -> Terms:
    g = _clipped(h, grad)
    history = history.plus_mean_square_of_row(g)
    return weight - (h.lr / (history + h.epsilon).sqrt() * g + h.lr * h.wd * weight), history


@_rule("grads", "deltas")
def adadelta(h: Any, grad: Term, weight: Term, grads: Term, deltas: Term) -> Terms:
    g = _clipped(h, grad)
    grads = _average(grads, g * g, h.rho)
    delta = ((deltas + h.epsilon) / (grads + h.epsilon)).sqrt() * g
    return weight - (delta + h.wd * weight), grads, _average(deltas, delta * delta, h.rho)


@_rule("n")
def rmsprop(h: Any, grad: Term, weight: Term, n: Term) -> Terms:
    g = _decayed_and_clipped(h, grad, weight)
    n = _average(n, g * g, h.gamma1)
    return (weight - h.lr * g / (n + h.epsilon).sqrt()).clipped(h.clip_weights), n


@_rule("n")
def centered_rmsprop(h: Any, grad: Term, weight: Term, n: Term, mean: Term, delta: Term) -> Terms:
    g = _decayed_and_clipped(h, grad, weight)
    n, mean = _average(n, g * g, h.gamma1), _average(mean, g, h.gamma1)
    # Rounding can take the variance below zero.
    delta = h.gamma2 * delta - h.lr * g / ((n - mean * mean).at_least(0) + h.epsilon).sqrt()
    return (weight + delta).clipped(h.clip_weights), n, mean, delta


@_rule("n")
def ftrl(h: Any, grad: Term, weight: Term, z: Term, n: Term) -> Terms:
    g = _clipped(h, grad)
    new_n = n + g * g
    root = new_n.sqrt()
    z = z + g - (root - n.sqrt()) * weight / h.lr
    shrunk = z.at_least(-h.lamda1).at_most(h.lamda1) - z
    return shrunk.choose(shrunk / ((h.beta + root) / h.lr + h.wd), 0), z, new_n


@_rule("v")
def ftml(h: Any, grad: Term, weight: Term, d: Term, v: Term, z: Term) -> Terms:
    g = (grad * h.rescale_grad + h.wd * weight).clipped(h.clip_grad)
    v = _average(v, g * g, h.beta2)
    new_d = ((v / (1 - h.beta2**h.t)).sqrt() + h.epsilon) * ((1 - h.beta1**h.t) / h.lr)
    z = _average(z, g, h.beta1) - (new_d - h.beta1 * d) * weight
    return -z / new_d, new_d, v, z


@_rule("var")
def adam(h: Any, grad: Term, weight: Term, mean: Term, var: Term) -> Terms:
    # The bias correction is part of the rate.
    mean, var = _moments(h, _decayed_and_clipped(h, grad, weight), mean, var)
    return weight - h.lr * mean / (var.sqrt() + h.epsilon), mean, var


@_rule("var")
def adamw(h: Any, grad: Term, weight: Term, mean: Term, var: Term) -> Terms:
    # `eta` scales the whole step, and `lr` only Adam's part of it.
    mean, var = _moments(h, _clipped(h, grad), mean, var)
    return (1 - h.eta * h.wd) * weight - h.eta * h.lr * mean / (var.sqrt() + h.epsilon), mean, var


@_rule()
def adamax(h: Any, grad: Term, weight: Term, mean: Term, peak: Term) -> Terms:
    g = _decayed_and_clipped(h, grad, weight)
    mean, peak = _average(mean, g, h.beta1), abs(g).at_least(h.beta2 * peak)
    return weight - h.lr / (1 - h.beta1**h.t) * peak.choose(mean / peak, 0), mean, peak


@_rule("var")
def nadam(h: Any, grad: Term, weight: Term, mean: Term, var: Term) -> Terms:
    g = _decayed_and_clipped(h, grad, weight)
    mean, var = _moments(h, g, mean, var)
    ahead = h.grad_share * g + h.mean_share * mean
    return weight - h.lr * ahead / ((var / (1 - h.beta2**h.t)).sqrt() + h.epsilon), mean, var


def lamb_direction(h: Any, grad: Term, weight: Term, mean: Term, var: Term, t: Any) -> Terms:
    """An infinite `t` leaves out the bias correction."""
    mean, var = _moments(h, _clipped(h, grad), mean, var)
    return mean / (1 - h.beta1**t) / ((var / (1 - h.beta2**t)).sqrt() + h.epsilon) + h.wd * weight, mean, var


def lamb_step(h: Any, direction: Term, weight: Term, weight_norm: Term, direction_norm: Term) -> Term:
    bounded = weight_norm.at_least(h.lower_bound).clipped(h.upper_bound)
    return weight - h.lr * Term("and", bounded, direction_norm).choose(bounded / direction_norm, 1) * direction


@_rule("var")
def lamb(h: Any, grad: Term, weight: Term, mean: Term, var: Term) -> Terms:
    direction, mean, var = lamb_direction(h, grad, weight, mean, var, h.t)
    return lamb_step(h, direction, weight, weight.norm(), direction.norm()), mean, var


def trust_ratio(h: Any, weight_norm: Term, grad_norm: Term, wd: Term) -> Term:
    """Return what LARS multiplies a weight's rate by."""
    ratio = h.eta * weight_norm / (grad_norm + wd * weight_norm + h.eps)
    return ((weight_norm > 0) * (grad_norm > 0)).choose(ratio, 1)


def _lars_descent(h: Any, grad: Term, weight: Term) -> Term:
    return trust_ratio(h, weight.norm(), grad.norm() * abs(h.rescale_grad), h.wd) * _descent(h, grad, weight)


@_rule()
def lars(h: Any, grad: Term, weight: Term) -> Terms:
    return (weight - _lars_descent(h, grad, weight),)


@_rule()
def lars_momentum(h: Any, grad: Term, weight: Term, mom: Term) -> Terms:
    return _with_momentum(h, weight, mom, _lars_descent(h, grad, weight))


def _large_batch_descent(h: Any, grad: Term, weight: Term) -> Term:
    g, w = grad.norm(), weight.norm()
    return (w * w / (g * g + h.wd * w * w + 1e-18)).sqrt().at_least(0.01).at_most(100) * _descent(h, grad, weight)


@_rule()
def large_batch(h: Any, grad: Term, weight: Term) -> Terms:
    return (weight - _large_batch_descent(h, grad, weight),)


@_rule()
def large_batch_momentum(h: Any, grad: Term, weight: Term, mom: Term) -> Terms:
    return _with_momentum(h, weight, mom, _large_batch_descent(h, grad, weight))
