"""The entry point: parse, run one command, and turn mistakes into exit codes."""

import io
import logging
import os
import re
import sys
import warnings
from collections.abc import Sequence

from crossmimic.cli.commands import PARSER
from crossmimic.core.errors import UserError

_NO_MEMORY = re.compile("out of memory|can't allocate memory")


def main(arguments: Sequence[str] | None = None) -> int:
    _quieten_libraries()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A task's text may have letters that the terminal lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        options = vars(PARSER.parse_args(arguments))
        options.pop("command")(**options)
    except (UserError, OSError) as error:
        print(f"crossmimic: {error}", file=sys.stderr)
        return 2
    except (MemoryError, RuntimeError) as error:
        # PyTorch's are known by their words, so that it need not be imported here.
        if not (isinstance(error, MemoryError) or _NO_MEMORY.search(str(error))):
            raise
        cure = "Close other programs, or train with a lower --batch."
        print(f"crossmimic: Out of memory; what was saved is intact. {cure}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0


def _quieten_libraries() -> None:
    """Their errors still show. Worker processes inherit the variables, and a user may set them."""
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")
    for library in ("absl", "matplotlib"):
        logging.getLogger(library).setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="torch|matplotlib|huggingface_hub", append=True)
