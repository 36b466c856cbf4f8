"""The entry point: parse, run one command, and turn mistakes into exit codes."""

import io
import re
import sys
from collections.abc import Sequence

from crossmimic.cli.parser import build_parser
from crossmimic.core.errors import UserError

_NO_MEMORY = re.compile("out of memory|can't allocate memory")


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(build_parser().parse_args(arguments))
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A task's text may have letters that the terminal lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        options.pop("command")(**options)
    except (UserError, OSError) as error:
        print(f"crossmimic: {error}", file=sys.stderr)
        return 2
    except (MemoryError, RuntimeError) as error:
        # PyTorch's are known by their words, so that it need not be imported here.
        if not (isinstance(error, MemoryError) or _NO_MEMORY.search(str(error))):
            raise
        print(
            "crossmimic: Out of memory; what was saved is intact. Lower --batch.", file=sys.stderr
        )
        return 2
    except KeyboardInterrupt:
        return 130
    return 0
