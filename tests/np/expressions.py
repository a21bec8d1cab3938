"""Expressions that mean the same in NumPy, in MXNet's `np` and in mxcy's, and those of `npx`, which NumPy lacks.

Run under MXNet, as `python -m tests.np.expressions`, this records what MXNet makes of them.
"""

import json
import lzma
import warnings
from pathlib import Path

import numpy

RECORDING = Path(__file__).with_name("from_mxnet.json.xz")
_RANDOM = numpy.random.RandomState(0)


def _spread(*shape):
    """Values of both signs that are far enough apart, and from zero, for a numerical gradient."""
    size = int(numpy.prod(shape))
    values = (_RANDOM.permutation(size) - size // 2 + 0.3 + _RANDOM.uniform(0, 0.15, size)) * 3.1 / (size + 1)
    return values.reshape(shape).astype("float32")


OPERANDS = {
    "z": numpy.array(0.7, "float32"),
    "v": _spread(4),
    "w": _spread(4),
    "c": _spread(3, 1),
    "m": _spread(3, 4),
    "n": _spread(4, 2),
    "q": _spread(3, 3) + 3 * numpy.eye(3, dtype="float32"),
    "t": _spread(2, 3, 4),
    "u": _spread(2, 4, 3),
    "p": _RANDOM.uniform(0.1, 0.9, (3, 4)).astype("float32"),
    "empty": numpy.zeros((0, 3), "float32"),
    "odd": numpy.array([numpy.nan, numpy.inf, -numpy.inf, -0.0, 0.5, 1.5, 2.5, -2.5], "float32"),
    "i": numpy.array([2, 0, 1, 2], "int32"),
    "j": numpy.array([[-7, 12, 5, 9], [4, -6, 30, 1]], "int64"),
    "k": numpy.array([3, -1, 0], "int64"),
    "bytes": numpy.array([200, 100, 7], "uint8"),
    "b": _spread(3, 4) > 0,
    "rows": numpy.array([True, False, True]),
}


def _lines(text):
    return [each.strip() for line in text.strip().splitlines() for each in line.split(";")]


_UNARY = """abs absolute arccos arcsin arcsinh arctan arctanh cbrt ceil cos cosh deg2rad degrees exp expm1 fabs fix
floor log log10 log1p log2 negative positive rad2deg radians reciprocal rint sign sin sinh sqrt square tan tanh trunc"""
_BINARY = """add subtract multiply divide true_divide mod remainder floor_divide maximum minimum hypot arctan2 copysign
logaddexp equal not_equal greater greater_equal less less_equal logical_and logical_or logical_xor"""
_TESTS = "isnan isinf isfinite isposinf isneginf signbit logical_not nan_to_num around"
_REDUCTIONS = "sum prod mean var std max min amax amin ptp median any all nansum nanprod"

ELEMENTWISE = [f"np.{name}(p)" for name in _UNARY.split()] + [f"np.{name}(odd)" for name in _TESTS.split()]
ELEMENTWISE += [f"np.{name}({pair})" for name in _BINARY.split() for pair in ("c, v", "m, 0.7", "0.7, m", "j, i + 1")]
ELEMENTWISE += _lines("""
np.arccosh(p + 1); np.exp(z); np.sqrt(i); np.abs(j); np.sign(j); np.floor(j); np.square(j); np.exp(1.0)
np.maximum(1, 2); m + v; m - 2; 2 - m; m * c; m / v; 2 / m; m % 0.7; p ** v; p ** 2; 2 ** m; m // 0.7; -m; +m; abs(m)
z * z; z + m; j + 1; j * 0.5; j / 2; j / (i + 1); j // 4; j % 4; -13 // j; j ** 2; 2 ** i; i + j; i * v; bytes + 1; -j
b * m; m * b; b + 1; b * 1.5; b + b; b * i; 1 - b; b / 2; m + m.astype("float64"); m.astype("float16") + m; m > v
m <= 0; 0 < m; m == m; i != 2; i < 1.5; j >= v; z > 0; odd == odd; ~b; ~j; b & (m > 0); b | rows[:, None]; b ^ True
j & 6; j | i; 5 ^ j; np.lcm(j, 6); np.gcd(j, i); np.invert(bytes); np.power(p, v); np.ldexp(m, i); np.around(m, 1)
np.around(j, -1); round(z * 5); m.round(2); np.clip(m, -0.5, 0.5); np.clip(m, None, v); np.clip(m, -p, None)
m.clip(-p, p); np.clip(j, 0, 9); np.clip(j, 0.5, 9); np.nan_to_num(odd, nan=1.0, posinf=2.0, neginf=-3.0)
np.isclose(odd, odd); np.isclose(odd, odd, equal_nan=True); np.where(b, m, v); np.where(m > 0, m, 0)
np.where(rows[:, None], 1.5, m); np.where(b, 1, 0); np.where(v, i, j); np.where(z > 0, z, v); np.where(b, i, m)
m + [1, 2, 3, 4]; np.allclose(m, m + 1e-9)
m ** 1; m ** 3; m ** 4; j ** 3; m ** -1; np.isclose(m, v, atol=1)
""")

SHAPES = _lines("""
t.reshape(6, 4); t.reshape((-1, 2)); t.reshape(-1); np.reshape(t, (4, 6), order="F"); z.reshape(1, 1); v[:1].reshape(())
empty.reshape(3, 0); t.ravel(); np.ravel(z); t.flatten(); t.T; v.T; t.transpose(1, 0, 2); np.transpose(t, (-1, 0, 1))
t.swapaxes(0, 2); np.moveaxis(t, 0, -1); np.moveaxis(t, (0, 1), (2, 0)); np.rollaxis(t, 2); np.squeeze(c); c.squeeze(1)
np.squeeze(v[:1]); np.expand_dims(m, 1); np.expand_dims(z, 0); np.expand_dims(m, (0, -1)); np.atleast_1d(z)
np.atleast_2d(v, t); np.atleast_3d(v); np.atleast_3d(m); np.flip(t); np.flip(t, 1); np.fliplr(m); np.flipud(m)
np.rot90(m); np.rot90(t, 2, (1, 2)); np.rot90(m, -1); np.roll(m, 2); np.roll(m, -1, 1); np.roll(t, (1, 5), (0, 2))
np.broadcast_to(c, (2, 3, 4)); np.broadcast_to(z, (2,)); np.broadcast_arrays(c, v); np.tile(v, 2); np.tile(m, (2, 1, 2))
np.tile(z, 3); np.repeat(m, 2); m.repeat(2, axis=0); np.repeat(v, [1, 0, 2, 1]); np.repeat(m, i, 1)
np.resize(m, (5, 3)); np.concatenate([m, p]); np.concatenate((m, c), axis=-1); np.concatenate([m, v], None)
np.concatenate([empty, q]); np.concatenate([v, i]); np.stack([v, w], 1); np.stack([z, z]); np.vstack([m, v])
np.hstack([v, w]); np.hstack([m, c]); np.dstack([m, p]); np.column_stack([v, n]); np.append(m, v); np.append(m, p, 0)
np.append(v, 1); np.split(m, 2, 1); np.split(v, [1, 3]); np.split(v, 1); np.split(v, [3, 9]); np.array_split(v, 3)
np.vsplit(m, 3); np.hsplit(m, [1]); np.hsplit(v, 2); np.dsplit(t, 2); np.delete(m, 1, 0); np.delete(m, [0, 5])
np.delete(v, slice(0, 3, 2)); np.insert(v, 1, 9); np.insert(m, 1, v, 0); np.insert(m, [1, 3], c, 1)
np.insert(m, 2, [7, 8, 9], 1); np.insert(v, [1], w); np.pad(m, 1); np.pad(m, ((1, 0), (0, 2)), constant_values=3)
np.pad(v, (1, 2), constant_values=(4, 5)); np.pad(m, ((1, 1), (2, 0)), "edge"); np.pad(m, ((1, 1), (2, 3)), "reflect")
np.pad(m, ((1, 2), (2, 1)), "symmetric"); np.pad(v, 5, "wrap"); np.pad(m, ((1, 1), (1, 1)), "maximum")
np.pad(m, ((1, 1), (1, 1)), "minimum"); np.pad(m, 1, "mean"); np.shape(t); np.ndim(t); np.size(t, 1); len(t); list(v)
t.size; m.tolist(); m.item(5); m.astype("int32"); m.astype(bool)
""")

INDEXING = _lines("""
t[1]; v[2]; v[-1]; t[1, 2, 3]; t[:, -1]; t[..., 1]; t[1:, ::2, ::-1]; t[None, 0, :, None]; v[None, 1]; v[1, ...]; z[()]
z[...]; z[None]; v[1:2]; m[1, 1:2]; m[3:]; v[i]; m[[2, 0]]; m[:, i]; m[:, k]; m[[0, 1, 2], k]; m[range(3), k]; v[i[0]]
m[i[1], i[0]]; t[:, i, i]; t[i % 2, :, i]; t[0, :, i]; t[:, 1, k]; t[..., k]; t[None, [1], ..., k[:, None]]
m[i[:, None], k]; t[1, i]; m[[]]; m[b]; m[rows]; m[m > 0]; t[:, b]; m[rows, 1:]; m[rows, k[:2]]; m[m > 9]; m[:, v > 0]
np.take(m, i); np.take(m, k, 1); m.take(i, 0); np.take(v, j, mode="wrap"); np.take(v, j, mode="clip"); np.take(v, 1)
np.take_along_axis(m, np.argsort(m, 1), 1); np.take_along_axis(m, k[:, None], 1); np.nonzero(b); np.where(b)
b.nonzero(); np.unravel_index(i + 3, (2, 3)); np.diag(v); np.diag(v, -1); np.diag(m, 1); np.diagflat(n)
np.diagonal(t, 1, 1, 2); m.diagonal(9); np.trace(m); np.trace(t, 0, 1, 2); np.tril(m); np.tril(t, 1); np.triu(m, -1)
np.triu(b); np.tril(j)
""")

REDUCTIONS = [f"np.{name}({given})" for name in _REDUCTIONS.split() for given in ("m", "t, axis=1", "z", "j, axis=0")]
REDUCTIONS += [f"np.{name}(t, axis=(0, -1), keepdims=True)" for name in _REDUCTIONS.split()]
REDUCTIONS += _lines("""
m.sum(); m.sum(axis=()); m.sum(1, keepdims=True); m.sum(dtype="float64"); np.sum(m, initial=2); b.sum(); bytes.sum()
empty.sum(0); empty.sum(); b.mean(); j.mean(1); m.max(0); m.min(); m.prod(1); m.std(ddof=1); m.var(0, ddof=1); b.any(1)
b.all(); empty.all(); np.nansum(odd[[0, 4]]); odd.max(); np.count_nonzero(b); np.count_nonzero(m, 1); b.max(0)
m.argmax(); m.argmax(axis=1); np.argmin(t, 0); np.argmin(j, 1); odd.argmax(); odd.argmin(); b.argmax(1); bytes.argmin()
np.argmax(m, 1, keepdims=True); np.cumsum(m); m.cumsum(1); np.cumsum(b, 0); np.cumsum(i, dtype="float32"); np.average(m)
np.average(m, 1, v + 2); np.average(m, weights=p, returned=True); np.diff(m); np.diff(m, 2, 0); np.diff(b)
np.diff(v, prepend=0, append=w); np.ediff1d(m, 5, [1, 2]); np.polyval(v, m); np.sort(m); np.sort(t, 0); np.sort(m, None)
np.sort(odd); np.argsort(m); m.argsort(0); np.argsort(i, kind="stable"); np.quantile(m, 0.3); np.median(odd)
np.quantile(t, [0.1, 1], 1, keepdims=True); np.percentile(m, 40, 1); np.percentile(v, 60, method="nearest")
np.quantile(v, 0.4, method="lower"); np.quantile(v, 0.4, method="higher"); np.quantile(v, 0.4, method="midpoint")
""")

PRODUCTS = _lines("""
np.dot(v, w); np.dot(m, v); np.dot(v, n); m.dot(n); np.dot(t, n); np.dot(m, u); np.dot(z, m); np.dot(j, i); np.dot(m, i)
m @ n; v @ w; t @ u; t @ v; v @ u; m @ u; t @ n; t[:, None] @ u; b @ b.T; np.matmul(empty, m); m.T @ m
np.tensordot(t, m); np.tensordot(t, u, 0); np.tensordot(t, u, ([0, 2], [0, 1])); np.tensordot(m, n, (1, 0))
np.inner(v, w); np.inner(t, m); np.outer(v, n); np.vdot(m, p); np.kron(m, v); np.cross(q, c.T)
np.einsum("ij,jk->ik", m, n); np.einsum("ij,jk", m, n); np.einsum("ji", m); np.einsum("ii", q); np.einsum("ii->i", q)
np.einsum("bij,bjk->bik", t, u); np.einsum("bij,bji->b", t, u); np.einsum("...j,j", t, v); np.einsum("i,j->ij", v, w)
np.einsum("ij,ij->ij", m, p); np.einsum("ij->", m); np.einsum("bij,jk,il->lkb", t, n, q); np.einsum("ij,ij->i", m, c)
np.einsum("...ij,...jk->...ki", t[:, None], u); np.einsum(m, [0, 1], n, [1, 2], [2, 0]); np.einsum(",i", z, v)
np.einsum("ij,j->i", j, i); np.einsum("aij,bji->ab", t, u, optimize=True); np.einsum("iji->j", u.transpose(2, 1, 0)[:2])
""")

LINEAR_ALGEBRA = [f"np.linalg.norm(m, {kind})" for kind in ("None", "'fro'", "'nuc'", 1, -1, 2, -2, "np.inf")]
LINEAR_ALGEBRA += [f"np.linalg.norm(t, {kind}, 1)" for kind in ("None", 0, 1, 2, 3, "np.inf", "-np.inf")]
LINEAR_ALGEBRA += _lines("""
np.linalg.norm(t); np.linalg.norm(v); np.linalg.norm(t, 1, (2, 0), True); np.linalg.norm(j); np.linalg.inv(q)
np.linalg.det(q); np.linalg.det(t @ u); np.linalg.slogdet(q); np.linalg.cholesky(q @ q.T); np.linalg.solve(q, m)
np.linalg.solve(q, c[:, 0]); np.linalg.solve(q, t); np.linalg.pinv(m); np.linalg.pinv(u); np.linalg.eigvalsh(q + q.T)
abs(np.linalg.eigh(q + q.T, "U")[1]); np.linalg.svd(t, compute_uv=False); np.sort(np.linalg.eigvals(q + q.T))
[abs(x) for x in np.linalg.svd(m, full_matrices=False)]; [abs(x) for x in np.linalg.svd(n, full_matrices=False)]
[abs(x) for x in np.linalg.qr(n)]; np.linalg.matrix_power(q, 3); np.linalg.matrix_power(q, -2)
np.linalg.matrix_power(q, 0); np.linalg.multi_dot([q, m, n])
np.linalg.tensorinv(np.kron(q, np.eye(2)).reshape(6, 3, 2), 1)
np.linalg.tensorsolve(np.kron(q, np.eye(2)).reshape(3, 2, 6), m[:, :2])
""")

CREATION = _lines("""
np.array([[1, 2], [3, 4]]); np.array(3); np.array(j); np.array([1.5], "float64"); np.array([z, z]); np.array([])
np.copy(m); np.zeros(3); np.zeros(()); np.zeros((2, 0)); np.ones((2, 3), "int32"); np.full((2,), 7); np.full((2, 4), v)
np.full(2, True); np.zeros_like(j); np.ones_like(m, "float64"); np.full_like(i, 3); np.empty((2, 3)).shape
np.empty_like(m).shape; np.arange(5); np.arange(1, 2, 0.25); np.arange(5, 0, -2, dtype="int64"); np.arange(0)
np.linspace(0, 1, 5); np.linspace(0, 1, 4, False, True); np.linspace(v, w, 3, axis=1); np.logspace(0, 2, 3); np.eye(3)
np.eye(2, 3, 1); np.identity(2); np.tri(3, 4, 1); np.meshgrid(v, c); np.meshgrid(v, i, k, indexing="ij")
np.meshgrid(v, k, sparse=True); np.indices((2, 3)); np.hanning(5); np.hamming(4); np.blackman(4)
np.asarray(i, "float32")
""")

ON_THE_HOST = _lines("""
np.unique(i); np.unique(i, return_counts=True, return_inverse=True); np.bincount(i); np.bincount(i, v, 5)
np.histogram(m, 3); np.histogram(m, 2, (0, 1)); np.argwhere(b); np.flatnonzero(b); np.searchsorted(np.sort(v), m)
np.cov(m); np.corrcoef(m); np.interp(p, [0, 1], [3, 5]); np.isin(j, i); np.array_equal(m, m); np.cumprod(v)
np.nanmax(odd); np.digitize(m, [0, 1]); np.union1d(i, k); np.diag_indices_from(q); np.triu_indices(3)
np.heaviside(m, 0); np.linalg.matrix_rank(m); np.linalg.cond(q); np.linalg.lstsq(n, v, None)[0]; np.select([b], [m])
np.modf(m)
""")

OF_NUMPY = ELEMENTWISE + SHAPES + INDEXING + REDUCTIONS + PRODUCTS + LINEAR_ALGEBRA + CREATION + ON_THE_HOST

OF_MXNET = _lines("""
npx.relu(m); npx.sigmoid(z); npx.softmax(t); npx.log_softmax(m, axis=0); npx.activation(m, "softrelu"); npx.erf(m)
npx.softmax(m, np.array([1, 4, 2], "int32"), use_length=True); npx.leaky_relu(m, slope=0.1); npx.gammaln(p)
npx.gamma(p); npx.erfinv(p); npx.smooth_l1(m, 1); npx.batch_dot(t, u); npx.batch_dot(t, t, transpose_b=True)
npx.batch_flatten(t); npx.fully_connected(m, p, c[:, 0], num_hidden=3); npx.embedding(i, m, input_dim=3, output_dim=4)
npx.one_hot(i, 3); npx.one_hot(i[0], 3); npx.pick(m, i[:3]); npx.pick(m, i, axis=0, keepdims=True); npx.topk(m, k=2)
npx.cast(m, "int32"); npx.topk(v, k=2, ret_typ="both"); npx.gather_nd(m, np.stack([i, i])); npx.slice(t, (0, 1), (2, 3))
npx.shape_array(t); npx.sequence_mask(t, np.array([1, 2]), True, value=-1, axis=1); npx.layer_norm(m, v, w)
npx.arange_like(m, axis=1); npx.reshape_like(m, m.T); npx.reshape(t, (-2, -1)); npx.reshape(t, (-5, -6, 2, -1))
npx.reshape(t[None], (-3, -4)); npx.reshape(t, (-1, -2), reverse=True); npx.nonzero(b); npx.dropout(m, 0.5)
npx.constraint_check(p > 0, "negative"); npx.pooling(t[None], kernel=(2, 2), pool_type="avg")
npx.multibox_prior(t[None], sizes=[0.5], ratios=[1, 2])
npx.convolution(t[None], u[None, :, :2, :2], kernel=(2, 2), num_filter=1, no_bias=True)
npx.roi_pooling(t[None], np.array([[0, 0, 0, 3, 2]]), pooled_size=(2, 2), spatial_scale=1)
npx.image.to_tensor(np.ones((2, 2, 3), "uint8")); npx.image.flip_left_right(u)
npx.random.bernoulli(prob=1.0, size=(2,)); npx.random.normal_n(v, 0, batch_shape=(2,)); npx.random.uniform_n(v, v)
np.random.normal(m, 0); np.random.uniform(1, 1); np.random.randint(0, 1, (2,)); np.random.multinomial(10, [1.0, 0], 2)
np.random.choice(1, 2); np.random.choice(v, 3, p=np.array([0, 1, 0, 0])); np.random.rand(2, 3).shape
[abs(x) for x in np.linalg.svd(m)]; np.max(m, 0, True); np.quantile(v, np.array(0.4), interpolation="lower")
v[np.array([1, 3])]; np.row_stack([v, w]); np.product(v); np.round_(m); np.sometrue(b); np.msort(m); np.in1d(j, i)
np.trapz(v); repr(i); repr(z); repr(b); repr(np.arange(6).reshape(2, 3)); str(v > 0); str(z); f"{z:.3f}"
""")


def as_plain(value):
    """Return a result as lists, in which each array is a dict of its data type, shape and values."""
    if isinstance(value, (list, tuple)):
        return [as_plain(each) for each in value]
    if hasattr(value, "asnumpy"):
        values = value.asnumpy()
        rounded = [float(f"{x:.7g}") for x in values.ravel().tolist()]
        return {"dtype": values.dtype.name, "shape": list(values.shape), "values": rounded}
    return value.item() if isinstance(value, numpy.generic) else value


def _record():
    from mxnet import np, npx

    npx.set_np()
    warnings.simplefilter("ignore")
    found = {}
    for text in OF_NUMPY + OF_MXNET:
        names = {name: np.array(values, values.dtype) for name, values in OPERANDS.items()}
        try:
            found[text] = json.loads(json.dumps(as_plain(eval(text, {"np": np, "npx": npx, **names}))))
        except Exception:  # MXNet lacks many of NumPy's functions and options.
            continue
    RECORDING.write_bytes(lzma.compress(json.dumps(found, separators=(",", ":")).encode()))


if __name__ == "__main__":
    _record()
