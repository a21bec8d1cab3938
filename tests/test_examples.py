"""Each example learns, from its generated data and from a file."""

import gzip
import struct

import numpy as np
import pytest
import scipy.sparse
from sklearn.datasets import dump_svmlight_file

from examples import custom_sparse_operator, language_model, lstnet, metric_learning, mnist_convnet, sparse_fm
from mxcy import autograd, nd


@pytest.fixture(params=["generated", "file"])
def run(request, tmp_path, capsys):
    """`run(example, write, *options)` returns what `main` does. `write(path)` makes the data, and may return paths."""

    def run(example, write, *options):
        data = ["--data", *(write(tmp_path / "data") or [tmp_path / "data"])] if request.param == "file" else []
        result = example.main([*map(str, [*data, *options])])
        assert ("generated" in capsys.readouterr().out) == (not data)
        return result

    return run


def test_the_convnet_reads_digits(run, rng):
    def write(folder):
        folder.mkdir()
        for part, count in (("train", 1000), ("t10k", 100)):
            images, labels = (each.asnumpy() for each in mnist_convnet.generated_digits(count, rng))
            for name, values in (("images-idx3", images[:, 0].clip(0, 1) * 255), ("labels-idx1", labels)):
                header = struct.pack(f">{1 + values.ndim}I", 0x800 + values.ndim, *values.shape)
                (folder / f"{part}-{name}-ubyte.gz").write_bytes(gzip.compress(header + values.astype("u1").tobytes()))

    assert run(mnist_convnet, write) > 0.9


def test_the_convnet_reaches_97_percent_on_mnist(trained_convnet):
    net, images, labels = trained_convnet
    assert mnist_convnet.accuracy(net, images[8000:], labels[8000:]) >= 0.97


def libsvm_files(generate, features, rng):
    def write(path):
        paths = path.with_suffix(".train"), path.with_suffix(".test")
        for each, count in zip(paths, (5030, 530)):
            generate(each, features, count, rng)
            each.write_text(("\n" + each.read_text()).replace("\n0 ", "\n-1 ").lstrip())
        return paths

    return write


def test_the_factorization_machine_finds_what_no_linear_model_can(run, rng):
    write = libsvm_files(sparse_fm.write_generated_clicks, 100, rng)
    assert run(sparse_fm, write, "--features", 100, "--epochs", 3) > 0.9


def test_the_language_model_narrows_185_words_down_to_a_few(run, rng):
    def write(path):
        path.write_text(language_model.generated_text(rng))

    assert 2.5 < run(language_model, write, "--epochs", 1) < 10


def test_learned_embeddings_serve_unseen_classes(run, rng):
    def write(path):
        np.savetxt(path, metric_learning.generated_table(rng), delimiter=",")

    before, after = run(metric_learning, write, "--steps", 250)
    assert before < 0.2 and after > 0.8


def test_lstnet_beats_the_mean_and_the_last_value(run, rng):
    def write(path):
        np.savetxt(path, 500 + 30 * lstnet.generated_series(8, rng, series=2), delimiter=",")

    naive, error = run(lstnet, write, "--period", 8, "--epochs", 4)
    assert error < 0.5 * min(naive, 1)


def test_the_custom_operator_finds_the_key_words(run, rng):
    def generate(path, *arguments):
        bags, labels = custom_sparse_operator.generated_bags(*arguments)
        dump_svmlight_file(bags.asscipy(), labels.asnumpy(), str(path))

    write = libsvm_files(generate, 300, rng)
    assert run(custom_sparse_operator, write, "--epochs", 1) > 0.95


def test_the_custom_operator_equals_its_dense_formula(rng):
    bags = scipy.sparse.csr_array(np.array([[2, 0, -1, 0], [0, 0, 0, 0], [0.5, 0, 3, 0]], "float32"))
    sparse, dense = (nd.array(values) for values in [rng.normal(size=(4, 5))] * 2)
    sparse.attach_grad(stype="row_sparse")
    dense.attach_grad()
    with autograd.record():
        found = nd.Custom(nd.sparse.array(bags), sparse, op_type="max_bag")
        expected = (nd.array(bags.toarray()[..., None]) * dense).max(1)
        loss = found.square().sum() + expected.square().sum()
    loss.backward()
    np.testing.assert_allclose(found.asnumpy(), expected.asnumpy(), rtol=1e-6)
    np.testing.assert_allclose(sparse.grad.asnumpy(), dense.grad.asnumpy(), rtol=1e-5)
    assert sparse.grad.indices.asnumpy().tolist() == [0, 2]
