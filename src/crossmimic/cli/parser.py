"""argparse, with a help of one screen, a second of all settings, and errors of one line."""

import argparse
import copy
import difflib
import inspect
import re
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NoReturn

from crossmimic.cli.flags import FLAGS, Flag
from crossmimic.core.errors import UserError

Command = Callable[..., None]


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # A flag that is not given is not passed on, so each default is stated once, in the library.
        super().__init__(argument_default=argparse.SUPPRESS, allow_abbrev=False, **options)
        self.formatter_class = argparse.RawDescriptionHelpFormatter
        self.helps: dict[argparse.Action, str] = {}

    def command(
        self, usage: str = "", own: Mapping[str, Flag] = {}, /, **groups: str
    ) -> Callable[[Command], Command]:
        """Make a function a command, which needs the flags in `usage`.

        --help shows the flags that `groups` name, and --help-all also the rest of `own`.
        """

        def add(run: Command) -> Command:
            name, text = run.__name__.replace("_", "-"), inspect.getdoc(run) or ""
            parser = self._commands.add_parser(name, help=text.splitlines()[0], add_help=False)
            parser.description = text
            parser.set_defaults(command=run)
            parser._declare(usage, own, groups)
            return run

        return add

    def parse_known_args(self, *given: Any, **named: Any) -> Any:
        """What a command does not know is refused here, where its own flags are at hand."""
        options, unknown = super().parse_known_args(*given, **named)
        for typed in (each.partition("=")[0] for each in unknown if each.startswith("--")):
            nearest = " or ".join(self._nearest(typed[2:]))
            self.error(f"Unknown flag {typed}" + (f" (try {nearest})" if nearest else ""))
        if unknown:
            self.error(f"Unknown argument {unknown[0]}")
        return options, unknown

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")

    @cached_property
    def _commands(self) -> "argparse._SubParsersAction[Parser]":
        return self.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def _declare(self, usage: str, own: Mapping[str, Flag], groups: Mapping[str, str]) -> None:
        shown = {name: title for title, names in groups.items() for name in names.split()}
        titles = shown | {name: flag.part for name, flag in own.items() if name not in shown}
        made = {title: self.add_argument_group(title) for title in dict.fromkeys(titles.values())}
        for name, title in titles.items():
            flag = own.get(name) or FLAGS[name]
            action = made[title].add_argument(name, **flag.options)
            action.required |= name in usage.split()
            self.helps[action] = flag.help.replace("%", "%%")
            action.help = self.helps[action] if name in shown else argparse.SUPPRESS
        self.add_argument("-h", "--help", action="help", help=argparse.SUPPRESS)
        self.add_argument("--help-all", action=_HelpAll, nargs=0, help=argparse.SUPPRESS)
        self.usage = f"%(prog)s {usage} [flags]" if usage else "%(prog)s"
        if more := len(titles) - len(shown):
            self.epilog = f"--help-all shows {more} more settings."

    def _nearest(self, typed: str) -> list[str]:
        """The flags that are spelt like `typed`, or else those whose help has the word."""
        helps = {name[2:]: help for it, help in self.helps.items() for name in it.option_strings}
        word = re.compile(rf"\b{re.escape(typed)}\b", re.IGNORECASE)
        alike = difflib.get_close_matches(typed, helps, cutoff=0.7)
        return [f"--{name}" for name in alike or [it for it in helps if word.search(helps[it])]][:3]


class _HelpAll(argparse.Action):
    def __call__(self, parser: Any, *_: Any, **__: Any) -> None:
        whole = copy.deepcopy(parser)
        for action, help in whole.helps.items():
            action.help = help
        whole.epilog = None
        whole.print_help()
        whole.exit()
