"""What the programs share. They say `import mxnet`, and run on MXNet and through `mxcy.run` alike."""

import functools
import importlib
import json
import os
import random
import socket
import sys
import warnings
from pathlib import Path

import mxnet as mx
import numpy as np

from tests.comparison.observing import summary

LIBRARIES = "nlp", "cv", "ts", "graphs"
os.environ |= {"DGLBACKEND": "mxnet", "MPLBACKEND": "agg"}


@sys.addaudithook
def refuse_the_network(event, arguments):
    """Some of the libraries' models fetch weights even when they are told not to."""
    if event == "socket.getaddrinfo" or (event == "socket.connect" and arguments[0].family != socket.AF_UNIX):
        raise PermissionError("These programs need no network.")


class Programs(dict):
    """Functions by name. Each gets an empty folder, and returns what is to be compared."""

    def add(self, function):
        self[function.__name__] = function
        return function

    def each(self, table):
        """Add a function once for each row of `table`, which it gets after the folder."""

        def add(function):
            for name, row in table.items():
                self[f"{function.__name__}_{name}"] = functools.partial(lambda row, folder: function(folder, row), row)
            return function

        return add


def programs_on(library):
    return importlib.import_module(f"tests.libraries.{library}").PROGRAMS


def recording_of(library):
    return Path(__file__).parent / "from_mxnet" / f"{library}.json"


def results(program, folder):
    random.seed(1)
    np.random.seed(1)
    mx.random.seed(1)
    with warnings.catch_warnings(), mx.name.NameManager():
        warnings.simplefilter("ignore")
        return json.loads(json.dumps(summary(program(folder))))


def normal(*shape, seed=0):
    return mx.nd.array(np.random.RandomState(seed).standard_normal(shape))


def ids(count, *shape, seed=0):
    return mx.nd.array(np.random.RandomState(seed).randint(0, count, shape))


def flat(values):
    if isinstance(values, list | tuple):
        return [x for each in values for x in flat(each)]
    return [] if values is None else [values]


def learnt(net):
    return [each for each in net.collect_params().values() if each.grad_req != "null"]


def whole(parameter):
    return parameter._reduce()


def fill(net, run):
    """Give the network the same weights on either library. `run` decides their shapes."""
    net.initialize()
    run()
    for seed, parameter in enumerate(learnt(net)):
        shape = parameter.shape
        values = normal(*shape, seed=seed) / np.sqrt(np.prod(shape[1:]) if len(shape) > 1 else 100)
        values = values + parameter.name.endswith("gamma")
        parameter.set_data(values.astype(parameter.dtype).tostype(parameter._stype))
    for name, parameter in net.collect_params(".*(running|moving)_(mean|var)$").items():
        parameter.set_data(mx.nd.full(parameter.shape, name.endswith("var")))


def joined(arrays):
    return np.concatenate([[], *(x.asnumpy().ravel() for x in arrays)])


def differentiated(net, run, training=True):
    """Return the outputs of `run`, and all gradients of an uneven sum of them as one vector."""
    for parameter in learnt(net):
        parameter.zero_grad()
    with mx.autograd.record(training):
        outputs = flat(run())
        total = sum((x.astype("float32") * normal(*x.shape)).mean() for x in outputs)
    total.backward(train_mode=training)
    return [x.copy() for x in outputs], joined(each.grad() for each in learnt(net))


def both_ways(net, run, training=True):
    """`differentiated`, eagerly and hybridized."""
    fill(net, run)
    eager = differentiated(net, run, training)
    net.hybridize()
    return eager, differentiated(net, run, training)


def trained(net, loss, optimizer="sgd", steps=3, **settings):
    """Return the loss before each step, and the change of the weights."""
    trainer, losses = mx.gluon.Trainer(net.collect_params(), optimizer, settings), []
    before = joined(map(whole, learnt(net)))
    for _ in range(steps):
        with mx.autograd.record():
            value = loss().mean()
        value.backward()
        trainer.step(1, ignore_stale_grad=True)
        losses.append(float(value.asscalar()))
    return losses, joined(map(whole, learnt(net))) - before
