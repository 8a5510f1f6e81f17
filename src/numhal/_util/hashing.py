"""Hashes that are the same on every platform and version, in place of a random generator."""

from hashlib import blake2b

_EMPTY = blake2b(digest_size=16)


def digest(*parts: object, length: int = 16) -> str:
    """A hexadecimal fingerprint of the parts' text."""
    # Copying a hash is quicker than making one, and a build takes some hundred thousand.
    found = _EMPTY.copy()
    found.update("\x1f".join(map(str, parts)).encode("utf-8", "surrogatepass"))
    return found.hexdigest()[:length]


def draw(choices: int, *identity: object) -> int:
    """A uniform choice from range(choices) that depends on the identity alone."""
    return int(digest(*identity), 16) % choices
