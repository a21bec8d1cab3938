"""A training step of SASRec, with a softmax over all items, for `bench.gpu`. Each library draws its own weights."""

import numpy as np

from bench.problems import scaled

DIM, HEADS, LAYERS, DROPOUT = 64, 2, 2, 0.2


def sizes(scale):
    """Return the items, the sequences in a batch, and their length."""
    return scaled(50_000, scale), max(2, int(128 * scale)), max(4, int(200 * scale))


def sequences(scale):
    items, batch, length = sizes(scale)
    return (items ** np.random.default_rng(0).random((batch, length + 1))).astype(np.int64) - 1


def with_mxcy(mx, scale):
    (items, batch, length), nn = sizes(scale), mx.gluon.nn

    class Network(mx.gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.items, self.layers = nn.Embedding(items, DIM), nn.HybridSequential()
            self.positions = self.params.get("positions", shape=(1, length, DIM))
            self.layers.add(
                *(nn.TransformerEncoderLayer(DIM, HEADS, dropout=DROPOUT, causal=True) for _ in range(LAYERS))
            )
            self.loss = nn.LinearCrossEntropy(items, False, in_units=DIM, params=self.items.params)

        def hybrid_forward(self, F, history, following, positions):
            return self.loss(self.layers(F.broadcast_add(self.items(history), positions)), following)

    net, rows = Network(), sequences(scale)
    net.initialize(mx.init.Normal(0.02))
    net.hybridize(static_alloc=True)
    trainer = mx.gluon.Trainer(net.collect_params(), "adam")
    history, following = (mx.nd.array(part, dtype="int64") for part in (rows[:, :-1], rows[:, 1:]))

    def step(number):
        with mx.autograd.record():
            loss = net(history, following)
        loss.backward()
        trainer.step(batch * length)

    return step


def with_torch(torch, scale, device="cuda"):
    (items, _, length), nn = sizes(scale), torch.nn
    with torch.device(device):
        table, positions = (nn.Parameter(0.02 * torch.randn(rows, DIM)) for rows in (items, length))
        options = {"dropout": DROPOUT, "batch_first": True, "norm_first": True}
        layers = nn.ModuleList(nn.TransformerEncoderLayer(DIM, HEADS, 4 * DIM, **options) for _ in range(LAYERS))
        mask, rows = nn.Transformer.generate_square_subsequent_mask(length), torch.tensor(sequences(scale))
    optimizer = torch.optim.Adam([table, positions, *layers.parameters()], fused=True)
    history, following = rows[:, :-1].contiguous(), rows[:, 1:].flatten()

    def step(number):
        hidden = nn.functional.embedding(history, table) + positions
        for layer in layers:
            hidden = layer(hidden, mask, is_causal=True)
        optimizer.zero_grad()
        nn.functional.cross_entropy(hidden.flatten(0, 1) @ table.T, following).backward()
        optimizer.step()

    return step
