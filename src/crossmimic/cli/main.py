"""The entry point: parse, run one command, and turn mistakes into exit codes."""

import io
import sys
from collections.abc import Sequence

from crossmimic.cli.parser import build_parser
from crossmimic.core.errors import UserError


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
    except MemoryError:
        print("crossmimic: Out of memory. What was saved is intact.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0
