"""An approximate index of the items' vectors: faiss's inverted lists of bytes. It only proposes candidates.

A model's folder has the lists' centroids and members as plain arrays, so it depends on no format of faiss.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from mxcy.base import import_extra
from mxcy.recommend.serving.catalogue import Catalogue
from mxcy.recommend.serving.rules import Mask

# Recall is measured on lists of this length.
MEASURED_K = 10
# A search that would read more than this share of the lists is left to the exact scan, which is as quick.
LARGEST_SHARE = 1 / 8
# A call of faiss takes as long as the scan does for this many items. Where the scan stops sooner, it stays.
CALL_ITEMS = 30_000
_ROWS_AT_ONCE = 1 << 16


class Index:
    """Item i is in the list `members[i]`. A query reads the `probes` lists whose `centroids` score highest."""

    def __init__(self, exact: Catalogue, centroids: np.ndarray, members: np.ndarray, probes: int) -> None:
        self.exact, self.centroids, self.members, self.probes = exact, centroids, members, probes
        faiss, (lists, dim) = import_extra("faiss", "index"), centroids.shape
        (coarse := faiss.IndexFlatIP(dim)).add(centroids)
        kind, metric = faiss.ScalarQuantizer.QT_8bit, faiss.METRIC_INNER_PRODUCT
        self._lists = faiss.IndexIVFScalarQuantizer(coarse, dim, lists, kind, metric, False)
        pieces = (_rows(exact, run) for run in _runs(exact))
        self._lists.train(np.vstack([[piece.min(axis=0), piece.max(axis=0)] for piece in pieces]))
        for run in _runs(exact):
            rows, own = _rows(exact, run), members[run].astype(np.int64)
            self._lists.add_core(len(rows), faiss.swig_ptr(rows), None, faiss.swig_ptr(own))
        self._parameters = faiss.SearchParametersIVF

    @classmethod
    def built(cls, exact: Catalogue, queries: np.ndarray, mask: Mask, recall: float, seed: int) -> "Index | None":
        """Return an index that finds `recall` of the best items of some typical queries, if one beats the scan."""
        faiss, items = import_extra("faiss", "index"), len(exact.vectors)
        lists = min(int(4 * math.sqrt(items)), items // 32)
        truth, scores = exact.best(queries, MEASURED_K, mask)
        if lists * LARGEST_SHARE < 1 or exact.items_read(queries, scores[:, -1]) < CALL_ITEMS:
            return None
        sample = _rows(exact, np.sort(np.random.default_rng(seed).permutation(items)[: 32 * lists]))
        faiss.normalize_L2(sample)
        means = faiss.Kmeans(
            sample.shape[1], lists, niter=8, spherical=True, min_points_per_centroid=1, seed=seed % 2**31
        )
        means.train(sample)
        members, longest = np.empty(items, np.int32), np.zeros(lists, np.float32)
        for run in _runs(exact):
            members[run] = means.index.search(rows := _rows(exact, run), 1)[1][:, 0]
            np.maximum.at(longest, members[run], np.linalg.norm(rows, axis=1))
        # A list of long vectors can score more than its direction alone says.
        index = cls(exact, means.centroids * longest[:, None], members, 1)
        while index.probes <= lists * LARGEST_SHARE:
            found = (truth[:, :, None] == index.best(queries, MEASURED_K, mask)[0][:, None]).any(axis=2).mean(axis=1)
            if found.mean() - 2 * found.std() / math.sqrt(len(found)) >= recall:
                return index
            index.probes = math.ceil(1.25 * index.probes)
        return None

    @classmethod
    def stored(cls, exact: Catalogue, arrays: Mapping[str, np.ndarray]) -> "Index":
        """Return what `arrays` gave to a file, or raise ValueError."""
        centroids, members, probes = arrays["centroids"], arrays["members"], int(arrays["probes"].item())
        is_typed = (centroids.dtype, members.dtype) == (np.float32, np.int32) and members.shape == (len(exact.vectors),)
        is_shaped = is_typed and centroids.shape[1:] == _rows(exact, slice(1)).shape[1:]
        if not (is_shaped and members.min() >= 0 and members.max() < len(centroids) and 0 < probes <= len(centroids)):
            raise ValueError("its index does not fit its items")
        return cls(exact, centroids, members, probes)

    def arrays(self) -> dict[str, np.ndarray]:
        return {"centroids": self.centroids, "members": self.members, "probes": np.array([self.probes])}

    def best(self, queries: np.ndarray, k: int, mask: Mask) -> tuple[np.ndarray, np.ndarray]:
        """Like `Catalogue.best`. Rules and scores are exact, and a list that is not full comes from the scan."""
        # The fewer items the rules allow, the further a search has to look.
        share = 1.0 if mask.allowed is None else max(mask.allowed[:: 1 + len(mask.allowed) // 1021].mean(), 1e-9)
        probes = math.ceil(self.probes * math.sqrt(max(k / MEASURED_K, 1) / share))
        if mask.only_seen or mask.few is not None or probes > len(self.centroids) * LARGEST_SHARE:
            return self.exact.best(queries, k, mask)
        seen = 0 if mask.matrix is None else (mask.matrix.indptr[mask.rows + 1] - mask.matrix.indptr[mask.rows]).max()
        # Items that are much alike need more lists, and bytes tell them apart less well, so they need more candidates.
        wanted = min(math.ceil((3 + self.probes / 2) * k / share) + int(seen), len(self.members))
        padded = queries if self.exact.biases is None else np.c_[queries, np.ones(len(queries), np.float32)]
        candidates = self._lists.search(padded, wanted, params=self._search(probes))[1].astype(np.int32)
        codes, scores = self.exact.best_among(queries, k, mask, candidates)
        if codes[:, -1].min() < 0:
            short = codes[:, -1] < 0
            codes[short], scores[short] = self.exact.best(queries[short], k, mask._replace(rows=mask.rows[short]))
        return codes, scores

    def scores_at(self, queries: np.ndarray, rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
        return self.exact.scores_at(queries, rows, codes)

    def _search(self, probes: int) -> Any:
        parameters = self._parameters()
        parameters.nprobe = probes
        return parameters


def _runs(exact: Catalogue) -> list[slice]:
    return [slice(start, start + _ROWS_AT_ONCE) for start in range(0, len(exact.vectors), _ROWS_AT_ONCE)]


def _rows(exact: Catalogue, some: slice | np.ndarray) -> np.ndarray:
    """Return vectors whose products with a query are the scores. A bias is one more value, which a query has as 1."""
    rows = exact.vectors[some] * (1 if exact.weights is None else exact.weights[some, None])
    return rows if exact.biases is None else np.c_[rows, exact.biases[some]]
