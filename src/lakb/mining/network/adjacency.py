"""The forum's adjacency matrix as a product, so that multiplying by it costs time in posts and not in ties."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
from scipy import sparse

Values = TypeVar("Values", np.ndarray, sparse.csr_array)
DENSE_UP_TO = 150
"""With no more people than this, a plain matrix is quicker."""


@dataclass(frozen=True)
class Adjacency:
    """The unweighted adjacency matrix, as `members @ threads - surplus`.

    A thread of 3,000 people is 9 million entries of an adjacency matrix, but only 3,000 of `members`.
    """

    members: sparse.csr_array
    """1 where a person (rows) posted in a thread (columns)."""
    threads: sparse.csr_array
    """The transpose of `members`."""
    surplus: sparse.csr_array
    """What the product counts in excess: its diagonal, and each thread that two people share beyond one."""
    degree: np.ndarray

    @classmethod
    def of(cls, posts: sparse.csr_array) -> "Adjacency":
        members = posts.sign()
        surplus = members @ members.T
        degree = np.diff(surplus.indptr) - 1
        surplus.data -= 1
        surplus.setdiag(members.sum(axis=1))
        surplus.eliminate_zeros()
        return cls(members, members.T.tocsr(), surplus.copy(), degree)

    @cached_property
    def _dense(self) -> np.ndarray:
        return (self.members @ self.threads).toarray() - self.surplus.toarray()

    def __len__(self) -> int:
        return len(self.degree)

    def __matmul__(self, values: Values) -> Values:
        """For each person, the sum of their neighbours' values."""
        if len(self) <= DENSE_UP_TO and isinstance(values, np.ndarray):
            return self._dense @ values
        return self.members @ (self.threads @ values) - self.surplus @ values
