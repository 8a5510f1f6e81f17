"""The Hub client's failures, as one message."""

from collections.abc import Iterator
from contextlib import contextmanager

from numhal.errors import NumhalError, first_line


@contextmanager
def hub_errors(failure: str, other: type[Exception] = ValueError) -> Iterator[None]:
    """`other` is what is caught beside the errors of files and of the network."""
    from huggingface_hub.utils import httpx

    try:
        yield
    except (OSError, httpx.HTTPError, other) as error:
        raise NumhalError(f"{failure}: {first_line(error)}") from None
