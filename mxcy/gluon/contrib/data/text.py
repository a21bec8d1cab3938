"""Data sets for language models."""

import itertools
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mxcy import ndarray as nd
from mxcy._files import StrPath
from mxcy._vocabulary import Vocabulary
from mxcy.base import MXNetError, one_of
from mxcy.context import cpu
from mxcy.gluon.data._public import archived_files, folder_of
from mxcy.gluon.data.dataset import Dataset
from mxcy.io._batch import positive

__all__ = ["WikiText2", "WikiText103"]

_END_OF_LINE = "<eos>"
_SEGMENTS = {"train": "wiki.train.tokens", "validation": "wiki.valid.tokens", "test": "wiki.test.tokens"}


class _WikiText(Dataset):
    _name: str

    def __init__(
        self, root: StrPath | None = None, segment: str = "train", vocab: Vocabulary | None = None, seq_len: int = 35
    ) -> None:
        one_of("segment", segment, _SEGMENTS)
        positive("seq_len", seq_len)
        (path,) = archived_files(self._name, folder_of(self._name, root), f"{self._name}-v1.zip", [_SEGMENTS[segment]])
        self.frequencies = Counter(itertools.chain.from_iterable(_lines(path)))
        self.vocabulary = vocab or Vocabulary(self.frequencies, reserved_tokens=[_END_OF_LINE])
        lines = (self.vocabulary.to_indices([*words, _END_OF_LINE]) for words in _lines(path))
        ids = np.fromiter(itertools.chain.from_iterable(lines), np.int32)
        count = max(0, len(ids) - 1) // seq_len
        self._data, self._label = (
            nd.array(ids[shift : shift + count * seq_len].reshape(count, seq_len), cpu(), "int32") for shift in (0, 1)
        )

    def __getitem__(self, idx: Any) -> Any:
        return self._data[idx], self._label[idx]

    def __len__(self) -> int:
        return len(self._label)


def _lines(path: Path) -> Iterator[list[str]]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield from filter(None, map(str.split, file))
    except UnicodeDecodeError:
        raise MXNetError(f"{path} is not UTF-8 text.") from None


class WikiText2(_WikiText):
    """Wikipedia articles, by Merity and others (CC BY-SA), as pairs of `seq_len` int32 ids and the ids that follow.

    `segment` is "train", "validation" or "test". Each line ends in "<eos>". `frequencies` counts the words, and
    `vocabulary` is `vocab` or else made from them. The file is read from `root`, and downloaded if it is not there.
    """

    _name = "wikitext-2"


class WikiText103(_WikiText):
    """Like `WikiText2`, with 103 million words."""

    _name = "wikitext-103"
