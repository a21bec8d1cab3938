"""Whatever stops a save, what opens afterwards is all of the old checkpoint or all of the new one."""

import errno
import itertools
import os
import resource
import signal
import tempfile
import time

import pytest

import mxcy as mx
from mxcy import _files, gluon, nd, recommend
from mxcy.recommend import storage
from tests.saved.samples import SAMPLES

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
KILLS = 100


def network(version):
    """Versions differ in their values and their graphs, so no part of one fits the other."""
    net = gluon.nn.HybridSequential(prefix="net_")
    with net.name_scope():
        net.add(*(gluon.nn.Dense(20 + version, in_units=20 + version * bool(at)) for at in range(1 + version)))
    net.initialize(mx.init.Constant(1 + version))
    net.hybridize()
    net(nd.ones((1, 20)))
    return net


# Each of these returns a function that saves one version in a folder, and one that says what a folder holds.


def arrays(version):
    values = {"a": nd.full(500, version), "b": nd.full((9, 9), version).tostype("csr")}
    return (
        lambda folder: nd.save(folder / "file", values),
        lambda folder: [each.asnumpy().tolist() for each in nd.load(folder / "file").values()],
    )


def parameters(version):
    net = network(version)
    return (
        lambda folder: net.save(folder / "net"),
        lambda folder: (_files.read_saved(folder / "net-model.json"), len(nd.load(folder / "net-model.params"))),
    )


def export(version):
    def read(folder):
        loaded = gluon.SymbolBlock.imports(folder / "net-symbol.json", "data", folder / "net-0000.params")
        return [each.data().asnumpy().tolist() for each in loaded.collect_params().values()]

    net = network(version)
    return lambda folder: net.export(folder / "net"), read


def module(version):
    def read(folder):
        symbol, weights, _ = mx.model.load_checkpoint(folder / "net", 1)
        trained.load_optimizer_states(folder / "net-0001.states")
        return symbol.tojson(), sorted(weights), trained._learner._updater.get_states()

    def made():
        made = mx.mod.Module(mx.sym.MakeLoss(network(version)(mx.sym.var("data")), name="loss"), label_names=None)
        made.fit(mx.io.NDArrayIter(nd.ones((1, 20))), eval_metric="loss", optimizer="adam", num_epoch=1)
        return made

    saved, trained = made(), made()
    return lambda folder: saved.save_checkpoint(folder / "net", 1, save_optimizer_states=True), read


def trainer_files(save, load):
    def kind(version):
        def read(folder):
            load(reader, folder)
            return reader._updaters[0].get_states()

        sample = SAMPLES["sharded-1"]
        (net, trainer), (_, reader) = sample.start(), sample.start()
        sample.step(net, trainer, 1 + version)
        return lambda folder: save(trainer, folder), read

    return kind


def model(version):
    def save(folder):
        storage.write(folder, storage.CHECKPOINT, {}, fitted._learnt())
        fitted.save(folder)
        storage.remove(folder, storage.CHECKPOINT)

    def read(folder):
        if (folder / storage.CHECKPOINT).exists():
            assert storage.read(folder, storage.CHECKPOINT)[1]
        return recommend.load(folder).item_embeddings().tolist()

    fitted = recommend.MF(epochs=1, dim=2 + version).fit(SAMPLES["model-2-mf"].data(None))
    return save, read


KINDS = {
    "arrays": arrays,
    "parameters": parameters,
    "export": export,
    "module": module,
    "states": trainer_files(lambda x, to: x.save_states(to / "file"), lambda x, at: x.load_states(at / "file")),
    "sharded": trainer_files(gluon.Trainer.save_sharded, gluon.Trainer.load_sharded),
    "model": model,
}


class Saver:
    def __init__(self, kind, folder):
        (old, self._read), (new, _) = kind(0), kind(1)
        self.saves, self.folder, self.expected = (old, new), folder, {}
        for version in (1, 0):
            start = time.perf_counter()
            self.save(version)
            self.seconds, self.expected[version] = time.perf_counter() - start, self._read(folder)
        assert self.expected[0] != self.expected[1]

    def save(self, version):
        self.saves[version](self.folder)

    def version(self):
        found = self._read(self.folder)
        (version,) = (version for version, expected in self.expected.items() if found == expected)
        return version


@pytest.fixture(params=KINDS)
def saver(request, tmp_path, tmp_path_factory, monkeypatch):
    # A killed child cannot remove its scratch files.
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path_factory.mktemp("scratch")))
    return Saver(KINDS[request.param], tmp_path)


def status_of(action, *arguments):
    """Run `action` in a child, and return what it returns, or minus the signal that ended it."""
    if not (child := os.fork()):
        try:
            os._exit(action(*arguments) or 0)
        finally:
            os._exit(255)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def test_a_kill_at_a_random_moment(saver, rng):
    def save_until_killed(delay):
        # With no handler, the alarm ends the process wherever it is, as SIGKILL does.
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, delay)
        for version in itertools.cycle((1, 0)):
            saver.save(version)

    for delay in rng.uniform(1e-5, 3 * min(saver.seconds, 0.01), KILLS):
        assert status_of(save_until_killed, delay) == -signal.SIGALRM
        saver.version()


def test_a_kill_before_each_step_that_renames_or_removes(saver):
    def save_until_killed(last):
        steps = itertools.count()

        def counted(call):
            return lambda *args, **kwargs: (
                os.kill(os.getpid(), signal.SIGKILL) if next(steps) == last else call(*args, **kwargs)
            )

        os.replace, os.unlink = counted(os.replace), counted(os.unlink)
        saver.save(1)

    versions = []
    while status := status_of(save_until_killed, len(versions)):
        assert status == -signal.SIGKILL
        versions.append(saver.version())
        saver.save(0)
        assert saver.version() == 0
    assert versions[0] == 0 and versions == sorted(versions) and saver.version() == 1
    assert not list(saver.folder.glob("*.next"))


def test_a_full_disk(saver):
    def save_within(size):
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
        try:
            saver.save(1)
        except OSError as error:
            return error.errno

    sizes = sorted(path.stat().st_size for path in saver.folder.iterdir())
    for size in sorted({0, *(each // 2 for each in sizes), *sizes[:-1]}):
        assert status_of(save_within, size) == errno.EFBIG
        assert saver.version() == 0 and not list(saver.folder.glob(".*"))


def test_a_note_cannot_name_a_file_elsewhere(tmp_path):
    (tmp_path / "secret").write_bytes(b"secret")
    (tmp_path / "file").write_bytes(b"saved")
    (tmp_path / ".file.next").write_text(f"secret .{'0' * 16}.part")
    assert _files.read_saved(tmp_path / "file") == b"saved"
