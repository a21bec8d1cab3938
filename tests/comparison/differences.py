"""Where mxcy differs from MXNet on purpose, each with the words by which docs/mxnet.md lists it."""

import re
from typing import NamedTuple


class Known(NamedTuple):
    """`trial` is searched for in a trial's name, and `kind` matches the start of how it differs."""

    words: str
    trial: str
    kind: str


REFUSED, RAISES, VALUES = "only MXNet raises", "only mxcy raises", "values"
GRADIENTS = "values/gradients"
KNOWN = [
    # Errors where MXNet goes on
    Known("An id outside the table", r"^Embedding\(2#", RAISES),
    Known("An unknown attribute", r"colour=1", RAISES),
    Known("a `reshape` that drops values", r"^[rR]eshape.*shape=\(5,-1\)", RAISES),
    Known("an axis named twice", r"^transpose.*axes=\(0,0\)", RAISES),
    Known("a pooling window wholly outside", r"^Pooling.*stride=\(3,3\)", RAISES),
    Known("an even `nsize`", r"^LRN.*nsize=2", RAISES),
    # Results where MXNet refuses
    Known("More data types", r"\) (float16|float64|int32|int64|uint8|float64 write)$|^amp_|out_dtype", REFUSED),
    Known("more storage types", r"\) (csr|row_sparse)$|csr\d|rsp\d|forward_stype|^c\.reshape|group_adagrad", REFUSED),
    Known("Empty arrays and empty slices", r"^x\[:, 2:2|^(slice|crop)\(.*end=\([01],\)|begin=3 end=3", REFUSED),
    Known("Negative axes", r"^(cumsum|flip|reverse|transpose)\(.*ax[ie]s=\(?-1", REFUSED),
    Known("Gradients of `sort`", r"^sort\(.* (symbol|write|add)$|rrelu|^SequenceLast.*=False|projection_size", REFUSED),
    Known("`SequenceReverse` along axis 1", r"^SequenceReverse.*axis=1", REFUSED),
    Known("`BatchNormWithReLU` of any rank", r"^contrib.BatchNormWithReLU\((2x3x4|3x4) ", REFUSED),
    Known("one label for each example", r"^Softmax(Output)?\(2x3x4 2#", REFUSED),
    Known("Methods take all", r"^broadcast_(to|like)\(.* method$", REFUSED),
    Known("as symbols", r"^(mp_lamb_update_phase1|fill_element_0index)\(.* symbol$", REFUSED),
    Known("`target_shape` in `Deconvolution`", r"^Deconvolution.*target_shape", REFUSED),
    Known("on sparse gradients", r"sparse_grad=True\) add$", REFUSED),
    Known("`fft` and `ifft` on a CPU", r"^contrib.i?fft", REFUSED),
    Known(
        "The gradient of `ModulatedDeformableConvolution` on a CPU", r"^contrib.Modulated.* (symbol|write)$", REFUSED
    ),
    Known('`pooling_convention="same"` without `pad`', r"^Pooling.*pooling_convention=same", REFUSED),
    # Different results
    Known("`allclose` of a finite and an infinite value", r"^contrib.allclose\(1#", VALUES),
    Known("`bipartite_matching` with `topk`", r"^contrib.bipartite_matching.*topk=1", VALUES),
    Known("`quantize` to uint8", r"^contrib.quantize\(3x4 1#\d+ 1#\d+\) ", VALUES),
    Known("`box_nms` between formats", r"^contrib.box_nms.*_format=center.*coord_start=1", VALUES),
    Known("second derivatives through", r"^derivatives\(lambda v: nd.sin\(nd.FullyConnected", "values/1"),
    Known('`grad_req="add"`', r" add$", "only mxcy adds what both write"),
    Known("`rrelu` predicts with the mean slope", r"act_type=rrelu.* forward$", ""),
    Known("`selu` and `rrelu`", r"act_type=(selu|rrelu)", VALUES),
    Known("`output_mean_var`", r"output_mean_var=True", GRADIENTS),
    Known("The variance", r"^contrib.SyncBatchNorm.*output_mean_var=True", VALUES),
    Known("`RNN` with sequence lengths", r"^RNN.*use_sequence_length", VALUES),
    Known("clipping of an LSTM's state", r"state_clip_min", VALUES),
    Known("gradients of regression labels", r"RegressionOutput|^sparse.dot.*csr", GRADIENTS),
    Known("`out_grad=True`", r"out_grad=True", GRADIENTS),
    Known("`prod` gradients at zero", r"^(nan)?prod\(3x4#", "kind/gradients"),
    Known("gradients of `gather_nd`", r"^gather_nd\(3x4 2x1#|^scatter_nd\(2 ", GRADIENTS),
    Known("`clip` with `a_min` above", r"^clip.*a_min=2", VALUES),
    Known("`image.random_saturation`", r"^image.random_saturation.*0.5", VALUES),
    Known("`image.random_color_jitter`", r"^image.random_color_jitter", ""),
    Known("`mp_lamb_update_phase2`", r"^mp_lamb_update_phase2", "values/3"),
    Known("FTRL sets rows", r"^sparse.ftrl_update\(5x4", VALUES),
    Known("with a fractional scalar", r"^i \* 0.5", VALUES),
    Known("`histogram` of integers", r"^(norm|moments|_internal._histogram)\(.* u?int\d+$", VALUES),
    Known("outside a function's domain", r"^(arcsin|arccos|arctanh|erfinv|image.normalize)\(.* u?int\d+$", VALUES),
    Known("`erf` and `MakeLoss` of sparse", r"^(erf|MakeLoss|contrib.quadratic)\(.* (csr|row_sparse)$", "kind"),
    Known("`RowSparseNDArray.retain`", r"^r\.retain", "other"),
    Known("`infer_shape_partial`", r"^net.infer_shape_partial", "other"),
    Known("Automatic names", r"det\(|^contrib.box_nms|^random.\w+_like", "other/names"),
    Known("`repr` of some", r"^repr\((nn.Conv2D|gluon.Parameter)", "other"),
]


def excuse(trial, difference):
    """Return the known difference that this is a case of, or None."""
    return next((each for each in KNOWN if difference.startswith(each.kind) and re.search(each.trial, trial)), None)
