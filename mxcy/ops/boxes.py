"""Training targets of detectors: matching anchors with objects, and the offsets between their boxes."""

from mxcy.base import MXNetError
from mxcy.ops.binary import MINIMUM
from mxcy.ops.composite import counting, shaped
from mxcy.ops.detection import Format, OnBoxes
from mxcy.ops.elementwise import Where, full_like
from mxcy.ops.indexing import Take
from mxcy.ops.inference import UNKNOWN, Shape, same_shape
from mxcy.ops.operator import Value, register
from mxcy.ops.real import Widening
from mxcy.ops.slicing import Concat, SliceChannel
from mxcy.ops.unary import exp, log


def _centers_and_sizes(boxes: Value, format: Format = "corner") -> tuple[Value, Value]:
    first, second = SliceChannel(2, 2)(boxes)
    return (first, second) if format == "center" else ((first + second) / 2, second - first)


@register("_contrib_bipartite_matching")
class BipartiteMatching(OnBoxes):
    """Pair rows with columns of each matrix of scores, greedily from the best score on.

    Return each row's column and each column's row, or -1. A pair needs a score above `threshold`, or with `is_ascend`
    below it. A positive `topk` limits the number of pairs.
    """

    is_ascend: bool = False
    threshold: float
    topk: int = -1

    @property
    def outputs(self) -> tuple[str, ...]:
        return "output0", "output1"

    def shapes(self, data: Shape, of_rows: Shape, of_columns: Shape) -> None:
        if len(data) < 2:
            raise MXNetError(f"data has the shape {data[:]}, and needs rows and columns.")
        of_rows.require(*data[:-1])
        of_columns.require(*data[:-2], data[-1])


@register("_contrib_box_encode")
class BoxEncode(OnBoxes, Widening):
    """Return the offsets from `anchors` to the boxes of `refs` that `matches` names, and a mask of the positive ones.

    Boxes are corners, with the axes (images, boxes, 4). An anchor is positive where `samples` is above 0.5, and has
    offsets of 0 elsewhere. The four offsets are standardized with `means` and `stds`.
    """

    inputs = ("samples", "matches", "anchors", "refs", "means", "stds")

    @property
    def outputs(self) -> tuple[str, ...]:
        return "output0", "output1"

    def shapes(self, *shapes: Shape) -> None:
        samples, matches, anchors, refs, means, stds, offsets, mask = shapes
        anchors.require(UNKNOWN, UNKNOWN, 4)
        samples.require(*anchors[:2])
        same_shape(samples, matches)
        same_shape(anchors, offsets, mask)
        refs.require(anchors[0], UNKNOWN, 4)
        means.require(4)
        stds.require(4)

    def formula(self, samples: Value, matches: Value, anchors: Value, refs: Value, means: Value, stds: Value) -> Value:
        images, objects, _ = refs.shape
        zeros = full_like(anchors, 0)
        if not objects:
            return zeros, zeros
        is_positive = samples > 0.5
        # Looked up within one image, so that a match outside it is refused.
        chosen = Take(mode="raise")(counting(refs, 0, objects), Where()(is_positive, matches, full_like(matches, 0)))
        rows = chosen + shaped(counting(refs, 0, images), (images, 1)) * objects
        goals, extents = _centers_and_sizes(Take()(shaped(refs, (images * objects, 4)), rows))
        centers, sizes = _centers_and_sizes(anchors)
        offsets = (Concat(dim=2)((goals - centers) / sizes, log(extents / sizes)) - means) / stds
        mask = zeros + shaped(is_positive, (*samples.shape, 1))
        return Where()(mask, offsets, zeros), mask


@register("_contrib_box_decode")
class BoxDecode(OnBoxes, Widening):
    """Move `anchors`, of the shape (1, boxes, 4), by the offsets in `data`, and return the corners.

    The four offsets are first multiplied by `std0` to `std3`. A positive `clip` limits the logarithm of the growth.
    """

    inputs = ("data", "anchors")
    std0: float = 1.0
    std1: float = 1.0
    std2: float = 1.0
    std3: float = 1.0
    clip: float = -1.0
    format: Format = "center"

    def shapes(self, data: Shape, anchors: Shape, out: Shape) -> None:
        data.require(UNKNOWN, UNKNOWN, 4)
        same_shape(data, out)
        anchors.require(1, data[1], 4)

    def formula(self, data: Value, anchors: Value) -> Value:
        x, y, width, height = SliceChannel(4, 2)(data)
        centers, sizes = _centers_and_sizes(anchors, self.format)
        centers = centers + Concat(dim=2)(x * self.std0, y * self.std1) * sizes
        growth = Concat(dim=2)(width * self.std2, height * self.std3)
        halves = exp(MINIMUM(growth, self.clip) if self.clip > 0 else growth) * sizes / 2
        return Concat(dim=2)(centers - halves, centers + halves)
