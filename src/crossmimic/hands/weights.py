"""The hand networks' files, which Google publishes inside one wheel (Apache-2.0).

That package itself pins an old NumPy, and later ones hold no weights. So it is never installed.
"""

import hashlib
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from crossmimic.core.errors import UserError
from crossmimic.core.files import cache_home, replacing

PALM, LANDMARKS = "palm_detection", "hand_landmark"

_PACKAGE = "mediapipe==0.10.21"
_SHA256 = {
    PALM: "1b14e9422c6ad006cde6581a46c8b90dd573c07ab7f3934b5589e7cea3f89a54",
    LANDMARKS: "11c272b891e1a99ab034208e23937a8008388cf11ed2a9d776ed3d01d0ba00e3",
}
# Every platform's wheel has the same files.
_ANY_WHEEL = "--only-binary=:all:", "--platform=manylinux_2_28_x86_64", "--python-version=3.11"


def weights(name: str) -> bytes:
    """The first call downloads 36 MB, from whichever index pip is set to use."""
    file = _file(name)
    if not (file.is_file() and _is_genuine(name, file.read_bytes())):
        _download()
    return file.read_bytes()


def _file(name: str) -> Path:
    return cache_home() / "hands" / f"{name}_full.tflite"


def _is_genuine(name: str, content: bytes) -> bool:
    return hashlib.sha256(content).hexdigest() == _SHA256[name]


def _download() -> None:
    with tempfile.TemporaryDirectory() as folder:
        pip = sys.executable, "-m", "pip", "download", "--no-deps", "--retries=1", "--dest", folder
        done = subprocess.run([*pip, *_ANY_WHEEL, _PACKAGE], capture_output=True, text=True)
        if done.returncode:
            cause = done.stderr.strip().rpartition("\n")[2]
            raise UserError(
                f"Cannot download the hand tracker's weights ({cause}). Offline, copy "
                f"{_file(PALM).parent} from a computer that has them."
            )
        with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
            for name in _SHA256:
                content = wheel.read(f"mediapipe/modules/{name}/{_file(name).name}")
                if not _is_genuine(name, content):
                    raise UserError(f"Your package index has an altered {_PACKAGE}. Use another.")
                with replacing(_file(name)) as draft:
                    draft.write_bytes(content)
