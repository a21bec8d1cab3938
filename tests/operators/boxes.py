"""Seeded calls of the box operators. Run by MXNet's Python, this writes its answers to the file that tests read."""

from pathlib import Path

import numpy as np

ANSWERS = Path(__file__).parents[1] / "fixtures" / "detection.npz"
_rng = np.random.RandomState(0)


def _boxes(*shape):
    corners = _rng.uniform(0, 0.6, (*shape, 2))
    return np.concatenate([corners, corners + _rng.uniform(0.1, 0.4, (*shape, 2))], -1)


_ROWS = np.concatenate([_rng.randint(-1, 3, (2, 16, 1)), _rng.uniform(-0.2, 1, (2, 16, 1)), _boxes(2, 16)], -1)
_LABELS = np.concatenate([_rng.randint(0, 3, (3, 4, 1)), _boxes(3, 4)], -1)
_LABELS[1, 2:] = _LABELS[2] = -1
_TRAINING = _boxes(1, 30), _LABELS, _rng.normal(size=(3, 4, 30))
_PREDICTIONS = _rng.dirichlet([1] * 4, (2, 20)).transpose(0, 2, 1), _rng.normal(size=(2, 80)), _boxes(1, 20)
_MAPS = _rng.uniform(size=(2, 12, 5, 6)), _rng.normal(0, 0.3, (2, 24, 5, 6)), np.array([[40, 48, 1], [33, 41, 1.5]])
_ANCHORS = {"scales": (2, 3), "feature_stride": 8, "rpn_post_nms_top_n": 10, "rpn_min_size": 4}

CALLS = [
    ("box_iou", (_boxes(2, 3), _boxes(4)), {}),
    ("box_iou", (_boxes(3), _boxes(2)), {"format": "center"}),
    ("box_nms", (_ROWS,), {"overlap_thresh": 0.2, "out_format": "center"}),
    ("box_nms", (_ROWS,), {"overlap_thresh": 0.1, "id_index": 0, "background_id": 1, "topk": 9}),
    ("box_nms", (_ROWS,), {"id_index": 0, "force_suppress": True, "valid_thresh": 0.3, "in_format": "center"}),
    ("MultiBoxPrior", (np.zeros((2, 1, 2, 3)),), {"sizes": (0.5, 0.2), "ratios": (2, 0.5, 3), "clip": True}),
    ("MultiBoxPrior", (np.zeros((1, 1, 3, 2)),), {"steps": (0.1, 0.2), "offsets": (0.2, 0.7)}),
    ("MultiBoxTarget", _TRAINING, {"overlap_threshold": 0.3, "variances": (1, 2, 3, 4)}),
    ("MultiBoxTarget", _TRAINING, {"negative_mining_ratio": 2, "negative_mining_thresh": 0.3, "ignore_label": -2}),
    ("MultiBoxDetection", _PREDICTIONS, {"clip": False, "threshold": 0.3, "nms_threshold": 0.1}),
    ("MultiBoxDetection", _PREDICTIONS, {"force_suppress": True, "nms_threshold": 0.3}),
    ("MultiBoxDetection", _PREDICTIONS, {"nms_threshold": 0}),
    ("MultiProposal", _MAPS, {**_ANCHORS, "output_score": True, "rpn_pre_nms_top_n": 20, "threshold": 0.3}),
    ("MultiProposal", _MAPS, {**_ANCHORS, "iou_loss": True, "rpn_min_size": 20}),
    ("Proposal", [each[:1] for each in _MAPS], _ANCHORS),
]

if __name__ == "__main__":
    import mxnet

    answers = {}
    for number, (name, inputs, attributes) in enumerate(CALLS):
        results = getattr(mxnet.nd.contrib, name)(*map(mxnet.nd.array, inputs), **attributes)
        for position, result in enumerate(results if isinstance(results, list) else [results]):
            answers[f"{number}/{position}"] = result.asnumpy()
    np.savez_compressed(ANSWERS, **answers)
