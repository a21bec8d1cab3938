"""The workloads of `programs` in PyTorch, with its own embedding tables or with FBGEMM's."""

import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits

from bench.problems import BATCH_COUNT, EPSILON, LEARNING_RATE

torch.sparse.check_sparse_tensor_invariants.disable()
# On the default device, which on the CPU means on the same memory.
from_numpy = torch.as_tensor


def _bag_sums(values):
    return nn.EmbeddingBag.from_pretrained(from_numpy(values), freeze=False, mode="sum", sparse=True)


class TorchTables(nn.ModuleList):
    """Gives the sum of each bag, as [row, table, dim], for what `prepare` made of a batch's ids."""

    def __init__(self, problem):
        super().__init__(_bag_sums(problem.table(at)) for at in range(len(problem.tables)))

    def prepare(self, ids):
        return from_numpy(ids).unbind()

    def forward(self, *ids):
        return torch.stack([table(bags) for table, bags in zip(self, ids)], dim=1)


class FbgemmTables:
    """The same in FBGEMM's batched tables, which update themselves during the backward pass."""

    def __init__(self, problem):
        from fbgemm_gpu import split_table_batched_embeddings_ops_training as batched

        on_host = batched.EmbeddingLocation.HOST, batched.ComputeDevice.CPU
        self.shape = problem.batch, len(problem.tables), problem.dim
        self.tables = batched.SplitTableBatchedEmbeddingBagsCodegen(
            [(rows, problem.dim, *on_host) for rows in problem.tables],
            optimizer=batched.OptimType.EXACT_ROWWISE_ADAGRAD if problem.row_wise else batched.OptimType.EXACT_ADAGRAD,
            learning_rate=LEARNING_RATE,
            eps=0.0,
        )
        for at, weight in enumerate(self.tables.split_embedding_weights()):
            weight.copy_(from_numpy(problem.table(at)))
            self.tables.split_optimizer_states()[at][0].fill_(EPSILON)

    def parameters(self):
        return []

    def prepare(self, ids):
        return from_numpy(ids).flatten(), torch.arange(ids[..., 0].size + 1) * ids.shape[-1]

    def __call__(self, ids, offsets):
        return self.tables(ids, offsets).view(self.shape)


def _tower(weights):
    layers = []
    for weight in weights:
        linear = nn.Linear(weight.shape[1], weight.shape[0])
        linear.load_state_dict({"weight": from_numpy(weight), "bias": torch.zeros(len(weight))})
        layers += [linear] if len(weight) == 1 else [linear, nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)


def _train(modules, batches, evaluate):
    """`evaluate(*batch)` returns the summed loss, and the number for `step` to return."""
    parameters = [parameter for module in modules for parameter in module.parameters()]
    # Sums that start at epsilon put it under the root, where MXNet has it.
    settings = {"lr": LEARNING_RATE, "initial_accumulator_value": EPSILON, "eps": 0.0}
    # The step counters go to the default device, and on a GPU each step would wait to read them.
    with torch.device("cpu"):
        optimizers = [torch.optim.Adagrad(parameters, **settings)] if parameters else []

    def step(number):
        loss, shown = evaluate(*batches[number % BATCH_COUNT])
        loss.backward()
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad(set_to_none=True)
        return shown.item()

    return step


def _train_on_ids(peer, problem, loss_of, *towers):
    tables = (FbgemmTables if peer == "fbgemm" else TorchTables)(problem)
    batches = [(tables.prepare(ids), *map(from_numpy, rest)) for ids, *rest in problem.id_batches()]

    def evaluate(ids, numbers, labels):
        loss = loss_of(tables(*ids), numbers, labels)
        return loss, loss.detach() / problem.batch

    return _train([tables, *towers], batches, evaluate)


def _click_loss(logits, labels):
    return binary_cross_entropy_with_logits(logits.flatten(), labels, reduction="sum")


def factorization(peer, problem):
    def loss_of(vectors, numbers, labels):
        return (torch.mul(*vectors.unbind(dim=1)).sum(dim=1) - labels).square().sum() / 2

    return _train_on_ids(peer, problem, loss_of)


def pooled_bags(peer, problem):
    upper = _tower(problem.towers()[1])
    return _train_on_ids(peer, problem, lambda sums, _, labels: _click_loss(upper(sums.flatten(1)), labels), upper)


def dlrm(peer, problem):
    lower, upper = map(_tower, problem.towers())

    def loss_of(vectors, numbers, labels):
        summary = lower(numbers)
        everything = torch.cat([summary.unsqueeze(1), vectors], dim=1)
        products = everything @ everything.transpose(1, 2)
        return _click_loss(upper(torch.cat([summary, products.flatten(1)], dim=1)), labels)

    return _train_on_ids(peer, problem, loss_of, lower, upper)


def _transformer_layer(problem, number):
    weights = {name: from_numpy(values) for name, values in problem.transformer(number).items()}
    layer = nn.TransformerEncoderLayer(
        problem.dim, problem.heads, 4 * problem.dim, 0, batch_first=True, norm_first=True
    )
    layer.self_attn.in_proj_weight.data = torch.cat([weights[name] for name in ("query", "key", "value")])
    for linear, name in ((layer.self_attn.out_proj, "out"), (layer.linear1, "up"), (layer.linear2, "down")):
        linear.load_state_dict({"weight": weights[name], "bias": torch.zeros(len(weights[name]))})
    return layer


def next_item(peer, problem):
    table = nn.Embedding.from_pretrained(from_numpy(problem.table(0)), freeze=False)
    layers = [_transformer_layer(problem, number) for number in range(problem.layers)]
    future = nn.Transformer.generate_square_subsequent_mask(problem.bag - 1)

    @torch.compile
    def evaluate(history, following):
        x = table(history)
        for layer in layers:
            x = layer(x, future, is_causal=True)
        loss = nn.functional.cross_entropy(x.flatten(0, 1) @ table.weight.T, following.flatten(), reduction="sum")
        return loss, loss.detach() / following.numel()

    return _train([table, *layers], [tuple(map(from_numpy, pair)) for pair in problem.histories()], evaluate)


def _log_batches(problem):
    return [tuple(map(from_numpy, batch)) for batch in problem.log_batches()]


def click_model(peer, problem):
    layers = [_bag_sums(problem.values("linear", problem.features, 1))]
    if problem.dim:
        factors = from_numpy(problem.values("factors", problem.features, problem.dim))
        layers.append(nn.Embedding.from_pretrained(factors, freeze=False, sparse=True))

    def evaluate(columns, values, labels):
        logits = layers[0](columns, per_sample_weights=values).flatten()
        if problem.dim:
            vectors = layers[1](columns) * values.unsqueeze(2)
            logits = logits + (vectors.sum(dim=1).square().sum(dim=1) - vectors.square().sum(dim=(1, 2))) / 2
        return _click_loss(logits, labels), logits.detach().sigmoid().mean()

    return _train(layers, _log_batches(problem), evaluate)


def best_items(peer, problem):
    users, items = (from_numpy(problem.table(at)) for at in range(2))

    def step(number):
        # A few users at a time, which is quicker than going through the whole matrix of scores twice.
        best = [torch.topk(nn.functional.linear(few, items), problem.k).values for few in users.split(64)]
        return torch.cat(best).mean().item()

    return step


def product(peer, problem):
    batches, table = _log_batches(problem), _bag_sums(problem.values("table", problem.features, problem.dim))
    table.requires_grad_(False)

    def step(number):
        columns, values, _ = batches[number % BATCH_COUNT]
        return table(columns, per_sample_weights=values)[0].abs().sum().item()

    return step


def small_additions(peer, problem):
    term = from_numpy(problem.values("term", problem.length))

    def step(number):
        running = term
        for _ in range(problem.calls):
            running = running + term
        return running.abs().sum().item()

    return step


def convolutions(peer, problem):
    layers = []
    for filters in map(from_numpy, problem.filters()):
        layers += [nn.Conv2d(filters.shape[1], len(filters), 3, padding=1, bias=False), nn.BatchNorm2d(len(filters))]
        layers[-2].weight.data = filters
        layers += [nn.ReLU(inplace=True), nn.MaxPool2d(2)]
    net = nn.Sequential(*layers).eval().requires_grad_(False).to(memory_format=torch.channels_last)
    images = from_numpy(problem.images())
    return lambda number: net(images).mean().item()


def recurrence(peer, problem):
    layer, sequence = nn.LSTM(problem.dim, problem.dim, bias=False), from_numpy(problem.sequence())
    layer.weight_ih_l0.data, layer.weight_hh_l0.data = map(from_numpy, problem.gates())
    return torch.inference_mode()(lambda number: layer(sequence)[0][-1].abs().mean().item())
