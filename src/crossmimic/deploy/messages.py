"""openpi's messages: MessagePack, in which an array is a map of its bytes, type and shape."""

import re
from typing import Any

import msgpack
import numpy as np

from crossmimic.core.errors import UserError, first_line

_NUMBERS = re.compile(r"[<>|=]?[biuf]\d+")
# Of a plain list or map. Unpacking one takes many times the room that it has in a message.
_MAX_ITEMS = 2**12


def pack(message: dict[str, Any]) -> bytes:
    packed: bytes = msgpack.packb(message, default=_from_array)
    return packed


def unpack(content: bytes | str) -> dict[Any, Any]:
    items = 0

    def counted(container: Any) -> Any:
        nonlocal items
        if (items := items + len(container) + 1) > 16 * _MAX_ITEMS:
            raise ValueError("it has too many items; send arrays, and not lists")
        return _to_array(container) if isinstance(container, dict) else container

    try:
        message = msgpack.unpackb(
            content,
            object_hook=counted,
            list_hook=counted,
            max_array_len=_MAX_ITEMS,
            max_map_len=_MAX_ITEMS,
        )
    except (ValueError, TypeError, KeyError, OverflowError) as error:
        raise UserError(
            f"The message cannot be read ({first_line(error)}). Send it with openpi-client."
        ) from error
    if not isinstance(message, dict):
        raise UserError("The message is no dictionary. Send the observation as one.")
    return message


def _from_array(array: Any) -> dict[bytes, Any]:
    stored = {b"data": array.tobytes(), b"dtype": array.dtype.str, b"shape": array.shape}
    return {b"__ndarray__": True, **stored}


def _to_array(stored: dict[Any, Any]) -> Any:
    if b"__npgeneric__" in stored:
        return stored[b"data"]
    if b"__ndarray__" not in stored:
        return stored
    # No policy reads an array of text, and one of objects would be read as pointers.
    if not _NUMBERS.fullmatch(stored[b"dtype"]):
        return None
    return np.frombuffer(stored[b"data"], stored[b"dtype"]).reshape(stored[b"shape"])
