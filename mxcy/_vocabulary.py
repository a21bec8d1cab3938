"""Counting tokens, and numbering them. `contrib.text` publishes these, and Gluon's data sets use them."""

import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from operator import index
from typing import Any


def count_tokens_from_str(
    source_str: str,
    token_delim: str = " ",
    seq_delim: str = "\n",
    to_lower: bool = False,
    counter_to_update: Counter[str] | None = None,
) -> Counter[str]:
    """Count the tokens between two kinds of delimiter, which are regular expressions."""
    counter = Counter() if counter_to_update is None else counter_to_update
    tokens = filter(None, re.split(f"{token_delim}|{seq_delim}", source_str))
    counter.update(map(str.lower, tokens) if to_lower else tokens)
    return counter


class Vocabulary:
    """Numbers for tokens: `unknown_token` first, then `reserved_tokens`, then those of `counter` by falling count.

    Of the counted tokens it takes at most `most_freq_count`, and only those seen `min_freq` times. Equal counts are
    ordered by token. `idx_to_token` is the list of tokens, and `token_to_idx` its inverse.
    """

    def __init__(
        self,
        counter: Mapping[Any, int] | None = None,
        most_freq_count: int | None = None,
        min_freq: int = 1,
        unknown_token: Hashable = "<unk>",
        reserved_tokens: Sequence[Hashable] | None = None,
    ) -> None:
        special = [unknown_token, *(reserved_tokens or ())]
        if len(taken := set(special)) < len(special):
            raise ValueError(f"reserved_tokens must differ from each other and from {unknown_token!r}.")
        if min_freq < 1 or (most_freq_count or 0) < 0:
            raise ValueError(
                f"min_freq must be positive and most_freq_count not negative: {min_freq}, {most_freq_count}."
            )
        ranked = sorted((-count, token) for token, count in (counter or {}).items() if count >= min_freq)
        self.unknown_token = unknown_token
        self.reserved_tokens = None if reserved_tokens is None else special[1:]
        self.idx_to_token: list[Any] = special + [token for _, token in ranked if token not in taken][:most_freq_count]
        self.token_to_idx = {token: number for number, token in enumerate(self.idx_to_token)}

    def __len__(self) -> int:
        return len(self.idx_to_token)

    def to_indices(self, tokens: Any) -> Any:
        """Return the number of a token, or those of a list of tokens. Unknown ones get 0."""
        number_of = self.token_to_idx.get
        return [number_of(token, 0) for token in tokens] if isinstance(tokens, list) else number_of(tokens, 0)

    def to_tokens(self, indices: Any) -> Any:
        """Return the token of a number, or those of a list of numbers."""
        if isinstance(indices, list):
            return [self.to_tokens(number) for number in indices]
        if not 0 <= index(indices) < len(self):
            raise ValueError(f"The index {indices} is outside a vocabulary of {len(self)} tokens.")
        return self.idx_to_token[indices]
