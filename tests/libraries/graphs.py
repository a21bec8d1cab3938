"""Programs on DGL."""

import dgl
import dgl.function as fn
import numpy as np
from dgl.nn import mxnet as layers
from mxnet import autograd, gluon, nd

from tests.libraries.common import Programs, differentiated, fill, ids, normal, trained

PROGRAMS = Programs()
NODES, EDGES = 6, 18
FEATURES, ON_EDGES, KINDS = normal(NODES, 4), normal(EDGES, 2), ids(3, EDGES).astype("int64")


def graph(dtype="int64"):
    ends = np.hstack([np.random.RandomState(0).randint(0, NODES, (2, EDGES - NODES)), [range(NODES)] * 2])
    return dgl.graph(tuple(nd.array(each, dtype=dtype) for each in ends))


def shop():
    bought = [0, 1, 2, 2], [1, 0, 1, 3]
    return dgl.heterograph({("user", "buys", "item"): bought, ("item", "sold", "user"): bought[::-1]})


def dense(units):
    return gluon.nn.Dense(units, flatten=False)


# A layer, and its inputs after the graph and the features.
LAYERS = {
    "gcn": lambda: [layers.GraphConv(4, 3, activation=nd.relu)],
    "gat": lambda: [layers.GATConv(4, 3, 2, residual=True)],
    "tag": lambda: [layers.TAGConv(4, 3)],
    "sgc": lambda: [layers.SGConv(4, 3, 2)],
    "agnn": lambda: [layers.AGNNConv()],
    "appnp": lambda: [layers.APPNPConv(2, 0.1)],
    "chebyshev": lambda: [layers.ChebConv(4, 3, 3), [2.0]],
    "edge": lambda: [layers.EdgeConv(4, 3, batch_norm=True)],
    "gin": lambda: [layers.GINConv(dense(3), "max", 0.1, True)],
    "gmm": lambda: [layers.GMMConv(4, 3, 2, 2), ON_EDGES],
    "gated": lambda: [layers.GatedGraphConv(4, 5, 2, 3), KINDS],
    "nn": lambda: [layers.NNConv(4, 3, dense(12), "mean"), ON_EDGES],
    "rgcn": lambda: [layers.RelGraphConv(4, 2, 3, "basis", 2), KINDS],
    "rgcn_blocks": lambda: [layers.RelGraphConv(4, 2, 3, "bdd", 2), KINDS],
    **{f"sage_{kind}": lambda kind=kind: [layers.SAGEConv(4, 3, kind)] for kind in ("mean", "gcn", "pool")},
}
READOUTS = {
    "sum": layers.SumPooling,
    "mean": layers.AvgPooling,
    "max": layers.MaxPooling,
    "sort": lambda: layers.SortPooling(2),
    "attention": lambda: layers.GlobalAttentionPooling(dense(1), dense(3)),
    "set2set": lambda: layers.Set2Set(4, 2, 1),
}


def with_gradients(net, run, *inputs):
    inputs = [x.copy() for x in inputs]
    for x in inputs:
        x.attach_grad()
    fill(net, lambda: run(*inputs))
    return differentiated(net, lambda: run(*inputs)), [x.grad for x in inputs]


@PROGRAMS.each(LAYERS)
def layer(folder, make):
    net, *others = make()
    return with_gradients(net, lambda x: net(graph(), x, *others), FEATURES)


@PROGRAMS.each(READOUTS)
def readout(folder, make):
    net, batch = make(), dgl.batch([graph(), dgl.graph(([0, 1], [1, 2]))])
    return with_gradients(net, lambda x: net(batch, x), normal(NODES + 3, 4))


@PROGRAMS.add
def dense_layers(folder):
    nets = layers.DenseGraphConv(4, 3), layers.DenseSAGEConv(4, 3), layers.DenseChebConv(4, 3, 2)
    matrix = dgl.to_simple(graph()).adjacency_matrix(transpose=True).tostype("default")
    return [
        with_gradients(net, lambda x, net=net, more=more: net(matrix, x, *more), FEATURES)
        for net, more in zip(nets, [(), (), (2.0,)])
    ]


@PROGRAMS.each({name: name for name in ("int32", "int64")})
def messages(folder, dtype):
    def run(x, weights):
        g = graph(dtype)
        g.ndata["x"], g.edata["w"] = x, layers.edge_softmax(g, weights)
        for name in "sum", "mean", "max", "min":
            g.update_all(fn.u_mul_e("x", "w", "m"), getattr(fn, name)("m", name))
        g.update_all(lambda e: {"m": e.src["x"] - e.dst["x"]}, lambda n: {"own": (n.mailbox["m"] ** 2).sum(1)})
        g.apply_edges(fn.u_dot_v("x", "x", "score"))
        g.pull([1, 3], fn.copy_u("x", "m"), fn.sum("m", "pulled"))
        return [g.ndata[key] for key in sorted(g.ndata)], g.edata["score"]

    return with_gradients(gluon.Block(), run, FEATURES, ON_EDGES[:, :1])


@PROGRAMS.add
def recommending(folder):
    net = layers.HeteroGraphConv({name: layers.SAGEConv(4, 4) for name in ("buys", "sold")}, "mean")
    g = shop()

    def loss():
        g.ndata["h"] = net(g, {"user": normal(3, 4), "item": normal(4, 4, seed=1)})
        g.apply_edges(fn.u_dot_v("h", "h", "score"), etype="buys")
        return (g.edges["buys"].data["score"] - 1) ** 2

    fill(net, loss)
    return trained(net, loss, "adam", learning_rate=0.05)


@PROGRAMS.add
def structure(folder):
    g = graph()
    g.ndata["x"], g.edata["w"] = FEATURES, ON_EDGES
    dgl.save_graphs(f"{folder}/graphs", [g], {"label": nd.array([3])})
    (loaded,), labels = dgl.load_graphs(f"{folder}/graphs")
    block = dgl.to_block(dgl.sampling.sample_neighbors(g, [0, 2], -1), [0, 2])
    parts = [loaded, g.subgraph([1, 3, 4]), dgl.remove_self_loop(g), dgl.reverse(g), *dgl.unbatch(dgl.batch([g, g]))]
    found = [(x.edges(), x.in_degrees(), dict(x.ndata), dict(x.edata)) for x in parts]
    others = dgl.to_homogeneous(shop()), dgl.khop_graph(g, 2), dgl.to_simple(g)
    ranked = dgl.topk_nodes(g, "x", 2, sortby=0), dgl.softmax_nodes(g, "x"), dgl.broadcast_nodes(g, normal(1, 2))
    chosen = g.filter_nodes(lambda nodes: nodes.data["x"][:, 0] > 0)
    found.append(block.in_degrees())
    return found, labels, [x.edges() for x in others], ranked, chosen, g.inc("both"), dgl.bfs_nodes_generator(g, 0)


@PROGRAMS.add
def features_are_written_in_place(folder):
    g, x = graph(), FEATURES.copy()
    x.attach_grad()
    with autograd.record():
        g.ndata["x"] = x * 2
        g.nodes[[1, 4]].data["x"] = x[:2]
        g.add_nodes(1)
        total = (g.ndata["x"] ** 2).sum()
    total.backward()
    return g.ndata["x"], x.grad
