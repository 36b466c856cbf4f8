"""Signs of a lost end that FFmpeg reads past without an error."""

import os
from pathlib import Path
from typing import BinaryIO
from uuid import UUID

# A GIF closes its last block and then itself.
_GIF_END = b"\0;"
# A transport stream's packet: plain, with a camcorder's time code, and with error correction.
_PACKET_BYTES = 188, 192, 204
_SYNC = 0x47
# In a WMV's header, this is followed by its own length, the file's id and the file's length.
_ASF_PROPERTIES = UUID("8cabdca1-a947-11cf-8ee4-00c00c205365").bytes_le
_MAX_HEADER_BYTES = 2**16


def is_cut_short(path: Path, format_name: str) -> bool:
    """A stream that states no length can be cut between two packets, which nothing tells."""
    match format_name:
        case "gif":
            return not path.read_bytes().rstrip(b"\0").endswith(_GIF_END)
        case "mpegts":
            with path.open("rb") as file:
                return _ends_inside_a_packet(file)
        case "matroska,webm":
            with path.open("rb") as file:
                return _ends_inside_an_element(file)
        case "asf":
            with path.open("rb") as file:
                _, _, properties = file.read(_MAX_HEADER_BYTES).partition(_ASF_PROPERTIES)
            return int.from_bytes(properties[24:32], "little") > path.stat().st_size
    return False


def _ends_inside_a_packet(file: BinaryIO) -> bool:
    file.seek(max(file.seek(0, os.SEEK_END) - 3 * max(_PACKET_BYTES), 0))
    tail = file.read()
    # The time code comes before the sync byte.
    syncs = (tail[(4 if size == 192 else 0) - size :: -size] for size in _PACKET_BYTES)
    return not any(set(each) == {_SYNC} for each in syncs)


def _ends_inside_an_element(file: BinaryIO) -> bool:
    """Each is an id and a length, which a live recorder leaves open for those that hold others."""
    end, place = file.seek(0, os.SEEK_END), 0
    while place < end:
        file.seek(place)
        head = file.read(12).ljust(17, b"\x80")
        id_bytes = 9 - head[0].bit_length()
        length_bytes = 9 - head[id_bytes].bit_length()
        if id_bytes > 4 or length_bytes > 8:
            # Padding after the last element.
            return False
        unknown = 2 ** (7 * length_bytes) - 1
        length = int.from_bytes(head[id_bytes : id_bytes + length_bytes]) & unknown
        place += id_bytes + length_bytes + (0 if length == unknown else length)
    return place > end
