"""Word vectors from text files, such as GloVe's and fastText's. Nothing is downloaded."""

import codecs
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mxcy import ndarray as nd
from mxcy import registry
from mxcy._files import StrPath
from mxcy._vocabulary import Vocabulary
from mxcy.base import MXNetError, as_list
from mxcy.ndarray import NDArray

__all__ = [
    "CompositeEmbedding",
    "CustomEmbedding",
    "FastText",
    "GloVe",
    "create",
    "get_pretrained_file_names",
    "register",
]


class _TokenEmbedding(Vocabulary):
    idx_to_vec: NDArray

    @property
    def vec_len(self) -> int:
        """The length of each vector."""
        return self.idx_to_vec.shape[1]

    def get_vecs_by_tokens(self, tokens: Any, lower_case_backup: bool = False) -> NDArray:
        """Return a token's vector, or a matrix for a list of tokens.

        An unknown token gets the vector of `unknown_token`, or with `lower_case_backup` first that of its lower case.
        """
        known = self.token_to_idx
        wanted = tokens if isinstance(tokens, list) else [tokens]
        rows = [known.get(token, known.get(token.lower(), 0) if lower_case_backup else 0) for token in wanted]
        vectors = nd.take(self.idx_to_vec, nd.array(rows, self.idx_to_vec.context, np.int64))
        return vectors if isinstance(tokens, list) else vectors[0]

    def update_token_vectors(self, tokens: Any, new_vectors: NDArray) -> None:
        """Set the vector of a token, or those of a list of tokens. All must be known."""
        wanted = tokens if isinstance(tokens, list) else [tokens]
        if unknown := [token for token in wanted if token not in self.token_to_idx]:
            raise ValueError(f"{unknown[0]!r} is unknown. To set the vector of all such, name {self.unknown_token!r}.")
        shape = len(wanted), self.vec_len
        if new_vectors.shape != shape and (1, *new_vectors.shape) != shape:
            raise ValueError(f"new_vectors has the shape {new_vectors.shape}, where {shape} is needed.")
        self.idx_to_vec[nd.array(self.to_indices(wanted), dtype=np.int64)] = new_vectors.reshape(shape)

    def _follow(self, vocabulary: Vocabulary, sources: Sequence["_TokenEmbedding"]) -> None:
        """Take the tokens of `vocabulary`, each with its vectors in `sources` joined."""
        tokens = list(vocabulary.idx_to_token)
        parts = [source.get_vecs_by_tokens([source.unknown_token, *tokens[1:]]) for source in sources]
        self.idx_to_vec, self.idx_to_token = nd.concat(*parts, dim=1), tokens
        self.token_to_idx = dict(vocabulary.token_to_idx)
        self.unknown_token, self.reserved_tokens = vocabulary.unknown_token, vocabulary.reserved_tokens


def _rows(path: Path, delimiter: str, encoding: str) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each line's token and vector, but for a first line that gives their counts."""
    width = 0
    with open(path, encoding="utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding) as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            token, *fields = line.rstrip().split(delimiter)
            if number == 1 and len(fields) == 1 and token.isdigit() and fields[0].isdigit():
                width = int(fields[0])
                continue
            width = width or len(fields)
            if not fields or len(fields) != width:
                raise MXNetError(
                    f"{path}, line {number}: with elem_delim={delimiter!r}, {token[:40]!r} has {len(fields)} numbers"
                    + (f" and not {width}." if width else ".")
                )
            try:
                yield token, np.array(fields, np.float32)
            except ValueError as error:
                raise MXNetError(f"{path}, line {number}: {error}.") from None


class CustomEmbedding(_TokenEmbedding):
    """The vectors of a file in which each line holds a token and its numbers, with `elem_delim` between them.

    `idx_to_vec` is the matrix. The vector of `unknown_token` is the file's, or else `init_unknown_vec(shape=...)`. Of a
    repeated token the first line counts. With `vocabulary`, the tokens and their order are its own. Other keywords are
    those of `Vocabulary`.
    """

    def __init__(
        self,
        pretrained_file_path: StrPath,
        elem_delim: str = " ",
        encoding: str = "utf8",
        init_unknown_vec: Callable[..., NDArray] = nd.zeros,
        vocabulary: Vocabulary | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        path, found, count = Path(pretrained_file_path).expanduser(), dict[str, np.ndarray](), 0
        try:
            for count, (token, vector) in enumerate(_rows(path, elem_delim, encoding), 1):  # noqa: B007
                found.setdefault(token, vector)
        except UnicodeError as error:
            raise MXNetError(f"{path} is not in the encoding {encoding} ({error}). Pass its own as encoding.") from None
        if not found:
            raise MXNetError(f"{path} holds no vectors.")
        if count > len(found):
            warnings.warn(f"{path} repeats a token in {count - len(found)} lines, which are skipped.", stacklevel=2)
        unknown = found.get(self.unknown_token)  # type: ignore[call-overload]
        if unknown is None:
            unknown = init_unknown_vec(shape=len(vector)).asnumpy()
        self.idx_to_token += [token for token in found if token not in self.token_to_idx]
        self.token_to_idx = {token: at for at, token in enumerate(self.idx_to_token)}
        self.idx_to_vec = nd.array(np.stack([found.get(token, unknown) for token in self.idx_to_token]))
        if vocabulary is not None:
            self._follow(vocabulary, [self])


def _folder(name: str, root: StrPath | None) -> Path:
    return Path(root or Path(os.getenv("MXNET_HOME", "~/.mxnet"), "embeddings"), name).expanduser()


class _Published(CustomEmbedding):
    _default_file: str

    def __init__(
        self,
        pretrained_file_name: str | None = None,
        embedding_root: StrPath | None = None,
        init_unknown_vec: Callable[..., NDArray] = nd.zeros,
        vocabulary: Vocabulary | None = None,
        **kwargs: Any,
    ) -> None:
        path = _folder(type(self).__name__.lower(), embedding_root) / (pretrained_file_name or self._default_file)
        if not path.is_file():
            raise FileNotFoundError(f"There is no {path}, and mxcy downloads no vectors. Put the file there.")
        super().__init__(path, " ", "utf8", init_unknown_vec, vocabulary, **kwargs)


def register(embedding_cls: type) -> Any:
    """Let `create` make a class of embedding by its name in lower case. Use it as a decorator."""
    return registry.get_register_func(_TokenEmbedding, "token embedding")(embedding_cls)


def create(embedding_name: str, **kwargs: Any) -> Any:
    """Return the embedding "glove", "fasttext" or a registered one, made with these keywords."""
    return registry.get_create_func(_TokenEmbedding, "token embedding")(embedding_name, **kwargs)


def get_pretrained_file_names(embedding_name: str | None = None) -> Any:
    """Return the names of the files that are on disk for one kind of embedding, or a dict of those for each kind."""
    kinds = registry.get_registry(_TokenEmbedding)
    names = {kind: sorted(path.name for path in _folder(kind, None).glob("*")) for kind in kinds}
    return names if embedding_name is None else names[embedding_name]


@register
class GloVe(_Published):
    """A `CustomEmbedding` of a file in `glove` under `embedding_root`, by default `embeddings` in `~/.mxnet`."""

    _default_file = "glove.840B.300d.txt"


@register
class FastText(_Published):
    """A `CustomEmbedding` of a file in `fasttext` under `embedding_root`, by default `embeddings` in `~/.mxnet`."""

    _default_file = "wiki.simple.vec"


class CompositeEmbedding(_TokenEmbedding):
    """The tokens of `vocabulary`, each with its vectors from one embedding or a list of them, joined end to end."""

    def __init__(self, vocabulary: Vocabulary, token_embeddings: Any) -> None:
        self._follow(vocabulary, as_list(token_embeddings))
