"""A keyed polynomial rolling hash modulo 2**64. It finds candidate positions of a text without knowing the text."""

from collections.abc import Iterator, Mapping

import numpy as np

TAG_BITS = 24


class RollingHash:
    """Hashes all substrings of a given length in linear time. `base` is the secret key."""

    def __init__(self, base: int) -> None:
        self._base = base | 1  # an odd number has an inverse modulo 2**64
        self._powers = np.zeros((2, 0), np.uint64)  # of the base, and of its inverse

    def _compute_prefix_sums(self, text: str) -> np.ndarray:
        if self._powers.shape[1] <= len(text):
            bases = np.array([[self._base], [pow(self._base, -1, 2**64)]], np.uint64)
            self._powers = bases.repeat(2 * len(text) + 1, 1).cumprod(1, dtype=np.uint64)
        code_points = np.frombuffer(f"\0{text}".encode("utf-32-le", "surrogatepass"), np.uint32)
        return (code_points * self._powers[0, : len(code_points)]).cumsum()  # [len(text) + 1]

    def _compute_window_tags(self, prefix_sums: np.ndarray, length: int) -> np.ndarray:
        window_sums = prefix_sums[length:] - prefix_sums[:-length]
        hashes = window_sums * self._powers[1, : len(window_sums)]
        return hashes >> np.uint64(64 - TAG_BITS)

    def compute_tag(self, text: str) -> int:
        """Return the top `TAG_BITS` bits of the hash of `text`, which must not be empty."""
        return int(self._compute_window_tags(self._compute_prefix_sums(text), len(text))[0])

    def find_candidates(self, text: str, tags_by_length: Mapping[int, set[int]]) -> Iterator[tuple[int, int]]:
        """Yield the start and end of each substring of `text` whose tag is in `tags_by_length` for its length."""
        prefix_sums = self._compute_prefix_sums(text)
        for length, tags in tags_by_length.items():
            is_candidate = np.isin(self._compute_window_tags(prefix_sums, length), np.fromiter(tags, np.uint64))
            for start in np.flatnonzero(is_candidate).tolist():
                yield start, start + length
