import pickle
import sys
import threading
import warnings
import weakref

import numpy as np
import pytest
import scipy.sparse

import mxcy as mx
from mxcy import nd
from mxcy.dense.kernels.adapters import numpy_kernel
from mxcy.gpu import device, runtime
from mxcy.ops.operator import Operator
from tests.gpu.conftest import IS_EMULATED
from tests.gpu.emulation import library
from tests.processes import output_of

SCALE = r"""
extern "C" __global__ void add_scaled(const float* x, float* y, float factor, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) y[i] += factor * x[i];
}
template <typename T> __global__ void twice(T* x) { x[threadIdx.x] *= FACTOR; }
"""


@pytest.mark.parametrize("dtype", mx.base.DTYPES, ids=str)
@pytest.mark.parametrize("stype", mx.base.STYPES)
def test_values_survive_the_way_there_and_back(rng, dtype, stype, tmp_path):
    values = (rng.integers(0, 100, (5, 3)) * (rng.random((5, 1)) < 0.6)).astype(dtype)
    there = nd.array(values, dtype=dtype).tostype(stype).as_in_context(mx.gpu())
    assert (there.context, there.stype, there.dtype) == (mx.gpu(), stype, dtype)
    nd.save(tmp_path / "saved", [there])
    for back in (there, there.copyto(mx.cpu()), pickle.loads(pickle.dumps(there)), nd.load(tmp_path / "saved")[0]):
        np.testing.assert_array_equal(back.asnumpy(), values)


def test_views_and_assignments_share_the_memory(gpu):
    array = nd.zeros((4, 3))
    array[1][:] = 5
    array[2:4] = nd.array([[1, 2, 3], [4, 5, 6]], mx.cpu(), "int32")
    array.reshape(-1)[0] = 9
    assert array.asnumpy().tolist() == [[9, 0, 0], [5, 5, 5], [1, 2, 3], [4, 5, 6]]


def test_copies_are_ordered_with_the_engine(lane):
    host = nd.ones(50_000)
    host *= 3
    there = host.copyto(mx.gpu())
    host += 1
    there.copyto(copy := host * 0)
    assert (set(there.asnumpy()), set(host.asnumpy()), set(copy.asnumpy())) == ({3}, {4}, {3})


def test_arrays_on_different_devices_do_not_combine():
    with pytest.raises(mx.MXNetError, match=r"gpu\(0\) and cpu\(0\).*as_in_context"):
        nd.ones(1, mx.gpu()) + nd.ones(1)
    with pytest.raises(mx.MXNetError, match=r"no gpu\(99\)"):
        nd.ones(1, mx.gpu(99))


def test_without_cupy_the_error_says_what_to_install():
    program = """
import sys, mxcy as mx
assert "cupy" not in sys.modules
sys.modules["cupy"] = None
assert mx.context.num_gpus() == 0
try:
    mx.nd.ones(1, mx.gpu())
except mx.MXNetError as error:
    print(error)
"""
    assert 'pip install ".[gpu]"' in " ".join(output_of(program))


def test_a_card_that_cannot_start_says_why(monkeypatch):
    def refuse(number):
        raise RuntimeError("cudaErrorInitializationError")

    with monkeypatch.context() as patch, pytest.raises(mx.MXNetError, match=r"InitializationError.*forked"):
        patch.setattr(device, "devices", {})
        patch.setattr(device, "Stream", refuse)
        device.device_of(mx.gpu())


@pytest.mark.parametrize(
    ("capability", "cuda", "words"), [((7, 0), 13, r"7\.0.* needs 7\.5.*gpu-cuda12"), ((6, 1), 12, r"needs 7\.0\.$")]
)
def test_a_gpu_that_is_too_old_says_so(monkeypatch, capability, cuda, words):
    with monkeypatch.context() as patch, pytest.raises(mx.MXNetError, match=words):
        patch.setattr(device, "devices", {})
        patch.setattr(runtime, "compute_capability", lambda number: capability)
        patch.setattr(runtime, "compiler_version", lambda: cuda)
        device.device_of(mx.gpu())


@pytest.mark.parametrize("ctx", [mx.gpu(), mx.cpu_pinned()], ids=str)
def test_empty_cache_gives_back_pinned_memory(monkeypatch, ctx):
    staged, pinned, release = [], runtime.pinned, runtime.release_pinned
    monkeypatch.setattr(runtime, "pinned", lambda size: staged.append(weakref.ref(made := pinned(size))) or made)
    alive = []
    monkeypatch.setattr(runtime, "release_pinned", lambda: alive.append(staged[-1]() is not None) or release())
    nd.array([1, 2], mx.gpu()).as_in_context(ctx)
    ctx.empty_cache()
    assert alive == [False]


def test_memory_is_counted_and_given_back(gpu):
    gpu.empty_cache()
    free, total = mx.context.gpu_memory_info(0)
    array = nd.ones(1 << 22, dtype="int64")[:1]
    assert total >= free >= mx.context.gpu_memory_info(0)[0] + (1 << 24)
    del array
    gpu.empty_cache()
    assert mx.context.gpu_memory_info(0)[0] > free - (1 << 24)
    with pytest.raises(mx.MXNetError, match="Out of memory"):
        nd.zeros(1 << 45)


def test_each_context_has_its_own_seed():
    def draws():
        return [nd.random.uniform(shape=4, ctx=ctx).asnumpy().tolist() for ctx in (mx.gpu(), mx.cpu())]

    with warnings.catch_warnings(action="error", category=mx.HostFallbackWarning):
        mx.random.seed(5)
        first = draws()
        mx.random.seed(5)
        nd.random.uniform(shape=4, ctx=mx.gpu())
        second = draws()
        mx.random.seed(5)
        assert draws() == first
    assert second[0] != first[0] != first[1] == second[1]


def test_an_error_is_raised_once_at_the_next_wait(gpu):
    quotient = nd.array([4, 2], dtype="int32") / nd.array([2, 0], dtype="int32")
    with pytest.raises(mx.MXNetError, match="broadcast_div: an integer was divided by zero"):
        quotient.wait_to_read()
    nd.waitall()


def test_overwriting_what_backward_needs_is_an_error(gpu):
    x = nd.array([2, 3])
    x.attach_grad()
    with mx.autograd.record():
        y = x * x
    x[:] = 100
    with pytest.raises(mx.MXNetError, match="overwritten"):
        y.backward()


def test_threads_take_turns_on_a_device():
    totals = []

    def work(start):
        array = nd.full(3000, start, mx.gpu())
        for _ in range(20):
            array += array.mean() * 0 + 1
        totals.append(array.sum().asscalar())

    threads = [threading.Thread(target=work, args=(start,)) for start in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(totals) == [60_000, 63_000, 66_000]


class _Roll(Operator):
    name = "roll"


class _Spacing(Operator):
    name = "spacing"


numpy_kernel(_Roll)(lambda op, data: np.roll(data, 1))
numpy_kernel(_Spacing)(lambda op, data: np.spacing(data))


def test_a_numpy_kernel_runs_on_the_device_if_cupy_has_its_functions(gpu):
    data = nd.array([1, 2, 4])
    with warnings.catch_warnings(action="error"):
        assert _Roll()(data).asnumpy().tolist() == [4, 1, 2]
    with warnings.catch_warnings(record=True, action="default") as caught:
        results = [_Spacing()(data) for _ in range(3)]
    assert [(each.category, str(each.message).split()[0]) for each in caught] == [(mx.HostFallbackWarning, "spacing")]
    assert (results[-1].context, results[-1].asnumpy().tolist()) == (gpu, [2**-23, 2**-22, 2**-21])


@pytest.mark.parametrize(
    ("compute", "error"),
    [
        (lambda op, data: data.no_such_method(), AttributeError),
        (lambda op, data: data.reshape(7), ValueError),
        (lambda op, data: data + np.ones(3), TypeError),
    ],
)
def test_a_fault_in_a_numpy_kernel_is_raised_and_not_hidden_by_the_host(gpu, compute, error):
    faulty = type("Faulty", (Operator,), {"name": "faulty"})
    numpy_kernel(faulty)(compute)
    with warnings.catch_warnings(action="error"), pytest.raises(error):
        faulty()(nd.ones(3))


def test_a_custom_operator_gets_arrays_on_the_device(gpu):
    class Cube(mx.operator.CustomOp):
        def forward(self, is_train, req, in_data, out_data, aux):
            self.assign(out_data[0], req[0], in_data[0] ** 3)

        def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
            assert in_data[0].context == gpu
            self.assign(in_grad[0], req[0], out_grad[0] * 3 * in_data[0] ** 2)

    @mx.operator.register("cube_on_gpu")
    class CubeProp(mx.operator.CustomOpProp):
        def create_operator(self, ctx, shapes, dtypes):
            return Cube()

    x = nd.array([1, 2])
    x.attach_grad()
    with mx.autograd.record():
        y = nd.Custom(x, op_type="cube_on_gpu")
    y.backward()
    assert (y.asnumpy().tolist(), x.grad.asnumpy().tolist()) == ([1, 8], [3, 12])


def test_pinned_arrays_are_ordinary_ones_in_locked_memory(monkeypatch):
    there = nd.array([1, 2, 3], mx.gpu())
    made, pinned = [], runtime.pinned
    monkeypatch.setattr(runtime, "pinned", lambda size: made.append(pinned(size)) or made[-1])
    arrays = [there.copyto(mx.cpu_pinned()), nd.array([1, 2, 3], mx.cpu_pinned())]
    arrays.append(nd.array([1, 2, 3]).as_in_context(mx.cpu_pinned()))
    assert [np.from_dlpack(array).ctypes.data for array in arrays] == [block.ctypes.data for block in made]
    for array in arrays:
        array += 1
        assert array.copyto(mx.gpu()).asnumpy().tolist() == [2, 3, 4]


def test_large_arrays_go_up_in_pieces_or_straight_from_pinned_memory(monkeypatch):
    monkeypatch.setattr(device, "_STAGING_BYTES", 1000)
    values = np.arange(1001, dtype=np.float32)
    for array in (nd.array(values, mx.gpu()), nd.array(values, mx.cpu_pinned()).copyto(mx.gpu())):
        np.testing.assert_array_equal(array.asnumpy(), values)


def test_cupy_sees_the_same_memory(gpu):
    array = nd.array([[1, 2], [3, 4]]) * 2
    nd.waitall()
    with mx.context.gpu_back_end().device_of(gpu):
        runtime.namespace().asarray(array[1])[0] = 7
        theirs = runtime.namespace().from_dlpack(array)
        theirs[0, 1] = 5
        turned = theirs.T
    assert array.asnumpy().tolist() == [[2, 5], [7, 8]]
    copy = nd.array(turned)
    for shared in (nd.from_dlpack(theirs), nd.from_dlpack(array.to_dlpack_for_write())):
        assert shared.context == gpu
        shared += 1
    assert (array.asnumpy().tolist(), copy.asnumpy().tolist()) == ([[4, 7], [9, 10]], [[2, 7], [5, 8]])
    with pytest.raises(ValueError, match="contiguous"):
        nd.from_dlpack(turned)
    assert not hasattr(nd.ones(1, mx.cpu()), "__cuda_array_interface__")


@pytest.mark.skipif(IS_EMULATED, reason="PyTorch needs a real card")
def test_pytorch_sees_the_same_memory(gpu):
    torch = pytest.importorskip("torch")
    array = nd.ones(4) * 2
    torch.from_dlpack(array).add_(1)
    assert (nd.from_dlpack(torch.ones(4, device="cuda")) + array).asnumpy().tolist() == [4] * 4


def test_sparse_matrices_go_to_cupy_and_back(gpu, monkeypatch):
    if IS_EMULATED:
        monkeypatch.setitem(sys.modules, "cupyx.scipy.sparse", library.sparse)
    matrix = scipy.sparse.random(6, 9, 0.3, "csr", np.float32, random_state=0)
    theirs = nd.sparse.array(matrix).ascupy()
    back = nd.sparse.array(theirs)
    assert (back.context, back.stype) == (gpu, "csr")
    np.testing.assert_array_equal(theirs.get().toarray(), matrix.toarray())
    np.testing.assert_array_equal(back.asnumpy(), matrix.toarray())


@pytest.fixture
def module():
    return mx.rtc.CudaModule(SCALE, options="-DFACTOR=2", exports=["twice<double>"])


def test_a_users_kernel_runs_in_order_with_operators(gpu, module):
    x, y = nd.arange(70), nd.ones(70)
    kernel = module.get_kernel("add_scaled", "const float *x, float *y, float factor, int")
    versions = x._version, y._version
    kernel.launch([x, y, 3, 70], gpu, (2, 1, 1), (64, 1, 1))
    assert (x._version, y._version) == (versions[0], versions[1] + 1)
    wide = y.astype("float64")
    module.get_kernel("twice<double>", "double*").launch([wide[10:]], gpu, (1, 1, 1), (60, 1, 1))
    np.testing.assert_array_equal(wide.asnumpy(), (np.arange(70) * 3 + 1) * np.repeat([1, 2], [10, 60]))


def test_a_users_kernel_refuses_what_does_not_fit(gpu, module):
    kernel, sizes = module.get_kernel("twice<double>", "double *x"), ((1, 1, 1), (1, 1, 1))
    refusals = {
        "must be a dense NDArray of float64": lambda: kernel.launch([nd.ones(1)], gpu, *sizes),
        r"of float64 on gpu\(0\)": lambda: kernel.launch([nd.ones(1, mx.cpu(), "float64")], gpu, *sizes),
        "takes 1 arguments": lambda: kernel.launch([], gpu, *sizes),
        "runs on a GPU": lambda: kernel.launch([], mx.cpu(), *sizes),
        "three positive sizes": lambda: kernel.launch([], gpu, (1,), (1,)),
        "no kernel 'thrice'": lambda: module.get_kernel("thrice", "float *x"),
        "none of the types": lambda: module.get_kernel("add_scaled", "long x"),
        "not of the form": lambda: module.get_kernel("add_scaled", "float **x"),
        "cannot compile": lambda: mx.rtc.CudaModule("this is not CUDA"),
    }
    for message, attempt in refusals.items():
        with pytest.raises((mx.MXNetError, TypeError, ValueError), match=message):
            attempt()
