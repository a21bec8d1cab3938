"""Calls of the operators of networks: layers, losses, boxes, images and optimizers' updates."""

import numpy as np

from tests.comparison.calls import Input, between, given, op, positive, rsp
from tests.operators import boxes

M, T, IMAGES, LABELS = (3, 4), (2, 3, 4), (2, 4, 5, 6), [3, 0, 1]

op("Activation", M, act_type="relu").each(act_type=["sigmoid", "tanh", "softrelu", "softsign", "swish"])
op("LeakyReLU", M).each(act_type=["elu", "selu", "gelu"], slope=0.5).also(act_type="elu", slope=2).also(
    T, (3,), act_type="prelu"
).also(T, (1,), act_type="prelu")
op("LeakyReLU", between(-1.1, -1, 40, 100), act_type="rrelu", random=True, first=False).also(
    lower_bound=0.5, upper_bound=2
)
op("softmax softmin log_softmax", M).each(axis=0, temperature=2, dtype="float64", use_length=False).also(T, axis=1)
op("softmax", M, given([2, 4, 1], "int32"), use_length=True, first=False)
op("SoftmaxActivation", M).also(T, mode="channel")
op("Dropout", between(1, 2, 40, 100), random=True).each(p=[0, 0.2], mode="always", cudnn_off=True).also(
    between(1, 2, 4000, 2), axes=(1,)
)
op("FullyConnected", M, (2, 4), (2,), num_hidden=2).also(M, (2, 4), no_bias=True).also(T, (2, 12), (2,)).also(
    T, (2, 4), (2,), flatten=False
).each(num_hidden=3)

_WINDOWS = {
    "stride": (2, 1),
    "dilate": (2, 1),
    "pad": (1, 2),
    "layout": "NCHW",
    "workspace": 64,
    "cudnn_tune": "off",
    "cudnn_off": True,
}
op("Convolution", IMAGES, (2, 4, 3, 2), (2,), kernel=(3, 2), num_filter=2).each(**_WINDOWS).also(
    IMAGES, (2, 2, 3, 2), num_group=2, no_bias=True
).also(IMAGES, (4, 1, 3, 2), (4,), num_group=4, num_filter=4).also(
    T, (2, 3, 2), (2,), kernel=(2,), stride=(2,), pad=(1,)
).also((1, 2, 3, 4, 4), (2, 2, 2, 2, 2), (2,), kernel=(2, 2, 2), pad=(1, 0, 1)).also(
    IMAGES, (2, 4, 7, 2), (2,), kernel=(7, 2)
)
op("Deconvolution", IMAGES, (4, 2, 3, 2), kernel=(3, 2), num_filter=2).each(**_WINDOWS).also(
    stride=(2, 2), adj=(1, 0)
).also(stride=(2, 2), target_shape=(9, 10)).also(IMAGES, (4, 1, 3, 2), (2,), num_group=2, no_bias=False).also(
    T, (3, 2, 2), kernel=(2,), stride=(2,)
).also((1, 2, 2, 3, 2), (2, 2, 2, 2, 2), kernel=(2, 2, 2))
for kind in ({}, {"pool_type": "avg"}, {"pool_type": "sum"}, {"pool_type": "lp", "p_value": 2}):
    op("Pooling", IMAGES, kernel=(3, 2), first=not kind, **kind).each(
        stride=(2, 2), pad=(1, 1), global_pool=True, cudnn_off=True, layout="NHWC"
    ).also(stride=(3, 2), pooling_convention="full").also(
        stride=(2, 2), pad=(1, 1), pooling_convention="full", count_include_pad=False
    ).also(stride=(2, 3), pad=(1, 1), pooling_convention="full").also(
        (2, 2, 5), kernel=(2,), stride=(2,), pooling_convention="same"
    ).also((1, 2, 3, 4, 4), kernel=(2, 2, 2))
op("Pooling", IMAGES, kernel=(3, 2), stride=(3, 3), pooling_convention="full", first=False, gradient=False)
op("im2col", IMAGES, kernel=(3, 2)).each(stride=(2, 1), dilate=(2, 1), pad=(1, 2))
op("col2im", (2, 8, 4), output_size=(3, 3), kernel=(2, 2)).also(
    output_size=(3, 5), stride=(2, 2), dilate=(2, 2), pad=(1, 0)
)

_STATISTICS = (4,), (4,), [0.1, -0.2, 0, 1], [1, 2, 0.5, 1.5]
_NORMS = {"eps": 0.1, "momentum": 0.5, "fix_gamma": True, "use_global_stats": True, "output_mean_var": True}
op("BatchNorm contrib.BatchNormWithReLU", IMAGES, *_STATISTICS, fix_gamma=False).each(**_NORMS, cudnn_off=True).also(
    T, *_STATISTICS, axis=-1
).also(M, *_STATISTICS).also(min_calib_range=0, max_calib_range=1)
op("contrib.SyncBatchNorm", IMAGES, *_STATISTICS, fix_gamma=False, key="norm", ndev=1, first=False).each(**_NORMS)
op("LayerNorm", M, (4,), (4,)).each(eps=0.1, output_mean_var=True).also(T, (3,), (3,), axis=1)
op("GroupNorm", IMAGES, (2,), (2,), num_groups=2).each(eps=0.1, output_mean_var=True)
op("InstanceNorm", IMAGES, (4,), (4,)).each(eps=0.1)
op("L2Normalization", T).each(eps=0.5, mode=["channel", "spatial"])
op("LRN", IMAGES, nsize=3).each(alpha=0.5, nsize=[2, 5]).also(alpha=1, beta=0.4, knorm=1)

# Sequences
op("SequenceMask SequenceLast SequenceReverse", T, [2, 1, 2], use_sequence_length=True).also(
    T, use_sequence_length=False
).also(T, [3, 1], axis=1)
op("SequenceMask", T, [2, 1, 0], use_sequence_length=True, value=-3, first=False)


def rnn(mode, size, layers=1, directions=1, first=False, **attributes):
    weights, state = between(-1, 1, size), (layers * directions, 3, 2)
    states = [state] * (2 if mode == "lstm" else 1)
    return op(
        "RNN",
        T,
        weights,
        *states,
        mode=mode,
        state_size=2,
        num_layers=layers,
        state_outputs=True,
        first=first,
        **attributes,
    )


for mode, gates in {"rnn_relu": 1, "rnn_tanh": 1, "gru": 3, "lstm": 4}.items():
    rnn(mode, 16 * gates, first=gates == 4).each(state_outputs=False, p=0)
    rnn(mode, 64 * gates, 2, 2, bidirectional=True)
rnn("lstm", 64, lstm_state_clip_min=-0.2, lstm_state_clip_max=0.3).each(lstm_state_clip_nan=True)
rnn("lstm", 64).also(T, between(-1, 1, 58), (1, 3, 1), (1, 3, 2), projection_size=1).also(
    T, between(-1, 1, 64), (1, 3, 2), (1, 3, 2), [2, 1, 2], use_sequence_length=True
)
op("CTCLoss ctc_loss contrib.ctc_loss", (5, 2, 4), [[1, 1, 3], [2, 0, 0]]).also(
    (5, 2, 4), [[0, 0, 2], [1, -1, -1]], blank_label="last"
).also((5, 2, 4), [[1, 2, 3], [2, 1, 1]], [5, 3], [3, 1], use_data_lengths=True, use_label_lengths=True)

# Losses
op("LinearRegressionOutput LogisticRegressionOutput MAERegressionOutput", M, M).each(grad_scale=2).also((3, 1), (3,))
op("SoftmaxOutput Softmax", M, LABELS).each(
    grad_scale=2, normalization=["batch", "valid"], out_grad=True, smooth_alpha=0.2
).also(use_ignore=True, ignore_label=0, normalization="valid").also(T, [[2, 0, 1, 1]] * 2, multi_output=True).also(
    T, [[2, 0, 1, 1]] * 2, multi_output=True, normalization="valid", use_ignore=True, ignore_label=1
).also(T, [LABELS] * 2, preserve_shape=True).also(T, [11, 0]).also(M, np.full(M, 0.25))
op("SVMOutput", M, LABELS).each(margin=0.5, regularization_coefficient=2, use_linear=True)
op("MakeLoss", M).each(grad_scale=2, normalization=["batch", "valid"]).also(normalization="valid", valid_thresh=0.5)
op("softmax_cross_entropy", M, LABELS)

# Sampling of images
REGIONS = [[0, 0, 0, 8, 6], [1, 1.2, 2.6, 5, 5.2]]
op("UpSampling", IMAGES, scale=2, sample_type="nearest").each(workspace=64, num_args=1).also(
    (1, 2, 2, 2), (1, 2, 1, 1), multi_input_mode="sum"
).also((1, 2, 2, 3), (2, 1, 4, 4), sample_type="bilinear", num_filter=2)
op("Crop", IMAGES, h_w=(2, 3)).each(offset=[(1, 2), (4, 4)], center_crop=True, num_args=1).also(
    IMAGES, (2, 1, 3, 2), h_w=(0, 0)
)
op("GridGenerator", (2, 6), transform_type="affine", target_shape=(2, 3)).also((2, 2, 3, 3), transform_type="warp")
op("BilinearSampler", IMAGES, between(-1.2, 1.2, 2, 2, 3, 2)).each(cudnn_off=True)
op(
    "SpatialTransformer",
    IMAGES,
    between(-0.4, 0.4, 2, 6),
    target_shape=(3, 2),
    transform_type="affine",
    sampler_type="bilinear",
).each(cudnn_off=True)
op("Correlation", IMAGES, IMAGES).each(
    kernel_size=3, max_displacement=2, stride1=2, pad_size=2, is_multiply=False
).also(max_displacement=2, stride2=2)
op("ROIPooling contrib.ROIAlign", IMAGES, REGIONS, pooled_size=(2, 2), spatial_scale=0.5).each(spatial_scale=1)
op("contrib.ROIAlign", IMAGES, REGIONS, pooled_size=(2, 1), spatial_scale=0.5, first=False).each(
    sample_ratio=3, position_sensitive=True, aligned=True
)
op("contrib.AdaptiveAvgPooling2D", IMAGES, output_size=(2, 4)).each(output_size=[3, ()])
op("contrib.BilinearResize2D", IMAGES, height=3, width=8).each(
    align_corners=False, mode=["to_even_down", "to_even_up", "to_odd_down", "to_odd_up"]
).also(scale_height=1.5, scale_width=0.5).also(scale_height=2, scale_width=2, mode="odd_scale").also(
    IMAGES, (2, 4, 3, 3), mode="like"
)

# Boxes
for name, inputs, attributes in boxes.CALLS:
    family = op(f"contrib.{name}", *inputs, first=False, gradient=False, **attributes)
    if name == "box_nms":
        family.also(score_index=5, coord_start=1)
    elif name.endswith("Proposal"):
        family.each(ratios=(3, 1.5, 0.7), threshold=0.5, rpn_pre_nms_top_n=10, iou_loss=True, output_score=True)
    elif name == "MultiBoxTarget":
        family.each(minimum_negative_samples=0)
    elif name == "MultiBoxDetection":
        family.each(background_id=0, variances=(0.2, 0.1, 0.3, 0.1), nms_topk=1000)

SCORES, CORNERS = between(0, 1, 2, 4, 3), [[[0, 0, 2, 2], [1, 0.5, 4, 3], [-1, 2, 0, 5]]]
op("contrib.bipartite_matching", SCORES, threshold=0.3, gradient=False).each(is_ascend=True, topk=[1, 5]).also(
    np.ones((2, 3)).tolist()
)
op(
    "contrib.box_encode",
    *([[1, -1, 1]], [[1, 0, 0]], CORNERS, [CORNERS[0][:2]], [0, 0.1, 0.2, 0], [0.1, 0.1, 0.2, 0.3]),
    gradient=False,
    first=False,
)
op("contrib.box_decode", (2, 3, 4), CORNERS, gradient=False, first=False).each(
    std0=0.1, std1=0.2, std2=0.3, std3=0.4, clip=0.5, format="corner"
)
op("contrib.PSROIPooling", (2, 8, 5, 6), REGIONS, spatial_scale=0.5, output_dim=2, pooled_size=2, first=False).also(
    pooled_size=3, group_size=2
)
for name, masks in {"DeformableConvolution": 0, "ModulatedDeformableConvolution": 1}.items():

    def bent(taps, *places, masks=masks):
        return [(2, 2 * taps, *places), *[(2, taps, *places)] * masks]

    family = op(f"contrib.{name}", IMAGES, *bent(6, 4, 4), (2, 4, 2, 3), (2,), kernel=(2, 3), num_filter=2, first=False)
    family.each(workspace=64, layout="NCHW", **{"im2col_step": 1} if masks else {})
    family.also(IMAGES, *bent(6, 3, 2), (2, 4, 2, 3), stride=(2, 1), dilate=(1, 2), pad=(1, 0), no_bias=True)
    family.also(IMAGES, *bent(12, 4, 4), (2, 2, 2, 3), (2,), num_group=2, num_deformable_group=2)

# Other operators of contrib
op("contrib.allclose", M, M, gradient=False, first=False).each(rtol=1e3, atol=4).also([1, np.nan], [1, np.nan]).also(
    [1, np.nan], [1, np.nan], equal_nan=False
).also([np.inf], [np.inf]).also([1], [np.inf])
op("contrib.fft contrib.ifft", M, compute_size=2, first=False, gradient=False)
op("contrib.quantize", M, [0], [1.5], gradient=False, first=False).also(M, [-1.9], [1], out_type="int8").also(
    M, [-2], [2]
)
op("contrib.quantize_v2", M, gradient=False, first=False).also(min_calib_range=0, max_calib_range=1, out_type="auto")
op("contrib.dequantize", given([0, 7, 255], "uint8"), [0], [2], gradient=False, first=False).also(
    given([-127, 7, 100], "int8"), [-3], [2], out_type="float32"
)

# Pixels
PICTURE = between(0, 100, 4, 6, 3)
op("image.to_tensor image.flip_left_right image.flip_top_bottom", PICTURE, gradient=False)
op("image.normalize", (3, 2, 2), mean=(1, 2, 3), std=(2,))
op("image.crop", PICTURE, x=1, y=2, width=3, height=2).each(x=5)
op("image.resize", PICTURE, size=(3, 2), gradient=False, first=False).each(interp=0).also(size=2, keep_ratio=True)
op("image.adjust_lighting", PICTURE, alpha=(0.1, -0.2, 0.3), gradient=False, first=False)
op("image.random_flip_left_right image.random_flip_top_bottom", PICTURE, random=True, gradient=False, first=False)
op(
    "image.random_brightness image.random_contrast",
    PICTURE,
    min_factor=0.5,
    max_factor=0.5,
    gradient=False,
    first=False,
)
op("image.random_saturation", PICTURE, min_factor=0.5, max_factor=0.5, gradient=False, first=False).also(
    min_factor=1, max_factor=1
)
op("image.random_hue", PICTURE, min_factor=0.2, max_factor=0.2, gradient=False, first=False)
op(
    "image.random_color_jitter", PICTURE, brightness=0, contrast=0, saturation=0, hue=0, gradient=False, first=False
).each(brightness=1e-6)
op("image.random_lighting", PICTURE, alpha_std=0, gradient=False, first=False)

# Updates
W, SQUARES, HALF = (5, 4), between(4, 6, 5, 4), Input((5, 4), dtype="float16")
_STEP = {"wd": 0.1, "rescale_grad": 0.5, "clip_gradient": 0.4}
_BETAS = {"beta1": 0.5, "beta2": 0.7, "epsilon": 0.1}


def update(paths, *inputs, **attributes):
    return op(paths, *inputs, updates=True, lr=0.1, **attributes)


update("sgd_update", W, W).each(**_STEP, lazy_update=False)
update("sgd_mom_update", W, W, W, momentum=0.9).each(**_STEP, lazy_update=False)
update("nag_mom_update", W, W, W, momentum=0.9).each(**_STEP)
update("mp_sgd_update", HALF, HALF, W, first=False).each(**_STEP, lazy_update=False)
update("mp_sgd_mom_update", HALF, HALF, W, W, momentum=0.9, first=False).each(**_STEP, lazy_update=False)
update("mp_nag_mom_update", HALF, HALF, W, W, momentum=0.9, first=False).each(**_STEP)
update("adam_update", W, W, W, SQUARES).each(**_STEP, **_BETAS, lazy_update=False)
update("ftrl_update", W, W, W, SQUARES).each(**_STEP, lamda1=0.5, beta=2)
update("signsgd_update", W, W).each(**_STEP)
update("signum_update", W, W, W, momentum=0.9).each(**_STEP, wd_lh=0.3)
update("rmsprop_update", W, W, SQUARES).each(**_STEP, gamma1=0.5, epsilon=0.5, clip_weights=1)
update("rmspropalex_update", W, W, SQUARES, W, W).each(**_STEP, gamma1=0.5, gamma2=0.5, epsilon=0.5, clip_weights=1)
update("ftml_update", W, W, SQUARES, SQUARES, W, t=2).each(**_BETAS, wd=0.1, rescale_grad=0.5, clip_grad=0.4)
update("contrib.group_adagrad_update", W, rsp(*W), positive(5, 1), first=False).each(**_STEP, epsilon=0.1).also(
    W, W, positive(5, 1)
)
op("lamb_update_phase1", W, W, W, SQUARES, t=2, wd=0, updates=True).each(**_STEP, **_BETAS, bias_correction=False)
op("mp_lamb_update_phase1", HALF, HALF, W, SQUARES, W, t=2, wd=0, first=False, gradient=False).each(
    **_STEP, **_BETAS, bias_correction=False
)
update("lamb_update_phase2", W, W, [3], [2]).each(lower_bound=4, upper_bound=1)
update("mp_lamb_update_phase2", HALF, W, [3], [2], W, first=False).each(lower_bound=4, upper_bound=1)
op("multi_lars", *[positive(3)] * 4, eta=0.1, eps=0.01, gradient=False, first=False).each(rescale_grad=0.5)
FULL = given(np.arange(1, 21).reshape(W) / 9, stype="row_sparse")
for name, states in {"sgd": 0, "sgd_mom": 1, "adam": 2, "ftrl": 2, "adagrad": 1}.items():
    family = update(f"sparse.{name}_update", FULL, rsp(*W), *[FULL] * states, first=False).each(**_STEP)
    family.each(**{"epsilon": 0.1} if name == "adagrad" else {} if name == "ftrl" else {"lazy_update": False})
    family.also(W, rsp(*W), *[SQUARES] * states)
