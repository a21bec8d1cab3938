"""The engine through forks, signals and the end of the process."""

import numpy as np
import pytest

from tests.processes import output_of

FORKING = """
        def in_child(check):
            if not (pid := os.fork()):
                signal.alarm(30)
                os._exit(0 if check() else 1)
            return os.waitpid(pid, 0)[1]
"""


def test_a_forked_child_sees_pending_work_done_and_computes():
    program = """
        total = nd.zeros(500_000)
        for size in (0, 100):
            with mx.engine.bulk(size):
                total[:] = 0
                for _ in range(20):
                    total += 1
                print(in_child(lambda: (total + 1).min().asscalar() == 21), total.min().asscalar())
    """
    assert output_of(FORKING + program, MXCY_NUM_THREADS="3") == ["0", "20.0"] * 2


def test_forking_while_other_threads_compute_and_wait():
    program = """
        total, stop = nd.zeros(200_000), threading.Event()

        def churn():
            while not stop.is_set():
                total.__iadd__(1)
                total.asnumpy()

        def check():
            total.__iadd__(1)
            nd.waitall()
            return np.ptp(total.asnumpy()) == 0

        threads = [threading.Thread(target=churn) for _ in range(2)]
        for thread in threads:
            thread.start()
        print(*{in_child(check) for _ in range(15)})
        stop.set()
    """
    assert output_of(FORKING + program, MXCY_NUM_THREADS="3") == ["0"]


def test_scipys_blas_works_in_a_child_that_was_forked_with_products_pending():
    program = """
        from scipy.linalg.blas import sgemm

        x, values = nd.ones((300, 300)), np.ones((400, 400), np.float32)
        for _ in range(3):
            products = [nd.dot(x, x) for _ in range(20)]
            print(in_child(lambda: sgemm(1, values, values).min() == 400 and products[-1].min().asscalar() == 300))
    """
    assert output_of(FORKING + program, MXCY_NUM_THREADS="2", OPENBLAS_NUM_THREADS="2") == ["0"] * 3


SIGNALLED_WHILE_WAITING = """
        x, taken, release = nd.array([1]), threading.Event(), threading.Event()

        def hold(view):
            taken.set()
            while mx._core.engine.pending_count() < {pending}:
                release.wait(0.001)
            release.wait(0.05)
            os.kill(os.getpid(), signal.SIGINT)
            release.wait()

        threading.Thread(target=mx._core.array.borrow, args=(hold, (), (x,))).start()
        taken.wait()
"""


@pytest.mark.parametrize(("wait", "pending"), [("y.asnumpy()", 3), ("y.wait_to_read()", 3), ("nd.waitall()", 2)])
def test_ctrl_c_ends_a_wait_and_the_work_is_not_lost(wait, pending):
    program = f"""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            y = x + 1
            {wait}
        except KeyboardInterrupt:
            print("interrupted")
        release.set()
        y += 1
        nd.waitall()
        print(y.asscalar(), mx._core.engine.pending_count())
    """
    printed = output_of(SIGNALLED_WHILE_WAITING.format(pending=pending) + program, MXCY_NUM_THREADS="2")
    assert printed == ["interrupted", "3.0", "0"]


def test_a_signal_handler_can_wait_in_the_middle_of_a_wait():
    program = """
        signal.signal(signal.SIGINT, lambda *_: (release.set(), nd.waitall(), print("handled", x.asscalar())))
        print(x.asscalar())
    """
    printed = output_of(SIGNALLED_WHILE_WAITING.format(pending=2) + program, MXCY_NUM_THREADS="2")
    assert printed == ["handled", "1.0", "1.0"]


def test_exit_finishes_pending_work(tmp_path):
    file = tmp_path / "values"
    program = f"""
        total = mx._core.array.wrap_numpy(np.memmap({str(file)!r}, "float32", "w+", shape=300_000), mx.cpu())
        mx.engine.set_bulk_size(1000)
        for _ in range(50):
            total += 1
        nd.ones(2**50)
        print(mx._core.engine.pending_count())
    """
    assert output_of(program, MXCY_NUM_THREADS="2") == ["51"]
    assert (np.fromfile(file, np.float32) == 50).all()


def test_exit_while_a_daemon_thread_computes():
    program = """
        running = threading.Event()

        def churn():
            while True:
                (nd.ones(300_000) + 1).asnumpy()
                running.set()

        threading.Thread(target=churn, daemon=True).start()
        print(running.wait())
    """
    assert output_of(program, MXCY_NUM_THREADS="2") == ["True"]
