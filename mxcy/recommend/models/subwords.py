"""Vectors for the letter n-grams of tokens, as in fastText (Bojanowski et al., 2017)."""

from collections.abc import Iterable
from types import ModuleType

import numpy as np

from mxcy import gluon
from mxcy.recommend.data._keys import text_tokens
from mxcy.recommend.models.factorization import table
from mxcy.recommend.models.gradient import Tensor

# A token has this many n-grams: a short one some twice, and a long one an even sample. Saved models depend on these.
NGRAMS, LENGTHS = 16, range(3, 7)
FEWEST_BUCKETS, MOST_BUCKETS = 1 << 10, 1 << 21


def ngram_hashes(tokens: Iterable[str]) -> np.ndarray:
    """Return a row of `NGRAMS` for each token, whose ends are marked by < and >."""
    return text_tokens(ngram for token in tokens for ngram in _ngrams(f"<{token}>")).reshape(-1, NGRAMS)


def bucket_count(hashes: np.ndarray) -> int:
    """Return a number of buckets in which few of these n-grams meet."""
    return int(np.clip(2 * len(np.unique(hashes)), FEWEST_BUCKETS, MOST_BUCKETS))


def _ngrams(marked: str) -> list[str]:
    spans = [(at, at + length) for length in LENGTHS for at in range(len(marked) - length + 1)] or [(0, 2)]
    return [marked[slice(*spans[at * len(spans) // NGRAMS])] for at in range(NGRAMS)]


class SubwordTable(gluon.HybridBlock):
    """A token's vector is its own row, plus the rows of the `buckets` that `ngrams` has for it."""

    def __init__(self, name: str, ngrams: np.ndarray, buckets: int, dim: int) -> None:
        super().__init__(prefix="")
        self.own, self.shared = table(name, len(ngrams), dim), table("ngrams", buckets, dim)
        self.ngrams = self.params.get_constant("ngram_buckets", ngrams.astype(np.float32))

    def of_buckets(self, F: ModuleType, buckets: Tensor) -> Tensor:
        """Return the part of the vectors that their n-grams give."""
        return F.sum(self.shared(buckets), axis=-2) / NGRAMS**0.5

    def hybrid_forward(self, F: ModuleType, codes: Tensor, ngrams: Tensor) -> Tensor:
        return self.own(codes) + self.of_buckets(F, F.take(ngrams, codes))
