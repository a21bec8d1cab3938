"""Real MPI jobs, against one process on the combined batches."""

import functools
import itertools
import json
import shutil

import numpy as np
import pytest

import mxcy as mx
from tests.distributed import models, store_checks
from tests.distributed.jobs import TRANSPORTS, launch, run
from tests.distributed.models import STEPS, start, train, weights_of
from tests.distributed.ranks import lengths_for
from tests.processes import output_of


@functools.cache
def alone(optimizer, lengths=None, **options):
    net, trainer = start(optimizer, "local", **options)
    train(net, trainer, lengths=lengths)
    return weights_of(net)


def assert_same(found, expected, tolerance=2e-6):
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, rtol=10 * tolerance, atol=tolerance, err_msg=name)


def saved_weights(folder, rank, case):
    with np.load(folder / f"weights{rank}.npz") as saved:
        weights = {key.split("/")[1]: saved[key] for key in saved if key.startswith(f"{case}/")}
    assert weights
    return weights


class Finished:
    def __init__(self, folder, ranks, transport):
        self.folder, self.ranks = folder, ranks
        net, trainer = start("adam", "local")
        train(net, trainer, range(2))
        trainer.save_sharded(folder / "given", {"step": 2})
        done = run(ranks, "everything", folder, transport=transport)
        assert done.returncode == 0, done.stderr

    def weights(self, case):
        """Return the weights of a case, once they have the same bits on every rank."""
        first = saved_weights(self.folder, 0, case)
        for rank in range(1, self.ranks):
            assert_same(saved_weights(self.folder, rank, case), first, 0)
        return first


@pytest.fixture(scope="module", params=[(2, "tcp"), (4, "memory")], ids=["two over tcp", "four"])
def job(request, tmp_path_factory):
    return Finished(tmp_path_factory.mktemp("job"), *request.param)


@pytest.mark.parametrize("optimizer", models.OPTIMIZERS)
def test_ranks_give_the_weights_of_one_process(job, optimizer):
    assert_same(job.weights(optimizer), alone(optimizer))
    for name, first in weights_of(start(optimizer, None)[0]).items():
        assert abs(alone(optimizer)[name] - first).max() > 1e-3, "training moves each weight by far more than that"


@pytest.mark.parametrize("case", ["eager", "contexts", "resumed"])
def test_other_ways_to_run_give_them_too(job, case):
    assert_same(job.weights(case), alone("adam"))


def test_a_block_may_name_its_rows(job):
    assert_same(job.weights("named rows"), alone("adagrad", model=models.Linear))


def test_float16_weights_follow_one_process(job):
    assert_same(job.weights("float16"), alone("sgd", dtype="float16"), 3e-3)


def test_a_rank_without_batches_counts_as_pushing_nothing(job):
    assert_same(job.weights("unequal parts"), alone("adam", tuple(lengths_for(job.ranks))))


def test_summed_gradients_can_be_clipped_before_the_update(job):
    assert_same(job.weights("halves"), weights_of(models.clipped_dense("local", lengths=lengths_for(job.ranks))))


def test_a_module_trains_and_resumes_like_one_process(job):
    module, resumed = models.machine("local"), models.machine("local")
    models.train_machine(module)
    assert_same(job.weights("module"), models.weights_of_module(module))
    models.train_machine(resumed, range(resumed.load_sharded(job.folder / "module"), STEPS))
    assert_same(models.weights_of_module(resumed), models.weights_of_module(module))


def test_one_process_goes_on_from_the_checkpoint_of_ranks(job):
    net = models.Ranker()
    net.initialize()
    trainer = mx.gluon.Trainer(net.collect_params(), "adam")
    train(net, trainer, range(trainer.load_sharded(job.folder / "left")["step"], STEPS))
    assert_same(weights_of(net), alone("adam"))
    sizes = sorted(each.stat().st_size for each in (job.folder / "left").glob("*.shard"))
    assert len(sizes) == 2 * job.ranks and sum(sizes[: job.ranks]) < sum(sizes[job.ranks :]) / 2, "one is an increment"
    mx.kv.fold_checkpoint(folded := shutil.copytree(job.folder / "left", job.folder / "folded"))
    train(net, trainer, range(trainer.load_sharded(folded)["step"], STEPS))
    assert_same(weights_of(net), alone("adam"))


def test_one_process_serves_what_ranks_saved(job):
    net, trainer = start("adam", "local")
    train(net, trainer, range(3))
    for path, expected in (("left", weights_of(net)), ("whole.params", alone("adam"))):
        served = models.Ranker()
        served.load_parameters(job.folder / path)
        assert_same(weights_of(served), expected)


@pytest.mark.parametrize("check", [check.__name__ for check in store_checks.CHECKS])
def test_on_every_rank(job, check):
    for rank in range(job.ranks):
        failure = json.loads((job.folder / f"checks{rank}.json").read_text())[check]
        assert failure is None, failure


def test_emulated_gpus_sum_with_nccl_or_else_on_the_host(tmp_path):
    pytest.importorskip("cupy")
    done = run(2, "on_gpus", tmp_path)
    assert done.returncode != 0 and "NCCL could not sum the gradients" in done.stderr, "the last step meets an error"
    for case, rank in itertools.product(["missing", "shared card", "nccl"], range(2)):
        assert_same(saved_weights(tmp_path, rank, case), saved_weights(tmp_path, 0, "alone"))


def test_a_job_with_a_killed_rank_ends_and_resumes_on_other_ranks(tmp_path):
    assert run(2, "resumable", tmp_path, 3).returncode != 0
    done = run(3, "resumable", tmp_path, -1)
    assert done.returncode == 0, done.stderr
    with np.load(tmp_path / "weights.npz") as saved:
        assert saved["first"] == 3
        assert_same({name: saved[name] for name in saved if name != "first"}, alone("adagrad"))
    assert len(list((tmp_path / "checkpoint").iterdir())) == 1 + 2 * 3, (
        "the parts of unfinished checkpoints are removed"
    )


@pytest.mark.parametrize(
    ("how", "words"),
    [
        ("raise", "rank 1 of 2 raised ValueError"),
        ("exit at a barrier", "rank 1 to the end of the program"),
        ("early", "exited with the status 3 before it joined the job"),
    ],
)
def test_a_failure_on_one_rank_ends_the_job(how, words):
    done = run(2, "failing", how, patience=40)
    assert done.returncode != 0 and words in done.stderr


def test_under_the_runner_of_mpi4py_an_exit_ends_the_job_at_once():
    done = launch(2, "-m", "mpi4py", "-m", "tests.distributed.ranks", "failing", "exit", patience=40)
    assert done.returncode != 0 and "rank 1 of 2 exited with the status 3" in done.stderr


def test_a_launcher_that_mpi_does_not_understand_is_an_error():
    """Without MPICH's own launcher, a process is a job of one rank, whatever the others' variables say."""
    program = """
        import mpi4py.MPI

        for name in ("OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS", "DMLC_NUM_WORKER"):
            os.environ[name] = "4"
            try:
                mx.kv.create("dist_sync")
            except mx.MXNetError as error:
                print(f"({name}=4), but MPI has joined only 1" in str(error))
            del os.environ[name]
        os.environ |= {"OMPI_COMM_WORLD_SIZE": "1", "SLURM_STEP_NUM_TASKS": "4"}
        print(mx.kv.create("dist_sync").num_workers)
    """
    assert output_of(program, **TRANSPORTS["memory"]) == ["True", "True", "True", "1"]


def test_importing_under_a_launcher_patches_nothing():
    preamble = "import builtins, sys\nhooks = lambda: (sys.exit, sys.excepthook, builtins.exit, builtins.quit)\n"
    program = "before = hooks(); import mxcy.gluon, mxcy.module; print(hooks() == before)"
    assert output_of(program, preamble=preamble, PMI_SIZE="2", PMI_RANK="0") == ["True"]
