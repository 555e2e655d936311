"""Splits a census into shards, as in `shard=3/8`. A site's shard depends only on its name."""

import re
from hashlib import blake2b
from typing import NamedTuple, Self

MAX_SHARDS = 100_000


class Shard(NamedTuple):
    """One of `total` disjoint parts of the sites, numbered from 1."""

    number: int
    total: int

    @classmethod
    def read(cls, text: str) -> Self:
        """Reads text such as `3/8`, or raises ValueError with the reason."""
        found = re.fullmatch(r"([0-9]{1,9}) ?/ ?([0-9]{1,9})", text)
        if not found or not 1 <= int(found[1]) <= int(found[2]) <= MAX_SHARDS:
            raise ValueError(f"it must be K/N, with K from 1 to N, and N up to {MAX_SHARDS:,}")
        return cls(int(found[1]), int(found[2]))

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"

    def has(self, site: str) -> bool:
        """True if the site belongs to this shard."""
        return self.total == 1 or stable_hash(site) % self.total == self.number - 1


WHOLE = Shard(1, 1)


def stable_hash(site: str) -> int:
    """Hashes a name to 64 bits. Stored shards depend on the result, so it must never change."""
    return int.from_bytes(blake2b(site.encode(), digest_size=8).digest())
