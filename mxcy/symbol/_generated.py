"""Operators on symbols. Written by tools/generate.py: change the operators, and run `make generate`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import DTypeLike

from mxcy.context import Context
from mxcy.ops.operator import OPERATORS
from mxcy.symbol.symbol import Symbol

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


def Activation(
    data: Symbol | None = None,
    act_type: str | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Apply the activation function `act_type`. "softrelu" is log(1 + exp(x))."""
    return Symbol._create(OPERATORS["Activation"](act_type=act_type), (data,), "activation", name, attr, out, kwargs)


def BatchNorm(
    data: Symbol | None = None,
    gamma: Symbol | None = None,
    beta: Symbol | None = None,
    moving_mean: Symbol | None = None,
    moving_var: Symbol | None = None,
    eps: float = 0.001,
    momentum: float = 0.9,
    fix_gamma: bool = True,
    use_global_stats: bool = False,
    output_mean_var: bool = False,
    axis: int = 1,
    cudnn_off: bool = False,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Give each channel along `axis` the mean 0 and the variance 1, then multiply by `gamma` and add `beta`.

    Training uses the batch's mean and biased variance, and blends them into `moving_mean` and `moving_var`, which
    keep the share `momentum`. Otherwise, or with `use_global_stats`, those two are used. `fix_gamma` takes 1 for
    `gamma`. `output_mean_var` also returns the mean and 1 / sqrt(variance + eps). For float16 data the other inputs
    are float32. `cudnn_off`, and the calibration range that is a note for quantisation, cannot change a result.
    """
    return Symbol._create(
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
        "batchnorm",
        name,
        attr,
        out,
        kwargs,
    )


def BilinearSampler(
    data: Symbol | None = None,
    grid: Symbol | None = None,
    cudnn_off: bool | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Interpolate images at the points of `grid`, which has the axes (examples, x and y, height, width).

    -1 and 1 are the centres of the outermost pixels, and beyond those lie zeros. `cudnn_off` cannot change a result.
    """
    return Symbol._create(
        OPERATORS["BilinearSampler"](cudnn_off=cudnn_off), (data, grid), "bilinearsampler", name, attr, out, kwargs
    )


def BlockGrad(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return `data`, and let no gradient flow back through it."""
    return Symbol._create(OPERATORS["BlockGrad"](), (data,), "blockgrad", name, attr, out, kwargs)


def CTCLoss(
    data: Symbol | None = None,
    label: Symbol | None = None,
    data_lengths: Symbol | None = None,
    label_lengths: Symbol | None = None,
    use_data_lengths: bool = False,
    use_label_lengths: bool = False,
    blank_label: str = "first",
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return minus the log probability that each sequence spells its `label`, once repeats and blanks are removed.

    `data` holds scores before the softmax, with the axes (time, batch, classes). `blank_label` says which class is the
    blank. Without `label_lengths`, a label ends at its first 0 if the blank is "first", and at its first -1 if it is
    "last". A label that its sequence is too short for has an infinite loss, and no gradient.
    """
    return Symbol._create(
        OPERATORS["CTCLoss"](
            use_data_lengths=use_data_lengths, use_label_lengths=use_label_lengths, blank_label=blank_label
        ),
        (data, label, data_lengths, label_lengths),
        "ctcloss",
        name,
        attr,
        out,
        kwargs,
    )


def Cast(
    data: Symbol | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Convert `data` to `dtype`. Fractions are cut off on the way to an integer type."""
    return Symbol._create(OPERATORS["Cast"](dtype=dtype), (data,), "cast", name, attr, out, kwargs)


def Concat(
    *data: Symbol,
    dim: int = 1,
    num_args: int | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Join arrays along their axis `dim`. Their other lengths must agree."""
    return Symbol._create(OPERATORS["Concat"](dim=dim, num_args=num_args), data, "concat", name, attr, out, kwargs)


def Convolution(
    data: Symbol | None = None,
    weight: Symbol | None = None,
    bias: Symbol | None = None,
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
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Correlate `data` with `num_filter` filters over one to three axes, and add `bias`.

    `weight` has the shape (num_filter, channels / num_group, *kernel), or with a `layout` such as "NHWC" the channels
    last. `workspace`, `cudnn_tune` and `cudnn_off` are accepted, since they cannot change a result.
    """
    return Symbol._create(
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
        (data, weight, bias),
        "convolution",
        name,
        attr,
        out,
        kwargs,
    )


def Correlation(
    data1: Symbol | None = None,
    data2: Symbol | None = None,
    kernel_size: int = 1,
    max_displacement: int = 1,
    stride1: int = 1,
    stride2: int = 1,
    pad_size: int = 0,
    is_multiply: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Compare the patches of `data1` with shifted ones of `data2`, and give one channel for each shift.

    Patches are `kernel_size` wide and `stride1` apart. Shifts are `stride2` apart, up to `max_displacement` either
    way. The result is the mean product, or without `is_multiply` the mean absolute difference.
    """
    return Symbol._create(
        OPERATORS["Correlation"](
            kernel_size=kernel_size,
            max_displacement=max_displacement,
            stride1=stride1,
            stride2=stride2,
            pad_size=pad_size,
            is_multiply=is_multiply,
        ),
        (data1, data2),
        "correlation",
        name,
        attr,
        out,
        kwargs,
    )


def Deconvolution(
    data: Symbol | None = None,
    weight: Symbol | None = None,
    bias: Symbol | None = None,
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
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Spread each value of `data` through `num_filter` filters over one to three axes: a transposed convolution.

    `weight` has the shape (channels, num_filter / num_group, *kernel). `pad` is cut off both ends of each axis of the
    result, and `adj` is added to the far end. `target_shape` gives the result's lengths, in place of those two. `bias`
    needs `no_bias=False`. `workspace`, `cudnn_tune` and `cudnn_off` are accepted, since they cannot change a result.
    """
    return Symbol._create(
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
        (data, weight, bias),
        "deconvolution",
        name,
        attr,
        out,
        kwargs,
    )


def Dropout(
    data: Symbol | None = None,
    p: float = 0.5,
    mode: str = "training",
    axes: int | Sequence[int] = (),
    cudnn_off: bool | None = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """In training, or with mode="always", set values to 0 with the probability `p`, and divide the rest by 1 - p.

    One choice is shared along `axes`. `cudnn_off` is accepted, since it cannot change a result.
    """
    return Symbol._create(
        OPERATORS["Dropout"](p=p, mode=mode, axes=axes, cudnn_off=cudnn_off),
        (data,),
        "dropout",
        name,
        attr,
        out,
        kwargs,
    )


def ElementWiseSum(
    *args: Symbol, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
) -> Any:
    """Add any number of arrays of one shape."""
    return Symbol._create(OPERATORS["add_n"](), args, "elementwisesum", name, attr, out, kwargs)


def Embedding(
    data: Symbol | None = None,
    weight: Symbol | None = None,
    input_dim: int | None = None,
    output_dim: int | None = None,
    dtype: DTypeLike = "float32",
    sparse_grad: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Look up one row of `weight` for each id in `data`. An id outside [0, input_dim) is an error.

    With `sparse_grad`, the weight's gradient is row_sparse. `dtype` is the type that a symbol infers for its weight.
    """
    return Symbol._create(
        OPERATORS["Embedding"](input_dim=input_dim, output_dim=output_dim, dtype=dtype, sparse_grad=sparse_grad),
        (data, weight),
        "embedding",
        name,
        attr,
        out,
        kwargs,
    )


def Flatten(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return a copy of `data` as a matrix, in which all axes after the first are merged."""
    return Symbol._create(OPERATORS["Flatten"](), (data,), "flatten", name, attr, out, kwargs)


def FullyConnected(
    data: Symbol | None = None,
    weight: Symbol | None = None,
    bias: Symbol | None = None,
    num_hidden: int | None = None,
    no_bias: bool = False,
    flatten: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return `data` times the transpose of `weight`, plus `bias`.

    With `flatten`, all axes of `data` but the first are its features. Without, only the last one is.
    """
    return Symbol._create(
        OPERATORS["FullyConnected"](num_hidden=num_hidden, no_bias=no_bias, flatten=flatten),
        (data, weight, bias),
        "fullyconnected",
        name,
        attr,
        out,
        kwargs,
    )


def GridGenerator(
    data: Symbol | None = None,
    transform_type: str | None = None,
    target_shape: int | Sequence[int] = (0, 0),
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return a grid for `BilinearSampler`.

    "affine" takes a flat 2 x 3 matrix for each example, and applies it to the (x, y, 1) of each pixel of
    `target_shape`. "warp" takes each pixel's shift in x and y, with the axes (examples, 2, height, width).
    """
    return Symbol._create(
        OPERATORS["GridGenerator"](transform_type=transform_type, target_shape=target_shape),
        (data,),
        "gridgenerator",
        name,
        attr,
        out,
        kwargs,
    )


def GroupNorm(
    data: Symbol | None = None,
    gamma: Symbol | None = None,
    beta: Symbol | None = None,
    num_groups: int = 1,
    eps: float = 1e-05,
    output_mean_var: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Give each of an example's `num_groups` groups of channels the mean 0 and the variance 1.

    `gamma` and `beta` hold a factor and a shift for each group. `output_mean_var` also returns the means, and
    sqrt(variance + eps).
    """
    return Symbol._create(
        OPERATORS["GroupNorm"](num_groups=num_groups, eps=eps, output_mean_var=output_mean_var),
        (data, gamma, beta),
        "groupnorm",
        name,
        attr,
        out,
        kwargs,
    )


def InstanceNorm(
    data: Symbol | None = None,
    gamma: Symbol | None = None,
    beta: Symbol | None = None,
    eps: float = 0.001,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Give each channel of each example the mean 0 and the variance 1, then multiply by `gamma` and add `beta`."""
    return Symbol._create(
        OPERATORS["InstanceNorm"](eps=eps), (data, gamma, beta), "instancenorm", name, attr, out, kwargs
    )


def L2Normalization(
    data: Symbol | None = None,
    eps: float = 1e-10,
    mode: str = "instance",
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Divide `data` by sqrt(sum of squares + eps).

    The sum runs over each example ("instance"), along axis 1 ("channel"), or over all later axes ("spatial").
    """
    return Symbol._create(
        OPERATORS["L2Normalization"](eps=eps, mode=mode), (data,), "l2normalization", name, attr, out, kwargs
    )


def LRN(
    data: Symbol | None = None,
    alpha: float = 0.0001,
    beta: float = 0.75,
    knorm: float = 2.0,
    nsize: int | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Divide `data` by (knorm + alpha * mean square of the `nsize` channels around each value) ** beta."""
    return Symbol._create(
        OPERATORS["LRN"](alpha=alpha, beta=beta, knorm=knorm, nsize=nsize), (data,), "lrn", name, attr, out, kwargs
    )


def LayerNorm(
    data: Symbol | None = None,
    gamma: Symbol | None = None,
    beta: Symbol | None = None,
    axis: int = -1,
    eps: float = 1e-05,
    output_mean_var: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Give each line of `data` along `axis` the mean 0 and the variance 1, then multiply by `gamma` and add `beta`.

    `output_mean_var` also returns the means, and sqrt(variance + eps).
    """
    return Symbol._create(
        OPERATORS["LayerNorm"](axis=axis, eps=eps, output_mean_var=output_mean_var),
        (data, gamma, beta),
        "layernorm",
        name,
        attr,
        out,
        kwargs,
    )


def LeakyReLU(
    data: Symbol | None = None,
    gamma: Symbol | None = None,
    act_type: str = "leaky",
    slope: float = 0.25,
    lower_bound: float = 0.125,
    upper_bound: float = 0.334,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Apply an activation function that lets some of a negative x through.

    "leaky" gives slope * x there, and "elu" slope * (exp(x) - 1). "prelu" takes its slopes from `gamma`, which has one
    value, or one for each channel along axis 1. "rrelu" draws them between the bounds in training, takes the middle
    otherwise, and returns them as a second output. "selu" and "gelu" have no settings.
    """
    return Symbol._create(
        OPERATORS["LeakyReLU"](act_type=act_type, slope=slope, lower_bound=lower_bound, upper_bound=upper_bound),
        (data, gamma),
        "leakyrelu",
        name,
        attr,
        out,
        kwargs,
    )


def LinearRegressionOutput(
    data: Symbol | None = None,
    label: Symbol | None = None,
    grad_scale: float = 1.0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return `data`. Its gradient is (data - label) * grad_scale / outputs per example, whatever arrives from above."""
    return Symbol._create(
        OPERATORS["LinearRegressionOutput"](grad_scale=grad_scale),
        (data, label),
        "linearregressionoutput",
        name,
        attr,
        out,
        kwargs,
    )


def LogisticRegressionOutput(
    data: Symbol | None = None,
    label: Symbol | None = None,
    grad_scale: float = 1.0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return sigmoid(data). The cross-entropy's gradient is (output - label) * grad_scale / outputs per example."""
    return Symbol._create(
        OPERATORS["LogisticRegressionOutput"](grad_scale=grad_scale),
        (data, label),
        "logisticregressionoutput",
        name,
        attr,
        out,
        kwargs,
    )


def MAERegressionOutput(
    data: Symbol | None = None,
    label: Symbol | None = None,
    grad_scale: float = 1.0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return `data`. Its gradient is grad_scale / outputs per example where data > label, and else minus that."""
    return Symbol._create(
        OPERATORS["MAERegressionOutput"](grad_scale=grad_scale),
        (data, label),
        "maeregressionoutput",
        name,
        attr,
        out,
        kwargs,
    )


def MakeLoss(
    data: Symbol | None = None,
    grad_scale: float = 1.0,
    valid_thresh: float = 0.0,
    normalization: str = "null",
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return `data`, as a loss: its gradient is `grad_scale`, whatever arrives from above.

    `normalization` divides that by the length of the first axis ("batch"), or by the number of values above
    `valid_thresh` ("valid").
    """
    return Symbol._create(
        OPERATORS["MakeLoss"](grad_scale=grad_scale, valid_thresh=valid_thresh, normalization=normalization),
        (data,),
        "makeloss",
        name,
        attr,
        out,
        kwargs,
    )


def Pad(
    data: Symbol | None = None,
    mode: str | None = None,
    pad_width: int | Sequence[int] | None = None,
    constant_value: float = 0.0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Put a border around `data`. `pad_width` holds the widths before and after each axis in turn.

    The border holds `constant_value` with `mode="constant"`, the nearest value with "edge", and with "reflect" the
    mirror image of the values beside the nearest one.
    """
    return Symbol._create(
        OPERATORS["Pad"](mode=mode, pad_width=pad_width, constant_value=constant_value),
        (data,),
        "pad",
        name,
        attr,
        out,
        kwargs,
    )


def Pooling(
    data: Symbol | None = None,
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
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Reduce each window of each channel, or with `global_pool` the whole channel, to one value.

    "lp" is sum(x ** p_value) ** (1 / p_value). "avg" counts the padding unless `count_include_pad` is False. The
    convention "full" keeps a last window that reaches past the padding. "same" is for "max" without padding, and starts
    a window at every stride within the data. `cudnn_off` cannot change a result.
    """
    return Symbol._create(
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
        "pooling",
        name,
        attr,
        out,
        kwargs,
    )


def RNN(
    data: Symbol | None = None,
    parameters: Symbol | None = None,
    state: Symbol | None = None,
    state_cell: Symbol | None = None,
    sequence_length: Symbol | None = None,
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
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Run `num_layers` recurrent layers over `data`, which has the axes (time, batch, features).

    `parameters` is one vector: for each layer and direction the input, recurrent and projection matrices, and after
    all of those the input and recurrent biases. `state`, and an LSTM's `state_cell`, have the axes (layers x
    directions, batch, width); `state_outputs` also returns their last values. In training, each layer's output but
    the last is dropped with the probability `p`. With `use_sequence_length`, padding gives zeros and changes no state.

    An LSTM can project its output to `projection_size` values, and clip its cells to a range. With
    `lstm_state_clip_nan`, a cell that is NaN becomes the lower bound.
    """
    return Symbol._create(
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
        (data, parameters, state, state_cell, sequence_length),
        "rnn",
        name,
        attr,
        out,
        kwargs,
    )


def ROIPooling(
    data: Symbol | None = None,
    rois: Symbol | None = None,
    pooled_size: int | Sequence[int] | None = None,
    spatial_scale: float | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Cut each region into `pooled_size` bins of whole pixels, and return each bin's largest value, or else 0.

    A row of `rois` holds an example's number, and then left, top, right and bottom, which `spatial_scale` turns into
    pixels. A negative number gives zeros.
    """
    return Symbol._create(
        OPERATORS["ROIPooling"](pooled_size=pooled_size, spatial_scale=spatial_scale),
        (data, rois),
        "roipooling",
        name,
        attr,
        out,
        kwargs,
    )


def Reshape(
    data: Symbol | None = None,
    shape: int | Sequence[int] = (),
    reverse: bool = False,
    target_shape: int | Sequence[int] = (),
    keep_highest: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return a copy of `data` in another shape. Besides lengths, `shape` may hold these codes.

    0 keeps the axis at this place. -1 takes the length that is left over. -2 keeps all remaining axes. -3 merges two
    axes. -4 splits an axis into the two lengths that follow, of which one may be -1. With `reverse`, codes and axes
    are matched from the right. `target_shape`, in which 0 is the length left over, and `keep_highest`, which keeps
    the first axis, are the older way to say the same.
    """
    return Symbol._create(
        OPERATORS["Reshape"](shape=shape, reverse=reverse, target_shape=target_shape, keep_highest=keep_highest),
        (data,),
        "reshape",
        name,
        attr,
        out,
        kwargs,
    )


def SVMOutput(
    data: Symbol | None = None,
    label: Symbol | None = None,
    margin: float = 1.0,
    regularization_coefficient: float = 1.0,
    use_linear: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return `data`. Its gradient is that of a hinge loss for each class against the rest, whatever arrives from above.

    The loss is squared unless `use_linear`, and multiplied by `regularization_coefficient`.
    """
    return Symbol._create(
        OPERATORS["SVMOutput"](
            margin=margin, regularization_coefficient=regularization_coefficient, use_linear=use_linear
        ),
        (data, label),
        "svmoutput",
        name,
        attr,
        out,
        kwargs,
    )


def SequenceLast(
    data: Symbol | None = None,
    sequence_length: Symbol | None = None,
    use_sequence_length: bool = False,
    axis: int = 0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the last step of each sequence: that before its padding, with `use_sequence_length`."""
    return Symbol._create(
        OPERATORS["SequenceLast"](use_sequence_length=use_sequence_length, axis=axis),
        (data, sequence_length),
        "sequencelast",
        name,
        attr,
        out,
        kwargs,
    )


def SequenceMask(
    data: Symbol | None = None,
    sequence_length: Symbol | None = None,
    use_sequence_length: bool = False,
    value: float = 0.0,
    axis: int = 0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Put `value` in the place of each sequence's padding. Without `use_sequence_length` there is none."""
    return Symbol._create(
        OPERATORS["SequenceMask"](use_sequence_length=use_sequence_length, value=value, axis=axis),
        (data, sequence_length),
        "sequencemask",
        name,
        attr,
        out,
        kwargs,
    )


def SequenceReverse(
    data: Symbol | None = None,
    sequence_length: Symbol | None = None,
    use_sequence_length: bool = False,
    axis: int = 0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Reverse each sequence. With `use_sequence_length`, its padding stays where it is."""
    return Symbol._create(
        OPERATORS["SequenceReverse"](use_sequence_length=use_sequence_length, axis=axis),
        (data, sequence_length),
        "sequencereverse",
        name,
        attr,
        out,
        kwargs,
    )


def SliceChannel(
    data: Symbol | None = None,
    num_outputs: int | None = None,
    axis: int = 1,
    squeeze_axis: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Cut `data` into `num_outputs` equal parts along `axis`. `squeeze_axis` drops that axis from parts of length 1."""
    return Symbol._create(
        OPERATORS["SliceChannel"](num_outputs=num_outputs, axis=axis, squeeze_axis=squeeze_axis),
        (data,),
        "slicechannel",
        name,
        attr,
        out,
        kwargs,
    )


def Softmax(
    data: Symbol | None = None,
    label: Symbol | None = None,
    grad_scale: float = 1.0,
    ignore_label: float = -1.0,
    multi_output: bool = False,
    use_ignore: bool = False,
    preserve_shape: bool = False,
    normalization: str = "null",
    out_grad: bool = False,
    smooth_alpha: float = 0.0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the softmax of each example. The gradient is that of the cross-entropy with `label`, times `grad_scale`.

    The classes are all axes after the first; or axis 1 with `multi_output`, which averages over the later axes; or
    the last axis with `preserve_shape`. With `out_grad`, the gradient is multiplied by the one that arrives.

    `label` holds probabilities in the shape of `data`, or class numbers. The other attributes are for class numbers.
    `use_ignore` gives no gradient where the label is `ignore_label`. `normalization` divides by the number of
    examples ("batch") or of labels other than `ignore_label` ("valid"). `smooth_alpha` is the probability that is
    spread over the wrong classes.
    """
    return Symbol._create(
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
        "softmax",
        name,
        attr,
        out,
        kwargs,
    )


def SoftmaxActivation(
    data: Symbol | None = None,
    mode: str = "instance",
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the softmax along the last axis ("instance"), or along axis 1 ("channel")."""
    return Symbol._create(
        OPERATORS["SoftmaxActivation"](mode=mode), (data,), "softmaxactivation", name, attr, out, kwargs
    )


def SoftmaxOutput(
    data: Symbol | None = None,
    label: Symbol | None = None,
    grad_scale: float = 1.0,
    ignore_label: float = -1.0,
    multi_output: bool = False,
    use_ignore: bool = False,
    preserve_shape: bool = False,
    normalization: str = "null",
    out_grad: bool = False,
    smooth_alpha: float = 0.0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the softmax of each example. The gradient is that of the cross-entropy with `label`, times `grad_scale`.

    The classes are all axes after the first; or axis 1 with `multi_output`, which averages over the later axes; or
    the last axis with `preserve_shape`. With `out_grad`, the gradient is multiplied by the one that arrives.

    `label` holds probabilities in the shape of `data`, or class numbers. The other attributes are for class numbers.
    `use_ignore` gives no gradient where the label is `ignore_label`. `normalization` divides by the number of
    examples ("batch") or of labels other than `ignore_label` ("valid"). `smooth_alpha` is the probability that is
    spread over the wrong classes.
    """
    return Symbol._create(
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
        "softmaxoutput",
        name,
        attr,
        out,
        kwargs,
    )


def SpatialTransformer(
    data: Symbol | None = None,
    loc: Symbol | None = None,
    target_shape: int | Sequence[int] = (0, 0),
    transform_type: str | None = None,
    sampler_type: str | None = None,
    cudnn_off: bool | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Sample images on the affine grid that `GridGenerator` makes from `loc`. `cudnn_off` cannot change a result."""
    return Symbol._create(
        OPERATORS["SpatialTransformer"](
            target_shape=target_shape, transform_type=transform_type, sampler_type=sampler_type, cudnn_off=cudnn_off
        ),
        (data, loc),
        "spatialtransformer",
        name,
        attr,
        out,
        kwargs,
    )


def SwapAxis(
    data: Symbol | None = None,
    dim1: int = 0,
    dim2: int = 0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return a copy of `data` with the axes `dim1` and `dim2` exchanged."""
    return Symbol._create(OPERATORS["SwapAxis"](dim1=dim1, dim2=dim2), (data,), "swapaxis", name, attr, out, kwargs)


def abs(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the absolute values."""
    return Symbol._create(OPERATORS["abs"](), (data,), "abs", name, attr, out, kwargs)


def adam_update(
    weight: Symbol | None = None,
    grad: Symbol | None = None,
    mean: Symbol | None = None,
    var: Symbol | None = None,
    lr: float | None = None,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-08,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    lazy_update: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Move `mean` and `var` towards g and its square, and return `weight - lr * mean / (sqrt(var) + epsilon)`.

    Weight decay is added to the gradient before it is clipped. Bias correction belongs in `lr`. See `sgd_update`.
    """
    return Symbol._create(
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
        "adam_update",
        name,
        attr,
        out,
        kwargs,
    )


def add_n(
    *args: Symbol, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
) -> Any:
    """Add any number of arrays of one shape."""
    return Symbol._create(OPERATORS["add_n"](), args, "add_n", name, attr, out, kwargs)


def amp_cast(
    data: Symbol | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Convert floating-point `data` to `dtype`. Integers stay as they are."""
    return Symbol._create(OPERATORS["amp_cast"](dtype=dtype), (data,), "amp_cast", name, attr, out, kwargs)


def amp_multicast(
    *data: Symbol,
    num_outputs: int,
    cast_narrow: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Convert `num_outputs` arrays to the widest of their floating-point types, or with `cast_narrow` the narrowest."""
    return Symbol._create(
        OPERATORS["amp_multicast"](num_outputs=num_outputs, cast_narrow=cast_narrow),
        data,
        "amp_multicast",
        name,
        attr,
        out,
        kwargs,
    )


def arccos(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the inverse cosines."""
    return Symbol._create(OPERATORS["arccos"](), (data,), "arccos", name, attr, out, kwargs)


def arccosh(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the inverse hyperbolic cosines."""
    return Symbol._create(OPERATORS["arccosh"](), (data,), "arccosh", name, attr, out, kwargs)


def arcsin(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the inverse sines."""
    return Symbol._create(OPERATORS["arcsin"](), (data,), "arcsin", name, attr, out, kwargs)


def arcsinh(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the inverse hyperbolic sines."""
    return Symbol._create(OPERATORS["arcsinh"](), (data,), "arcsinh", name, attr, out, kwargs)


def arctan(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the inverse tangents."""
    return Symbol._create(OPERATORS["arctan"](), (data,), "arctan", name, attr, out, kwargs)


def arctanh(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the inverse hyperbolic tangents."""
    return Symbol._create(OPERATORS["arctanh"](), (data,), "arctanh", name, attr, out, kwargs)


def argmax(
    data: Symbol | None = None,
    axis: int | None = None,
    keepdims: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the index of the first largest value, or NaN, along `axis` or in the flattened array.

    The result has the data type of `data`. An index that it cannot hold exactly is an error: `topk` takes a `dtype`.
    """
    return Symbol._create(OPERATORS["argmax"](axis=axis, keepdims=keepdims), (data,), "argmax", name, attr, out, kwargs)


def argmax_channel(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the index of the largest value along axis 1."""
    return Symbol._create(OPERATORS["argmax_channel"](), (data,), "argmax_channel", name, attr, out, kwargs)


def argmin(
    data: Symbol | None = None,
    axis: int | None = None,
    keepdims: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the index of the first smallest value, or NaN, along `axis` or in the flattened array.

    The result has the data type of `data`. An index that it cannot hold exactly is an error: `topk` takes a `dtype`.
    """
    return Symbol._create(OPERATORS["argmin"](axis=axis, keepdims=keepdims), (data,), "argmin", name, attr, out, kwargs)


def argsort(
    data: Symbol | None = None,
    axis: int | None = -1,
    is_ascend: bool = True,
    dtype: DTypeLike = "float32",
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return, as `dtype`, the indices that sort along `axis`. Equal values keep their order."""
    return Symbol._create(
        OPERATORS["argsort"](axis=axis, is_ascend=is_ascend, dtype=dtype), (data,), "argsort", name, attr, out, kwargs
    )


def batch_dot(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    transpose_a: bool = False,
    transpose_b: bool = False,
    forward_stype: str | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Multiply the matrices in the last two axes of `lhs` and `rhs`, pair by pair."""
    return Symbol._create(
        OPERATORS["batch_dot"](transpose_a=transpose_a, transpose_b=transpose_b, forward_stype=forward_stype),
        (lhs, rhs),
        "batch_dot",
        name,
        attr,
        out,
        kwargs,
    )


def batch_take(
    a: Symbol | None = None,
    indices: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return one value from each line of `a` along its last axis, at `indices`, which are clipped to that axis."""
    return Symbol._create(OPERATORS["batch_take"](), (a, indices), "batch_take", name, attr, out, kwargs)


def broadcast_add(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return lhs + rhs, with broadcasting."""
    return Symbol._create(OPERATORS["broadcast_add"](), (lhs, rhs), "broadcast_add", name, attr, out, kwargs)


def broadcast_axes(
    data: Symbol | None = None,
    axis: int | Sequence[int] = (),
    size: int | Sequence[int] = (),
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Repeat the axes `axis`, which have the length 1, to the lengths `size`."""
    return Symbol._create(
        OPERATORS["broadcast_axis"](axis=axis, size=size), (data,), "broadcast_axes", name, attr, out, kwargs
    )


def broadcast_axis(
    data: Symbol | None = None,
    axis: int | Sequence[int] = (),
    size: int | Sequence[int] = (),
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Repeat the axes `axis`, which have the length 1, to the lengths `size`."""
    return Symbol._create(
        OPERATORS["broadcast_axis"](axis=axis, size=size), (data,), "broadcast_axis", name, attr, out, kwargs
    )


def broadcast_div(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return lhs / rhs, with broadcasting."""
    return Symbol._create(OPERATORS["broadcast_div"](), (lhs, rhs), "broadcast_div", name, attr, out, kwargs)


def broadcast_equal(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 where lhs == rhs, and 0 elsewhere, with broadcasting."""
    return Symbol._create(OPERATORS["broadcast_equal"](), (lhs, rhs), "broadcast_equal", name, attr, out, kwargs)


def broadcast_greater(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 where lhs > rhs, and 0 elsewhere, with broadcasting."""
    return Symbol._create(OPERATORS["broadcast_greater"](), (lhs, rhs), "broadcast_greater", name, attr, out, kwargs)


def broadcast_greater_equal(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 where lhs >= rhs, and 0 elsewhere, with broadcasting."""
    return Symbol._create(
        OPERATORS["broadcast_greater_equal"](), (lhs, rhs), "broadcast_greater_equal", name, attr, out, kwargs
    )


def broadcast_hypot(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return sqrt(lhs ** 2 + rhs ** 2), with broadcasting."""
    return Symbol._create(OPERATORS["broadcast_hypot"](), (lhs, rhs), "broadcast_hypot", name, attr, out, kwargs)


def broadcast_lesser(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 where lhs < rhs, and 0 elsewhere, with broadcasting."""
    return Symbol._create(OPERATORS["broadcast_lesser"](), (lhs, rhs), "broadcast_lesser", name, attr, out, kwargs)


def broadcast_lesser_equal(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 where lhs <= rhs, and 0 elsewhere, with broadcasting."""
    return Symbol._create(
        OPERATORS["broadcast_lesser_equal"](), (lhs, rhs), "broadcast_lesser_equal", name, attr, out, kwargs
    )


def broadcast_like(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    lhs_axes: int | Sequence[int] | None = None,
    rhs_axes: int | Sequence[int] | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Repeat the axes of the length 1 in `lhs` to the shape of `rhs`, or only `lhs_axes` to its `rhs_axes`."""
    return Symbol._create(
        OPERATORS["broadcast_like"](lhs_axes=lhs_axes, rhs_axes=rhs_axes),
        (lhs, rhs),
        "broadcast_like",
        name,
        attr,
        out,
        kwargs,
    )


def broadcast_logical_and(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 where lhs and rhs is true, and 0 elsewhere, with broadcasting."""
    return Symbol._create(
        OPERATORS["broadcast_logical_and"](), (lhs, rhs), "broadcast_logical_and", name, attr, out, kwargs
    )


def broadcast_logical_or(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 where lhs or rhs is true, and 0 elsewhere, with broadcasting."""
    return Symbol._create(
        OPERATORS["broadcast_logical_or"](), (lhs, rhs), "broadcast_logical_or", name, attr, out, kwargs
    )


def broadcast_logical_xor(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 where lhs xor rhs is true, and 0 elsewhere, with broadcasting."""
    return Symbol._create(
        OPERATORS["broadcast_logical_xor"](), (lhs, rhs), "broadcast_logical_xor", name, attr, out, kwargs
    )


def broadcast_maximum(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return max(lhs, rhs), with broadcasting."""
    return Symbol._create(OPERATORS["broadcast_maximum"](), (lhs, rhs), "broadcast_maximum", name, attr, out, kwargs)


def broadcast_minimum(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return min(lhs, rhs), with broadcasting."""
    return Symbol._create(OPERATORS["broadcast_minimum"](), (lhs, rhs), "broadcast_minimum", name, attr, out, kwargs)


def broadcast_minus(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return lhs - rhs, with broadcasting."""
    return Symbol._create(OPERATORS["broadcast_sub"](), (lhs, rhs), "broadcast_minus", name, attr, out, kwargs)


def broadcast_mod(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return lhs % rhs, with broadcasting."""
    return Symbol._create(OPERATORS["broadcast_mod"](), (lhs, rhs), "broadcast_mod", name, attr, out, kwargs)


def broadcast_mul(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return lhs * rhs, with broadcasting."""
    return Symbol._create(OPERATORS["broadcast_mul"](), (lhs, rhs), "broadcast_mul", name, attr, out, kwargs)


def broadcast_not_equal(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 where lhs != rhs, and 0 elsewhere, with broadcasting."""
    return Symbol._create(
        OPERATORS["broadcast_not_equal"](), (lhs, rhs), "broadcast_not_equal", name, attr, out, kwargs
    )


def broadcast_plus(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return lhs + rhs, with broadcasting."""
    return Symbol._create(OPERATORS["broadcast_add"](), (lhs, rhs), "broadcast_plus", name, attr, out, kwargs)


def broadcast_power(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return lhs ** rhs, with broadcasting."""
    return Symbol._create(OPERATORS["broadcast_power"](), (lhs, rhs), "broadcast_power", name, attr, out, kwargs)


def broadcast_sub(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return lhs - rhs, with broadcasting."""
    return Symbol._create(OPERATORS["broadcast_sub"](), (lhs, rhs), "broadcast_sub", name, attr, out, kwargs)


def broadcast_to(
    data: Symbol | None = None,
    shape: int | Sequence[int] = (),
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Repeat the axes of the length 1 so that the result has `shape`, in which 0 keeps a length."""
    return Symbol._create(OPERATORS["broadcast_to"](shape=shape), (data,), "broadcast_to", name, attr, out, kwargs)


cast = Cast


def cast_storage(
    data: Symbol | None = None,
    stype: str | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the values of `data` in the storage type `stype`."""
    return Symbol._create(OPERATORS["cast_storage"](stype=stype), (data,), "cast_storage", name, attr, out, kwargs)


def cbrt(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the cube roots."""
    return Symbol._create(OPERATORS["cbrt"](), (data,), "cbrt", name, attr, out, kwargs)


def ceil(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the values rounded up."""
    return Symbol._create(OPERATORS["ceil"](), (data,), "ceil", name, attr, out, kwargs)


def choose_element_0index(
    data: Symbol | None = None,
    index: Symbol | None = None,
    axis: int = -1,
    keepdims: bool = False,
    mode: str = "clip",
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return one value from each line of `data` along `axis`, at the position that `index` holds for the line.

    `mode` is as for `take`.
    """
    return Symbol._create(
        OPERATORS["pick"](axis=axis, keepdims=keepdims, mode=mode),
        (data, index),
        "choose_element_0index",
        name,
        attr,
        out,
        kwargs,
    )


def clip(
    data: Symbol | None = None,
    a_min: float | None = None,
    a_max: float | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Limit the values of `data` to the range from `a_min` to `a_max`."""
    return Symbol._create(OPERATORS["clip"](a_min=a_min, a_max=a_max), (data,), "clip", name, attr, out, kwargs)


def col2im(
    data: Symbol | None = None,
    output_size: int | Sequence[int] | None = None,
    kernel: int | Sequence[int] | None = None,
    stride: int | Sequence[int] = (),
    dilate: int | Sequence[int] = (),
    pad: int | Sequence[int] = (),
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Add each value to where `im2col` would read it, in images whose spatial lengths are `output_size`."""
    return Symbol._create(
        OPERATORS["col2im"](output_size=output_size, kernel=kernel, stride=stride, dilate=dilate, pad=pad),
        (data,),
        "col2im",
        name,
        attr,
        out,
        kwargs,
    )


concat = Concat


def cos(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the cosines of angles in radians."""
    return Symbol._create(OPERATORS["cos"](), (data,), "cos", name, attr, out, kwargs)


def cosh(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the hyperbolic cosines."""
    return Symbol._create(OPERATORS["cosh"](), (data,), "cosh", name, attr, out, kwargs)


def crop(
    data: Symbol | None = None,
    begin: int | Sequence[int | None] | None = None,
    end: int | Sequence[int | None] | None = None,
    step: int | Sequence[int | None] = (),
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return a copy of `data[begin[0]:end[0]:step[0], begin[1]:end[1]:step[1], ...]`."""
    return Symbol._create(OPERATORS["slice"](begin=begin, end=end, step=step), (data,), "crop", name, attr, out, kwargs)


def ctc_loss(
    data: Symbol | None = None,
    label: Symbol | None = None,
    data_lengths: Symbol | None = None,
    label_lengths: Symbol | None = None,
    use_data_lengths: bool = False,
    use_label_lengths: bool = False,
    blank_label: str = "first",
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return minus the log probability that each sequence spells its `label`, once repeats and blanks are removed.

    `data` holds scores before the softmax, with the axes (time, batch, classes). `blank_label` says which class is the
    blank. Without `label_lengths`, a label ends at its first 0 if the blank is "first", and at its first -1 if it is
    "last". A label that its sequence is too short for has an infinite loss, and no gradient.
    """
    return Symbol._create(
        OPERATORS["CTCLoss"](
            use_data_lengths=use_data_lengths, use_label_lengths=use_label_lengths, blank_label=blank_label
        ),
        (data, label, data_lengths, label_lengths),
        "ctc_loss",
        name,
        attr,
        out,
        kwargs,
    )


def cumsum(
    a: Symbol | None = None,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the running sums along `axis`, or of the flattened array, as `dtype`. Bools are counted in int64."""
    return Symbol._create(OPERATORS["_np_cumsum"](axis=axis, dtype=dtype), (a,), "cumsum", name, attr, out, kwargs)


def degrees(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return radians as degrees."""
    return Symbol._create(OPERATORS["degrees"](), (data,), "degrees", name, attr, out, kwargs)


def depth_to_space(
    data: Symbol | None = None,
    block_size: int | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Spread the channels of (batch, channel, height, width) over squares with sides of `block_size`."""
    return Symbol._create(
        OPERATORS["depth_to_space"](block_size=block_size), (data,), "depth_to_space", name, attr, out, kwargs
    )


def diag(
    data: Symbol | None = None,
    k: int = 0,
    axis1: int = 0,
    axis2: int = 1,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return diagonal `k` of the matrices in `axis1` and `axis2` as the last axis, or put a vector on that diagonal.

    A positive `k` is above the main diagonal.
    """
    return Symbol._create(OPERATORS["diag"](k=k, axis1=axis1, axis2=axis2), (data,), "diag", name, attr, out, kwargs)


def dot(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    transpose_a: bool = False,
    transpose_b: bool = False,
    forward_stype: str | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Sum products over the last axis of `lhs` and the first of `rhs`. Transposing takes the axis at the other end.

    A transposed CSR `lhs` gives a row_sparse result, and a dense `lhs` with a CSR `rhs` gives CSR. `forward_stype`
    asks for another storage type.
    """
    return Symbol._create(
        OPERATORS["dot"](transpose_a=transpose_a, transpose_b=transpose_b, forward_stype=forward_stype),
        (lhs, rhs),
        "dot",
        name,
        attr,
        out,
        kwargs,
    )


def elemwise_add(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return lhs + rhs, for arrays of one shape."""
    return Symbol._create(OPERATORS["elemwise_add"](), (lhs, rhs), "elemwise_add", name, attr, out, kwargs)


def elemwise_div(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return lhs / rhs, for arrays of one shape."""
    return Symbol._create(OPERATORS["elemwise_div"](), (lhs, rhs), "elemwise_div", name, attr, out, kwargs)


def elemwise_mul(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return lhs * rhs, for arrays of one shape."""
    return Symbol._create(OPERATORS["elemwise_mul"](), (lhs, rhs), "elemwise_mul", name, attr, out, kwargs)


def elemwise_sub(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return lhs - rhs, for arrays of one shape."""
    return Symbol._create(OPERATORS["elemwise_sub"](), (lhs, rhs), "elemwise_sub", name, attr, out, kwargs)


def erf(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the error function."""
    return Symbol._create(OPERATORS["erf"](), (data,), "erf", name, attr, out, kwargs)


def erfinv(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the inverse of the error function."""
    return Symbol._create(OPERATORS["erfinv"](), (data,), "erfinv", name, attr, out, kwargs)


def exp(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return e to the power of each value."""
    return Symbol._create(OPERATORS["exp"](), (data,), "exp", name, attr, out, kwargs)


def expand_dims(
    data: Symbol | None = None,
    axis: int | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return a copy of `data` with a new axis of the length 1 at the position `axis`."""
    return Symbol._create(OPERATORS["expand_dims"](axis=axis), (data,), "expand_dims", name, attr, out, kwargs)


def expm1(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return exp(x) - 1, accurately for small x."""
    return Symbol._create(OPERATORS["expm1"](), (data,), "expm1", name, attr, out, kwargs)


def fill_element_0index(
    lhs: Symbol | None = None,
    mhs: Symbol | None = None,
    rhs: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the matrix `lhs` with one value of `mhs` in each row, in the column that `rhs` holds for the row."""
    return Symbol._create(
        OPERATORS["fill_element_0index"](), (lhs, mhs, rhs), "fill_element_0index", name, attr, out, kwargs
    )


def fix(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the values rounded towards zero."""
    return Symbol._create(OPERATORS["fix"](), (data,), "fix", name, attr, out, kwargs)


flatten = Flatten


def flip(
    data: Symbol | None = None,
    axis: int | Sequence[int] | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Reverse the order of the values along `axis`."""
    return Symbol._create(OPERATORS["reverse"](axis=axis), (data,), "flip", name, attr, out, kwargs)


def floor(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the values rounded down."""
    return Symbol._create(OPERATORS["floor"](), (data,), "floor", name, attr, out, kwargs)


def ftml_update(
    weight: Symbol | None = None,
    grad: Symbol | None = None,
    d: Symbol | None = None,
    v: Symbol | None = None,
    z: Symbol | None = None,
    lr: float | None = None,
    beta1: float = 0.6,
    beta2: float = 0.999,
    epsilon: float = 1e-08,
    t: float | None = None,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_grad: float = -1.0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Take step number `t` of follow-the-moving-leader. Weight decay is added to the gradient before it is clipped."""
    return Symbol._create(
        OPERATORS["ftml_update"](
            lr=lr, beta1=beta1, beta2=beta2, epsilon=epsilon, t=t, wd=wd, rescale_grad=rescale_grad, clip_grad=clip_grad
        ),
        (weight, grad, d, v, z),
        "ftml_update",
        name,
        attr,
        out,
        kwargs,
    )


def ftrl_update(
    weight: Symbol | None = None,
    grad: Symbol | None = None,
    z: Symbol | None = None,
    n: Symbol | None = None,
    lr: float | None = None,
    lamda1: float = 0.01,
    beta: float = 1.0,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Take a step of follow-the-regularised-leader, with the L1 strength `lamda1` and the L2 strength `wd`."""
    return Symbol._create(
        OPERATORS["ftrl_update"](
            lr=lr, lamda1=lamda1, beta=beta, wd=wd, rescale_grad=rescale_grad, clip_gradient=clip_gradient
        ),
        (weight, grad, z, n),
        "ftrl_update",
        name,
        attr,
        out,
        kwargs,
    )


def gamma(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the gamma function, which is (x - 1)! for whole numbers."""
    return Symbol._create(OPERATORS["gamma"](), (data,), "gamma", name, attr, out, kwargs)


def gammaln(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the logarithm of the absolute value of the gamma function."""
    return Symbol._create(OPERATORS["gammaln"](), (data,), "gammaln", name, attr, out, kwargs)


def gather_nd(
    data: Symbol | None = None,
    indices: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return `data[indices[0], indices[1], ...]`. Negative indices count from the end; others outside are an error."""
    return Symbol._create(OPERATORS["gather_nd"](), (data, indices), "gather_nd", name, attr, out, kwargs)


def hard_sigmoid(
    data: Symbol | None = None,
    alpha: float = 0.2,
    beta: float = 0.5,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return alpha * x + beta, limited to the range from 0 to 1."""
    return Symbol._create(
        OPERATORS["hard_sigmoid"](alpha=alpha, beta=beta), (data,), "hard_sigmoid", name, attr, out, kwargs
    )


def identity(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return a copy of `data`."""
    return Symbol._create(OPERATORS["_copy"](), (data,), "identity", name, attr, out, kwargs)


def im2col(
    data: Symbol | None = None,
    kernel: int | Sequence[int] | None = None,
    stride: int | Sequence[int] = (),
    dilate: int | Sequence[int] = (),
    pad: int | Sequence[int] = (),
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the values under each window of a convolution, with the axes (examples, channels x kernel, windows)."""
    return Symbol._create(
        OPERATORS["im2col"](kernel=kernel, stride=stride, dilate=dilate, pad=pad),
        (data,),
        "im2col",
        name,
        attr,
        out,
        kwargs,
    )


def khatri_rao(
    *args: Symbol, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
) -> Any:
    """Return the Kronecker products of the matrices' columns, column by column."""
    return Symbol._create(OPERATORS["khatri_rao"](), args, "khatri_rao", name, attr, out, kwargs)


def lamb_update_phase1(
    weight: Symbol | None = None,
    grad: Symbol | None = None,
    mean: Symbol | None = None,
    var: Symbol | None = None,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-06,
    t: float | None = None,
    bias_correction: bool = True,
    wd: float | None = None,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Move `mean` and `var` towards g and its square, and return `mean / (sqrt(var) + epsilon) + wd * weight`.

    With `bias_correction`, both are first corrected for step number `t`. The result is stored as the gradient is.
    """
    return Symbol._create(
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
        "lamb_update_phase1",
        name,
        attr,
        out,
        kwargs,
    )


def lamb_update_phase2(
    weight: Symbol | None = None,
    g: Symbol | None = None,
    r1: Symbol | None = None,
    r2: Symbol | None = None,
    lr: float | None = None,
    lower_bound: float = -1.0,
    upper_bound: float = -1.0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return `weight - lr * r1 / r2 * g`, where r1 is the weight's norm, within the bounds, and r2 that of `g`.

    If either norm is 0, the ratio is 1. A negative bound is off.
    """
    return Symbol._create(
        OPERATORS["lamb_update_phase2"](lr=lr, lower_bound=lower_bound, upper_bound=upper_bound),
        (weight, g, r1, r2),
        "lamb_update_phase2",
        name,
        attr,
        out,
        kwargs,
    )


def linalg_det(
    A: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the determinant of each square matrix."""
    return Symbol._create(OPERATORS["_linalg_det"](), (A,), "linalg_det", name, attr, out, kwargs)


def linalg_extractdiag(
    A: Symbol | None = None,
    offset: int = 0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the diagonal of each square matrix that lies `offset` places above the main one."""
    return Symbol._create(
        OPERATORS["_linalg_extractdiag"](offset=offset), (A,), "linalg_extractdiag", name, attr, out, kwargs
    )


def linalg_extracttrian(
    A: Symbol | None = None,
    offset: int = 0,
    lower: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return a triangle of each square matrix as a vector: a lower one row by row, an upper one column by column.

    It starts at the diagonal `offset` and leads away from the main one. For `offset=0`, `lower` picks the side.
    """
    return Symbol._create(
        OPERATORS["_linalg_extracttrian"](offset=offset, lower=lower),
        (A,),
        "linalg_extracttrian",
        name,
        attr,
        out,
        kwargs,
    )


def linalg_gelqf(
    A: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return Q with orthonormal rows and the lower triangular L with `L @ Q = A`. `A` has no more rows than columns."""
    return Symbol._create(OPERATORS["_linalg_gelqf"](), (A,), "linalg_gelqf", name, attr, out, kwargs)


def linalg_gemm(
    A: Symbol | None = None,
    B: Symbol | None = None,
    C: Symbol | None = None,
    transpose_a: bool = False,
    transpose_b: bool = False,
    alpha: float = 1.0,
    beta: float = 1.0,
    axis: int = -2,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return `alpha * A @ B + beta * C`, with the factors transposed as asked. The matrices' rows lie along `axis`."""
    return Symbol._create(
        OPERATORS["_linalg_gemm"](transpose_a=transpose_a, transpose_b=transpose_b, alpha=alpha, beta=beta, axis=axis),
        (A, B, C),
        "linalg_gemm",
        name,
        attr,
        out,
        kwargs,
    )


def linalg_gemm2(
    A: Symbol | None = None,
    B: Symbol | None = None,
    transpose_a: bool = False,
    transpose_b: bool = False,
    alpha: float = 1.0,
    axis: int = -2,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return `alpha * A @ B`, with the factors transposed as asked. The matrices' rows lie along `axis`."""
    return Symbol._create(
        OPERATORS["_linalg_gemm2"](transpose_a=transpose_a, transpose_b=transpose_b, alpha=alpha, axis=axis),
        (A, B),
        "linalg_gemm2",
        name,
        attr,
        out,
        kwargs,
    )


def linalg_inverse(
    A: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the inverse of each square matrix. A singular one is an error."""
    return Symbol._create(OPERATORS["_linalg_inverse"](), (A,), "linalg_inverse", name, attr, out, kwargs)


def linalg_makediag(
    A: Symbol | None = None,
    offset: int = 0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return square matrices of zeros, with the vectors of `A` on the diagonal `offset` places above the main one."""
    return Symbol._create(
        OPERATORS["_linalg_makediag"](offset=offset), (A,), "linalg_makediag", name, attr, out, kwargs
    )


def linalg_maketrian(
    A: Symbol | None = None,
    offset: int = 0,
    lower: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return square matrices of zeros, with the vectors of `A` where `extracttrian` would read them."""
    return Symbol._create(
        OPERATORS["_linalg_maketrian"](offset=offset, lower=lower), (A,), "linalg_maketrian", name, attr, out, kwargs
    )


def linalg_potrf(
    A: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    lower: bool = True,
    **kwargs: Any,
) -> Any:
    """Return the lower triangular L with `L @ L.T = A`, for a positive definite `A`. Without `lower`, return `L.T`.

    Only that triangle of `A` is read. The gradient is symmetric, like `A`.
    """
    return Symbol._create(OPERATORS["_linalg_potrf"](lower=lower), (A,), "linalg_potrf", name, attr, out, kwargs)


def linalg_potri(
    A: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    lower: bool = True,
    **kwargs: Any,
) -> Any:
    """Return the inverse of the matrix whose `potrf` is `A`."""
    return Symbol._create(OPERATORS["_linalg_potri"](lower=lower), (A,), "linalg_potri", name, attr, out, kwargs)


def linalg_slogdet(
    A: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the sign of each square matrix's determinant, and the logarithm of its absolute value."""
    return Symbol._create(OPERATORS["_linalg_slogdet"](), (A,), "linalg_slogdet", name, attr, out, kwargs)


def linalg_sumlogdiag(
    A: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the sum of the logarithms of each square matrix's diagonal."""
    return Symbol._create(OPERATORS["_linalg_sumlogdiag"](), (A,), "linalg_sumlogdiag", name, attr, out, kwargs)


def linalg_syevd(
    A: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the eigenvectors of a symmetric matrix as rows, and its eigenvalues, in rising order of these.

    Only the lower triangle is read. The entry of each vector that is largest in size is positive.
    """
    return Symbol._create(OPERATORS["_linalg_syevd"](), (A,), "linalg_syevd", name, attr, out, kwargs)


def linalg_syrk(
    A: Symbol | None = None,
    transpose: bool = False,
    alpha: float = 1.0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return `alpha * A @ A.T`, or with `transpose` `alpha * A.T @ A`."""
    return Symbol._create(
        OPERATORS["_linalg_syrk"](transpose=transpose, alpha=alpha), (A,), "linalg_syrk", name, attr, out, kwargs
    )


def linalg_trmm(
    A: Symbol | None = None,
    B: Symbol | None = None,
    transpose: bool = False,
    rightside: bool = False,
    lower: bool = True,
    alpha: float = 1.0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return `alpha * A @ B`, or with `rightside` `alpha * B @ A`, for the `lower` or the upper triangle of `A`.

    With `transpose`, that triangle is transposed first.
    """
    return Symbol._create(
        OPERATORS["_linalg_trmm"](transpose=transpose, rightside=rightside, lower=lower, alpha=alpha),
        (A, B),
        "linalg_trmm",
        name,
        attr,
        out,
        kwargs,
    )


def linalg_trsm(
    A: Symbol | None = None,
    B: Symbol | None = None,
    transpose: bool = False,
    rightside: bool = False,
    lower: bool = True,
    alpha: float = 1.0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Solve `A @ X = alpha * B`, or with `rightside` `X @ A = alpha * B`, for the `lower` or the upper triangle of `A`.

    With `transpose`, that triangle is transposed first.
    """
    return Symbol._create(
        OPERATORS["_linalg_trsm"](transpose=transpose, rightside=rightside, lower=lower, alpha=alpha),
        (A, B),
        "linalg_trsm",
        name,
        attr,
        out,
        kwargs,
    )


def log(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the natural logarithms."""
    return Symbol._create(OPERATORS["log"](), (data,), "log", name, attr, out, kwargs)


def log10(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the logarithms to base 10."""
    return Symbol._create(OPERATORS["log10"](), (data,), "log10", name, attr, out, kwargs)


def log1p(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return log(1 + x), accurately for small x."""
    return Symbol._create(OPERATORS["log1p"](), (data,), "log1p", name, attr, out, kwargs)


def log2(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the logarithms to base 2."""
    return Symbol._create(OPERATORS["log2"](), (data,), "log2", name, attr, out, kwargs)


def log_softmax(
    data: Symbol | None = None,
    axis: int = -1,
    temperature: float | None = None,
    dtype: DTypeLike | None = None,
    use_length: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the logarithms of `softmax`, accurately also where it would round to 0."""
    return Symbol._create(
        OPERATORS["log_softmax"](axis=axis, temperature=temperature, dtype=dtype, use_length=use_length),
        (data,),
        "log_softmax",
        name,
        attr,
        out,
        kwargs,
    )


def logical_not(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 where a value is zero, and 0 elsewhere."""
    return Symbol._create(OPERATORS["logical_not"](), (data,), "logical_not", name, attr, out, kwargs)


def make_loss(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return `data`, as a loss: its gradient is 1, whatever arrives from above."""
    return Symbol._create(OPERATORS["make_loss"](), (data,), "make_loss", name, attr, out, kwargs)


def max(
    data: Symbol | None = None,
    axis: int | Sequence[int] | None = None,
    keepdims: bool = False,
    exclude: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the largest values along `axis`, or with `exclude` along the others. Ties all get the gradient."""
    return Symbol._create(
        OPERATORS["max"](axis=axis, keepdims=keepdims, exclude=exclude), (data,), "max", name, attr, out, kwargs
    )


def max_axis(
    data: Symbol | None = None,
    axis: int | Sequence[int] | None = None,
    keepdims: bool = False,
    exclude: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the largest values along `axis`, or with `exclude` along the others. Ties all get the gradient."""
    return Symbol._create(
        OPERATORS["max"](axis=axis, keepdims=keepdims, exclude=exclude), (data,), "max_axis", name, attr, out, kwargs
    )


def mean(
    data: Symbol | None = None,
    axis: int | Sequence[int] | None = None,
    keepdims: bool = False,
    exclude: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Average over `axis`, or with `exclude` over all other axes. With no `axis`, average everything."""
    return Symbol._create(
        OPERATORS["mean"](axis=axis, keepdims=keepdims, exclude=exclude), (data,), "mean", name, attr, out, kwargs
    )


def min(
    data: Symbol | None = None,
    axis: int | Sequence[int] | None = None,
    keepdims: bool = False,
    exclude: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the smallest values along `axis`, or with `exclude` along the others. Ties all get the gradient."""
    return Symbol._create(
        OPERATORS["min"](axis=axis, keepdims=keepdims, exclude=exclude), (data,), "min", name, attr, out, kwargs
    )


def min_axis(
    data: Symbol | None = None,
    axis: int | Sequence[int] | None = None,
    keepdims: bool = False,
    exclude: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the smallest values along `axis`, or with `exclude` along the others. Ties all get the gradient."""
    return Symbol._create(
        OPERATORS["min"](axis=axis, keepdims=keepdims, exclude=exclude), (data,), "min_axis", name, attr, out, kwargs
    )


def moments(
    data: Symbol | None = None,
    axes: int | Sequence[int] | None = None,
    keepdims: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the mean and the variance over `axes`, or of all values."""
    return Symbol._create(
        OPERATORS["moments"](axes=axes, keepdims=keepdims), (data,), "moments", name, attr, out, kwargs
    )


def mp_lamb_update_phase1(
    weight: Symbol | None = None,
    grad: Symbol | None = None,
    mean: Symbol | None = None,
    var: Symbol | None = None,
    weight32: Symbol | None = None,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-06,
    t: float | None = None,
    bias_correction: bool = True,
    wd: float | None = None,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """`lamb_update_phase1` in float32, on `weight32`, which is a copy of `weight` in that type."""
    return Symbol._create(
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
        "mp_lamb_update_phase1",
        name,
        attr,
        out,
        kwargs,
    )


def mp_lamb_update_phase2(
    weight: Symbol | None = None,
    g: Symbol | None = None,
    r1: Symbol | None = None,
    r2: Symbol | None = None,
    weight32: Symbol | None = None,
    lr: float | None = None,
    lower_bound: float = -1.0,
    upper_bound: float = -1.0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """`lamb_update_phase2` in float32, on `weight32`, which is a copy of `weight` in that type."""
    return Symbol._create(
        OPERATORS["mp_lamb_update_phase2"](lr=lr, lower_bound=lower_bound, upper_bound=upper_bound),
        (weight, g, r1, r2, weight32),
        "mp_lamb_update_phase2",
        name,
        attr,
        out,
        kwargs,
    )


def mp_nag_mom_update(
    weight: Symbol | None = None,
    grad: Symbol | None = None,
    mom: Symbol | None = None,
    weight32: Symbol | None = None,
    lr: float | None = None,
    momentum: float = 0.0,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """`nag_mom_update` in float32, on `weight32`, which is a copy of `weight` in that type."""
    return Symbol._create(
        OPERATORS["mp_nag_mom_update"](
            lr=lr, momentum=momentum, wd=wd, rescale_grad=rescale_grad, clip_gradient=clip_gradient
        ),
        (weight, grad, mom, weight32),
        "mp_nag_mom_update",
        name,
        attr,
        out,
        kwargs,
    )


def mp_sgd_mom_update(
    weight: Symbol | None = None,
    grad: Symbol | None = None,
    mom: Symbol | None = None,
    weight32: Symbol | None = None,
    lr: float | None = None,
    momentum: float = 0.0,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    lazy_update: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """`sgd_mom_update` in float32, on `weight32`, which is a copy of `weight` in that type."""
    return Symbol._create(
        OPERATORS["mp_sgd_mom_update"](
            lr=lr,
            momentum=momentum,
            wd=wd,
            rescale_grad=rescale_grad,
            clip_gradient=clip_gradient,
            lazy_update=lazy_update,
        ),
        (weight, grad, mom, weight32),
        "mp_sgd_mom_update",
        name,
        attr,
        out,
        kwargs,
    )


def mp_sgd_update(
    weight: Symbol | None = None,
    grad: Symbol | None = None,
    weight32: Symbol | None = None,
    lr: float | None = None,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    lazy_update: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """`sgd_update` in float32, on `weight32`, which is a copy of `weight` in that type."""
    return Symbol._create(
        OPERATORS["mp_sgd_update"](
            lr=lr, wd=wd, rescale_grad=rescale_grad, clip_gradient=clip_gradient, lazy_update=lazy_update
        ),
        (weight, grad, weight32),
        "mp_sgd_update",
        name,
        attr,
        out,
        kwargs,
    )


def multi_lars(
    lrs: Symbol | None = None,
    weights_sum_sq: Symbol | None = None,
    grads_sum_sq: Symbol | None = None,
    wds: Symbol | None = None,
    eta: float | None = None,
    eps: float | None = None,
    rescale_grad: float = 1.0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return each rate times `eta * w / (g + wd * w + eps)`, for the norms w and g of a weight and its gradient.

    Where either norm is 0, the rate stays.
    """
    return Symbol._create(
        OPERATORS["multi_lars"](eta=eta, eps=eps, rescale_grad=rescale_grad),
        (lrs, weights_sum_sq, grads_sum_sq, wds),
        "multi_lars",
        name,
        attr,
        out,
        kwargs,
    )


def multi_sum_sq(
    *data: Symbol,
    num_arrays: int = 1,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the sum of the squares of each array, in float32."""
    return Symbol._create(
        OPERATORS["multi_sum_sq"](num_arrays=num_arrays), data, "multi_sum_sq", name, attr, out, kwargs
    )


def nag_mom_update(
    weight: Symbol | None = None,
    grad: Symbol | None = None,
    mom: Symbol | None = None,
    lr: float | None = None,
    momentum: float = 0.0,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """With `d = lr * (g + wd * weight)`, set `mom = momentum * mom - d` and return `weight + momentum * mom - d`.

    g is the rescaled and clipped gradient. As in MXNet, the `mom` that is kept has the decay of the new weight.
    """
    return Symbol._create(
        OPERATORS["nag_mom_update"](
            lr=lr, momentum=momentum, wd=wd, rescale_grad=rescale_grad, clip_gradient=clip_gradient
        ),
        (weight, grad, mom),
        "nag_mom_update",
        name,
        attr,
        out,
        kwargs,
    )


def nanprod(
    data: Symbol | None = None,
    axis: int | Sequence[int] | None = None,
    keepdims: bool = False,
    exclude: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Like `prod`, with each NaN counted as 1."""
    return Symbol._create(
        OPERATORS["nanprod"](axis=axis, keepdims=keepdims, exclude=exclude), (data,), "nanprod", name, attr, out, kwargs
    )


def nansum(
    data: Symbol | None = None,
    axis: int | Sequence[int] | None = None,
    keepdims: bool = False,
    exclude: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Like `sum`, with each NaN counted as 0."""
    return Symbol._create(
        OPERATORS["nansum"](axis=axis, keepdims=keepdims, exclude=exclude), (data,), "nansum", name, attr, out, kwargs
    )


def negative(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the values with their signs flipped."""
    return Symbol._create(OPERATORS["negative"](), (data,), "negative", name, attr, out, kwargs)


def norm(
    data: Symbol | None = None,
    ord: int = 2,
    axis: int | Sequence[int] | None = None,
    out_dtype: DTypeLike | None = None,
    keepdims: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the L1 or L2 norm over `axis`, or of all values. `out_dtype` is the data type to compute in."""
    return Symbol._create(
        OPERATORS["norm"](ord=ord, axis=axis, out_dtype=out_dtype, keepdims=keepdims),
        (data,),
        "norm",
        name,
        attr,
        out,
        kwargs,
    )


def normal(
    loc: float = 0.0,
    scale: float = 1.0,
    shape: int | Sequence[int] | None = None,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw from the normal distribution with the mean `loc` and the standard deviation `scale`."""
    return Symbol._create(
        OPERATORS["_random_normal"](loc=loc, scale=scale, shape=shape, ctx=ctx, dtype=dtype),
        (),
        "normal",
        name,
        attr,
        out,
        kwargs,
    )


def one_hot(
    indices: Symbol | None = None,
    depth: int | None = None,
    on_value: float = 1.0,
    off_value: float = 0.0,
    dtype: DTypeLike = "float32",
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Add a last axis of the length `depth`, with `on_value` at each index and `off_value` elsewhere.

    An index outside that axis gives only `off_value`.
    """
    return Symbol._create(
        OPERATORS["one_hot"](depth=depth, on_value=on_value, off_value=off_value, dtype=dtype),
        (indices,),
        "one_hot",
        name,
        attr,
        out,
        kwargs,
    )


def ones_like(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return ones in the shape and data type of `data`."""
    return Symbol._create(OPERATORS["ones_like"](), (data,), "ones_like", name, attr, out, kwargs)


pad = Pad


def pick(
    data: Symbol | None = None,
    index: Symbol | None = None,
    axis: int = -1,
    keepdims: bool = False,
    mode: str = "clip",
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return one value from each line of `data` along `axis`, at the position that `index` holds for the line.

    `mode` is as for `take`.
    """
    return Symbol._create(
        OPERATORS["pick"](axis=axis, keepdims=keepdims, mode=mode), (data, index), "pick", name, attr, out, kwargs
    )


def prod(
    data: Symbol | None = None,
    axis: int | Sequence[int] | None = None,
    keepdims: bool = False,
    exclude: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Multiply over `axis`, or with `exclude` over all other axes. With no `axis`, multiply everything."""
    return Symbol._create(
        OPERATORS["prod"](axis=axis, keepdims=keepdims, exclude=exclude), (data,), "prod", name, attr, out, kwargs
    )


def radians(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return degrees as radians."""
    return Symbol._create(OPERATORS["radians"](), (data,), "radians", name, attr, out, kwargs)


def random_exponential(
    lam: float = 1.0,
    shape: int | Sequence[int] | None = None,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw from the exponential distribution with the rate `lam`."""
    return Symbol._create(
        OPERATORS["_random_exponential"](lam=lam, shape=shape, ctx=ctx, dtype=dtype),
        (),
        "random_exponential",
        name,
        attr,
        out,
        kwargs,
    )


def random_gamma(
    alpha: float = 1.0,
    beta: float = 1.0,
    shape: int | Sequence[int] | None = None,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw from the gamma distribution with the shape `alpha` and the scale `beta`."""
    return Symbol._create(
        OPERATORS["_random_gamma"](alpha=alpha, beta=beta, shape=shape, ctx=ctx, dtype=dtype),
        (),
        "random_gamma",
        name,
        attr,
        out,
        kwargs,
    )


def random_generalized_negative_binomial(
    mu: float = 1.0,
    alpha: float = 1.0,
    shape: int | Sequence[int] | None = None,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw from the negative binomial distribution with the mean `mu` and the variance `mu + alpha * mu ** 2`."""
    return Symbol._create(
        OPERATORS["_random_generalized_negative_binomial"](mu=mu, alpha=alpha, shape=shape, ctx=ctx, dtype=dtype),
        (),
        "random_generalized_negative_binomial",
        name,
        attr,
        out,
        kwargs,
    )


def random_negative_binomial(
    k: float = 1.0,
    p: float = 1.0,
    shape: int | Sequence[int] | None = None,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw from the number of failures before `k` successes, each of the probability `p`."""
    return Symbol._create(
        OPERATORS["_random_negative_binomial"](k=k, p=p, shape=shape, ctx=ctx, dtype=dtype),
        (),
        "random_negative_binomial",
        name,
        attr,
        out,
        kwargs,
    )


def random_normal(
    loc: float = 0.0,
    scale: float = 1.0,
    shape: int | Sequence[int] | None = None,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw from the normal distribution with the mean `loc` and the standard deviation `scale`."""
    return Symbol._create(
        OPERATORS["_random_normal"](loc=loc, scale=scale, shape=shape, ctx=ctx, dtype=dtype),
        (),
        "random_normal",
        name,
        attr,
        out,
        kwargs,
    )


def random_pdf_dirichlet(
    sample: Symbol | None = None,
    alpha: Symbol | None = None,
    is_log: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the density at `sample` of the Dirichlet distribution with the concentrations `alpha`, along the last
    axis.

    With `is_log`, return its logarithm.
    """
    return Symbol._create(
        OPERATORS["_random_pdf_dirichlet"](is_log=is_log),
        (sample, alpha),
        "random_pdf_dirichlet",
        name,
        attr,
        out,
        kwargs,
    )


def random_pdf_exponential(
    sample: Symbol | None = None,
    lam: Symbol | None = None,
    is_log: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the density at `sample` of the exponential distribution with the rate `lam`.

    With `is_log`, return its logarithm.
    """
    return Symbol._create(
        OPERATORS["_random_pdf_exponential"](is_log=is_log),
        (sample, lam),
        "random_pdf_exponential",
        name,
        attr,
        out,
        kwargs,
    )


def random_pdf_gamma(
    sample: Symbol | None = None,
    alpha: Symbol | None = None,
    beta: Symbol | None = None,
    is_log: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the density at `sample` of the gamma distribution with the shape `alpha` and the rate `beta`.

    With `is_log`, return its logarithm.
    """
    return Symbol._create(
        OPERATORS["_random_pdf_gamma"](is_log=is_log),
        (sample, alpha, beta),
        "random_pdf_gamma",
        name,
        attr,
        out,
        kwargs,
    )


def random_pdf_generalized_negative_binomial(
    sample: Symbol | None = None,
    mu: Symbol | None = None,
    alpha: Symbol | None = None,
    is_log: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the density at `sample` of the negative binomial distribution with the mean `mu` and the dispersion
    `alpha`.

    With `is_log`, return its logarithm.
    """
    return Symbol._create(
        OPERATORS["_random_pdf_generalized_negative_binomial"](is_log=is_log),
        (sample, mu, alpha),
        "random_pdf_generalized_negative_binomial",
        name,
        attr,
        out,
        kwargs,
    )


def random_pdf_negative_binomial(
    sample: Symbol | None = None,
    k: Symbol | None = None,
    p: Symbol | None = None,
    is_log: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the density at `sample` of the number of failures before `k` successes of the probability `p`.

    With `is_log`, return its logarithm.
    """
    return Symbol._create(
        OPERATORS["_random_pdf_negative_binomial"](is_log=is_log),
        (sample, k, p),
        "random_pdf_negative_binomial",
        name,
        attr,
        out,
        kwargs,
    )


def random_pdf_normal(
    sample: Symbol | None = None,
    mu: Symbol | None = None,
    sigma: Symbol | None = None,
    is_log: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the density at `sample` of the normal distribution with the mean `mu` and the deviation `sigma`.

    With `is_log`, return its logarithm.
    """
    return Symbol._create(
        OPERATORS["_random_pdf_normal"](is_log=is_log),
        (sample, mu, sigma),
        "random_pdf_normal",
        name,
        attr,
        out,
        kwargs,
    )


def random_pdf_poisson(
    sample: Symbol | None = None,
    lam: Symbol | None = None,
    is_log: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the density at `sample` of the Poisson distribution with the mean `lam`.

    With `is_log`, return its logarithm.
    """
    return Symbol._create(
        OPERATORS["_random_pdf_poisson"](is_log=is_log), (sample, lam), "random_pdf_poisson", name, attr, out, kwargs
    )


def random_pdf_uniform(
    sample: Symbol | None = None,
    low: Symbol | None = None,
    high: Symbol | None = None,
    is_log: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the density at `sample` of the uniform distribution from `low` to `high`.

    With `is_log`, return its logarithm.
    """
    return Symbol._create(
        OPERATORS["_random_pdf_uniform"](is_log=is_log),
        (sample, low, high),
        "random_pdf_uniform",
        name,
        attr,
        out,
        kwargs,
    )


def random_poisson(
    lam: float = 1.0,
    shape: int | Sequence[int] | None = None,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw from the Poisson distribution with the mean `lam`."""
    return Symbol._create(
        OPERATORS["_random_poisson"](lam=lam, shape=shape, ctx=ctx, dtype=dtype),
        (),
        "random_poisson",
        name,
        attr,
        out,
        kwargs,
    )


def random_randint(
    low: int,
    high: int,
    shape: int | Sequence[int] | None = None,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw integers from `low` up to, but not including, `high`. `dtype` is int32 by default."""
    return Symbol._create(
        OPERATORS["_random_randint"](low=low, high=high, shape=shape, ctx=ctx, dtype=dtype),
        (),
        "random_randint",
        name,
        attr,
        out,
        kwargs,
    )


def random_uniform(
    low: float = 0.0,
    high: float = 1.0,
    shape: int | Sequence[int] | None = None,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw from the uniform distribution on [`low`, `high`)."""
    return Symbol._create(
        OPERATORS["_random_uniform"](low=low, high=high, shape=shape, ctx=ctx, dtype=dtype),
        (),
        "random_uniform",
        name,
        attr,
        out,
        kwargs,
    )


def ravel_multi_index(
    data: Symbol | None = None,
    shape: int | Sequence[int] | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the flat positions in `shape` of the points whose coordinates lie along the first axis of `data`.

    The first length may be -1, which leaves it open. A point outside the shape is an error.
    """
    return Symbol._create(
        OPERATORS["_ravel_multi_index"](shape=shape), (data,), "ravel_multi_index", name, attr, out, kwargs
    )


def rcbrt(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 / cbrt(x)."""
    return Symbol._create(OPERATORS["rcbrt"](), (data,), "rcbrt", name, attr, out, kwargs)


def reciprocal(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 / x."""
    return Symbol._create(OPERATORS["reciprocal"](), (data,), "reciprocal", name, attr, out, kwargs)


def relu(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return max(x, 0)."""
    return Symbol._create(OPERATORS["relu"](), (data,), "relu", name, attr, out, kwargs)


def repeat(
    data: Symbol | None = None,
    repeats: int | None = None,
    axis: int | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Repeat each value `repeats` times along `axis`. With no `axis`, the result is flat."""
    return Symbol._create(OPERATORS["repeat"](repeats=repeats, axis=axis), (data,), "repeat", name, attr, out, kwargs)


reshape = Reshape


def reshape_like(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    lhs_begin: int | None = None,
    lhs_end: int | None = None,
    rhs_begin: int | None = None,
    rhs_end: int | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return a copy of `lhs` in the shape of `rhs`.

    With the other attributes, only the axes from `lhs_begin` to `lhs_end` are replaced, by those of `rhs` from
    `rhs_begin` to `rhs_end`.
    """
    return Symbol._create(
        OPERATORS["reshape_like"](lhs_begin=lhs_begin, lhs_end=lhs_end, rhs_begin=rhs_begin, rhs_end=rhs_end),
        (lhs, rhs),
        "reshape_like",
        name,
        attr,
        out,
        kwargs,
    )


def reverse(
    data: Symbol | None = None,
    axis: int | Sequence[int] | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Reverse the order of the values along `axis`."""
    return Symbol._create(OPERATORS["reverse"](axis=axis), (data,), "reverse", name, attr, out, kwargs)


def rint(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the nearest integers, with halves rounded down."""
    return Symbol._create(OPERATORS["rint"](), (data,), "rint", name, attr, out, kwargs)


def rmsprop_update(
    weight: Symbol | None = None,
    grad: Symbol | None = None,
    n: Symbol | None = None,
    lr: float | None = None,
    gamma1: float = 0.95,
    epsilon: float = 1e-08,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    clip_weights: float = -1.0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Move `n` towards g squared, and return `weight - lr * g / sqrt(n + epsilon)`, limited to ±`clip_weights`.

    Weight decay is added to the gradient before it is clipped. A negative limit is off.
    """
    return Symbol._create(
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
        "rmsprop_update",
        name,
        attr,
        out,
        kwargs,
    )


def rmspropalex_update(
    weight: Symbol | None = None,
    grad: Symbol | None = None,
    n: Symbol | None = None,
    g: Symbol | None = None,
    delta: Symbol | None = None,
    lr: float | None = None,
    gamma1: float = 0.95,
    gamma2: float = 0.9,
    epsilon: float = 1e-08,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    clip_weights: float = -1.0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """`rmsprop_update` with the variance around the running mean `g`, and with the momentum `gamma2` in `delta`."""
    return Symbol._create(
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
        "rmspropalex_update",
        name,
        attr,
        out,
        kwargs,
    )


def round(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the nearest integers, with halves rounded away from zero."""
    return Symbol._create(OPERATORS["round"](), (data,), "round", name, attr, out, kwargs)


def rsqrt(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 / sqrt(x)."""
    return Symbol._create(OPERATORS["rsqrt"](), (data,), "rsqrt", name, attr, out, kwargs)


def sample_exponential(
    lam: Symbol | None = None,
    shape: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw `shape` values for each entry of the parameters of the exponential distribution."""
    return Symbol._create(
        OPERATORS["_sample_exponential"](shape=shape, dtype=dtype),
        (lam,),
        "sample_exponential",
        name,
        attr,
        out,
        kwargs,
    )


def sample_gamma(
    alpha: Symbol | None = None,
    beta: Symbol | None = None,
    shape: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw `shape` values for each entry of the parameters of the gamma distribution."""
    return Symbol._create(
        OPERATORS["_sample_gamma"](shape=shape, dtype=dtype), (alpha, beta), "sample_gamma", name, attr, out, kwargs
    )


def sample_generalized_negative_binomial(
    mu: Symbol | None = None,
    alpha: Symbol | None = None,
    shape: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw `shape` values for each entry of the parameters of the generalized negative binomial distribution."""
    return Symbol._create(
        OPERATORS["_sample_generalized_negative_binomial"](shape=shape, dtype=dtype),
        (mu, alpha),
        "sample_generalized_negative_binomial",
        name,
        attr,
        out,
        kwargs,
    )


def sample_multinomial(
    data: Symbol | None = None,
    shape: int | Sequence[int] | None = None,
    get_prob: bool = False,
    dtype: DTypeLike = "int32",
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw `shape` positions along the last axis of `data`, in proportion to its values.

    With `get_prob`, also return the logarithms of the values at those positions, which can be differentiated.
    """
    return Symbol._create(
        OPERATORS["_sample_multinomial"](shape=shape, get_prob=get_prob, dtype=dtype),
        (data,),
        "sample_multinomial",
        name,
        attr,
        out,
        kwargs,
    )


def sample_negative_binomial(
    k: Symbol | None = None,
    p: Symbol | None = None,
    shape: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw `shape` values for each entry of the parameters of the negative binomial distribution."""
    return Symbol._create(
        OPERATORS["_sample_negative_binomial"](shape=shape, dtype=dtype),
        (k, p),
        "sample_negative_binomial",
        name,
        attr,
        out,
        kwargs,
    )


def sample_normal(
    mu: Symbol | None = None,
    sigma: Symbol | None = None,
    shape: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw `shape` values for each entry of the parameters of the normal distribution."""
    return Symbol._create(
        OPERATORS["_sample_normal"](shape=shape, dtype=dtype), (mu, sigma), "sample_normal", name, attr, out, kwargs
    )


def sample_poisson(
    lam: Symbol | None = None,
    shape: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw `shape` values for each entry of the parameters of the poisson distribution."""
    return Symbol._create(
        OPERATORS["_sample_poisson"](shape=shape, dtype=dtype), (lam,), "sample_poisson", name, attr, out, kwargs
    )


def sample_uniform(
    low: Symbol | None = None,
    high: Symbol | None = None,
    shape: int | Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw `shape` values for each entry of the parameters of the uniform distribution."""
    return Symbol._create(
        OPERATORS["_sample_uniform"](shape=shape, dtype=dtype), (low, high), "sample_uniform", name, attr, out, kwargs
    )


def scatter_nd(
    data: Symbol | None = None,
    indices: Symbol | None = None,
    shape: int | Sequence[int] | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return zeros of `shape`, with `data` where `gather_nd` would read it. Of values for one place, the last stays."""
    return Symbol._create(OPERATORS["scatter_nd"](shape=shape), (data, indices), "scatter_nd", name, attr, out, kwargs)


def sgd_mom_update(
    weight: Symbol | None = None,
    grad: Symbol | None = None,
    mom: Symbol | None = None,
    lr: float | None = None,
    momentum: float = 0.0,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    lazy_update: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Set `mom = momentum * mom - lr * (g + wd * weight)`, and return `weight + mom`. See `sgd_update`."""
    return Symbol._create(
        OPERATORS["sgd_mom_update"](
            lr=lr,
            momentum=momentum,
            wd=wd,
            rescale_grad=rescale_grad,
            clip_gradient=clip_gradient,
            lazy_update=lazy_update,
        ),
        (weight, grad, mom),
        "sgd_mom_update",
        name,
        attr,
        out,
        kwargs,
    )


def sgd_update(
    weight: Symbol | None = None,
    grad: Symbol | None = None,
    lr: float | None = None,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    lazy_update: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return `weight - lr * (g + wd * weight)`, where g is the rescaled and clipped gradient.

    With `lazy_update`, only the rows that a row_sparse gradient stores change. A negative `clip_gradient` is off.
    """
    return Symbol._create(
        OPERATORS["sgd_update"](
            lr=lr, wd=wd, rescale_grad=rescale_grad, clip_gradient=clip_gradient, lazy_update=lazy_update
        ),
        (weight, grad),
        "sgd_update",
        name,
        attr,
        out,
        kwargs,
    )


def shape_array(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the shape of `data` as an int64 vector."""
    return Symbol._create(OPERATORS["shape_array"](), (data,), "shape_array", name, attr, out, kwargs)


def shuffle(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the items along the first axis of `data` in a random order."""
    return Symbol._create(OPERATORS["_shuffle"](), (data,), "shuffle", name, attr, out, kwargs)


def sigmoid(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 / (1 + exp(-x))."""
    return Symbol._create(OPERATORS["sigmoid"](), (data,), "sigmoid", name, attr, out, kwargs)


def sign(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return -1, 0 or 1, by the sign of each value."""
    return Symbol._create(OPERATORS["sign"](), (data,), "sign", name, attr, out, kwargs)


def signsgd_update(
    weight: Symbol | None = None,
    grad: Symbol | None = None,
    lr: float | None = None,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return `(1 - lr * wd) * weight - lr * sign(grad)`, which neither rescaling nor clipping can change."""
    return Symbol._create(
        OPERATORS["signsgd_update"](lr=lr, wd=wd, rescale_grad=rescale_grad, clip_gradient=clip_gradient),
        (weight, grad),
        "signsgd_update",
        name,
        attr,
        out,
        kwargs,
    )


def signum_update(
    weight: Symbol | None = None,
    grad: Symbol | None = None,
    mom: Symbol | None = None,
    lr: float | None = None,
    momentum: float = 0.0,
    wd: float = 0.0,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    wd_lh: float = 0.0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Move `mom` towards `-(g + wd * weight)`, and return `(1 - lr * wd_lh) * weight + lr * sign(mom)`."""
    return Symbol._create(
        OPERATORS["signum_update"](
            lr=lr, momentum=momentum, wd=wd, rescale_grad=rescale_grad, clip_gradient=clip_gradient, wd_lh=wd_lh
        ),
        (weight, grad, mom),
        "signum_update",
        name,
        attr,
        out,
        kwargs,
    )


def sin(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the sines of angles in radians."""
    return Symbol._create(OPERATORS["sin"](), (data,), "sin", name, attr, out, kwargs)


def sinh(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the hyperbolic sines."""
    return Symbol._create(OPERATORS["sinh"](), (data,), "sinh", name, attr, out, kwargs)


def size_array(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the number of values in `data` as an int64 array of the shape (1,)."""
    return Symbol._create(OPERATORS["size_array"](), (data,), "size_array", name, attr, out, kwargs)


def slice(
    data: Symbol | None = None,
    begin: int | Sequence[int | None] | None = None,
    end: int | Sequence[int | None] | None = None,
    step: int | Sequence[int | None] = (),
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return a copy of `data[begin[0]:end[0]:step[0], begin[1]:end[1]:step[1], ...]`."""
    return Symbol._create(
        OPERATORS["slice"](begin=begin, end=end, step=step), (data,), "slice", name, attr, out, kwargs
    )


def slice_axis(
    data: Symbol | None = None,
    axis: int | None = None,
    begin: int | None = None,
    end: int | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return a copy of the positions along `axis` from `begin` up to `end`, or with None to the last one."""
    return Symbol._create(
        OPERATORS["slice_axis"](axis=axis, begin=begin, end=end), (data,), "slice_axis", name, attr, out, kwargs
    )


def slice_like(
    data: Symbol | None = None,
    shape_like: Symbol | None = None,
    axes: int | Sequence[int] = (),
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return a copy of `data`, cut down to the lengths that `shape_like` has along `axes`, or along all axes."""
    return Symbol._create(OPERATORS["slice_like"](axes=axes), (data, shape_like), "slice_like", name, attr, out, kwargs)


def smooth_l1(
    data: Symbol | None = None,
    scalar: float = 1.0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return (scalar * x) ** 2 / 2 where |x| < 1 / scalar ** 2, and |x| - 0.5 / scalar ** 2 beyond."""
    return Symbol._create(OPERATORS["smooth_l1"](scalar=scalar), (data,), "smooth_l1", name, attr, out, kwargs)


def softmax(
    data: Symbol | None = None,
    length: Symbol | None = None,
    axis: int = -1,
    temperature: float | None = None,
    dtype: DTypeLike | None = None,
    use_length: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return exp(data / temperature), scaled to sum to 1 along `axis`, as `dtype`.

    With `use_length`, only the first `length` values along the axis take part, and the others become 0.
    """
    return Symbol._create(
        OPERATORS["softmax"](axis=axis, temperature=temperature, dtype=dtype, use_length=use_length),
        (data, length),
        "softmax",
        name,
        attr,
        out,
        kwargs,
    )


def softmax_cross_entropy(
    data: Symbol | None = None,
    label: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the sum over the rows of `data` of -log(softmax) at the class in `label`."""
    return Symbol._create(
        OPERATORS["softmax_cross_entropy"](), (data, label), "softmax_cross_entropy", name, attr, out, kwargs
    )


def softmin(
    data: Symbol | None = None,
    axis: int = -1,
    temperature: float | None = None,
    dtype: DTypeLike | None = None,
    use_length: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the `softmax` of the values with their signs flipped."""
    return Symbol._create(
        OPERATORS["softmin"](axis=axis, temperature=temperature, dtype=dtype, use_length=use_length),
        (data,),
        "softmin",
        name,
        attr,
        out,
        kwargs,
    )


def softsign(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return x / (1 + |x|)."""
    return Symbol._create(OPERATORS["softsign"](), (data,), "softsign", name, attr, out, kwargs)


def sort(
    data: Symbol | None = None,
    axis: int | None = -1,
    is_ascend: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Sort along `axis`, or with axis=None the flattened array. NaN counts as the largest value."""
    return Symbol._create(OPERATORS["sort"](axis=axis, is_ascend=is_ascend), (data,), "sort", name, attr, out, kwargs)


def space_to_depth(
    data: Symbol | None = None,
    block_size: int | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Gather squares with sides of `block_size` into the channels. It undoes `depth_to_space`."""
    return Symbol._create(
        OPERATORS["space_to_depth"](block_size=block_size), (data,), "space_to_depth", name, attr, out, kwargs
    )


def split(
    data: Symbol | None = None,
    num_outputs: int | None = None,
    axis: int = 1,
    squeeze_axis: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Cut `data` into `num_outputs` equal parts along `axis`. `squeeze_axis` drops that axis from parts of length 1."""
    return Symbol._create(
        OPERATORS["SliceChannel"](num_outputs=num_outputs, axis=axis, squeeze_axis=squeeze_axis),
        (data,),
        "split",
        name,
        attr,
        out,
        kwargs,
    )


def sqrt(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the square roots."""
    return Symbol._create(OPERATORS["sqrt"](), (data,), "sqrt", name, attr, out, kwargs)


def square(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the squares."""
    return Symbol._create(OPERATORS["square"](), (data,), "square", name, attr, out, kwargs)


def squeeze(
    data: Symbol | None = None,
    axis: int | Sequence[int] | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return a copy of `data` without the axes `axis`, or without all axes of the length 1. One axis always stays."""
    return Symbol._create(OPERATORS["squeeze"](axis=axis), (data,), "squeeze", name, attr, out, kwargs)


def stack(
    *data: Symbol,
    axis: int = 0,
    num_args: int | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Join arrays of one shape along a new axis at the position `axis`."""
    return Symbol._create(OPERATORS["stack"](axis=axis, num_args=num_args), data, "stack", name, attr, out, kwargs)


def stop_gradient(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return `data`, and let no gradient flow back through it."""
    return Symbol._create(OPERATORS["BlockGrad"](), (data,), "stop_gradient", name, attr, out, kwargs)


def sum(
    data: Symbol | None = None,
    axis: int | Sequence[int] | None = None,
    keepdims: bool = False,
    exclude: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Sum over `axis`, or with `exclude` over all other axes. With no `axis`, sum everything."""
    return Symbol._create(
        OPERATORS["sum"](axis=axis, keepdims=keepdims, exclude=exclude), (data,), "sum", name, attr, out, kwargs
    )


def sum_axis(
    data: Symbol | None = None,
    axis: int | Sequence[int] | None = None,
    keepdims: bool = False,
    exclude: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Sum over `axis`, or with `exclude` over all other axes. With no `axis`, sum everything."""
    return Symbol._create(
        OPERATORS["sum"](axis=axis, keepdims=keepdims, exclude=exclude), (data,), "sum_axis", name, attr, out, kwargs
    )


def swapaxes(
    data: Symbol | None = None,
    dim1: int = 0,
    dim2: int = 0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return a copy of `data` with the axes `dim1` and `dim2` exchanged."""
    return Symbol._create(OPERATORS["SwapAxis"](dim1=dim1, dim2=dim2), (data,), "swapaxes", name, attr, out, kwargs)


def take(
    a: Symbol | None = None,
    indices: Symbol | None = None,
    axis: int = 0,
    mode: str = "clip",
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the items of `a` at `indices` along `axis`, which the axes of `indices` replace.

    An index outside the axis becomes the nearest one with `mode="clip"`, and wraps around with "wrap". With "raise",
    it is an error.
    """
    return Symbol._create(OPERATORS["take"](axis=axis, mode=mode), (a, indices), "take", name, attr, out, kwargs)


def tan(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the tangents of angles in radians."""
    return Symbol._create(OPERATORS["tan"](), (data,), "tan", name, attr, out, kwargs)


def tanh(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the hyperbolic tangents."""
    return Symbol._create(OPERATORS["tanh"](), (data,), "tanh", name, attr, out, kwargs)


def tile(
    data: Symbol | None = None,
    reps: int | Sequence[int] | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Repeat all of `data` `reps` times along each axis. The shorter of the two gets ones in front."""
    return Symbol._create(OPERATORS["tile"](reps=reps), (data,), "tile", name, attr, out, kwargs)


def topk(
    data: Symbol | None = None,
    axis: int | None = -1,
    k: int = 1,
    ret_typ: str = "indices",
    is_ascend: bool = False,
    dtype: DTypeLike = "float32",
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Find the `k` largest values along `axis`, or with `is_ascend` the smallest, in order. k=0 means all of them.

    `ret_typ` asks for their "indices" as `dtype`, their "value", "both", or a "mask" of ones in the shape of `data`.
    With axis=None the array is flattened. Ties go to the lower index, and NaN counts as the largest value. An index
    that `dtype` cannot hold exactly is an error.
    """
    return Symbol._create(
        OPERATORS["topk"](axis=axis, k=k, ret_typ=ret_typ, is_ascend=is_ascend, dtype=dtype),
        (data,),
        "topk",
        name,
        attr,
        out,
        kwargs,
    )


def transpose(
    data: Symbol | None = None,
    axes: int | Sequence[int] = (),
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return a copy of `data` with its axes in the order `axes`, or else reversed."""
    return Symbol._create(OPERATORS["transpose"](axes=axes), (data,), "transpose", name, attr, out, kwargs)


def trunc(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the values with their fractions cut off."""
    return Symbol._create(OPERATORS["trunc"](), (data,), "trunc", name, attr, out, kwargs)


def uniform(
    low: float = 0.0,
    high: float = 1.0,
    shape: int | Sequence[int] | None = None,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Draw from the uniform distribution on [`low`, `high`)."""
    return Symbol._create(
        OPERATORS["_random_uniform"](low=low, high=high, shape=shape, ctx=ctx, dtype=dtype),
        (),
        "uniform",
        name,
        attr,
        out,
        kwargs,
    )


def unravel_index(
    data: Symbol | None = None,
    shape: int | Sequence[int] | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the coordinates in `shape` of flat positions, along a new first axis. It undoes `ravel_multi_index`."""
    return Symbol._create(OPERATORS["_unravel_index"](shape=shape), (data,), "unravel_index", name, attr, out, kwargs)


def where(
    condition: Symbol | None = None,
    x: Symbol | None = None,
    y: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Take `x` where `condition` is not zero, and `y` elsewhere. A condition with one axis chooses whole rows."""
    return Symbol._create(OPERATORS["where"](), (condition, x, y), "where", name, attr, out, kwargs)


def zeros_like(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return zeros in the shape, data type and storage type of `data`."""
    return Symbol._create(OPERATORS["zeros_like"](), (data,), "zeros_like", name, attr, out, kwargs)
