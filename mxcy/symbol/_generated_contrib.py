"""Operators on symbols. Written by tools/generate.py: change the operators, and run `make generate`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import DTypeLike

from mxcy.context import Context
from mxcy.ops.operator import OPERATORS
from mxcy.symbol.symbol import Symbol

__all__ = [  # noqa: RUF022
    "attention",
    "interleaved_matmul_selfatt_qk",
    "interleaved_matmul_selfatt_valatt",
    "interleaved_matmul_encdec_qk",
    "interleaved_matmul_encdec_valatt",
    "SparseEmbedding",
    "EmbeddingBag",
    "quantize_rows",
    "QuantizedEmbeddingBag",
    "box_iou",
    "box_nms",
    "box_non_maximum_suppression",
    "MultiBoxPrior",
    "MultiBoxTarget",
    "MultiBoxDetection",
    "MultiProposal",
    "Proposal",
    "bipartite_matching",
    "box_encode",
    "box_decode",
    "allclose",
    "cross_entropy",
    "linear_cross_entropy",
    "CTCLoss",
    "ctc_loss",
    "AdaptiveAvgPooling2D",
    "BilinearResize2D",
    "DeformableConvolution",
    "ModulatedDeformableConvolution",
    "PSROIPooling",
    "quadratic",
    "div_sqrt_dim",
    "gradientmultiplier",
    "round_ste",
    "sign_ste",
    "als_solve",
    "fft",
    "ifft",
    "getnnz",
    "SyncBatchNorm",
    "BatchNormWithReLU",
    "boolean_mask",
    "group_adagrad_update",
    "ROIAlign",
    "index_array",
    "arange_like",
    "index_copy",
    "quantize",
    "quantize_v2",
    "dequantize",
]


def AdaptiveAvgPooling2D(
    data: Symbol | None = None,
    output_size: int | Sequence[int] = (),
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Average evenly spread windows of each image, so that it gets the height and width `output_size`, or 1 x 1."""
    return Symbol._create(
        OPERATORS["_contrib_AdaptiveAvgPooling2D"](output_size=output_size),
        (data,),
        "adaptiveavgpooling2d",
        name,
        attr,
        out,
        kwargs,
    )


def BatchNormWithReLU(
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
    """`BatchNorm`, followed by max(x, 0)."""
    return Symbol._create(
        OPERATORS["_contrib_BatchNormWithReLU"](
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
        "batchnormwithrelu",
        name,
        attr,
        out,
        kwargs,
    )


def BilinearResize2D(
    data: Symbol | None = None,
    like: Symbol | None = None,
    height: int = 1,
    width: int = 1,
    scale_height: float | None = None,
    scale_width: float | None = None,
    mode: str = "size",
    align_corners: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Resize images by linear interpolation. `align_corners` keeps the corner pixels' centres, and not their edges.

    "size" gives `height` and `width`, or scales by `scale_height` and `scale_width`. "odd_scale" scales too, and takes
    an odd length n to (n - 1) * scale + 1. "like" takes the size of `like`. The other modes round each length.
    """
    return Symbol._create(
        OPERATORS["_contrib_BilinearResize2D"](
            height=height,
            width=width,
            scale_height=scale_height,
            scale_width=scale_width,
            mode=mode,
            align_corners=align_corners,
        ),
        (data, like),
        "bilinearresize2d",
        name,
        attr,
        out,
        kwargs,
    )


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


def DeformableConvolution(
    data: Symbol | None = None,
    offset: Symbol | None = None,
    weight: Symbol | None = None,
    bias: Symbol | None = None,
    kernel: int | Sequence[int] | None = None,
    stride: int | Sequence[int] = (),
    dilate: int | Sequence[int] = (),
    pad: int | Sequence[int] = (),
    num_filter: int | None = None,
    num_group: int = 1,
    num_deformable_group: int = 1,
    workspace: int = 1024,
    no_bias: bool = False,
    layout: str | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """A `Convolution` of images that reads each value at a shifted place, between pixels (Dai et al., 2017).

    `offset` has the result's height and width, and a pair of channels (down, right) for each place in the kernel, for
    each of `num_deformable_group` groups of the data's channels. `workspace` cannot change a result.
    """
    return Symbol._create(
        OPERATORS["_contrib_DeformableConvolution"](
            kernel=kernel,
            stride=stride,
            dilate=dilate,
            pad=pad,
            num_filter=num_filter,
            num_group=num_group,
            num_deformable_group=num_deformable_group,
            workspace=workspace,
            no_bias=no_bias,
            layout=layout,
        ),
        (data, offset, weight, bias),
        "deformableconvolution",
        name,
        attr,
        out,
        kwargs,
    )


def EmbeddingBag(
    data: Symbol | None = None,
    weight: Symbol | None = None,
    offsets: Symbol | None = None,
    id_weights: Symbol | None = None,
    input_dim: int | None = None,
    output_dim: int | None = None,
    mode: str = "sum",
    use_offsets: bool = False,
    use_id_weights: bool = False,
    sparse_grad: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the sum or mean of the rows of `weight` for each bag of ids. An empty bag gives zeros.

    A bag is the last axis of `data`, or with `use_offsets` the ids from one of the `offsets` up to the next or the
    end. With `use_id_weights`, each row is first multiplied by its id's weight. A mean divides by the number of ids.
    """
    return Symbol._create(
        OPERATORS["_contrib_EmbeddingBag"](
            input_dim=input_dim,
            output_dim=output_dim,
            mode=mode,
            use_offsets=use_offsets,
            use_id_weights=use_id_weights,
            sparse_grad=sparse_grad,
        ),
        (data, weight, offsets, id_weights),
        "embeddingbag",
        name,
        attr,
        out,
        kwargs,
    )


def ModulatedDeformableConvolution(
    data: Symbol | None = None,
    offset: Symbol | None = None,
    mask: Symbol | None = None,
    weight: Symbol | None = None,
    bias: Symbol | None = None,
    kernel: int | Sequence[int] | None = None,
    stride: int | Sequence[int] = (),
    dilate: int | Sequence[int] = (),
    pad: int | Sequence[int] = (),
    num_filter: int | None = None,
    num_group: int = 1,
    num_deformable_group: int = 1,
    workspace: int = 1024,
    no_bias: bool = False,
    im2col_step: int = 64,
    layout: str | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """A `DeformableConvolution` that multiplies each value by `mask`, which has one channel for each pair of `offset`.

    `workspace` and `im2col_step` cannot change a result.
    """
    return Symbol._create(
        OPERATORS["_contrib_ModulatedDeformableConvolution"](
            kernel=kernel,
            stride=stride,
            dilate=dilate,
            pad=pad,
            num_filter=num_filter,
            num_group=num_group,
            num_deformable_group=num_deformable_group,
            workspace=workspace,
            no_bias=no_bias,
            im2col_step=im2col_step,
            layout=layout,
        ),
        (data, offset, mask, weight, bias),
        "modulateddeformableconvolution",
        name,
        attr,
        out,
        kwargs,
    )


def MultiBoxDetection(
    cls_prob: Symbol | None = None,
    loc_pred: Symbol | None = None,
    anchor: Symbol | None = None,
    clip: bool = True,
    threshold: float = 0.01,
    background_id: int = 0,
    nms_threshold: float = 0.5,
    force_suppress: bool = False,
    variances: float | Sequence[float] = (0.1, 0.1, 0.2, 0.2),
    nms_topk: int = -1,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Turn predictions for anchors into rows of (class, score, box), by falling score. Classes skip `background_id`.

    Anchors whose best class scores below `threshold` give rows of -1 at the end. A row gets the class -1 if it is not
    among the best `nms_topk`, or overlaps a better one by `nms_threshold` that has its class or, with
    `force_suppress`, any. With an `nms_threshold` outside (0, 1], rows are neither sorted nor suppressed.
    """
    return Symbol._create(
        OPERATORS["_contrib_MultiBoxDetection"](
            clip=clip,
            threshold=threshold,
            background_id=background_id,
            nms_threshold=nms_threshold,
            force_suppress=force_suppress,
            variances=variances,
            nms_topk=nms_topk,
        ),
        (cls_prob, loc_pred, anchor),
        "multiboxdetection",
        name,
        attr,
        out,
        kwargs,
    )


def MultiBoxPrior(
    data: Symbol | None = None,
    sizes: float | Sequence[float] = (1.0,),
    ratios: float | Sequence[float] = (1.0,),
    clip: bool = False,
    steps: float | Sequence[float] = (-1.0, -1.0),
    offsets: float | Sequence[float] = (0.5, 0.5),
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return anchors around each place of the feature map `data`, as shares of the image, in the shape (1, anchors, 4).

    Each place has all `sizes` at the first ratio, and then the first size at the other `ratios` of width to height.
    `steps` are the distances of the places, and `offsets` their centres within a step, both as (y, x).
    """
    return Symbol._create(
        OPERATORS["_contrib_MultiBoxPrior"](sizes=sizes, ratios=ratios, clip=clip, steps=steps, offsets=offsets),
        (data,),
        "multiboxprior",
        name,
        attr,
        out,
        kwargs,
    )


def MultiBoxTarget(
    anchor: Symbol | None = None,
    label: Symbol | None = None,
    cls_pred: Symbol | None = None,
    overlap_threshold: float = 0.5,
    ignore_label: float = -1.0,
    negative_mining_ratio: float = -1.0,
    negative_mining_thresh: float = 0.5,
    minimum_negative_samples: int = 0,
    variances: float | Sequence[float] = (0.1, 0.1, 0.2, 0.2),
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Match anchors with the objects in `label`, whose rows are (class, box) and end at the first class of -1.

    Return each anchor's offsets to its object over `variances`, a mask of the matched ones, and its class plus 1, with
    0 for the background. Each object gets its best anchor, and each other anchor its best object if they overlap by
    more than `overlap_threshold`. With a `negative_mining_ratio`, only that many anchors for each match, and at least
    `minimum_negative_samples`, are background: those that `cls_pred` gets most wrong among the ones that overlap less
    than `negative_mining_thresh`. The rest, and all in an image with no objects, get `ignore_label`.
    """
    return Symbol._create(
        OPERATORS["_contrib_MultiBoxTarget"](
            overlap_threshold=overlap_threshold,
            ignore_label=ignore_label,
            negative_mining_ratio=negative_mining_ratio,
            negative_mining_thresh=negative_mining_thresh,
            minimum_negative_samples=minimum_negative_samples,
            variances=variances,
        ),
        (anchor, label, cls_pred),
        "multiboxtarget",
        name,
        attr,
        out,
        kwargs,
    )


def MultiProposal(
    cls_prob: Symbol | None = None,
    bbox_pred: Symbol | None = None,
    im_info: Symbol | None = None,
    rpn_pre_nms_top_n: int = 6000,
    rpn_post_nms_top_n: int = 300,
    threshold: float = 0.7,
    rpn_min_size: int = 16,
    scales: float | Sequence[float] = (4.0, 8.0, 16.0, 32.0),
    ratios: float | Sequence[float] = (0.5, 1.0, 2.0),
    feature_stride: int = 16,
    output_score: bool = False,
    iou_loss: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return `rpn_post_nms_top_n` rows of (image, box) for each image, and with `output_score` their scores too.

    Anchors of each of `ratios` and `scales` lie `feature_stride` pixels apart. `bbox_pred` moves them, by their corners
    with `iou_loss`. The second half of `cls_prob` scores them. `im_info` holds each image's height, width and scale.
    Boxes with a side below `rpn_min_size` score -1. Of the best `rpn_pre_nms_top_n`, those that overlap a better one
    by more than `threshold` are dropped. If too few remain, they are repeated.
    """
    return Symbol._create(
        OPERATORS["_contrib_MultiProposal"](
            rpn_pre_nms_top_n=rpn_pre_nms_top_n,
            rpn_post_nms_top_n=rpn_post_nms_top_n,
            threshold=threshold,
            rpn_min_size=rpn_min_size,
            scales=scales,
            ratios=ratios,
            feature_stride=feature_stride,
            output_score=output_score,
            iou_loss=iou_loss,
        ),
        (cls_prob, bbox_pred, im_info),
        "multiproposal",
        name,
        attr,
        out,
        kwargs,
    )


def PSROIPooling(
    data: Symbol | None = None,
    rois: Symbol | None = None,
    spatial_scale: float | None = None,
    output_dim: int | None = None,
    pooled_size: int | None = None,
    group_size: int = 0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Cut each region into `pooled_size` by `pooled_size` bins, and average each over channels of its own.

    `data` has the channels (output_dim, group_size, group_size), where `group_size` is by default `pooled_size`. A row
    of `rois` holds an example's number, and then left, top, right and bottom, which `spatial_scale` turns into pixels.
    """
    return Symbol._create(
        OPERATORS["_contrib_PSROIPooling"](
            spatial_scale=spatial_scale, output_dim=output_dim, pooled_size=pooled_size, group_size=group_size
        ),
        (data, rois),
        "psroipooling",
        name,
        attr,
        out,
        kwargs,
    )


def Proposal(
    cls_prob: Symbol | None = None,
    bbox_pred: Symbol | None = None,
    im_info: Symbol | None = None,
    rpn_pre_nms_top_n: int = 6000,
    rpn_post_nms_top_n: int = 300,
    threshold: float = 0.7,
    rpn_min_size: int = 16,
    scales: float | Sequence[float] = (4.0, 8.0, 16.0, 32.0),
    ratios: float | Sequence[float] = (0.5, 1.0, 2.0),
    feature_stride: int = 16,
    output_score: bool = False,
    iou_loss: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """`MultiProposal`, under the name that MXNet keeps for a single image."""
    return Symbol._create(
        OPERATORS["_contrib_Proposal"](
            rpn_pre_nms_top_n=rpn_pre_nms_top_n,
            rpn_post_nms_top_n=rpn_post_nms_top_n,
            threshold=threshold,
            rpn_min_size=rpn_min_size,
            scales=scales,
            ratios=ratios,
            feature_stride=feature_stride,
            output_score=output_score,
            iou_loss=iou_loss,
        ),
        (cls_prob, bbox_pred, im_info),
        "proposal",
        name,
        attr,
        out,
        kwargs,
    )


def QuantizedEmbeddingBag(
    data: Symbol | None = None,
    weight: Symbol | None = None,
    offsets: Symbol | None = None,
    id_weights: Symbol | None = None,
    input_dim: int | None = None,
    output_dim: int | None = None,
    mode: str = "sum",
    use_offsets: bool = False,
    use_id_weights: bool = False,
    bits: int = 8,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """`EmbeddingBag` on a table from `quantize_rows`, in float32. Only `id_weights` gets a gradient."""
    return Symbol._create(
        OPERATORS["_contrib_QuantizedEmbeddingBag"](
            input_dim=input_dim,
            output_dim=output_dim,
            mode=mode,
            use_offsets=use_offsets,
            use_id_weights=use_id_weights,
            bits=bits,
        ),
        (data, weight, offsets, id_weights),
        "quantizedembeddingbag",
        name,
        attr,
        out,
        kwargs,
    )


def ROIAlign(
    data: Symbol | None = None,
    rois: Symbol | None = None,
    pooled_size: int | Sequence[int] | None = None,
    spatial_scale: float | None = None,
    sample_ratio: int = -1,
    position_sensitive: bool = False,
    aligned: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Like `ROIPooling`, with bins that are not rounded to pixels, and the mean of points interpolated in each.

    A bin has `sample_ratio` points along each axis, or by default about one for each pixel. With `position_sensitive`,
    each bin has channels of its own. `aligned` puts the pixels' centres at halves.
    """
    return Symbol._create(
        OPERATORS["_contrib_ROIAlign"](
            pooled_size=pooled_size,
            spatial_scale=spatial_scale,
            sample_ratio=sample_ratio,
            position_sensitive=position_sensitive,
            aligned=aligned,
        ),
        (data, rois),
        "roialign",
        name,
        attr,
        out,
        kwargs,
    )


def SparseEmbedding(
    data: Symbol | None = None,
    weight: Symbol | None = None,
    input_dim: int | None = None,
    output_dim: int | None = None,
    dtype: DTypeLike = "float32",
    sparse_grad: bool = True,
    deterministic: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Look up one row of a row_sparse `weight` for each id in `data`, with a row_sparse gradient.

    The gradient has the same bits in every run, whether or not `deterministic` asks for that.
    """
    return Symbol._create(
        OPERATORS["_contrib_SparseEmbedding"](
            input_dim=input_dim,
            output_dim=output_dim,
            dtype=dtype,
            sparse_grad=sparse_grad,
            deterministic=deterministic,
        ),
        (data, weight),
        "sparseembedding",
        name,
        attr,
        out,
        kwargs,
    )


def SyncBatchNorm(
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
    ndev: int = 1,
    key: str | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """`BatchNorm` of a batch whose parts lie on `ndev` contexts. Their calls with the same `key` belong together.

    In training, a result can be read only once all of them have been made, and a gradient after all backward passes.
    """
    return Symbol._create(
        OPERATORS["_contrib_SyncBatchNorm"](
            eps=eps,
            momentum=momentum,
            fix_gamma=fix_gamma,
            use_global_stats=use_global_stats,
            output_mean_var=output_mean_var,
            axis=axis,
            cudnn_off=cudnn_off,
            min_calib_range=min_calib_range,
            max_calib_range=max_calib_range,
            ndev=ndev,
            key=key,
        ),
        (data, gamma, beta, moving_mean, moving_var),
        "syncbatchnorm",
        name,
        attr,
        out,
        kwargs,
    )


def allclose(
    a: Symbol | None = None,
    b: Symbol | None = None,
    rtol: float = 1e-05,
    atol: float = 1e-08,
    equal_nan: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return 1 if `|a - b| <= atol + rtol * |b|` holds everywhere, and else 0, as a uint8 array with no axes."""
    return Symbol._create(
        OPERATORS["_contrib_allclose"](rtol=rtol, atol=atol, equal_nan=equal_nan),
        (a, b),
        "allclose",
        name,
        attr,
        out,
        kwargs,
    )


def als_solve(
    data: Symbol | None = None,
    factors: Symbol | None = None,
    start: Symbol | None = None,
    ridge: Symbol | None = None,
    steps: int = 3,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """One half of a round of alternating least squares: fit a vector to each row of the CSR matrix `data`.

    With `s = dot(factors, x)`, the vector `x` of a row minimises `ridge[row] * sum(x ** 2)`, plus
    `(1 + value) * (1 - s) ** 2` for each stored column, plus `s ** 2` for each other one. Values and ridges must not be
    negative. It takes at most `steps` conjugate-gradient steps from `start`, and returns the vectors and their losses.
    """
    return Symbol._create(
        OPERATORS["_contrib_als_solve"](steps=steps),
        (data, factors, start, ridge),
        "als_solve",
        name,
        attr,
        out,
        kwargs,
    )


def arange_like(
    data: Symbol | None = None,
    start: float = 0.0,
    step: float = 1.0,
    repeat: int = 1,
    ctx: Context | None = None,
    axis: int | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Count from `start` by `step`, each value `repeat` times, in the shape of `data` or the length of its `axis`."""
    return Symbol._create(
        OPERATORS["_contrib_arange_like"](start=start, step=step, repeat=repeat, ctx=ctx, axis=axis),
        (data,),
        "arange_like",
        name,
        attr,
        out,
        kwargs,
    )


def attention(
    query: Symbol | None = None,
    key: Symbol | None = None,
    value: Symbol | None = None,
    length: Symbol | None = None,
    num_heads: int = 1,
    causal: bool = False,
    use_length: bool = False,
    dropout: float = 0.0,
    scale: float | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return softmax(query @ key.T * scale) @ value for each head, in memory that is linear in the lengths.

    The arrays are (batch, positions, features), and each of `num_heads` has an equal run of the features. `scale` is
    by default 1 / sqrt(a head's features). With `causal`, a query sees the keys up to its own position, where the last
    query belongs to the last key. With `use_length`, only each example's first `length` keys are seen. A query that
    sees no key gives zeros. In training, `dropout` is the share of the attention weights that is dropped.
    """
    return Symbol._create(
        OPERATORS["_contrib_attention"](
            num_heads=num_heads, causal=causal, use_length=use_length, dropout=dropout, scale=scale
        ),
        (query, key, value, length),
        "attention",
        name,
        attr,
        out,
        kwargs,
    )


def bipartite_matching(
    data: Symbol | None = None,
    is_ascend: bool = False,
    threshold: float | None = None,
    topk: int = -1,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Pair rows with columns of each matrix of scores, greedily from the best score on.

    Return each row's column and each column's row, or -1. A pair needs a score above `threshold`, or with `is_ascend`
    below it. A positive `topk` limits the number of pairs.
    """
    return Symbol._create(
        OPERATORS["_contrib_bipartite_matching"](is_ascend=is_ascend, threshold=threshold, topk=topk),
        (data,),
        "bipartite_matching",
        name,
        attr,
        out,
        kwargs,
    )


def boolean_mask(
    data: Symbol | None = None,
    index: Symbol | None = None,
    axis: int = 0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the items of `data` along `axis` for which `index` is not zero.

    The length of the result depends on values, so a graph that holds this runs operator by operator.
    """
    return Symbol._create(
        OPERATORS["_contrib_boolean_mask"](axis=axis), (data, index), "boolean_mask", name, attr, out, kwargs
    )


def box_decode(
    data: Symbol | None = None,
    anchors: Symbol | None = None,
    std0: float = 1.0,
    std1: float = 1.0,
    std2: float = 1.0,
    std3: float = 1.0,
    clip: float = -1.0,
    format: str = "center",
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Move `anchors`, of the shape (1, boxes, 4), by the offsets in `data`, and return the corners.

    The four offsets are first multiplied by `std0` to `std3`. A positive `clip` limits the logarithm of the growth.
    """
    return Symbol._create(
        OPERATORS["_contrib_box_decode"](std0=std0, std1=std1, std2=std2, std3=std3, clip=clip, format=format),
        (data, anchors),
        "box_decode",
        name,
        attr,
        out,
        kwargs,
    )


def box_encode(
    samples: Symbol | None = None,
    matches: Symbol | None = None,
    anchors: Symbol | None = None,
    refs: Symbol | None = None,
    means: Symbol | None = None,
    stds: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the offsets from `anchors` to the boxes of `refs` that `matches` names, and a mask of the positive ones.

    Boxes are corners, with the axes (images, boxes, 4). An anchor is positive where `samples` is above 0.5, and has
    offsets of 0 elsewhere. The four offsets are standardized with `means` and `stds`.
    """
    return Symbol._create(
        OPERATORS["_contrib_box_encode"](),
        (samples, matches, anchors, refs, means, stds),
        "box_encode",
        name,
        attr,
        out,
        kwargs,
    )


def box_iou(
    lhs: Symbol | None = None,
    rhs: Symbol | None = None,
    format: str = "corner",
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the intersection over the union of each box in `lhs` with each in `rhs`. Boxes lie along the last axis."""
    return Symbol._create(OPERATORS["_contrib_box_iou"](format=format), (lhs, rhs), "box_iou", name, attr, out, kwargs)


def box_nms(
    data: Symbol | None = None,
    overlap_thresh: float = 0.5,
    valid_thresh: float = 0.0,
    topk: int = -1,
    coord_start: int = 2,
    score_index: int = 1,
    id_index: int = -1,
    background_id: int = -1,
    force_suppress: bool = False,
    in_format: str = "corner",
    out_format: str = "corner",
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Sort rows by falling score, drop each whose box overlaps a better one by more than `overlap_thresh`, and fill up
    with rows of -1.

    A row lies along the last axis, with its box from `coord_start`, its score at `score_index`, and its class, if any,
    at `id_index`. Only the best `topk` rows with a score above `valid_thresh` and a class other than `background_id`
    take part. Boxes of different classes leave each other alone, unless `force_suppress` is set.
    """
    return Symbol._create(
        OPERATORS["_contrib_box_nms"](
            overlap_thresh=overlap_thresh,
            valid_thresh=valid_thresh,
            topk=topk,
            coord_start=coord_start,
            score_index=score_index,
            id_index=id_index,
            background_id=background_id,
            force_suppress=force_suppress,
            in_format=in_format,
            out_format=out_format,
        ),
        (data,),
        "box_nms",
        name,
        attr,
        out,
        kwargs,
    )


def box_non_maximum_suppression(
    data: Symbol | None = None,
    overlap_thresh: float = 0.5,
    valid_thresh: float = 0.0,
    topk: int = -1,
    coord_start: int = 2,
    score_index: int = 1,
    id_index: int = -1,
    background_id: int = -1,
    force_suppress: bool = False,
    in_format: str = "corner",
    out_format: str = "corner",
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Sort rows by falling score, drop each whose box overlaps a better one by more than `overlap_thresh`, and fill up
    with rows of -1.

    A row lies along the last axis, with its box from `coord_start`, its score at `score_index`, and its class, if any,
    at `id_index`. Only the best `topk` rows with a score above `valid_thresh` and a class other than `background_id`
    take part. Boxes of different classes leave each other alone, unless `force_suppress` is set.
    """
    return Symbol._create(
        OPERATORS["_contrib_box_nms"](
            overlap_thresh=overlap_thresh,
            valid_thresh=valid_thresh,
            topk=topk,
            coord_start=coord_start,
            score_index=score_index,
            id_index=id_index,
            background_id=background_id,
            force_suppress=force_suppress,
            in_format=in_format,
            out_format=out_format,
        ),
        (data,),
        "box_non_maximum_suppression",
        name,
        attr,
        out,
        kwargs,
    )


def cross_entropy(
    data: Symbol | None = None,
    label: Symbol | None = None,
    axis: int = -1,
    keepdims: bool = False,
    label_smoothing: float = 0.0,
    normalized: bool = False,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return -log(softmax(data)) at the class that `label` holds for each line along `axis`.

    A negative label is padding, with no loss and no gradient. A label past the classes is an error. `label_smoothing`
    is the share of the target that is spread over all classes. With `normalized`, `data` holds log-probabilities.
    """
    return Symbol._create(
        OPERATORS["_contrib_cross_entropy"](
            axis=axis, keepdims=keepdims, label_smoothing=label_smoothing, normalized=normalized
        ),
        (data, label),
        "cross_entropy",
        name,
        attr,
        out,
        kwargs,
    )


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


def dequantize(
    data: Symbol | None = None,
    min_range: Symbol | None = None,
    max_range: Symbol | None = None,
    out_type: str = "float32",
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the float32 values for which the three results of `quantize` stand."""
    return Symbol._create(
        OPERATORS["_contrib_dequantize"](out_type=out_type),
        (data, min_range, max_range),
        "dequantize",
        name,
        attr,
        out,
        kwargs,
    )


def div_sqrt_dim(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Divide `data` by the square root of the length of its last axis."""
    return Symbol._create(OPERATORS["_contrib_div_sqrt_dim"](), (data,), "div_sqrt_dim", name, attr, out, kwargs)


def fft(
    data: Symbol | None = None,
    compute_size: int = 128,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the complex spectrum of real values, which doubles the last axis. `compute_size` cannot change it."""
    return Symbol._create(OPERATORS["_contrib_fft"](compute_size=compute_size), (data,), "fft", name, attr, out, kwargs)


def getnnz(
    data: Symbol | None = None,
    axis: int | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Count the values that a CSR matrix stores: all of them, or along `axis` those of each column or row."""
    return Symbol._create(OPERATORS["_contrib_getnnz"](axis=axis), (data,), "getnnz", name, attr, out, kwargs)


def gradientmultiplier(
    data: Symbol | None = None,
    scalar: float = 1.0,
    is_int: bool = True,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return `data`, and multiply the gradient that flows back by `scalar`."""
    return Symbol._create(
        OPERATORS["_contrib_gradientmultiplier"](scalar=scalar, is_int=is_int),
        (data,),
        "gradientmultiplier",
        name,
        attr,
        out,
        kwargs,
    )


def group_adagrad_update(
    weight: Symbol | None = None,
    grad: Symbol | None = None,
    history: Symbol | None = None,
    lr: float | None = None,
    rescale_grad: float = 1.0,
    clip_gradient: float = -1.0,
    epsilon: float = 1e-05,
    wd: float = 0.0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """AdaGrad with one value of `history` for each row, to which the mean of the row's squared gradient is added."""
    return Symbol._create(
        OPERATORS["_contrib_group_adagrad_update"](
            lr=lr, rescale_grad=rescale_grad, clip_gradient=clip_gradient, epsilon=epsilon, wd=wd
        ),
        (weight, grad, history),
        "group_adagrad_update",
        name,
        attr,
        out,
        kwargs,
    )


def ifft(
    data: Symbol | None = None,
    compute_size: int = 128,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the real part of the inverse of `fft`, times its length. `compute_size` cannot change it."""
    return Symbol._create(
        OPERATORS["_contrib_ifft"](compute_size=compute_size), (data,), "ifft", name, attr, out, kwargs
    )


def index_array(
    data: Symbol | None = None,
    axes: int | Sequence[int] | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the coordinates of each place in `data`, or only those along `axes`, in a new last axis."""
    return Symbol._create(OPERATORS["_contrib_index_array"](axes=axes), (data,), "index_array", name, attr, out, kwargs)


def index_copy(
    old_tensor: Symbol | None = None,
    index_vector: Symbol | None = None,
    new_tensor: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return `old_tensor` with the items of `new_tensor` at `index_vector`. Of items for one row, the last stays."""
    return Symbol._create(
        OPERATORS["_contrib_index_copy"](),
        (old_tensor, index_vector, new_tensor),
        "index_copy",
        name,
        attr,
        out,
        kwargs,
    )


def interleaved_matmul_encdec_qk(
    queries: Symbol | None = None,
    keys_values: Symbol | None = None,
    heads: int | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return query @ key.T / sqrt(a head's features), as (batch * heads, queries, keys).

    Both inputs are (positions, batch, features). `keys_values` has each head's key and value side by side.
    """
    return Symbol._create(
        OPERATORS["_contrib_interleaved_matmul_encdec_qk"](heads=heads),
        (queries, keys_values),
        "interleaved_matmul_encdec_qk",
        name,
        attr,
        out,
        kwargs,
    )


def interleaved_matmul_encdec_valatt(
    keys_values: Symbol | None = None,
    attention: Symbol | None = None,
    heads: int | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return attention @ value, as (queries, batch, features). See `interleaved_matmul_encdec_qk`."""
    return Symbol._create(
        OPERATORS["_contrib_interleaved_matmul_encdec_valatt"](heads=heads),
        (keys_values, attention),
        "interleaved_matmul_encdec_valatt",
        name,
        attr,
        out,
        kwargs,
    )


def interleaved_matmul_selfatt_qk(
    queries_keys_values: Symbol | None = None,
    heads: int | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return query @ key.T / sqrt(a head's features), as (batch * heads, positions, positions).

    `queries_keys_values` is (positions, batch, features), with each head's query, key and value side by side.
    """
    return Symbol._create(
        OPERATORS["_contrib_interleaved_matmul_selfatt_qk"](heads=heads),
        (queries_keys_values,),
        "interleaved_matmul_selfatt_qk",
        name,
        attr,
        out,
        kwargs,
    )


def interleaved_matmul_selfatt_valatt(
    queries_keys_values: Symbol | None = None,
    attention: Symbol | None = None,
    heads: int | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return attention @ value, as (positions, batch, features). See `interleaved_matmul_selfatt_qk`."""
    return Symbol._create(
        OPERATORS["_contrib_interleaved_matmul_selfatt_valatt"](heads=heads),
        (queries_keys_values, attention),
        "interleaved_matmul_selfatt_valatt",
        name,
        attr,
        out,
        kwargs,
    )


def linear_cross_entropy(
    data: Symbol | None = None,
    weight: Symbol | None = None,
    label: Symbol | None = None,
    bias: Symbol | None = None,
    no_bias: bool = True,
    label_smoothing: float = 0.0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return `cross_entropy` of the scores `data @ weight.T + bias`, which are made tile by tile and never all held.

    The last axis of `data` holds the features, and `weight` has a row for each class. `label` and the result have the
    other axes of `data`. Positions with a negative label cost no time on a CPU.
    """
    return Symbol._create(
        OPERATORS["_contrib_linear_cross_entropy"](no_bias=no_bias, label_smoothing=label_smoothing),
        (data, weight, label, bias),
        "linear_cross_entropy",
        name,
        attr,
        out,
        kwargs,
    )


def quadratic(
    data: Symbol | None = None,
    a: float = 0.0,
    b: float = 0.0,
    c: float = 0.0,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return a * x ** 2 + b * x + c."""
    return Symbol._create(OPERATORS["_contrib_quadratic"](a=a, b=b, c=c), (data,), "quadratic", name, attr, out, kwargs)


def quantize(
    data: Symbol | None = None,
    min_range: Symbol | None = None,
    max_range: Symbol | None = None,
    out_type: str = "uint8",
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return codes of `out_type` for the values from `min_range` to `max_range`, and the range that `dequantize` needs.

    int8 spreads its codes evenly about zero. Values outside the range get the nearest code.
    """
    return Symbol._create(
        OPERATORS["_contrib_quantize"](out_type=out_type),
        (data, min_range, max_range),
        "quantize",
        name,
        attr,
        out,
        kwargs,
    )


def quantize_rows(
    data: Symbol | None = None,
    bits: int = 8,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return a table as bytes: each row is its scale and lowest value in float32, and `bits` bits for each value.

    A value is read back as `lowest + scale * code`. With 4 bits, the first half of a row lies in the bytes' low bits.
    """
    return Symbol._create(
        OPERATORS["_contrib_quantize_rows"](bits=bits), (data,), "quantize_rows", name, attr, out, kwargs
    )


def quantize_v2(
    data: Symbol | None = None,
    out_type: str = "int8",
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """`quantize` in a calibrated range, or else in that of the data. "auto" is uint8 for a range without negatives."""
    return Symbol._create(
        OPERATORS["_contrib_quantize_v2"](
            out_type=out_type, min_calib_range=min_calib_range, max_calib_range=max_calib_range
        ),
        (data,),
        "quantize_v2",
        name,
        attr,
        out,
        kwargs,
    )


def round_ste(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Like `round`, but the gradient passes through unchanged."""
    return Symbol._create(OPERATORS["_contrib_round_ste"](), (data,), "round_ste", name, attr, out, kwargs)


def sign_ste(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Like `sign`, but the gradient passes through unchanged."""
    return Symbol._create(OPERATORS["_contrib_sign_ste"](), (data,), "sign_ste", name, attr, out, kwargs)
