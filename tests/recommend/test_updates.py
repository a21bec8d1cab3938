"""What a model has learnt changes in one step, or not at all."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import mxcy as mx
from mxcy import recommend
from tests.processes import output_of
from tests.recommend.every_model import BY_GRADIENTS, KINDS, answers, files_of, rows_for, small
from tests.recommend.toy import weights_of


def after_each_epoch(monkeypatch, name, action):
    name = "als" if name in ("auto", "two-stage") else name  # One of its members.

    def epoch(*arguments, original=KINDS[name]._epoch):
        losses = original(*arguments)
        action()
        return losses

    monkeypatch.setattr(KINDS[name], "_epoch", epoch)


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize("name", KINDS)
def test_an_interrupted_fit_or_update_leaves_the_model_as_it_was(name, tmp_path, monkeypatch):
    model, more = small(name).fit(rows_for(name)), rows_for(name, 1, ids=30)
    before = answers(model), files_of(model, tmp_path)
    with monkeypatch.context() as patch:
        after_each_epoch(patch, name, interrupt)
        for train in model.fit, model.partial_fit:
            with pytest.raises(KeyboardInterrupt):
                train(more)
            assert (answers(model), files_of(model, tmp_path)) == before
    assert answers(recommend.load(tmp_path, mmap=True).partial_fit(more)) == answers(model.partial_fit(more))
    assert answers(model) != before[0]


# A loss on cosines has a bound, whatever the steps.
@pytest.mark.parametrize("name", [name for name in BY_GRADIENTS if name != "lightgcn"])
def test_training_that_explodes_replaces_no_model(name, tmp_path):
    model = small(name).fit(rows_for(name), checkpoint=tmp_path)
    files, model.learning_rate = files_of(model, tmp_path), 1e4
    before, model.setting["learning_rate"] = answers(model), 1e4
    if name == "linear":
        # FTRL's penalty bounds its steps, whatever the rate.
        model.regularization = model.setting["regularization"] = 0.0
    for train in model.partial_fit, lambda rows: model.fit(rows, checkpoint=tmp_path):
        with pytest.raises(recommend.InputError, match="diverged"):
            train(rows_for(name, 1))
    assert answers(model) == before and {path.name: path.read_bytes() for path in tmp_path.iterdir()} == files


def test_a_loss_that_ends_well_above_its_start_need_not_have_doubled():
    with pytest.raises(recommend.InputError, match=r"diverged: the loss rose from 3\.\d+ to [56]\."):
        small("two-tower", learning_rate=1.0).fit(rows_for("two-tower"))


def test_a_resumed_run_is_judged_against_its_first_epoch(tmp_path, monkeypatch):
    rows, epochs = rows_for("mf"), iter(range(9))
    monkeypatch.setattr("mxcy.recommend.training.run.WORK_PER_CHECKPOINT", -1)
    after_each_epoch(monkeypatch, "mf", lambda: next(epochs) == 2 and interrupt())
    with pytest.raises(KeyboardInterrupt):
        small("mf", epochs=3, learning_rate=30).fit(rows, checkpoint=tmp_path)
    with pytest.raises(recommend.InputError, match="diverged"):
        small("mf", epochs=3, learning_rate=30).fit(rows, checkpoint=tmp_path, resume=True)


def test_an_unfinished_checkpoint_is_only_given_up_when_told_to(tmp_path, monkeypatch):
    rows, epochs = rows_for("mf"), iter(range(9))
    after_each_epoch(monkeypatch, "mf", lambda: next(epochs) == 1 and interrupt())
    with pytest.raises(KeyboardInterrupt):
        small("mf").fit(rows, checkpoint=tmp_path)
    files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(recommend.InputError, match=r"not finished.*resume.*overwrite"):
        small("als").fit(rows, checkpoint=tmp_path)
    assert files == {path: path.read_bytes() for path in tmp_path.iterdir()}
    small("als").fit(rows, checkpoint=tmp_path, overwrite=True)
    assert recommend.load(tmp_path).name == "als" and len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("name", ["mf", "als", "two-tower", "item-knn", "deepfm"])
def test_threads_that_serve_get_the_old_answer_or_the_new_one(name):
    rows, updates = rows_for(name), [rows_for(name, seed, ids=24 + seed) for seed in (1, 2, 3)]

    def answer(model):
        return model.predict(rows).tobytes(), hasattr(model, "recommend") and tuple(model.recommend(3))

    alone = small(name).fit(rows)
    expected = [answer(alone), *(answer(alone.partial_fit(more)) for more in updates)]
    model, done = small(name).fit(rows), threading.Event()

    def serve():
        found = {answer(model)}
        while not done.wait(0.002):
            found.add(answer(model))
        return found

    with ThreadPoolExecutor(3) as pool, contextlib.ExitStack() as stack:
        stack.callback(done.set)
        served = [pool.submit(serve) for _ in range(3)]
        for more in updates:
            model.partial_fit(more)
    assert answer(model) == expected[-1]
    for found, wanted in zip(zip(*(each for future in served for each in future.result())), zip(*expected)):
        assert set(found) <= set(wanted)


@pytest.mark.parametrize("name", KINDS)
def test_a_model_neither_draws_from_the_programs_generators_nor_depends_on_them(name):
    def draws(seed, action):
        mx.random.seed(seed)
        np.random.seed(seed)
        return action(), mx.nd.random.uniform().asscalar(), np.random.random()

    first, second = (draws(seed, lambda: answers(small(name).fit(rows_for(name)))) for seed in (1, 2))
    assert first[0] == second[0] and first[1:] == draws(1, list)[1:]


def test_models_that_train_at_once_end_as_they_do_alone():
    def trained(name):
        return answers(small(name).fit(rows_for(name)))

    names = ["two-tower", "bpr", "deepfm", "als"] * 2
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(trained, names)) == list(map(trained, names[:4])) * 2


@pytest.mark.parametrize("name", ["mf", "two-tower", "fm"])
def test_tables_on_disk_give_the_same_model(name, tmp_path):
    options = {"dim": 4096, "batch_size": 4, "epochs": 1} if name != "two-tower" else {"dim": 512, "epochs": 1}
    rows, more = (rows_for(name, seed, ids=100 if name != "two-tower" else 900) for seed in (0, 1))
    on_disk, in_memory = (small(name, table_cache=cache, **options).fit(rows) for cache in (2, None))
    assert any(each.is_sharded for each in on_disk.network.collect_params().values())
    assert weights_of(on_disk) == weights_of(in_memory)
    on_disk.save(tmp_path)
    loaded = recommend.load(tmp_path, mmap=True, table_cache=2)
    expected = in_memory.partial_fit(more).predict(rows)
    for model in on_disk, loaded:
        np.testing.assert_allclose(model.partial_fit(more).predict(rows), expected, rtol=1e-5, atol=1e-6)
        if name != "fm":
            user = model.users[0]
            assert dict(model.recommend(user)) == pytest.approx(dict(in_memory.recommend(user)), rel=1e-4)


def test_an_exit_while_daemon_threads_serve_is_clean():
    program = """
        from tests.recommend.every_model import rows_for, small
        def serve(call):
            call()
            ready.release()
            while True:
                call()
        rows, clicks, ready = rows_for("als"), rows_for("fm"), threading.Semaphore(0)
        als, knn, fm = small("als").fit(rows), small("item-knn").fit(rows), small("fm").fit(clicks)
        calls = [lambda: als.recommend(3), lambda: als.predict(rows), lambda: knn.recommend_for([1, 2])]
        calls += [lambda: fm.predict(clicks), lambda: fm.predict({"user": "user 1", "item": "item 2"})]
        for call in calls:
            threading.Thread(target=serve, args=[call], daemon=True).start()
        print(all(ready.acquire(timeout=60) for _ in calls))
    """
    assert output_of(program) == ["True"]


def test_a_child_that_is_forked_during_a_save_holds_no_lock(tmp_path):
    program = f"""
        import fcntl
        from tests.recommend.every_model import rows_for, small
        model, replace = small("popular").fit(rows_for("popular")), os.replace
        (started, start), (ended, end) = os.pipe(), os.pipe()
        def fork_and_die(*paths):
            if os.fork():
                os.kill(os.getpid(), signal.SIGKILL)
            os.close(end)
            os.write(start, b"x")
            os._exit(len(os.read(ended, 1)))
        if not (saver := os.fork()):
            os.replace = fork_and_die
            model.save({str(tmp_path)!r})
        os.waitpid(saver, 0)
        os.read(started, 1)
        fcntl.flock(os.open({str(tmp_path)!r}, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
        print("locked")
    """
    assert output_of(program) == ["locked"]


@pytest.mark.parametrize("name", ["als", "fm"])
def test_no_temporary_file_outlives_a_kill(name, tmp_path):
    program = f"""
        from mxcy import recommend
        from tests.recommend.every_model import columns, small
        text = "user,item,label\\n" + "".join(map("{{}},{{}},{{}}\\n".format, range(99), range(99), [0, 1] * 50))
        source, sink = os.pipe()
        os.write(sink, text.encode())
        os.close(sink)
        if not (child := os.fork()):
            os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
            small({name!r}).fit(f"/dev/fd/{{source}}", checkpoint={str(tmp_path)!r})
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    assert output_of(program, TMPDIR=str(tmp_path)) == ["-9"] and not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["als", "fm"])
def test_a_full_disk_is_named(name, tmp_path):
    program = f"""
        import resource
        from tests.recommend.every_model import rows_for, small
        rows = rows_for({name!r})
        resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64))
        try:
            small({name!r}).fit(rows, checkpoint={str(tmp_path / "model")!r})
        except OSError as error:
            print(error.filename)
    """
    assert output_of(program, TMPDIR=str(tmp_path))[0].startswith(str(tmp_path))
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
