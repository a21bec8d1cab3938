"""Programs on GluonNLP."""

import gluonnlp as nlp
import mxnet as mx
import numpy as np
from gluonnlp import model
from gluonnlp.model import transformer, translation
from mxnet import autograd, gluon, nd

from tests.libraries.common import Programs, both_ways, differentiated, fill, ids, learnt, normal, trained

PROGRAMS = Programs()
WORDS, WIDTH = 20, 8
TOKENS, LENGTHS, STATES = ids(WORDS, 3, 5), nd.array([5, 2, 4]), normal(3, 5, WIDTH)
VOCABULARY = nlp.Vocab(nlp.data.count_tokens("abcdefghijklmnop"))
SIZES = {"num_layers": 2, "units": WIDTH, "hidden_size": 12, "num_heads": 2, "dropout": 0.0}
CROSS_ENTROPY = gluon.loss.SoftmaxCELoss()


def bert(**settings):
    return model.BERTModel(model.BERTEncoder(**SIZES), WORDS, 2, WIDTH, WIDTH, **settings)


def translator():
    parts = transformer.get_transformer_encoder_decoder(**SIZES, max_src_length=9, max_tgt_length=12)
    return translation.NMTModel(VOCABULARY, VOCABULARY, *parts, WIDTH, share_embed=True, tie_weights=True)


MASK = nd.array(np.tril(np.ones((3, 5, 5))))
SAMPLED = ids(WORDS, 6), normal(6).abs(), normal(3, seed=1).abs()
ELMO = {"output_size": 4, "filters": [[1, 4], [2, 4]], "char_embed_size": 3, "num_highway": 1}
ELMO |= {"conv_layer_activation": "relu", "max_chars_per_token": 4, "char_vocab_size": WORDS}
# A block and its inputs.
BLOCKS = {
    "dot_attention": lambda: (model.DotProductAttentionCell(4, normalized=True), STATES, STATES, STATES, MASK),
    "mlp_attention": lambda: (model.MLPAttentionCell(4, normalized=True), STATES, STATES, STATES, MASK),
    "heads": lambda: (model.MultiHeadAttentionCell(model.DotProductAttentionCell(), 4, 4, 6, 2), STATES, STATES),
    "highway": lambda: (model.Highway(WIDTH, 2), STATES),
    "convolutional": lambda: (model.ConvolutionalEncoder(WIDTH, (2, 3), (1, 2)), STATES),
    "gelu": lambda: (model.PositionwiseFFN(units=WIDTH, hidden_size=6, activation="approx_gelu"), STATES),
    "transformer": lambda: (model.TransformerEncoder(**SIZES, output_attention=True), STATES, None, LENGTHS),
    "bert": lambda: (bert(), TOKENS, ids(2, 3, 5), LENGTHS, ids(2, 3, 2)),
    "roberta": lambda: (
        model.RoBERTaClassifier(model.RoBERTaModel(model.BERTEncoder(**SIZES), WORDS, WIDTH, WIDTH, use_decoder=False)),
        *(TOKENS, LENGTHS),
    ),
    "distilbert": lambda: (model.DistilBERTModel(model.BERTEncoder(**SIZES), WORDS, WIDTH, WIDTH), TOKENS, LENGTHS),
    "translator": lambda: (translator(), TOKENS, TOKENS[:, :4], LENGTHS, LENGTHS - 1),
    "standard_rnn": lambda: (model.train.StandardRNN("lstm", WORDS, 6, 6, 2, 0, True), TOKENS),
    "awd_rnn": lambda: (model.train.AWDRNN("lstm", WORDS, 6, 7, 2, True, 0, 0, 0, 0, 0), TOKENS),
    "gru_model": lambda: (model.StandardRNN("gru", WORDS, 6, 5, 1, 0, False), TOKENS),
    "importance_sampling": lambda: (model.ISDense(WORDS, 6, WIDTH), STATES[:, 0], SAMPLED, TOKENS[:, 0]),
    "noise_contrast": lambda: (model.NCEDense(WORDS, 6, WIDTH), STATES[:, 0], SAMPLED, TOKENS[:, 0]),
    "elmo_characters": lambda: (model.ELMoCharacterEncoder(**ELMO), ids(WORDS, 2, 3, 4)),
    "clipped_cell": lambda: (
        model.LSTMPCellWithClip(5, 3, cell_clip=0.2, projection_clip=0.1),
        *(STATES[:, 0], [normal(3, 3), normal(3, 5)]),
    ),
}


@PROGRAMS.each(BLOCKS)
def block(folder, make):
    net, *inputs = make()
    return both_ways(net, lambda: net(*inputs))


@PROGRAMS.add
def elmo(folder):
    sizes = {"input_size": 4, "hidden_size": 6, "proj_size": 4, "num_layers": 2, "cell_clip": 1, "proj_clip": 1}
    net = model.ELMoBiLM("lstmpc", **ELMO, **sizes)
    mask = nd.array([[1, 1, 1], [1, 1, 0]])

    def run():
        return net(ids(WORDS, 2, 3, 4), net.begin_state(nd.zeros, batch_size=2), mask)

    fill(net, run)
    return differentiated(net, run)


@PROGRAMS.each({name: name for name in ("bertadam", "adam", "lamb")})
def fine_tuning(folder, optimizer):
    net = model.BERTClassifier(bert(use_decoder=False, use_classifier=False))

    def loss():
        return CROSS_ENTROPY(net(TOKENS, ids(2, 3, 5), LENGTHS), nd.array([0, 1, 1]))

    fill(net, loss)
    net.hybridize(static_alloc=True)
    for parameter in net.collect_params(".*beta|.*gamma|.*bias").values():
        parameter.wd_mult = 0
    losses, _ = trained(net, loss, optimizer, learning_rate=0.01, wd=0.1, epsilon=1e-3)
    net.export(f"{folder}/bert")
    loaded = gluon.SymbolBlock.imports(
        f"{folder}/bert-symbol.json", ["data0", "data1", "data2"], f"{folder}/bert-0000.params"
    )
    return losses, loaded(TOKENS, ids(2, 3, 5), LENGTHS)


@PROGRAMS.add
def accumulated_and_clipped_gradients(folder):
    net = model.train.StandardRNN("lstm", WORDS, 6, 6, 1, 0)
    fill(net, lambda: net(TOKENS))
    net.collect_params().setattr("grad_req", "add")
    trainer = gluon.Trainer(net.collect_params(), "bertadam", {"learning_rate": 0.1}, update_on_kvstore=False)
    penalty = nlp.loss.TemporalActivationRegularizationLoss(2)
    for _ in range(2):
        with autograd.record():
            scores, _, states, _ = net(TOKENS)
            loss = CROSS_ENTROPY(scores, TOKENS).sum() + penalty(*states)
        loss.backward()
    trainer.allreduce_grads()
    norm = nlp.utils.clip_grad_global_norm(learnt(net), 0.1)
    trainer.update(2)
    trainer.save_states(f"{folder}/states")
    trainer.load_states(f"{folder}/states")
    trainer.update(2, ignore_stale_grad=True)
    return norm, net(TOKENS)[0]


@PROGRAMS.add
def sampled_language_model(folder):
    net = model.train.BigRNN(WORDS, 6, 7, 1, 6, 6, sparse_weight=True)
    net.initialize()
    trainer = gluon.Trainer(net.collect_params(), "adagrad", {"learning_rate": 0.1})
    losses, sampled = [], (*SAMPLED[:2], normal(3, 5).abs())

    def loss():
        scores, _, labels = net(TOKENS, TOKENS, net.begin_state(batch_size=5, func=nd.zeros), sampled)
        return CROSS_ENTROPY(scores, labels)

    fill(net, loss)
    for _ in range(3):
        with autograd.record():
            losses.append(loss())
        losses[-1].backward()
        trainer.step(1)
    return losses


@PROGRAMS.add
def weight_dropout(folder):
    """The dropped weights are random, so this tells only where the passes differ."""
    net = model.train.AWDRNN("lstm", WORDS, 6, 7, 2, True, 0, 0.5, 0, 0, 0.2)
    fill(net, lambda: net(TOKENS))
    found = []
    for active in False, True:
        net.hybridize(active)
        first, second = (differentiated(net, lambda: net(TOKENS)[0]) for _ in range(2))
        found += [net(TOKENS)[0], np.allclose(first[1], second[1]), bool(np.isfinite(first[1]).all())]
    net.save_parameters(f"{folder}/awd")
    served = model.AWDRNN("lstm", WORDS, 6, 7, 2, True, 0, 0.5, 0, 0, 0.2)
    served.load_parameters(f"{folder}/awd")
    return found, served(TOKENS)[0]


@PROGRAMS.add
def neural_cache(folder):
    net = model.train.CacheCell(model.StandardRNN("lstm", WORDS, 6, 6, 1, 0, False), WORDS, 2, 0.5, 0.3)
    words = ids(WORDS, 6, 1)
    fill(net, lambda: net(words, words, None, None))
    return net(words, words, None, None)


class Decoder(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.embed, self.cell, self.out = gluon.nn.Embedding(WORDS, 6), gluon.rnn.GRUCell(6), gluon.nn.Dense(WORDS)

    def hybrid_forward(self, F, words, states):
        output, states = self.cell(self.embed(words), states)
        return F.log_softmax(self.out(output) * 8), states


@PROGRAMS.add
def beam_search(folder):
    decoder, start = Decoder(), (nd.array([1, 5], dtype="int32"), [normal(2, 6)])
    fill(decoder, lambda: decoder(*start))
    found = [model.BeamSearchSampler(3, decoder, 2, model.BeamSearchScorer(0.6), 6)(*start)]
    compiled = model.HybridBeamSearchSampler(2, 3, decoder, 2, model.BeamSearchScorer(0.6), 6, WORDS)
    found.append(compiled(*start))
    compiled.hybridize(mx.__name__ == "mxcy")  # MXNet fails to infer its types.
    return found, compiled(*start), model.SequenceSampler(2, decoder, 2, 6, top_k=1)(*start)


@PROGRAMS.add
def translating(folder):
    net, smoothing = translator(), nlp.loss.LabelSmoothing(units=WORDS)
    masked = nlp.loss.MaskedSoftmaxCELoss(sparse_label=False)

    def loss():
        return masked(net(TOKENS, TOKENS, LENGTHS, LENGTHS)[0], smoothing(TOKENS), LENGTHS)

    fill(net, loss)
    net.hybridize()
    progress = trained(net, loss, learning_rate=0.1)

    def step(words, states):
        scores, states, _ = net.decode_step(words, states)
        return scores.log_softmax(), states

    states = net.decoder.init_state_from_encoder(net.encode(TOKENS, valid_length=LENGTHS)[0], LENGTHS)
    return progress, model.BeamSearchSampler(2, step, 3, max_length=4)(nd.full(3, 2), states)


@PROGRAMS.add
def skip_gram(folder):
    subwords = nlp.vocab.create_subword_function("NGramHashes", ngrams=[3], num_subwords=10)
    net = model.train.FasttextEmbeddingModel({word: at for at, word in enumerate(["cat", "dog"])}, subwords, 4)
    rows = (ids(3, 6, 12) == 0).tostype("csr")
    fill(net, lambda: net(rows))
    net.hybridize()
    progress = trained(net, lambda: (net(rows) - 1) ** 2, "groupadagrad", learning_rate=0.1)
    corpus = gluon.data.SimpleDataset([[1, 2, 3, 4], [5, 6, 7]])
    pairs = nlp.data.batchify.EmbeddingCenterContextBatchify(4, 1, False, False)(corpus)
    negatives = nlp.data.UnigramCandidateSampler(nd.array([0, 1]))
    negatives.initialize()
    return progress, net[["cat", "unseen"]], list(pairs), negatives(nd.ones((2, 3)))


@PROGRAMS.add
def word_vectors(folder):
    rows = (" ".join([word, *map(str, x)]) for word, x in zip("abcdefg", normal(7, 3).asnumpy()))
    (folder / "vectors.txt").write_text("\n".join(rows))
    vectors = nlp.embedding.TokenEmbedding.from_file(f"{folder}/vectors.txt")
    vectors["b"] = nd.array([1, 2, 3])
    vectors.serialize(f"{folder}/vectors.npz")
    vocabulary = nlp.Vocab(nlp.data.count_tokens("abcx"))
    vocabulary.set_embedding(nlp.embedding.TokenEmbedding.deserialize(f"{folder}/vectors.npz"))
    found, words = [vocabulary.embedding.idx_to_vec], nd.array([[1, 2], [3, 4], [5, 6]])
    for name in "ThreeCosMul", "ThreeCosAdd":
        analogy = nlp.embedding.evaluation.WordEmbeddingAnalogy(vectors.idx_to_vec, name, k=2)
        analogy.initialize()
        found.append(analogy(*words))
    similarity = nlp.embedding.evaluation.WordEmbeddingSimilarity(vectors.idx_to_vec)
    similarity.initialize()
    similarity.hybridize()
    return found, similarity(words[0], words[1])


@PROGRAMS.each({"here": 0, "in_workers": 2})
def batches(folder, workers):
    batchify = nlp.data.batchify
    data = gluon.data.SimpleDataset([(np.arange(1 + at % 4), at) for at in range(8)])
    collate = batchify.Tuple(batchify.Pad(pad_val=-1, ret_length=True), batchify.Stack("float32"))
    sampler = nlp.data.FixedBucketSampler([len(x) for x, _ in data], 3, 2)
    loaders = gluon.data.DataLoader, nlp.data.ShardedDataLoader
    return [list(loader(data, batch_sampler=sampler, batchify_fn=collate, num_workers=workers)) for loader in loaders]


@PROGRAMS.add
def corpus_and_metrics(folder):
    (folder / "text").write_text("a b c d\ne f g a b\n" * 3)
    corpus = nlp.data.CorpusDataset(f"{folder}/text", flatten=True, eos="<eos>")
    windows = list(nlp.data.batchify.CorpusBPTTBatchify(VOCABULARY, 4, 2)(corpus))
    stream = nlp.data.SimpleDatasetStream(nlp.data.CorpusDataset, f"{folder}/text", eos="<eos>")
    streamed = nlp.data.batchify.StreamBPTTBatchify(VOCABULARY, 4, 2, "sequential")(stream)
    accuracy, mean = nlp.metric.MaskedAccuracy(), nlp.metric.LengthNormalizedLoss()
    accuracy.update([ids(WIDTH, 15)], [STATES.reshape(15, -1)], [ids(2, 15)])
    mean.update([TOKENS, LENGTHS], LENGTHS * 2)
    return windows, list(nlp.data.PrefetchingStream(streamed)), accuracy.get(), mean.get()


@PROGRAMS.add
def initializers(folder):
    bias, weight = nd.ones(4), nd.zeros((50, 50))
    nlp.initializer.HighwayBias()(mx.init.InitDesc("weight"), bias)
    nlp.initializer.TruncNorm(stdev=1)(mx.init.InitDesc("weight"), weight)
    return bias, weight


@PROGRAMS.add
def data_parallel_threads(folder):
    net = model.Highway(WIDTH, 1)

    class Step(nlp.utils.Parallelizable):
        def forward_backward(self, x):
            with autograd.record():
                loss = net(x).sum()
            loss.backward()
            return loss

    fill(net, lambda: net(STATES))
    contexts = [mx.cpu(0), mx.cpu(1)]
    net.collect_params().reset_ctx(contexts)
    net.hybridize()
    parallel = nlp.utils.Parallel(2, Step())
    for _ in range(3):
        for part in gluon.utils.split_and_load(STATES[:2], contexts):
            parallel.put(part)
        losses = sorted(float(parallel.get().asscalar()) for _ in contexts)
    return losses, [each.list_grad() for each in learnt(net)]
