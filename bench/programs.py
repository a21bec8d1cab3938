"""The workloads as plain MXNet programs, for which `mx` is mxcy or mxnet.

Each function is named after a problem's `model`, and returns `step(number)`. That does one unit of work to its end,
and returns a number on which all libraries have to agree.
"""

from bench.problems import BATCH_COUNT, EPSILON, LEARNING_RATE

ADAGRAD = {"learning_rate": LEARNING_RATE, "eps": EPSILON}


def _holding(layer, values):
    """Return `layer` with `values` as its weight. Copied in slices, so that setting up is not the peak of memory."""
    layer.initialize("zeros")
    weight = layer.weight.data()
    for first in range(0, len(values), 10_000):
        part = values[first : first + 10_000]
        weight[first : first + len(part)] = part
    return layer


def _mean(values):
    """A GPU takes the mean itself, as it does for PyTorch, so that one number is copied."""
    return values.mean().asscalar() if values.context.device_type == "gpu" else values.asnumpy().mean()


def _stack_of(mx, layers):
    stack = mx.gluon.nn.HybridSequential()
    stack.add(*layers)
    return stack


def _tower(mx, weights):
    def layer(units, inputs):
        return mx.gluon.nn.Dense(units, activation=None if units == 1 else "relu", in_units=inputs)

    return _stack_of(mx, [_holding(layer(*weight.shape), weight) for weight in weights])


def _train_with_gluon(mx, problem, loss, score, **towers):
    """`score(F, net, vectors, numbers)` gets one looked-up array for each table."""

    class Net(mx.gluon.HybridBlock):
        def hybrid_forward(self, F, *inputs):
            vectors = [table(ids) for table, ids in zip(self.tables, inputs)]
            return score(F, self, vectors, *inputs[len(vectors) :])

    net = Net()
    embeddings = (mx.gluon.nn.Embedding(rows, problem.dim, sparse_grad=True) for rows in problem.tables)
    net.tables = _stack_of(mx, [_holding(layer, problem.table(at)) for at, layer in enumerate(embeddings)])
    for name, weights in towers.items():
        setattr(net, name, _tower(mx, weights))
    net.hybridize(problem.hybridize, static_alloc=True, static_shape=True)
    loss.hybridize(problem.hybridize)
    groups = {"adagrad": net.collect_params()}
    if problem.row_wise:
        groups = {"groupadagrad": net.tables.collect_params(), "adagrad": net.collect_params("dense")}
    trainers = [mx.gluon.Trainer(each, name, dict(ADAGRAD), problem.kvstore) for name, each in groups.items()]

    batches = []
    for ids, numbers, labels in problem.id_batches():
        inputs = [mx.nd.array(each if problem.bag > 1 else each[:, 0], dtype="int32") for each in ids]
        batches.append((inputs + ([mx.nd.array(numbers)] if problem.numbers else []), mx.nd.array(labels)))

    def step(number):
        inputs, labels = batches[number % BATCH_COUNT]
        with mx.autograd.record():
            losses = loss(net(*inputs), labels)
        losses.backward()
        for trainer in trainers:
            trainer.step(batch_size=1)
        mx.nd.waitall()
        return _mean(losses)

    return step


def factorization(mx, problem):
    def score(F, net, vectors):
        return (vectors[0] * vectors[1]).sum(axis=1)

    return _train_with_gluon(mx, problem, mx.gluon.loss.L2Loss(), score)


def pooled_bags(mx, problem):
    def score(F, net, vectors):
        return net.upper(F.concat(*[bags.sum(axis=1) for bags in vectors], dim=1))

    return _train_with_gluon(mx, problem, mx.gluon.loss.SigmoidBCELoss(), score, upper=problem.towers()[1])


def dlrm(mx, problem):
    def score(F, net, vectors, numbers):
        summary = net.lower(numbers)
        everything = F.stack(summary, *vectors, axis=1)
        products = F.batch_dot(everything, everything, transpose_b=True)
        return net.upper(F.concat(summary, F.flatten(products), dim=1))

    lower, upper = problem.towers()
    return _train_with_gluon(mx, problem, mx.gluon.loss.SigmoidBCELoss(), score, lower=lower, upper=upper)


def next_item(mx, problem):
    """A causal transformer whose softmax is over its own table. MXNet lacks these layers."""
    nn, (items,), dim = mx.gluon.nn, problem.tables, problem.dim

    class Net(mx.gluon.HybridBlock):
        def hybrid_forward(self, F, history, following):
            return self.loss(self.layers(self.table(history)), following)

    net, layers = Net(), []
    net.table = _holding(nn.Embedding(items, dim), problem.table(0))
    net.loss = nn.LinearCrossEntropy(items, use_bias=False, in_units=dim, params=net.table.params)
    for number in range(problem.layers):
        layers.append(layer := nn.TransformerEncoderLayer(dim, problem.heads, dropout=0, causal=True))
        layer.initialize()
        for name, values in problem.transformer(number).items():
            getattr(layer if name in ("up", "down") else layer.attention, name).weight.set_data(mx.nd.array(values))
    net.layers = _stack_of(mx, layers)
    net.hybridize(static_alloc=True, static_shape=True)
    trainer = mx.gluon.Trainer(net.collect_params(), "adagrad", dict(ADAGRAD), problem.kvstore)
    batches = [[mx.nd.array(ids, dtype="int32") for ids in pair] for pair in problem.histories()]

    def step(number):
        with mx.autograd.record():
            losses = net(*batches[number % BATCH_COUNT])
        losses.backward()
        trainer.step(batch_size=1)
        mx.nd.waitall()
        return _mean(losses)

    return step


def _csr_batches(mx, problem):
    return [(mx.nd.sparse.array(problem.as_csr(*parts)), labels) for *parts, labels in problem.log_batches()]


def click_model(mx, problem):
    """Logistic regression through Module, which with a `dim` is a factorization machine."""
    sym, widths = mx.sym, {"linear": 1} | ({"factors": problem.dim} if problem.dim else {})
    rows = sym.var("rows", stype="csr")
    weights = {name: sym.var(name, shape=(problem.features, n), stype="row_sparse") for name, n in widths.items()}
    logit = sym.dot(rows, weights["linear"])
    if problem.dim:
        all_pairs = sym.dot(rows, weights["factors"]).square().sum(axis=1, keepdims=True)
        lengths = sym._internal._square_sum(weights["factors"], axis=1, keepdims=True)
        logit = logit + (all_pairs - sym.dot(rows.square(), lengths)) * 0.5

    module = mx.mod.Module(sym.LogisticRegressionOutput(logit, sym.var("clicked")), ["rows"], ["clicked"])
    module.bind([("rows", (problem.batch, problem.features))], [("clicked", (problem.batch, 1))])
    # From parts, since `tostype` drops a row that happens to be zero, and MXNet then refuses to update the weight.
    rows = mx.nd.arange(problem.features, dtype="int64")
    start = {
        n: mx.nd.sparse.row_sparse_array((problem.values(n, problem.features, w), rows), (problem.features, w))
        for n, w in widths.items()
    }
    module.init_params(arg_params=start)
    module.init_optimizer(None, "adagrad", ADAGRAD | {"rescale_grad": 1})
    batches = [mx.io.DataBatch([x], [mx.nd.array(y.reshape(-1, 1))]) for x, y in _csr_batches(mx, problem)]

    def step(number):
        module.forward(batches[number % BATCH_COUNT], is_train=True)
        module.backward()
        module.update()
        mx.nd.waitall()
        return _mean(module.get_outputs()[0])

    return step


def best_items(mx, problem):
    def best(F, users, items):
        return F.dot(users, items, transpose_b=True).topk(k=problem.k, ret_typ="value")

    block, tables = mx.gluon.nn.HybridLambda(best), [mx.nd.array(problem.table(at)) for at in range(2)]
    block.hybridize()
    return lambda number: block(*tables).asnumpy().mean()


def product(mx, problem):
    batches, table = _csr_batches(mx, problem), mx.nd.array(problem.values("table", problem.features, problem.dim))
    return lambda number: abs(mx.nd.dot(batches[number % BATCH_COUNT][0], table)[0].asnumpy()).sum()


def transposed_product(mx, problem):
    batches, grad = _csr_batches(mx, problem), mx.nd.array(problem.values("grad", problem.batch, problem.dim))
    return lambda number: len(mx.nd.dot(batches[number % BATCH_COUNT][0], grad, transpose_a=True).indices)


def read_libsvm(mx, problem):
    path = problem.write_libsvm()

    def step(number):
        clicks = 0
        for batch in mx.io.LibSVMIter(data_libsvm=path, data_shape=(problem.features,), batch_size=problem.batch):
            clicks += batch.label[0].asnumpy()[: problem.batch - batch.pad].sum()
        return clicks

    return step


def small_additions(mx, problem):
    term = mx.nd.array(problem.values("term", problem.length))

    def step(number):
        running = term
        for _ in range(problem.calls):
            running = running + term
        return abs(running.asnumpy()).sum()

    return step


def convnet(mx, problem):
    nn, layers = mx.gluon.nn, []
    for filters in problem.filters():
        convolution = nn.Conv2D(len(filters), 3, padding=1, use_bias=False, in_channels=filters.shape[1])
        layers += [_holding(convolution, filters), nn.BatchNorm(), nn.Activation("relu"), nn.MaxPool2D(2)]
        layers[-3].initialize()
    net = _stack_of(mx, [*layers, nn.GlobalAvgPool2D()])
    net.hybridize(static_alloc=True, static_shape=True)
    return net


def convolutions(mx, problem):
    net, images = convnet(mx, problem), mx.nd.array(problem.images())
    return lambda number: net(images).asnumpy().mean()


def recurrence(mx, problem):
    layer, sequence = mx.gluon.rnn.LSTM(problem.dim, input_size=problem.dim), mx.nd.array(problem.sequence())
    layer.initialize("zeros")
    for parameter, values in zip((layer.l0_i2h_weight, layer.l0_h2h_weight), problem.gates()):
        parameter.set_data(mx.nd.array(values))
    layer.hybridize()
    return lambda number: abs(layer(sequence)[problem.steps - 1].asnumpy()).mean()
