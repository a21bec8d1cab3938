"""Operators on arrays. Written by tools/generate.py: change the operators, and run `make generate`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from numpy.typing import DTypeLike

from mxcy._core.dispatch import invoke
from mxcy.context import Context
from mxcy.dense import NDArray
from mxcy.ops.operator import OPERATORS

__all__ = [  # noqa: RUF022
    "dot",
    "batch_dot",
    "FullyConnected",
    "zeros_like",
    "ones_like",
    "identity",
    "BlockGrad",
    "stop_gradient",
    "Cast",
    "cast",
    "cast_storage",
    "where",
    "clip",
    "add_n",
    "ElementWiseSum",
    "negative",
    "sign",
    "abs",
    "square",
    "sqrt",
    "cbrt",
    "reciprocal",
    "rsqrt",
    "rcbrt",
    "exp",
    "expm1",
    "log",
    "log2",
    "log10",
    "log1p",
    "erf",
    "sin",
    "cos",
    "tan",
    "arcsin",
    "arccos",
    "arctan",
    "sinh",
    "cosh",
    "tanh",
    "arcsinh",
    "arccosh",
    "arctanh",
    "degrees",
    "radians",
    "floor",
    "ceil",
    "trunc",
    "fix",
    "round",
    "rint",
    "logical_not",
    "relu",
    "sigmoid",
    "softsign",
    "Activation",
    "softmax",
    "log_softmax",
    "LeakyReLU",
    "Dropout",
    "Reshape",
    "reshape",
    "Flatten",
    "flatten",
    "expand_dims",
    "squeeze",
    "reshape_like",
    "transpose",
    "SwapAxis",
    "swapaxes",
    "reverse",
    "flip",
    "tile",
    "repeat",
    "broadcast_to",
    "broadcast_axis",
    "broadcast_axes",
    "broadcast_like",
    "slice",
    "crop",
    "slice_axis",
    "slice_like",
    "Concat",
    "concat",
    "stack",
    "SliceChannel",
    "split",
    "elemwise_add",
    "broadcast_add",
    "broadcast_plus",
    "elemwise_sub",
    "broadcast_sub",
    "broadcast_minus",
    "elemwise_mul",
    "broadcast_mul",
    "elemwise_div",
    "broadcast_div",
    "broadcast_mod",
    "broadcast_power",
    "broadcast_maximum",
    "broadcast_minimum",
    "broadcast_hypot",
    "broadcast_equal",
    "broadcast_not_equal",
    "broadcast_greater",
    "broadcast_greater_equal",
    "broadcast_lesser",
    "broadcast_lesser_equal",
    "broadcast_logical_and",
    "broadcast_logical_or",
    "broadcast_logical_xor",
    "Embedding",
    "take",
    "pick",
    "choose_element_0index",
    "one_hot",
    "gather_nd",
    "scatter_nd",
    "Convolution",
    "Pooling",
    "CTCLoss",
    "ctc_loss",
    "Deconvolution",
    "sum",
    "sum_axis",
    "mean",
    "prod",
    "max",
    "max_axis",
    "min",
    "min_axis",
    "norm",
    "cumsum",
    "nansum",
    "nanprod",
    "moments",
    "gamma",
    "gammaln",
    "erfinv",
    "hard_sigmoid",
    "random_pdf_uniform",
    "random_pdf_normal",
    "random_pdf_gamma",
    "random_pdf_exponential",
    "random_pdf_poisson",
    "random_pdf_negative_binomial",
    "random_pdf_generalized_negative_binomial",
    "random_pdf_dirichlet",
    "diag",
    "linalg_extractdiag",
    "linalg_makediag",
    "linalg_extracttrian",
    "linalg_maketrian",
    "BatchNorm",
    "SoftmaxActivation",
    "SVMOutput",
    "linalg_gemm",
    "linalg_gemm2",
    "linalg_syrk",
    "khatri_rao",
    "linalg_trmm",
    "linalg_trsm",
    "linalg_potrf",
    "linalg_potri",
    "linalg_inverse",
    "linalg_sumlogdiag",
    "linalg_det",
    "linalg_slogdet",
    "linalg_gelqf",
    "linalg_syevd",
    "LinearRegressionOutput",
    "LogisticRegressionOutput",
    "MAERegressionOutput",
    "SoftmaxOutput",
    "Softmax",
    "MakeLoss",
    "make_loss",
    "smooth_l1",
    "sgd_update",
    "sgd_mom_update",
    "adam_update",
    "ftrl_update",
    "nag_mom_update",
    "signsgd_update",
    "signum_update",
    "rmsprop_update",
    "rmspropalex_update",
    "ftml_update",
    "topk",
    "sort",
    "argsort",
    "argmax",
    "argmin",
    "GridGenerator",
    "BilinearSampler",
    "SpatialTransformer",
    "Correlation",
    "ROIPooling",
    "im2col",
    "col2im",
    "shape_array",
    "size_array",
    "ravel_multi_index",
    "unravel_index",
    "argmax_channel",
    "batch_take",
    "fill_element_0index",
    "lamb_update_phase1",
    "lamb_update_phase2",
    "mp_sgd_update",
    "mp_sgd_mom_update",
    "mp_nag_mom_update",
    "mp_lamb_update_phase1",
    "mp_lamb_update_phase2",
    "multi_sum_sq",
    "multi_lars",
    "amp_cast",
    "amp_multicast",
    "random_uniform",
    "uniform",
    "sample_uniform",
    "random_normal",
    "normal",
    "sample_normal",
    "random_gamma",
    "sample_gamma",
    "random_exponential",
    "sample_exponential",
    "random_poisson",
    "sample_poisson",
    "random_negative_binomial",
    "sample_negative_binomial",
    "random_generalized_negative_binomial",
    "sample_generalized_negative_binomial",
    "random_randint",
    "sample_multinomial",
    "shuffle",
    "Pad",
    "pad",
    "depth_to_space",
    "space_to_depth",
    "SequenceMask",
    "SequenceLast",
    "SequenceReverse",
    "RNN",
    "softmin",
    "softmax_cross_entropy",
    "LayerNorm",
    "GroupNorm",
    "InstanceNorm",
    "L2Normalization",
    "LRN",
]


def Activation(data: NDArray, act_type: str, out: Any = None, name: str | None = None) -> Any:
    """Apply the activation function `act_type`. "softrelu" is log(1 + exp(x))."""
    return invoke(OPERATORS["Activation"](act_type=act_type), (data,), out)


def BatchNorm(
    data: NDArray,
    gamma: NDArray,
    beta: NDArray,
    moving_mean: NDArray,
    moving_var: NDArray,
    eps: float = 0.001,
    momentum: float = 0.9,
    fix_gamma: bool = True,
    use_global_stats: bool = False,
    output_mean_var: bool = False,
    axis: int = 1,
    cudnn_off: bool = False,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Give each channel along `axis` the mean 0 and the variance 1, then multiply by `gamma` and add `beta`.

    Training uses the batch's mean and biased variance, and blends them into `moving_mean` and `moving_var`, which
    keep the share `momentum`. Otherwise, or with `use_global_stats`, those two are used. `fix_gamma` takes 1 for
    `gamma`. `output_mean_var` also returns the mean and 1 / sqrt(variance + eps). For float16 data the other inputs
    are float32. `cudnn_off`, and the calibration range that is a note for quantisation, cannot change a result.
    """
    return invoke(
        OPERATORS["BatchNorm"](
            eps=eps,
            momentum=momentum,
            fix_gamma=fix_gamma,
            use_global_stats=use_global_stats,
            output_mean_var=output_mean_var,
            axis=axis,
            cudnn_off=cudnn_off,
            min_calib_range=min_calib_range,
            max_calib_range=max_calib_range,
        ),
        (data, gamma, beta, moving_mean, moving_var),
        out,
    )


def BilinearSampler(
    data: NDArray, grid: NDArray, cudnn_off: bool | None = None, out: Any = None, name: str | None = None
) -> Any:
    """Interpolate images at the points of `grid`, which has the axes (examples, x and y, height, width).

    -1 and 1 are the centres of the outermost pixels, and beyond those lie zeros. `cudnn_off` cannot change a result.
    """
    return invoke(OPERATORS["BilinearSampler"](cudnn_off=cudnn_off), (data, grid), out)


def BlockGrad(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return `data`, and let no gradient flow back through it."""
    return invoke(OPERATORS["BlockGrad"](), (data,), out)


def CTCLoss(
    data: NDArray,
    label: NDArray | None = None,
    data_lengths: NDArray | None = None,
    label_lengths: NDArray | None = None,
    use_data_lengths: bool = False,
    use_label_lengths: bool = False,
    blank_label: str = "first",
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Return minus the log probability that each sequence spells its `label`, once repeats and blanks are removed.

    `data` holds scores before the softmax, with the axes (time, batch, classes). `blank_label` says which class is the
    blank. Without `label_lengths`, a label ends at its first 0 if the blank is "first", and at its first -1 if it is
    "last". A label that its sequence is too short for has an infinite loss, and no gradient.
    """
    return invoke(
        OPERATORS["CTCLoss"](
            use_data_lengths=use_data_lengths, use_label_lengths=use_label_lengths, blank_label=blank_label
        ),
        tuple([x for x in (data, label, data_lengths, label_lengths) if x is not None]),
        out,
    )


def Cast(data: NDArray, dtype: DTypeLike, out: Any = None, name: str | None = None) -> Any:
    """Convert `data` to `dtype`. Fractions are cut off on the way to an integer type."""
    return invoke(OPERATORS["Cast"](dtype=dtype), (data,), out)


def Concat(*data: NDArray, dim: int = 1, num_args: int | None = None, out: Any = None, name: str | None = None) -> Any:
    """Join arrays along their axis `dim`. Their other lengths must agree."""
    return invoke(OPERATORS["Concat"](dim=dim, num_args=num_args), data, out)


def Convolution(
    data: NDArray,
    weight: NDArray | None = None,
    bias: NDArray | None = None,
    kernel: int | Sequence[int] | None = None,
    stride: int | Sequence[int] = (),
    dilate: int | Sequence[int] = (),
    pad: int | Sequence[int] = (),
    num_filter: int | None = None,
    num_group: int = 1,
    workspace: int = 1024,
    no_bias: bool = False,
    cudnn_tune: str | None = None,
    cudnn_off: bool = False,
    layout: str | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Correlate `data` with `num_filter` filters over one to three axes, and add `bias`.

    `weight` has the shape (num_filter, channels / num_group, *kernel), or with a `layout` such as "NHWC" the channels
    last. `workspace`, `cudnn_tune` and `cudnn_off` are accepted, since they cannot change a result.
    """
    return invoke(
        OPERATORS["Convolution"](
            kernel=kernel,
            stride=stride,
            dilate=dilate,
            pad=pad,
            num_filter=num_filter,
            num_group=num_group,
            workspace=workspace,
            no_bias=no_bias,
            cudnn_tune=cudnn_tune,
            cudnn_off=cudnn_off,
            layout=layout,
        ),
        tuple([x for x in (data, weight, bias) if x is not None]),
        out,
    )


def Correlation(
    data1: NDArray,
    data2: NDArray,
    kernel_size: int = 1,
    max_displacement: int = 1,
    stride1: int = 1,
    stride2: int = 1,
    pad_size: int = 0,
    is_multiply: bool = True,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Compare the patches of `data1` with shifted ones of `data2`, and give one channel for each shift.

    Patches are `kernel_size` wide and `stride1` apart. Shifts are `stride2` apart, up to `max_displacement` either
    way. The result is the mean product, or without `is_multiply` the mean absolute difference.
    """
    return invoke(
        OPERATORS["Correlation"](
            kernel_size=kernel_size,
            max_displacement=max_displacement,
            stride1=stride1,
            stride2=stride2,
            pad_size=pad_size,
            is_multiply=is_multiply,
        ),
        (data1, data2),
        out,
    )


def Deconvolution(
    data: NDArray,
    weight: NDArray | None = None,
    bias: NDArray | None = None,
    kernel: int | Sequence[int] | None = None,
    stride: int | Sequence[int] = (),
    dilate: int | Sequence[int] = (),
    pad: int | Sequence[int] = (),
    adj: int | Sequence[int] = (),
    target_shape: int | Sequence[int] = (),
    num_filter: int | None = None,
    num_group: int = 1,
    workspace: int = 512,
    no_bias: bool = True,
    cudnn_tune: str | None = None,
    cudnn_off: bool = False,
    layout: str | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Spread each value of `data` through `num_filter` filters over one to three axes: a transposed convolution.

    `weight` has the shape (channels, num_filter / num_group, *kernel). `pad` is cut off both ends of each axis of the
    result, and `adj` is added to the far end. `target_shape` gives the result's lengths, in place of those two. `bias`
    needs `no_bias=False`. `workspace`, `cudnn_tune` and `cudnn_off` are accepted, since they cannot change a result.
    """
    return invoke(
        OPERATORS["Deconvolution"](
            kernel=kernel,
            stride=stride,
            dilate=dilate,
            pad=pad,
            adj=adj,
            target_shape=target_shape,
            num_filter=num_filter,
            num_group=num_group,
            workspace=workspace,
            no_bias=no_bias,
            cudnn_tune=cudnn_tune,
            cudnn_off=cudnn_off,
            layout=layout,
        ),
        tuple([x for x in (data, weight, bias) if x is not None]),
        out,
    )


def Dropout(
    data: NDArray,
    p: float = 0.5,
    mode: str = "training",
    axes: int | Sequence[int] = (),
    cudnn_off: bool | None = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """In training, or with mode="always", set values to 0 with the probability `p`, and divide the rest by 1 - p.

    One choice is shared along `axes`. `cudnn_off` is accepted, since it cannot change a result.
    """
    return invoke(OPERATORS["Dropout"](p=p, mode=mode, axes=axes, cudnn_off=cudnn_off), (data,), out)


def ElementWiseSum(*args: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Add any number of arrays of one shape."""
    return invoke(OPERATORS["add_n"](), args, out)


def Embedding(
    data: NDArray,
    weight: NDArray,
    input_dim: int,
    output_dim: int,
    dtype: DTypeLike = "float32",
    sparse_grad: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Look up one row of `weight` for each id in `data`. An id outside [0, input_dim) is an error.

    With `sparse_grad`, the weight's gradient is row_sparse. `dtype` is the type that a symbol infers for its weight.
    """
    return invoke(
        OPERATORS["Embedding"](input_dim=input_dim, output_dim=output_dim, dtype=dtype, sparse_grad=sparse_grad),
        (data, weight),
        out,
    )


def Flatten(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return a copy of `data` as a matrix, in which all axes after the first are merged."""
    return invoke(OPERATORS["Flatten"](), (data,), out)


def FullyConnected(
    data: NDArray,
    weight: NDArray | None = None,
    bias: NDArray | None = None,
    num_hidden: int | None = None,
    no_bias: bool = False,
    flatten: bool = True,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Return `data` times the transpose of `weight`, plus `bias`.

    With `flatten`, all axes of `data` but the first are its features. Without, only the last one is.
    """
    return invoke(
        OPERATORS["FullyConnected"](num_hidden=num_hidden, no_bias=no_bias, flatten=flatten),
        tuple([x for x in (data, weight, bias) if x is not None]),
        out,
    )


def GridGenerator(
    data: NDArray,
    transform_type: str,
    target_shape: int | Sequence[int] = (0, 0),
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Return a grid for `BilinearSampler`.

    "affine" takes a flat 2 x 3 matrix for each example, and applies it to the (x, y, 1) of each pixel of
    `target_shape`. "warp" takes each pixel's shift in x and y, with the axes (examples, 2, height, width).
    """
    return invoke(OPERATORS["GridGenerator"](transform_type=transform_type, target_shape=target_shape), (data,), out)


def GroupNorm(
    data: NDArray,
    gamma: NDArray,
    beta: NDArray,
    num_groups: int = 1,
    eps: float = 1e-05,
    output_mean_var: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Give each of an example's `num_groups` groups of channels the mean 0 and the variance 1.

    `gamma` and `beta` hold a factor and a shift for each group. `output_mean_var` also returns the means, and
    sqrt(variance + eps).
    """
    return invoke(
        OPERATORS["GroupNorm"](num_groups=num_groups, eps=eps, output_mean_var=output_mean_var),
        (data, gamma, beta),
        out,
    )


def InstanceNorm(
    data: NDArray, gamma: NDArray, beta: NDArray, eps: float = 0.001, out: Any = None, name: str | None = None
) -> Any:
    """Give each channel of each example the mean 0 and the variance 1, then multiply by `gamma` and add `beta`."""
    return invoke(OPERATORS["InstanceNorm"](eps=eps), (data, gamma, beta), out)


def L2Normalization(
    data: NDArray, eps: float = 1e-10, mode: str = "instance", out: Any = None, name: str | None = None
) -> Any:
    """Divide `data` by sqrt(sum of squares + eps).

    The sum runs over each example ("instance"), along axis 1 ("channel"), or over all later axes ("spatial").
    """
    return invoke(OPERATORS["L2Normalization"](eps=eps, mode=mode), (data,), out)


def LRN(
    data: NDArray,
    alpha: float = 0.0001,
    beta: float = 0.75,
    knorm: float = 2.0,
    nsize: int | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Divide `data` by (knorm + alpha * mean square of the `nsize` channels around each value) ** beta."""
    return invoke(OPERATORS["LRN"](alpha=alpha, beta=beta, knorm=knorm, nsize=nsize), (data,), out)


def LayerNorm(
    data: NDArray,
    gamma: NDArray,
    beta: NDArray,
    axis: int = -1,
    eps: float = 1e-05,
    output_mean_var: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Give each line of `data` along `axis` the mean 0 and the variance 1, then multiply by `gamma` and add `beta`.

    `output_mean_var` also returns the means, and sqrt(variance + eps).
    """
    return invoke(OPERATORS["LayerNorm"](axis=axis, eps=eps, output_mean_var=output_mean_var), (data, gamma, beta), out)


def LeakyReLU(
    data: NDArray,
    gamma: NDArray | None = None,
    act_type: str = "leaky",
    slope: float = 0.25,
    lower_bound: float = 0.125,
    upper_bound: float = 0.334,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Apply an activation function that lets some of a negative x through.

    "leaky" gives slope * x there, and "elu" slope * (exp(x) - 1). "prelu" takes its slopes from `gamma`, which has one
    value, or one for each channel along axis 1. "rrelu" draws them between the bounds in training, takes the middle
    otherwise, and returns them as a second output. "selu" and "gelu" have no settings.
    """
    return invoke(
        OPERATORS["LeakyReLU"](act_type=act_type, slope=slope, lower_bound=lower_bound, upper_bound=upper_bound),
        tuple([x for x in (data, gamma) if x is not None]),
        out,
    )


def LinearRegressionOutput(
    data: NDArray, label: NDArray, grad_scale: float = 1.0, out: Any = None, name: str | None = None
) -> Any:
    """Return `data`. Its gradient is (data - label) * grad_scale / outputs per example, whatever arrives from above."""
    return invoke(OPERATORS["LinearRegressionOutput"](grad_scale=grad_scale), (data, label), out)


def LogisticRegressionOutput(
    data: NDArray, label: NDArray, grad_scale: float = 1.0, out: Any = None, name: str | None = None
) -> Any:
    """Return sigmoid(data). The cross-entropy's gradient is (output - label) * grad_scale / outputs per example."""
    return invoke(OPERATORS["LogisticRegressionOutput"](grad_scale=grad_scale), (data, label), out)


def MAERegressionOutput(
    data: NDArray, label: NDArray, grad_scale: float = 1.0, out: Any = None, name: str | None = None
) -> Any:
    """Return `data`. Its gradient is grad_scale / outputs per example where data > label, and else minus that."""
    return invoke(OPERATORS["MAERegressionOutput"](grad_scale=grad_scale), (data, label), out)


def MakeLoss(
    data: NDArray,
    grad_scale: float = 1.0,
    valid_thresh: float = 0.0,
    normalization: str = "null",
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Return `data`, as a loss: its gradient is `grad_scale`, whatever arrives from above.

    `normalization` divides that by the length of the first axis ("batch"), or by the number of values above
    `valid_thresh` ("valid").
    """
    return invoke(
        OPERATORS["MakeLoss"](grad_scale=grad_scale, valid_thresh=valid_thresh, normalization=normalization),
        (data,),
        out,
    )


def Pad(
    data: NDArray,
    mode: str,
    pad_width: int | Sequence[int],
    constant_value: float = 0.0,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Put a border around `data`. `pad_width` holds the widths before and after each axis in turn.

    The border holds `constant_value` with `mode="constant"`, the nearest value with "edge", and with "reflect" the
    mirror image of the values beside the nearest one.
    """
    return invoke(OPERATORS["Pad"](mode=mode, pad_width=pad_width, constant_value=constant_value), (data,), out)


def Pooling(
    data: NDArray,
    kernel: int | Sequence[int] = (),
    pool_type: str = "max",
    global_pool: bool = False,
    cudnn_off: bool = False,
    pooling_convention: str = "valid",
    stride: int | Sequence[int] = (),
    pad: int | Sequence[int] = (),
    p_value: int | None = None,
    count_include_pad: bool | None = None,
    layout: str | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Reduce each window of each channel, or with `global_pool` the whole channel, to one value.

    "lp" is sum(x ** p_value) ** (1 / p_value). "avg" counts the padding unless `count_include_pad` is False. The
    convention "full" keeps a last window that reaches past the padding. "same" is for "max" without padding, and starts
    a window at every stride within the data. `cudnn_off` cannot change a result.
    """
    return invoke(
        OPERATORS["Pooling"](
            kernel=kernel,
            pool_type=pool_type,
            global_pool=global_pool,
            cudnn_off=cudnn_off,
            pooling_convention=pooling_convention,
            stride=stride,
            pad=pad,
            p_value=p_value,
            count_include_pad=count_include_pad,
            layout=layout,
        ),
        (data,),
        out,
    )


def RNN(
    data: NDArray,
    parameters: NDArray | None = None,
    state: NDArray | None = None,
    state_cell: NDArray | None = None,
    sequence_length: NDArray | None = None,
    state_size: int | None = None,
    num_layers: int | None = None,
    bidirectional: bool = False,
    mode: str | None = None,
    p: float = 0.0,
    state_outputs: bool = False,
    projection_size: int | None = None,
    lstm_state_clip_min: float | None = None,
    lstm_state_clip_max: float | None = None,
    lstm_state_clip_nan: bool = False,
    use_sequence_length: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Run `num_layers` recurrent layers over `data`, which has the axes (time, batch, features).

    `parameters` is one vector: for each layer and direction the input, recurrent and projection matrices, and after
    all of those the input and recurrent biases. `state`, and an LSTM's `state_cell`, have the axes (layers x
    directions, batch, width); `state_outputs` also returns their last values. In training, each layer's output but
    the last is dropped with the probability `p`. With `use_sequence_length`, padding gives zeros and changes no state.

    An LSTM can project its output to `projection_size` values, and clip its cells to a range. With
    `lstm_state_clip_nan`, a cell that is NaN becomes the lower bound.
    """
    return invoke(
        OPERATORS["RNN"](
            state_size=state_size,
            num_layers=num_layers,
            bidirectional=bidirectional,
            mode=mode,
            p=p,
            state_outputs=state_outputs,
            projection_size=projection_size,
            lstm_state_clip_min=lstm_state_clip_min,
            lstm_state_clip_max=lstm_state_clip_max,
            lstm_state_clip_nan=lstm_state_clip_nan,
            use_sequence_length=use_sequence_length,
        ),
        tuple([x for x in (data, parameters, state, state_cell, sequence_length) if x is not None]),
        out,
    )


def ROIPooling(
    data: NDArray,
    rois: NDArray,
    pooled_size: int | Sequence[int],
    spatial_scale: float,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Cut each region into `pooled_size` bins of whole pixels, and return each bin's largest value, or else 0.

    A row of `rois` holds an example's number, and then left, top, right and bottom, which `spatial_scale` turns into
    pixels. A negative number gives zeros.
    """
    return invoke(OPERATORS["ROIPooling"](pooled_size=pooled_size, spatial_scale=spatial_scale), (data, rois), out)


def Reshape(
    data: NDArray,
    shape: int | Sequence[int] = (),
    reverse: bool = False,
    target_shape: int | Sequence[int] = (),
    keep_highest: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Return a copy of `data` in another shape. Besides lengths, `shape` may hold these codes.

    0 keeps the axis at this place. -1 takes the length that is left over. -2 keeps all remaining axes. -3 merges two
    axes. -4 splits an axis into the two lengths that follow, of which one may be -1. With `reverse`, codes and axes
    are matched from the right. `target_shape`, in which 0 is the length left over, and `keep_highest`, which keeps
    the first axis, are the older way to say the same.
    """
    return invoke(
        OPERATORS["Reshape"](shape=shape, reverse=reverse, target_shape=target_shape, keep_highest=keep_highest),
        (data,),
        out,
    )


def SVMOutput(
    data: NDArray,
    label: NDArray,
    margin: float = 1.0,
    regularization_coefficient: float = 1.0,
    use_linear: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Return `data`. Its gradient is that of a hinge loss for each class against the rest, whatever arrives from above.

    The loss is squared unless `use_linear`, and multiplied by `regularization_coefficient`.
    """
    return invoke(
        OPERATORS["SVMOutput"](
            margin=margin, regularization_coefficient=regularization_coefficient, use_linear=use_linear
        ),
        (data, label),
        out,
    )


def SequenceLast(
    data: NDArray,
    sequence_length: NDArray | None = None,
    use_sequence_length: bool = False,
    axis: int = 0,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Return the last step of each sequence: that before its padding, with `use_sequence_length`."""
    return invoke(
        OPERATORS["SequenceLast"](use_sequence_length=use_sequence_length, axis=axis),
        tuple([x for x in (data, sequence_length) if x is not None]),
        out,
    )


def SequenceMask(
    data: NDArray,
    sequence_length: NDArray | None = None,
    use_sequence_length: bool = False,
    value: float = 0.0,
    axis: int = 0,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Put `value` in the place of each sequence's padding. Without `use_sequence_length` there is none."""
    return invoke(
        OPERATORS["SequenceMask"](use_sequence_length=use_sequence_length, value=value, axis=axis),
        tuple([x for x in (data, sequence_length) if x is not None]),
        out,
    )


def SequenceReverse(
    data: NDArray,
    sequence_length: NDArray | None = None,
    use_sequence_length: bool = False,
    axis: int = 0,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Reverse each sequence. With `use_sequence_length`, its padding stays where it is."""
    return invoke(
        OPERATORS["SequenceReverse"](use_sequence_length=use_sequence_length, axis=axis),
        tuple([x for x in (data, sequence_length) if x is not None]),
        out,
    )


def SliceChannel(
    data: NDArray, num_outputs: int, axis: int = 1, squeeze_axis: bool = False, out: Any = None, name: str | None = None
) -> Any:
    """Cut `data` into `num_outputs` equal parts along `axis`. `squeeze_axis` drops that axis from parts of length 1."""
    return invoke(
        OPERATORS["SliceChannel"](num_outputs=num_outputs, axis=axis, squeeze_axis=squeeze_axis), (data,), out
    )


def Softmax(
    data: NDArray,
    label: NDArray,
    grad_scale: float = 1.0,
    ignore_label: float = -1.0,
    multi_output: bool = False,
    use_ignore: bool = False,
    preserve_shape: bool = False,
    normalization: str = "null",
    out_grad: bool = False,
    smooth_alpha: float = 0.0,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Return the softmax of each example. The gradient is that of the cross-entropy with `label`, times `grad_scale`.

    The classes are all axes after the first; or axis 1 with `multi_output`, which averages over the later axes; or
    the last axis with `preserve_shape`. With `out_grad`, the gradient is multiplied by the one that arrives.

    `label` holds probabilities in the shape of `data`, or class numbers. The other attributes are for class numbers.
    `use_ignore` gives no gradient where the label is `ignore_label`. `normalization` divides by the number of
    examples ("batch") or of labels other than `ignore_label` ("valid"). `smooth_alpha` is the probability that is
    spread over the wrong classes.
    """
    return invoke(
        OPERATORS["SoftmaxOutput"](
            grad_scale=grad_scale,
            ignore_label=ignore_label,
            multi_output=multi_output,
            use_ignore=use_ignore,
            preserve_shape=preserve_shape,
            normalization=normalization,
            out_grad=out_grad,
            smooth_alpha=smooth_alpha,
        ),
        (data, label),
        out,
    )


def SoftmaxActivation(data: NDArray, mode: str = "instance", out: Any = None, name: str | None = None) -> Any:
    """Return the softmax along the last axis ("instance"), or along axis 1 ("channel")."""
    return invoke(OPERATORS["SoftmaxActivation"](mode=mode), (data,), out)


SoftmaxOutput = Softmax


def SpatialTransformer(
    data: NDArray,
    loc: NDArray,
    target_shape: int | Sequence[int] = (0, 0),
    transform_type: str | None = None,
    sampler_type: str | None = None,
    cudnn_off: bool | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Sample images on the affine grid that `GridGenerator` makes from `loc`. `cudnn_off` cannot change a result."""
    return invoke(
        OPERATORS["SpatialTransformer"](
            target_shape=target_shape, transform_type=transform_type, sampler_type=sampler_type, cudnn_off=cudnn_off
        ),
        (data, loc),
        out,
    )


def SwapAxis(data: NDArray, dim1: int = 0, dim2: int = 0, out: Any = None, name: str | None = None) -> Any:
    """Return a copy of `data` with the axes `dim1` and `dim2` exchanged."""
    return invoke(OPERATORS["SwapAxis"](dim1=dim1, dim2=dim2), (data,), out)


def abs(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the absolute values."""
    return invoke(OPERATORS["abs"](), (data,), out)


def adam_update(
    weight: NDArray,
    grad: NDArray,
    mean: NDArray,
    var: NDArray,
    lr: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-08,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    lazy_update: bool = True,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Move `mean` and `var` towards g and its square, and return `weight - lr * mean / (sqrt(var) + epsilon)`.

    Weight decay is added to the gradient before it is clipped. Bias correction belongs in `lr`. See `sgd_update`.
    """
    return invoke(
        OPERATORS["adam_update"](
            lr=lr,
            beta1=beta1,
            beta2=beta2,
            epsilon=epsilon,
            wd=wd,
            rescale_grad=rescale_grad,
            clip_gradient=clip_gradient,
            lazy_update=lazy_update,
        ),
        (weight, grad, mean, var),
        out,
    )


add_n = ElementWiseSum


def amp_cast(data: NDArray, dtype: DTypeLike, out: Any = None, name: str | None = None) -> Any:
    """Convert floating-point `data` to `dtype`. Integers stay as they are."""
    return invoke(OPERATORS["amp_cast"](dtype=dtype), (data,), out)


def amp_multicast(
    *data: NDArray, num_outputs: int, cast_narrow: bool = False, out: Any = None, name: str | None = None
) -> Any:
    """Convert `num_outputs` arrays to the widest of their floating-point types, or with `cast_narrow` the narrowest."""
    return invoke(OPERATORS["amp_multicast"](num_outputs=num_outputs, cast_narrow=cast_narrow), data, out)


def arccos(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the inverse cosines."""
    return invoke(OPERATORS["arccos"](), (data,), out)


def arccosh(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the inverse hyperbolic cosines."""
    return invoke(OPERATORS["arccosh"](), (data,), out)


def arcsin(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the inverse sines."""
    return invoke(OPERATORS["arcsin"](), (data,), out)


def arcsinh(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the inverse hyperbolic sines."""
    return invoke(OPERATORS["arcsinh"](), (data,), out)


def arctan(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the inverse tangents."""
    return invoke(OPERATORS["arctan"](), (data,), out)


def arctanh(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the inverse hyperbolic tangents."""
    return invoke(OPERATORS["arctanh"](), (data,), out)


def argmax(
    data: NDArray, axis: int | None = None, keepdims: bool = False, out: Any = None, name: str | None = None
) -> Any:
    """Return the index of the first largest value, or NaN, along `axis` or in the flattened array.

    The result has the data type of `data`. An index that it cannot hold exactly is an error: `topk` takes a `dtype`.
    """
    return invoke(OPERATORS["argmax"](axis=axis, keepdims=keepdims), (data,), out)


def argmax_channel(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the index of the largest value along axis 1."""
    return invoke(OPERATORS["argmax_channel"](), (data,), out)


def argmin(
    data: NDArray, axis: int | None = None, keepdims: bool = False, out: Any = None, name: str | None = None
) -> Any:
    """Return the index of the first smallest value, or NaN, along `axis` or in the flattened array.

    The result has the data type of `data`. An index that it cannot hold exactly is an error: `topk` takes a `dtype`.
    """
    return invoke(OPERATORS["argmin"](axis=axis, keepdims=keepdims), (data,), out)


def argsort(
    data: NDArray,
    axis: int | None = -1,
    is_ascend: bool = True,
    dtype: DTypeLike = "float32",
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Return, as `dtype`, the indices that sort along `axis`. Equal values keep their order."""
    return invoke(OPERATORS["argsort"](axis=axis, is_ascend=is_ascend, dtype=dtype), (data,), out)


def batch_dot(
    lhs: NDArray,
    rhs: NDArray,
    transpose_a: bool = False,
    transpose_b: bool = False,
    forward_stype: str | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Multiply the matrices in the last two axes of `lhs` and `rhs`, pair by pair."""
    return invoke(
        OPERATORS["batch_dot"](transpose_a=transpose_a, transpose_b=transpose_b, forward_stype=forward_stype),
        (lhs, rhs),
        out,
    )


def batch_take(a: NDArray, indices: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return one value from each line of `a` along its last axis, at `indices`, which are clipped to that axis."""
    return invoke(OPERATORS["batch_take"](), (a, indices), out)


def broadcast_add(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return lhs + rhs, with broadcasting."""
    return invoke(OPERATORS["broadcast_add"](), (lhs, rhs), out)


def broadcast_axes(
    data: NDArray,
    axis: int | Sequence[int] = (),
    size: int | Sequence[int] = (),
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Repeat the axes `axis`, which have the length 1, to the lengths `size`."""
    return invoke(OPERATORS["broadcast_axis"](axis=axis, size=size), (data,), out)


broadcast_axis = broadcast_axes


def broadcast_div(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return lhs / rhs, with broadcasting."""
    return invoke(OPERATORS["broadcast_div"](), (lhs, rhs), out)


def broadcast_equal(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return 1 where lhs == rhs, and 0 elsewhere, with broadcasting."""
    return invoke(OPERATORS["broadcast_equal"](), (lhs, rhs), out)


def broadcast_greater(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return 1 where lhs > rhs, and 0 elsewhere, with broadcasting."""
    return invoke(OPERATORS["broadcast_greater"](), (lhs, rhs), out)


def broadcast_greater_equal(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return 1 where lhs >= rhs, and 0 elsewhere, with broadcasting."""
    return invoke(OPERATORS["broadcast_greater_equal"](), (lhs, rhs), out)


def broadcast_hypot(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return sqrt(lhs ** 2 + rhs ** 2), with broadcasting."""
    return invoke(OPERATORS["broadcast_hypot"](), (lhs, rhs), out)


def broadcast_lesser(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return 1 where lhs < rhs, and 0 elsewhere, with broadcasting."""
    return invoke(OPERATORS["broadcast_lesser"](), (lhs, rhs), out)


def broadcast_lesser_equal(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return 1 where lhs <= rhs, and 0 elsewhere, with broadcasting."""
    return invoke(OPERATORS["broadcast_lesser_equal"](), (lhs, rhs), out)


def broadcast_like(
    lhs: NDArray,
    rhs: NDArray,
    lhs_axes: int | Sequence[int] | None = None,
    rhs_axes: int | Sequence[int] | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Repeat the axes of the length 1 in `lhs` to the shape of `rhs`, or only `lhs_axes` to its `rhs_axes`."""
    return invoke(OPERATORS["broadcast_like"](lhs_axes=lhs_axes, rhs_axes=rhs_axes), (lhs, rhs), out)


def broadcast_logical_and(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return 1 where lhs and rhs is true, and 0 elsewhere, with broadcasting."""
    return invoke(OPERATORS["broadcast_logical_and"](), (lhs, rhs), out)


def broadcast_logical_or(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return 1 where lhs or rhs is true, and 0 elsewhere, with broadcasting."""
    return invoke(OPERATORS["broadcast_logical_or"](), (lhs, rhs), out)


def broadcast_logical_xor(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return 1 where lhs xor rhs is true, and 0 elsewhere, with broadcasting."""
    return invoke(OPERATORS["broadcast_logical_xor"](), (lhs, rhs), out)


def broadcast_maximum(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return max(lhs, rhs), with broadcasting."""
    return invoke(OPERATORS["broadcast_maximum"](), (lhs, rhs), out)


def broadcast_minimum(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return min(lhs, rhs), with broadcasting."""
    return invoke(OPERATORS["broadcast_minimum"](), (lhs, rhs), out)


def broadcast_minus(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return lhs - rhs, with broadcasting."""
    return invoke(OPERATORS["broadcast_sub"](), (lhs, rhs), out)


def broadcast_mod(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return lhs % rhs, with broadcasting."""
    return invoke(OPERATORS["broadcast_mod"](), (lhs, rhs), out)


def broadcast_mul(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return lhs * rhs, with broadcasting."""
    return invoke(OPERATORS["broadcast_mul"](), (lhs, rhs), out)


def broadcast_not_equal(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return 1 where lhs != rhs, and 0 elsewhere, with broadcasting."""
    return invoke(OPERATORS["broadcast_not_equal"](), (lhs, rhs), out)


broadcast_plus = broadcast_add


def broadcast_power(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return lhs ** rhs, with broadcasting."""
    return invoke(OPERATORS["broadcast_power"](), (lhs, rhs), out)


broadcast_sub = broadcast_minus


def broadcast_to(data: NDArray, shape: int | Sequence[int] = (), out: Any = None, name: str | None = None) -> Any:
    """Repeat the axes of the length 1 so that the result has `shape`, in which 0 keeps a length."""
    return invoke(OPERATORS["broadcast_to"](shape=shape), (data,), out)


cast = Cast


def cast_storage(data: NDArray, stype: str, out: Any = None, name: str | None = None) -> Any:
    """Return the values of `data` in the storage type `stype`."""
    return invoke(OPERATORS["cast_storage"](stype=stype), (data,), out)


def cbrt(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the cube roots."""
    return invoke(OPERATORS["cbrt"](), (data,), out)


def ceil(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the values rounded up."""
    return invoke(OPERATORS["ceil"](), (data,), out)


def choose_element_0index(
    data: NDArray,
    index: NDArray,
    axis: int = -1,
    keepdims: bool = False,
    mode: str = "clip",
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Return one value from each line of `data` along `axis`, at the position that `index` holds for the line.

    `mode` is as for `take`.
    """
    return invoke(OPERATORS["pick"](axis=axis, keepdims=keepdims, mode=mode), (data, index), out)


def clip(data: NDArray, a_min: float, a_max: float, out: Any = None, name: str | None = None) -> Any:
    """Limit the values of `data` to the range from `a_min` to `a_max`."""
    return invoke(OPERATORS["clip"](a_min=a_min, a_max=a_max), (data,), out)


def col2im(
    data: NDArray,
    output_size: int | Sequence[int],
    kernel: int | Sequence[int],
    stride: int | Sequence[int] = (),
    dilate: int | Sequence[int] = (),
    pad: int | Sequence[int] = (),
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Add each value to where `im2col` would read it, in images whose spatial lengths are `output_size`."""
    return invoke(
        OPERATORS["col2im"](output_size=output_size, kernel=kernel, stride=stride, dilate=dilate, pad=pad), (data,), out
    )


concat = Concat


def cos(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the cosines of angles in radians."""
    return invoke(OPERATORS["cos"](), (data,), out)


def cosh(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the hyperbolic cosines."""
    return invoke(OPERATORS["cosh"](), (data,), out)


def crop(
    data: NDArray,
    begin: int | Sequence[int | None],
    end: int | Sequence[int | None],
    step: int | Sequence[int | None] = (),
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Return a copy of `data[begin[0]:end[0]:step[0], begin[1]:end[1]:step[1], ...]`."""
    return invoke(OPERATORS["slice"](begin=begin, end=end, step=step), (data,), out)


ctc_loss = CTCLoss


def cumsum(
    a: NDArray, axis: int | None = None, dtype: DTypeLike | None = None, out: Any = None, name: str | None = None
) -> Any:
    """Return the running sums along `axis`, or of the flattened array, as `dtype`. Bools are counted in int64."""
    return invoke(OPERATORS["_np_cumsum"](axis=axis, dtype=dtype), (a,), out)


def degrees(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return radians as degrees."""
    return invoke(OPERATORS["degrees"](), (data,), out)


def depth_to_space(data: NDArray, block_size: int, out: Any = None, name: str | None = None) -> Any:
    """Spread the channels of (batch, channel, height, width) over squares with sides of `block_size`."""
    return invoke(OPERATORS["depth_to_space"](block_size=block_size), (data,), out)


def diag(data: NDArray, k: int = 0, axis1: int = 0, axis2: int = 1, out: Any = None, name: str | None = None) -> Any:
    """Return diagonal `k` of the matrices in `axis1` and `axis2` as the last axis, or put a vector on that diagonal.

    A positive `k` is above the main diagonal.
    """
    return invoke(OPERATORS["diag"](k=k, axis1=axis1, axis2=axis2), (data,), out)


def dot(
    lhs: NDArray,
    rhs: NDArray,
    transpose_a: bool = False,
    transpose_b: bool = False,
    forward_stype: str | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Sum products over the last axis of `lhs` and the first of `rhs`. Transposing takes the axis at the other end.

    A transposed CSR `lhs` gives a row_sparse result, and a dense `lhs` with a CSR `rhs` gives CSR. `forward_stype`
    asks for another storage type.
    """
    return invoke(
        OPERATORS["dot"](transpose_a=transpose_a, transpose_b=transpose_b, forward_stype=forward_stype), (lhs, rhs), out
    )


def elemwise_add(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return lhs + rhs, for arrays of one shape."""
    return invoke(OPERATORS["elemwise_add"](), (lhs, rhs), out)


def elemwise_div(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return lhs / rhs, for arrays of one shape."""
    return invoke(OPERATORS["elemwise_div"](), (lhs, rhs), out)


def elemwise_mul(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return lhs * rhs, for arrays of one shape."""
    return invoke(OPERATORS["elemwise_mul"](), (lhs, rhs), out)


def elemwise_sub(lhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return lhs - rhs, for arrays of one shape."""
    return invoke(OPERATORS["elemwise_sub"](), (lhs, rhs), out)


def erf(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the error function."""
    return invoke(OPERATORS["erf"](), (data,), out)


def erfinv(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the inverse of the error function."""
    return invoke(OPERATORS["erfinv"](), (data,), out)


def exp(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return e to the power of each value."""
    return invoke(OPERATORS["exp"](), (data,), out)


def expand_dims(data: NDArray, axis: int, out: Any = None, name: str | None = None) -> Any:
    """Return a copy of `data` with a new axis of the length 1 at the position `axis`."""
    return invoke(OPERATORS["expand_dims"](axis=axis), (data,), out)


def expm1(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return exp(x) - 1, accurately for small x."""
    return invoke(OPERATORS["expm1"](), (data,), out)


def fill_element_0index(lhs: NDArray, mhs: NDArray, rhs: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the matrix `lhs` with one value of `mhs` in each row, in the column that `rhs` holds for the row."""
    return invoke(OPERATORS["fill_element_0index"](), (lhs, mhs, rhs), out)


def fix(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the values rounded towards zero."""
    return invoke(OPERATORS["fix"](), (data,), out)


flatten = Flatten


def flip(data: NDArray, axis: int | Sequence[int], out: Any = None, name: str | None = None) -> Any:
    """Reverse the order of the values along `axis`."""
    return invoke(OPERATORS["reverse"](axis=axis), (data,), out)


def floor(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the values rounded down."""
    return invoke(OPERATORS["floor"](), (data,), out)


def ftml_update(
    weight: NDArray,
    grad: NDArray,
    d: NDArray,
    v: NDArray,
    z: NDArray,
    lr: float,
    beta1: float = 0.6,
    beta2: float = 0.999,
    epsilon: float = 1e-08,
    t: float | None = None,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_grad: float = -1.0,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Take step number `t` of follow-the-moving-leader. Weight decay is added to the gradient before it is clipped."""
    return invoke(
        OPERATORS["ftml_update"](
            lr=lr, beta1=beta1, beta2=beta2, epsilon=epsilon, t=t, wd=wd, rescale_grad=rescale_grad, clip_grad=clip_grad
        ),
        (weight, grad, d, v, z),
        out,
    )


def ftrl_update(
    weight: NDArray,
    grad: NDArray,
    z: NDArray,
    n: NDArray,
    lr: float,
    lamda1: float = 0.01,
    beta: float = 1.0,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Take a step of follow-the-regularised-leader, with the L1 strength `lamda1` and the L2 strength `wd`."""
    return invoke(
        OPERATORS["ftrl_update"](
            lr=lr, lamda1=lamda1, beta=beta, wd=wd, rescale_grad=rescale_grad, clip_gradient=clip_gradient
        ),
        (weight, grad, z, n),
        out,
    )


def gamma(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the gamma function, which is (x - 1)! for whole numbers."""
    return invoke(OPERATORS["gamma"](), (data,), out)


def gammaln(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the logarithm of the absolute value of the gamma function."""
    return invoke(OPERATORS["gammaln"](), (data,), out)


def gather_nd(data: NDArray, indices: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return `data[indices[0], indices[1], ...]`. Negative indices count from the end; others outside are an error."""
    return invoke(OPERATORS["gather_nd"](), (data, indices), out)


def hard_sigmoid(data: NDArray, alpha: float = 0.2, beta: float = 0.5, out: Any = None, name: str | None = None) -> Any:
    """Return alpha * x + beta, limited to the range from 0 to 1."""
    return invoke(OPERATORS["hard_sigmoid"](alpha=alpha, beta=beta), (data,), out)


def identity(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return a copy of `data`."""
    return invoke(OPERATORS["_copy"](), (data,), out)


def im2col(
    data: NDArray,
    kernel: int | Sequence[int],
    stride: int | Sequence[int] = (),
    dilate: int | Sequence[int] = (),
    pad: int | Sequence[int] = (),
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Return the values under each window of a convolution, with the axes (examples, channels x kernel, windows)."""
    return invoke(OPERATORS["im2col"](kernel=kernel, stride=stride, dilate=dilate, pad=pad), (data,), out)


def khatri_rao(*args: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the Kronecker products of the matrices' columns, column by column."""
    return invoke(OPERATORS["khatri_rao"](), args, out)


def lamb_update_phase1(
    weight: NDArray,
    grad: NDArray,
    mean: NDArray,
    var: NDArray,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-06,
    t: float | None = None,
    bias_correction: bool = True,
    wd: float | None = None,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Move `mean` and `var` towards g and its square, and return `mean / (sqrt(var) + epsilon) + wd * weight`.

    With `bias_correction`, both are first corrected for step number `t`. The result is stored as the gradient is.
    """
    return invoke(
        OPERATORS["lamb_update_phase1"](
            beta1=beta1,
            beta2=beta2,
            epsilon=epsilon,
            t=t,
            bias_correction=bias_correction,
            wd=wd,
            rescale_grad=rescale_grad,
            clip_gradient=clip_gradient,
        ),
        (weight, grad, mean, var),
        out,
    )


def lamb_update_phase2(
    weight: NDArray,
    g: NDArray,
    r1: NDArray,
    r2: NDArray,
    lr: float,
    lower_bound: float = -1.0,
    upper_bound: float = -1.0,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Return `weight - lr * r1 / r2 * g`, where r1 is the weight's norm, within the bounds, and r2 that of `g`.

    If either norm is 0, the ratio is 1. A negative bound is off.
    """
    return invoke(
        OPERATORS["lamb_update_phase2"](lr=lr, lower_bound=lower_bound, upper_bound=upper_bound),
        (weight, g, r1, r2),
        out,
    )


def linalg_det(A: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the determinant of each square matrix."""
    return invoke(OPERATORS["_linalg_det"](), (A,), out)


def linalg_extractdiag(A: NDArray, offset: int = 0, out: Any = None, name: str | None = None) -> Any:
    """Return the diagonal of each square matrix that lies `offset` places above the main one."""
    return invoke(OPERATORS["_linalg_extractdiag"](offset=offset), (A,), out)


def linalg_extracttrian(
    A: NDArray, offset: int = 0, lower: bool = True, out: Any = None, name: str | None = None
) -> Any:
    """Return a triangle of each square matrix as a vector: a lower one row by row, an upper one column by column.

    It starts at the diagonal `offset` and leads away from the main one. For `offset=0`, `lower` picks the side.
    """
    return invoke(OPERATORS["_linalg_extracttrian"](offset=offset, lower=lower), (A,), out)


def linalg_gelqf(A: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return Q with orthonormal rows and the lower triangular L with `L @ Q = A`. `A` has no more rows than columns."""
    return invoke(OPERATORS["_linalg_gelqf"](), (A,), out)


def linalg_gemm(
    A: NDArray,
    B: NDArray,
    C: NDArray,
    transpose_a: bool = False,
    transpose_b: bool = False,
    alpha: float = 1.0,
    beta: float = 1.0,
    axis: int = -2,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Return `alpha * A @ B + beta * C`, with the factors transposed as asked. The matrices' rows lie along `axis`."""
    return invoke(
        OPERATORS["_linalg_gemm"](transpose_a=transpose_a, transpose_b=transpose_b, alpha=alpha, beta=beta, axis=axis),
        (A, B, C),
        out,
    )


def linalg_gemm2(
    A: NDArray,
    B: NDArray,
    transpose_a: bool = False,
    transpose_b: bool = False,
    alpha: float = 1.0,
    axis: int = -2,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Return `alpha * A @ B`, with the factors transposed as asked. The matrices' rows lie along `axis`."""
    return invoke(
        OPERATORS["_linalg_gemm2"](transpose_a=transpose_a, transpose_b=transpose_b, alpha=alpha, axis=axis),
        (A, B),
        out,
    )


def linalg_inverse(A: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the inverse of each square matrix. A singular one is an error."""
    return invoke(OPERATORS["_linalg_inverse"](), (A,), out)


def linalg_makediag(A: NDArray, offset: int = 0, out: Any = None, name: str | None = None) -> Any:
    """Return square matrices of zeros, with the vectors of `A` on the diagonal `offset` places above the main one."""
    return invoke(OPERATORS["_linalg_makediag"](offset=offset), (A,), out)


def linalg_maketrian(A: NDArray, offset: int = 0, lower: bool = True, out: Any = None, name: str | None = None) -> Any:
    """Return square matrices of zeros, with the vectors of `A` where `extracttrian` would read them."""
    return invoke(OPERATORS["_linalg_maketrian"](offset=offset, lower=lower), (A,), out)


def linalg_potrf(A: NDArray, out: Any = None, name: str | None = None, lower: bool = True) -> Any:
    """Return the lower triangular L with `L @ L.T = A`, for a positive definite `A`. Without `lower`, return `L.T`.

    Only that triangle of `A` is read. The gradient is symmetric, like `A`.
    """
    return invoke(OPERATORS["_linalg_potrf"](lower=lower), (A,), out)


def linalg_potri(A: NDArray, out: Any = None, name: str | None = None, lower: bool = True) -> Any:
    """Return the inverse of the matrix whose `potrf` is `A`."""
    return invoke(OPERATORS["_linalg_potri"](lower=lower), (A,), out)


def linalg_slogdet(A: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the sign of each square matrix's determinant, and the logarithm of its absolute value."""
    return invoke(OPERATORS["_linalg_slogdet"](), (A,), out)


def linalg_sumlogdiag(A: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the sum of the logarithms of each square matrix's diagonal."""
    return invoke(OPERATORS["_linalg_sumlogdiag"](), (A,), out)


def linalg_syevd(A: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the eigenvectors of a symmetric matrix as rows, and its eigenvalues, in rising order of these.

    Only the lower triangle is read. The entry of each vector that is largest in size is positive.
    """
    return invoke(OPERATORS["_linalg_syevd"](), (A,), out)


def linalg_syrk(
    A: NDArray, transpose: bool = False, alpha: float = 1.0, out: Any = None, name: str | None = None
) -> Any:
    """Return `alpha * A @ A.T`, or with `transpose` `alpha * A.T @ A`."""
    return invoke(OPERATORS["_linalg_syrk"](transpose=transpose, alpha=alpha), (A,), out)


def linalg_trmm(
    A: NDArray,
    B: NDArray,
    transpose: bool = False,
    rightside: bool = False,
    lower: bool = True,
    alpha: float = 1.0,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Return `alpha * A @ B`, or with `rightside` `alpha * B @ A`, for the `lower` or the upper triangle of `A`.

    With `transpose`, that triangle is transposed first.
    """
    return invoke(
        OPERATORS["_linalg_trmm"](transpose=transpose, rightside=rightside, lower=lower, alpha=alpha), (A, B), out
    )


def linalg_trsm(
    A: NDArray,
    B: NDArray,
    transpose: bool = False,
    rightside: bool = False,
    lower: bool = True,
    alpha: float = 1.0,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Solve `A @ X = alpha * B`, or with `rightside` `X @ A = alpha * B`, for the `lower` or the upper triangle of `A`.

    With `transpose`, that triangle is transposed first.
    """
    return invoke(
        OPERATORS["_linalg_trsm"](transpose=transpose, rightside=rightside, lower=lower, alpha=alpha), (A, B), out
    )


def log(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the natural logarithms."""
    return invoke(OPERATORS["log"](), (data,), out)


def log10(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the logarithms to base 10."""
    return invoke(OPERATORS["log10"](), (data,), out)


def log1p(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return log(1 + x), accurately for small x."""
    return invoke(OPERATORS["log1p"](), (data,), out)


def log2(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the logarithms to base 2."""
    return invoke(OPERATORS["log2"](), (data,), out)


def log_softmax(
    data: NDArray,
    axis: int = -1,
    temperature: float | None = None,
    dtype: DTypeLike | None = None,
    use_length: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Return the logarithms of `softmax`, accurately also where it would round to 0."""
    return invoke(
        OPERATORS["log_softmax"](axis=axis, temperature=temperature, dtype=dtype, use_length=use_length), (data,), out
    )


def logical_not(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return 1 where a value is zero, and 0 elsewhere."""
    return invoke(OPERATORS["logical_not"](), (data,), out)


def make_loss(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return `data`, as a loss: its gradient is 1, whatever arrives from above."""
    return invoke(OPERATORS["make_loss"](), (data,), out)


def max(
    data: NDArray,
    axis: int | Sequence[int] | None = None,
    keepdims: bool = False,
    exclude: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Return the largest values along `axis`, or with `exclude` along the others. Ties all get the gradient."""
    return invoke(OPERATORS["max"](axis=axis, keepdims=keepdims, exclude=exclude), (data,), out)


max_axis = max


def mean(
    data: NDArray,
    axis: int | Sequence[int] | None = None,
    keepdims: bool = False,
    exclude: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Average over `axis`, or with `exclude` over all other axes. With no `axis`, average everything."""
    return invoke(OPERATORS["mean"](axis=axis, keepdims=keepdims, exclude=exclude), (data,), out)


def min(
    data: NDArray,
    axis: int | Sequence[int] | None = None,
    keepdims: bool = False,
    exclude: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Return the smallest values along `axis`, or with `exclude` along the others. Ties all get the gradient."""
    return invoke(OPERATORS["min"](axis=axis, keepdims=keepdims, exclude=exclude), (data,), out)


min_axis = min


def moments(
    data: NDArray,
    axes: int | Sequence[int] | None = None,
    keepdims: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Return the mean and the variance over `axes`, or of all values."""
    return invoke(OPERATORS["moments"](axes=axes, keepdims=keepdims), (data,), out)


def mp_lamb_update_phase1(
    weight: NDArray,
    grad: NDArray,
    mean: NDArray,
    var: NDArray,
    weight32: NDArray,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-06,
    t: float | None = None,
    bias_correction: bool = True,
    wd: float | None = None,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """`lamb_update_phase1` in float32, on `weight32`, which is a copy of `weight` in that type."""
    return invoke(
        OPERATORS["mp_lamb_update_phase1"](
            beta1=beta1,
            beta2=beta2,
            epsilon=epsilon,
            t=t,
            bias_correction=bias_correction,
            wd=wd,
            rescale_grad=rescale_grad,
            clip_gradient=clip_gradient,
        ),
        (weight, grad, mean, var, weight32),
        out,
    )


def mp_lamb_update_phase2(
    weight: NDArray,
    g: NDArray,
    r1: NDArray,
    r2: NDArray,
    weight32: NDArray,
    lr: float,
    lower_bound: float = -1.0,
    upper_bound: float = -1.0,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """`lamb_update_phase2` in float32, on `weight32`, which is a copy of `weight` in that type."""
    return invoke(
        OPERATORS["mp_lamb_update_phase2"](lr=lr, lower_bound=lower_bound, upper_bound=upper_bound),
        (weight, g, r1, r2, weight32),
        out,
    )


def mp_nag_mom_update(
    weight: NDArray,
    grad: NDArray,
    mom: NDArray,
    weight32: NDArray,
    lr: float,
    momentum: float = 0.0,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """`nag_mom_update` in float32, on `weight32`, which is a copy of `weight` in that type."""
    return invoke(
        OPERATORS["mp_nag_mom_update"](
            lr=lr, momentum=momentum, wd=wd, rescale_grad=rescale_grad, clip_gradient=clip_gradient
        ),
        (weight, grad, mom, weight32),
        out,
    )


def mp_sgd_mom_update(
    weight: NDArray,
    grad: NDArray,
    mom: NDArray,
    weight32: NDArray,
    lr: float,
    momentum: float = 0.0,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    lazy_update: bool = True,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """`sgd_mom_update` in float32, on `weight32`, which is a copy of `weight` in that type."""
    return invoke(
        OPERATORS["mp_sgd_mom_update"](
            lr=lr,
            momentum=momentum,
            wd=wd,
            rescale_grad=rescale_grad,
            clip_gradient=clip_gradient,
            lazy_update=lazy_update,
        ),
        (weight, grad, mom, weight32),
        out,
    )


def mp_sgd_update(
    weight: NDArray,
    grad: NDArray,
    weight32: NDArray,
    lr: float,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    lazy_update: bool = True,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """`sgd_update` in float32, on `weight32`, which is a copy of `weight` in that type."""
    return invoke(
        OPERATORS["mp_sgd_update"](
            lr=lr, wd=wd, rescale_grad=rescale_grad, clip_gradient=clip_gradient, lazy_update=lazy_update
        ),
        (weight, grad, weight32),
        out,
    )


def multi_lars(
    lrs: NDArray,
    weights_sum_sq: NDArray,
    grads_sum_sq: NDArray,
    wds: NDArray,
    eta: float,
    eps: float,
    rescale_grad: float = 1.0,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Return each rate times `eta * w / (g + wd * w + eps)`, for the norms w and g of a weight and its gradient.

    Where either norm is 0, the rate stays.
    """
    return invoke(
        OPERATORS["multi_lars"](eta=eta, eps=eps, rescale_grad=rescale_grad),
        (lrs, weights_sum_sq, grads_sum_sq, wds),
        out,
    )


def multi_sum_sq(*data: NDArray, num_arrays: int = 1, out: Any = None, name: str | None = None) -> Any:
    """Return the sum of the squares of each array, in float32."""
    return invoke(OPERATORS["multi_sum_sq"](num_arrays=num_arrays), data, out)


def nag_mom_update(
    weight: NDArray,
    grad: NDArray,
    mom: NDArray,
    lr: float,
    momentum: float = 0.0,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """With `d = lr * (g + wd * weight)`, set `mom = momentum * mom - d` and return `weight + momentum * mom - d`.

    g is the rescaled and clipped gradient. As in MXNet, the `mom` that is kept has the decay of the new weight.
    """
    return invoke(
        OPERATORS["nag_mom_update"](
            lr=lr, momentum=momentum, wd=wd, rescale_grad=rescale_grad, clip_gradient=clip_gradient
        ),
        (weight, grad, mom),
        out,
    )


def nanprod(
    data: NDArray,
    axis: int | Sequence[int] | None = None,
    keepdims: bool = False,
    exclude: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Like `prod`, with each NaN counted as 1."""
    return invoke(OPERATORS["nanprod"](axis=axis, keepdims=keepdims, exclude=exclude), (data,), out)


def nansum(
    data: NDArray,
    axis: int | Sequence[int] | None = None,
    keepdims: bool = False,
    exclude: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Like `sum`, with each NaN counted as 0."""
    return invoke(OPERATORS["nansum"](axis=axis, keepdims=keepdims, exclude=exclude), (data,), out)


def negative(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the values with their signs flipped."""
    return invoke(OPERATORS["negative"](), (data,), out)


def norm(
    data: NDArray,
    ord: int = 2,
    axis: int | Sequence[int] | None = None,
    out_dtype: DTypeLike | None = None,
    keepdims: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Return the L1 or L2 norm over `axis`, or of all values. `out_dtype` is the data type to compute in."""
    return invoke(OPERATORS["norm"](ord=ord, axis=axis, out_dtype=out_dtype, keepdims=keepdims), (data,), out)


def normal(
    loc: float = 0.0,
    scale: float = 1.0,
    shape: int | Sequence[int] | None = None,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Draw from the normal distribution with the mean `loc` and the standard deviation `scale`."""
    return invoke(OPERATORS["_random_normal"](loc=loc, scale=scale, shape=shape, ctx=ctx, dtype=dtype), (), out)


def one_hot(
    indices: NDArray,
    depth: int,
    on_value: float = 1.0,
    off_value: float = 0.0,
    dtype: DTypeLike = "float32",
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Add a last axis of the length `depth`, with `on_value` at each index and `off_value` elsewhere.

    An index outside that axis gives only `off_value`.
    """
    return invoke(
        OPERATORS["one_hot"](depth=depth, on_value=on_value, off_value=off_value, dtype=dtype), (indices,), out
    )


def ones_like(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return ones in the shape and data type of `data`."""
    return invoke(OPERATORS["ones_like"](), (data,), out)


pad = Pad


pick = choose_element_0index


def prod(
    data: NDArray,
    axis: int | Sequence[int] | None = None,
    keepdims: bool = False,
    exclude: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Multiply over `axis`, or with `exclude` over all other axes. With no `axis`, multiply everything."""
    return invoke(OPERATORS["prod"](axis=axis, keepdims=keepdims, exclude=exclude), (data,), out)


def radians(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return degrees as radians."""
    return invoke(OPERATORS["radians"](), (data,), out)


def random_exponential(
    lam: float = 1.0,
    shape: int | Sequence[int] | None = None,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Draw from the exponential distribution with the rate `lam`."""
    return invoke(OPERATORS["_random_exponential"](lam=lam, shape=shape, ctx=ctx, dtype=dtype), (), out)


def random_gamma(
    alpha: float = 1.0,
    beta: float = 1.0,
    shape: int | Sequence[int] | None = None,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Draw from the gamma distribution with the shape `alpha` and the scale `beta`."""
    return invoke(OPERATORS["_random_gamma"](alpha=alpha, beta=beta, shape=shape, ctx=ctx, dtype=dtype), (), out)


def random_generalized_negative_binomial(
    mu: float = 1.0,
    alpha: float = 1.0,
    shape: int | Sequence[int] | None = None,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Draw from the negative binomial distribution with the mean `mu` and the variance `mu + alpha * mu ** 2`."""
    return invoke(
        OPERATORS["_random_generalized_negative_binomial"](mu=mu, alpha=alpha, shape=shape, ctx=ctx, dtype=dtype),
        (),
        out,
    )


def random_negative_binomial(
    k: float = 1.0,
    p: float = 1.0,
    shape: int | Sequence[int] | None = None,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Draw from the number of failures before `k` successes, each of the probability `p`."""
    return invoke(OPERATORS["_random_negative_binomial"](k=k, p=p, shape=shape, ctx=ctx, dtype=dtype), (), out)


random_normal = normal


def random_pdf_dirichlet(
    sample: NDArray, alpha: NDArray, is_log: bool = False, out: Any = None, name: str | None = None
) -> Any:
    """Return the density at `sample` of the Dirichlet distribution with the concentrations `alpha`, along the last
    axis.

    With `is_log`, return its logarithm.
    """
    return invoke(OPERATORS["_random_pdf_dirichlet"](is_log=is_log), (sample, alpha), out)


def random_pdf_exponential(
    sample: NDArray, lam: NDArray, is_log: bool = False, out: Any = None, name: str | None = None
) -> Any:
    """Return the density at `sample` of the exponential distribution with the rate `lam`.

    With `is_log`, return its logarithm.
    """
    return invoke(OPERATORS["_random_pdf_exponential"](is_log=is_log), (sample, lam), out)


def random_pdf_gamma(
    sample: NDArray, alpha: NDArray, beta: NDArray, is_log: bool = False, out: Any = None, name: str | None = None
) -> Any:
    """Return the density at `sample` of the gamma distribution with the shape `alpha` and the rate `beta`.

    With `is_log`, return its logarithm.
    """
    return invoke(OPERATORS["_random_pdf_gamma"](is_log=is_log), (sample, alpha, beta), out)


def random_pdf_generalized_negative_binomial(
    sample: NDArray, mu: NDArray, alpha: NDArray, is_log: bool = False, out: Any = None, name: str | None = None
) -> Any:
    """Return the density at `sample` of the negative binomial distribution with the mean `mu` and the dispersion
    `alpha`.

    With `is_log`, return its logarithm.
    """
    return invoke(OPERATORS["_random_pdf_generalized_negative_binomial"](is_log=is_log), (sample, mu, alpha), out)


def random_pdf_negative_binomial(
    sample: NDArray, k: NDArray, p: NDArray, is_log: bool = False, out: Any = None, name: str | None = None
) -> Any:
    """Return the density at `sample` of the number of failures before `k` successes of the probability `p`.

    With `is_log`, return its logarithm.
    """
    return invoke(OPERATORS["_random_pdf_negative_binomial"](is_log=is_log), (sample, k, p), out)


def random_pdf_normal(
    sample: NDArray, mu: NDArray, sigma: NDArray, is_log: bool = False, out: Any = None, name: str | None = None
) -> Any:
    """Return the density at `sample` of the normal distribution with the mean `mu` and the deviation `sigma`.

    With `is_log`, return its logarithm.
    """
    return invoke(OPERATORS["_random_pdf_normal"](is_log=is_log), (sample, mu, sigma), out)


def random_pdf_poisson(
    sample: NDArray, lam: NDArray, is_log: bool = False, out: Any = None, name: str | None = None
) -> Any:
    """Return the density at `sample` of the Poisson distribution with the mean `lam`.

    With `is_log`, return its logarithm.
    """
    return invoke(OPERATORS["_random_pdf_poisson"](is_log=is_log), (sample, lam), out)


def random_pdf_uniform(
    sample: NDArray, low: NDArray, high: NDArray, is_log: bool = False, out: Any = None, name: str | None = None
) -> Any:
    """Return the density at `sample` of the uniform distribution from `low` to `high`.

    With `is_log`, return its logarithm.
    """
    return invoke(OPERATORS["_random_pdf_uniform"](is_log=is_log), (sample, low, high), out)


def random_poisson(
    lam: float = 1.0,
    shape: int | Sequence[int] | None = None,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Draw from the Poisson distribution with the mean `lam`."""
    return invoke(OPERATORS["_random_poisson"](lam=lam, shape=shape, ctx=ctx, dtype=dtype), (), out)


def random_randint(
    low: int,
    high: int,
    shape: int | Sequence[int] | None = None,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Draw integers from `low` up to, but not including, `high`. `dtype` is int32 by default."""
    return invoke(OPERATORS["_random_randint"](low=low, high=high, shape=shape, ctx=ctx, dtype=dtype), (), out)


def random_uniform(
    low: float = 0.0,
    high: float = 1.0,
    shape: int | Sequence[int] | None = None,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Draw from the uniform distribution on [`low`, `high`)."""
    return invoke(OPERATORS["_random_uniform"](low=low, high=high, shape=shape, ctx=ctx, dtype=dtype), (), out)


def ravel_multi_index(data: NDArray, shape: int | Sequence[int], out: Any = None, name: str | None = None) -> Any:
    """Return the flat positions in `shape` of the points whose coordinates lie along the first axis of `data`.

    The first length may be -1, which leaves it open. A point outside the shape is an error.
    """
    return invoke(OPERATORS["_ravel_multi_index"](shape=shape), (data,), out)


def rcbrt(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return 1 / cbrt(x)."""
    return invoke(OPERATORS["rcbrt"](), (data,), out)


def reciprocal(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return 1 / x."""
    return invoke(OPERATORS["reciprocal"](), (data,), out)


def relu(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return max(x, 0)."""
    return invoke(OPERATORS["relu"](), (data,), out)


def repeat(data: NDArray, repeats: int, axis: int | None = None, out: Any = None, name: str | None = None) -> Any:
    """Repeat each value `repeats` times along `axis`. With no `axis`, the result is flat."""
    return invoke(OPERATORS["repeat"](repeats=repeats, axis=axis), (data,), out)


reshape = Reshape


def reshape_like(
    lhs: NDArray,
    rhs: NDArray,
    lhs_begin: int | None = None,
    lhs_end: int | None = None,
    rhs_begin: int | None = None,
    rhs_end: int | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Return a copy of `lhs` in the shape of `rhs`.

    With the other attributes, only the axes from `lhs_begin` to `lhs_end` are replaced, by those of `rhs` from
    `rhs_begin` to `rhs_end`.
    """
    return invoke(
        OPERATORS["reshape_like"](lhs_begin=lhs_begin, lhs_end=lhs_end, rhs_begin=rhs_begin, rhs_end=rhs_end),
        (lhs, rhs),
        out,
    )


reverse = flip


def rint(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the nearest integers, with halves rounded down."""
    return invoke(OPERATORS["rint"](), (data,), out)


def rmsprop_update(
    weight: NDArray,
    grad: NDArray,
    n: NDArray,
    lr: float,
    gamma1: float = 0.95,
    epsilon: float = 1e-08,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    clip_weights: float = -1.0,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Move `n` towards g squared, and return `weight - lr * g / sqrt(n + epsilon)`, limited to ±`clip_weights`.

    Weight decay is added to the gradient before it is clipped. A negative limit is off.
    """
    return invoke(
        OPERATORS["rmsprop_update"](
            lr=lr,
            gamma1=gamma1,
            epsilon=epsilon,
            wd=wd,
            rescale_grad=rescale_grad,
            clip_gradient=clip_gradient,
            clip_weights=clip_weights,
        ),
        (weight, grad, n),
        out,
    )


def rmspropalex_update(
    weight: NDArray,
    grad: NDArray,
    n: NDArray,
    g: NDArray,
    delta: NDArray,
    lr: float,
    gamma1: float = 0.95,
    gamma2: float = 0.9,
    epsilon: float = 1e-08,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    clip_weights: float = -1.0,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """`rmsprop_update` with the variance around the running mean `g`, and with the momentum `gamma2` in `delta`."""
    return invoke(
        OPERATORS["rmspropalex_update"](
            lr=lr,
            gamma1=gamma1,
            gamma2=gamma2,
            epsilon=epsilon,
            wd=wd,
            rescale_grad=rescale_grad,
            clip_gradient=clip_gradient,
            clip_weights=clip_weights,
        ),
        (weight, grad, n, g, delta),
        out,
    )


def round(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the nearest integers, with halves rounded away from zero."""
    return invoke(OPERATORS["round"](), (data,), out)


def rsqrt(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return 1 / sqrt(x)."""
    return invoke(OPERATORS["rsqrt"](), (data,), out)


def sample_exponential(
    lam: NDArray,
    shape: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Draw `shape` values for each entry of the parameters of the exponential distribution."""
    return invoke(OPERATORS["_sample_exponential"](shape=shape, dtype=dtype), (lam,), out)


def sample_gamma(
    alpha: NDArray,
    beta: NDArray,
    shape: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Draw `shape` values for each entry of the parameters of the gamma distribution."""
    return invoke(OPERATORS["_sample_gamma"](shape=shape, dtype=dtype), (alpha, beta), out)


def sample_generalized_negative_binomial(
    mu: NDArray,
    alpha: NDArray,
    shape: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Draw `shape` values for each entry of the parameters of the generalized negative binomial distribution."""
    return invoke(OPERATORS["_sample_generalized_negative_binomial"](shape=shape, dtype=dtype), (mu, alpha), out)


def sample_multinomial(
    data: NDArray,
    shape: int | Sequence[int] | None = None,
    get_prob: bool = False,
    dtype: DTypeLike = "int32",
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Draw `shape` positions along the last axis of `data`, in proportion to its values.

    With `get_prob`, also return the logarithms of the values at those positions, which can be differentiated.
    """
    return invoke(OPERATORS["_sample_multinomial"](shape=shape, get_prob=get_prob, dtype=dtype), (data,), out)


def sample_negative_binomial(
    k: NDArray,
    p: NDArray,
    shape: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Draw `shape` values for each entry of the parameters of the negative binomial distribution."""
    return invoke(OPERATORS["_sample_negative_binomial"](shape=shape, dtype=dtype), (k, p), out)


def sample_normal(
    mu: NDArray,
    sigma: NDArray,
    shape: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Draw `shape` values for each entry of the parameters of the normal distribution."""
    return invoke(OPERATORS["_sample_normal"](shape=shape, dtype=dtype), (mu, sigma), out)


def sample_poisson(
    lam: NDArray,
    shape: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Draw `shape` values for each entry of the parameters of the poisson distribution."""
    return invoke(OPERATORS["_sample_poisson"](shape=shape, dtype=dtype), (lam,), out)


def sample_uniform(
    low: NDArray,
    high: NDArray,
    shape: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Draw `shape` values for each entry of the parameters of the uniform distribution."""
    return invoke(OPERATORS["_sample_uniform"](shape=shape, dtype=dtype), (low, high), out)


def scatter_nd(
    data: NDArray, indices: NDArray, shape: int | Sequence[int], out: Any = None, name: str | None = None
) -> Any:
    """Return zeros of `shape`, with `data` where `gather_nd` would read it. Of values for one place, the last stays."""
    return invoke(OPERATORS["scatter_nd"](shape=shape), (data, indices), out)


def sgd_mom_update(
    weight: NDArray,
    grad: NDArray,
    mom: NDArray,
    lr: float,
    momentum: float = 0.0,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    lazy_update: bool = True,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Set `mom = momentum * mom - lr * (g + wd * weight)`, and return `weight + mom`. See `sgd_update`."""
    return invoke(
        OPERATORS["sgd_mom_update"](
            lr=lr,
            momentum=momentum,
            wd=wd,
            rescale_grad=rescale_grad,
            clip_gradient=clip_gradient,
            lazy_update=lazy_update,
        ),
        (weight, grad, mom),
        out,
    )


def sgd_update(
    weight: NDArray,
    grad: NDArray,
    lr: float,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    lazy_update: bool = True,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Return `weight - lr * (g + wd * weight)`, where g is the rescaled and clipped gradient.

    With `lazy_update`, only the rows that a row_sparse gradient stores change. A negative `clip_gradient` is off.
    """
    return invoke(
        OPERATORS["sgd_update"](
            lr=lr, wd=wd, rescale_grad=rescale_grad, clip_gradient=clip_gradient, lazy_update=lazy_update
        ),
        (weight, grad),
        out,
    )


def shape_array(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the shape of `data` as an int64 vector."""
    return invoke(OPERATORS["shape_array"](), (data,), out)


def shuffle(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the items along the first axis of `data` in a random order."""
    return invoke(OPERATORS["_shuffle"](), (data,), out)


def sigmoid(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return 1 / (1 + exp(-x))."""
    return invoke(OPERATORS["sigmoid"](), (data,), out)


def sign(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return -1, 0 or 1, by the sign of each value."""
    return invoke(OPERATORS["sign"](), (data,), out)


def signsgd_update(
    weight: NDArray,
    grad: NDArray,
    lr: float,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Return `(1 - lr * wd) * weight - lr * sign(grad)`, which neither rescaling nor clipping can change."""
    return invoke(
        OPERATORS["signsgd_update"](lr=lr, wd=wd, rescale_grad=rescale_grad, clip_gradient=clip_gradient),
        (weight, grad),
        out,
    )


def signum_update(
    weight: NDArray,
    grad: NDArray,
    mom: NDArray,
    lr: float,
    momentum: float = 0.0,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    wd_lh: float = 0.0,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Move `mom` towards `-(g + wd * weight)`, and return `(1 - lr * wd_lh) * weight + lr * sign(mom)`."""
    return invoke(
        OPERATORS["signum_update"](
            lr=lr, momentum=momentum, wd=wd, rescale_grad=rescale_grad, clip_gradient=clip_gradient, wd_lh=wd_lh
        ),
        (weight, grad, mom),
        out,
    )


def sin(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the sines of angles in radians."""
    return invoke(OPERATORS["sin"](), (data,), out)


def sinh(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the hyperbolic sines."""
    return invoke(OPERATORS["sinh"](), (data,), out)


def size_array(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the number of values in `data` as an int64 array of the shape (1,)."""
    return invoke(OPERATORS["size_array"](), (data,), out)


slice = crop


def slice_axis(
    data: NDArray, axis: int, begin: int, end: int | None = None, out: Any = None, name: str | None = None
) -> Any:
    """Return a copy of the positions along `axis` from `begin` up to `end`, or with None to the last one."""
    return invoke(OPERATORS["slice_axis"](axis=axis, begin=begin, end=end), (data,), out)


def slice_like(
    data: NDArray, shape_like: NDArray, axes: int | Sequence[int] = (), out: Any = None, name: str | None = None
) -> Any:
    """Return a copy of `data`, cut down to the lengths that `shape_like` has along `axes`, or along all axes."""
    return invoke(OPERATORS["slice_like"](axes=axes), (data, shape_like), out)


def smooth_l1(data: NDArray, scalar: float = 1.0, out: Any = None, name: str | None = None) -> Any:
    """Return (scalar * x) ** 2 / 2 where |x| < 1 / scalar ** 2, and |x| - 0.5 / scalar ** 2 beyond."""
    return invoke(OPERATORS["smooth_l1"](scalar=scalar), (data,), out)


def softmax(
    data: NDArray,
    length: NDArray | None = None,
    axis: int = -1,
    temperature: float | None = None,
    dtype: DTypeLike | None = None,
    use_length: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Return exp(data / temperature), scaled to sum to 1 along `axis`, as `dtype`.

    With `use_length`, only the first `length` values along the axis take part, and the others become 0.
    """
    return invoke(
        OPERATORS["softmax"](axis=axis, temperature=temperature, dtype=dtype, use_length=use_length),
        tuple([x for x in (data, length) if x is not None]),
        out,
    )


def softmax_cross_entropy(data: NDArray, label: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the sum over the rows of `data` of -log(softmax) at the class in `label`."""
    return invoke(OPERATORS["softmax_cross_entropy"](), (data, label), out)


def softmin(
    data: NDArray,
    axis: int = -1,
    temperature: float | None = None,
    dtype: DTypeLike | None = None,
    use_length: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Return the `softmax` of the values with their signs flipped."""
    return invoke(
        OPERATORS["softmin"](axis=axis, temperature=temperature, dtype=dtype, use_length=use_length), (data,), out
    )


def softsign(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return x / (1 + |x|)."""
    return invoke(OPERATORS["softsign"](), (data,), out)


def sort(data: NDArray, axis: int | None = -1, is_ascend: bool = True, out: Any = None, name: str | None = None) -> Any:
    """Sort along `axis`, or with axis=None the flattened array. NaN counts as the largest value."""
    return invoke(OPERATORS["sort"](axis=axis, is_ascend=is_ascend), (data,), out)


def space_to_depth(data: NDArray, block_size: int, out: Any = None, name: str | None = None) -> Any:
    """Gather squares with sides of `block_size` into the channels. It undoes `depth_to_space`."""
    return invoke(OPERATORS["space_to_depth"](block_size=block_size), (data,), out)


split = SliceChannel


def sqrt(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the square roots."""
    return invoke(OPERATORS["sqrt"](), (data,), out)


def square(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the squares."""
    return invoke(OPERATORS["square"](), (data,), out)


def squeeze(data: NDArray, axis: int | Sequence[int] | None = None, out: Any = None, name: str | None = None) -> Any:
    """Return a copy of `data` without the axes `axis`, or without all axes of the length 1. One axis always stays."""
    return invoke(OPERATORS["squeeze"](axis=axis), (data,), out)


def stack(*data: NDArray, axis: int = 0, num_args: int | None = None, out: Any = None, name: str | None = None) -> Any:
    """Join arrays of one shape along a new axis at the position `axis`."""
    return invoke(OPERATORS["stack"](axis=axis, num_args=num_args), data, out)


stop_gradient = BlockGrad


def sum(
    data: NDArray,
    axis: int | Sequence[int] | None = None,
    keepdims: bool = False,
    exclude: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Sum over `axis`, or with `exclude` over all other axes. With no `axis`, sum everything."""
    return invoke(OPERATORS["sum"](axis=axis, keepdims=keepdims, exclude=exclude), (data,), out)


sum_axis = sum


swapaxes = SwapAxis


def take(
    a: NDArray, indices: NDArray, axis: int = 0, mode: str = "clip", out: Any = None, name: str | None = None
) -> Any:
    """Return the items of `a` at `indices` along `axis`, which the axes of `indices` replace.

    An index outside the axis becomes the nearest one with `mode="clip"`, and wraps around with "wrap". With "raise",
    it is an error.
    """
    return invoke(OPERATORS["take"](axis=axis, mode=mode), (a, indices), out)


def tan(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the tangents of angles in radians."""
    return invoke(OPERATORS["tan"](), (data,), out)


def tanh(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the hyperbolic tangents."""
    return invoke(OPERATORS["tanh"](), (data,), out)


def tile(data: NDArray, reps: int | Sequence[int], out: Any = None, name: str | None = None) -> Any:
    """Repeat all of `data` `reps` times along each axis. The shorter of the two gets ones in front."""
    return invoke(OPERATORS["tile"](reps=reps), (data,), out)


def topk(
    data: NDArray,
    axis: int | None = -1,
    k: int = 1,
    ret_typ: str = "indices",
    is_ascend: bool = False,
    dtype: DTypeLike = "float32",
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Find the `k` largest values along `axis`, or with `is_ascend` the smallest, in order. k=0 means all of them.

    `ret_typ` asks for their "indices" as `dtype`, their "value", "both", or a "mask" of ones in the shape of `data`.
    With axis=None the array is flattened. Ties go to the lower index, and NaN counts as the largest value. An index
    that `dtype` cannot hold exactly is an error.
    """
    return invoke(OPERATORS["topk"](axis=axis, k=k, ret_typ=ret_typ, is_ascend=is_ascend, dtype=dtype), (data,), out)


def transpose(data: NDArray, axes: int | Sequence[int] = (), out: Any = None, name: str | None = None) -> Any:
    """Return a copy of `data` with its axes in the order `axes`, or else reversed."""
    return invoke(OPERATORS["transpose"](axes=axes), (data,), out)


def trunc(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the values with their fractions cut off."""
    return invoke(OPERATORS["trunc"](), (data,), out)


uniform = random_uniform


def unravel_index(data: NDArray, shape: int | Sequence[int], out: Any = None, name: str | None = None) -> Any:
    """Return the coordinates in `shape` of flat positions, along a new first axis. It undoes `ravel_multi_index`."""
    return invoke(OPERATORS["_unravel_index"](shape=shape), (data,), out)


def where(condition: NDArray, x: NDArray, y: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Take `x` where `condition` is not zero, and `y` elsewhere. A condition with one axis chooses whole rows."""
    return invoke(OPERATORS["where"](), (condition, x, y), out)


def zeros_like(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return zeros in the shape, data type and storage type of `data`."""
    return invoke(OPERATORS["zeros_like"](), (data,), out)
