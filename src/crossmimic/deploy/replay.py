"""Send recorded observations to the real server, as a robot's program would, and sum up."""

import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import ClientConnection, connect

from crossmimic.core.errors import UserError, first_line
from crossmimic.core.files import StrPath
from crossmimic.core.types import Vector
from crossmimic.deploy import messages
from crossmimic.deploy.server import open_server
from crossmimic.training.text_tables import aligned, cell


@dataclass(frozen=True)
class Request:
    observation: dict[str, Any]
    measured: Vector | None = None
    """Where each component of the action stands. NaN if it is no position, or is not measured."""
    recorded: Vector | None = None
    """The commands that followed in the recording, (steps, components). NaN past its end."""


class Commands(BaseModel):
    """Those for one component, in its own units."""

    lowest: float
    highest: float
    largest_step: float | None
    """A chunk's first counts from the measured position, or else from the command before."""
    from_recorded: float | None
    """The mean distance."""
    limited: int
    """How many a limit changed."""


class Latency(BaseModel):
    """From sending an observation to having the answer."""

    median_ms: float
    longest_ms: float
    chunk_ms: float
    """What the commands that are carried out from one answer last."""
    late: int
    """Answers that took longer than that."""


class DryRun(BaseModel):
    replayed: str
    requests: int
    steps: int
    """Commands that a robot would have carried out."""
    limited_steps: int
    commands: dict[str, Commands]
    refusals: dict[str, int]
    """How many observations the server refused with each message."""
    latency: Latency | None

    def __str__(self) -> str:
        lines = [f"Replayed {self.replayed}, in {self.requests} requests. No robot was moved."]
        if took := self.latency:
            header = ["Commands", *(name.replace("_", " ") for name in Commands.model_fields)]
            rows = [[name, *map(cell, vars(it).values())] for name, it in self.commands.items()]
            lines += [
                aligned([header, *rows]),
                f"Limits changed {self.limited_steps} of {self.steps} commands.",
                f"Latency: median {took.median_ms:.0f} ms, longest {took.longest_ms:.0f} ms. A "
                f"chunk lasts {took.chunk_ms:.0f} ms, and {took.late} answers took longer.",
            ]
        first = "".join(f" The first: {message}" for message in [*self.refusals][:1])
        return "\n".join([*lines, f"Refused: {sum(self.refusals.values())} requests.{first}"])


@dataclass(frozen=True)
class _Answer:
    commands: Vector
    limited: np.ndarray
    steps: Vector
    distances: Vector
    milliseconds: float


def replay(run: StrPath, requests: Iterable[Request], fps: float, replayed: str) -> DryRun:
    """`fps` is the rate of the commands, and `replayed` says in words what the requests are."""
    answers, refusals = [], Counter[str]()
    with _client(run) as client:
        told, last = messages.unpack(client.recv()), None
        horizon = told["action_horizon"]
        for request in requests:
            last = None if request.observation.get("reset") else last
            try:
                answers.append(answer := _ask(client, request, horizon, last))
                last = answer.commands[-1]
            except UserError as error:
                refusals[str(error)] += 1
    return DryRun(
        replayed=replayed,
        requests=len(answers) + refusals.total(),
        steps=sum(len(each.commands) for each in answers),
        limited_steps=sum(int(each.limited.any(1).sum()) for each in answers),
        commands=_commands(answers, told.get("action_names")) if answers else {},
        refusals=refusals,
        latency=_latency(answers, 1000 * horizon / fps) if answers else None,
    )


@contextmanager
def _client(run: StrPath) -> Iterator[ClientConnection]:
    with open_server(run, port=0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        host, port = server.socket.getsockname()
        try:
            with connect(f"ws://{host}:{port}", proxy=None, compression=None) as client:
                yield client
        except ConnectionClosed as error:
            raise UserError(
                f"The server hung up ({first_line(error)}). If the pictures are very large, scale "
                "them down."
            ) from error


def _ask(client: ClientConnection, request: Request, horizon: int, last: Vector | None) -> _Answer:
    start = time.perf_counter()
    client.send(messages.pack(request.observation))
    if isinstance(content := client.recv(), str):
        raise UserError(content)
    answer = messages.unpack(content)
    milliseconds = 1000 * (time.perf_counter() - start)
    commands, limited = (
        answer[key][:horizon].reshape(horizon, -1) for key in ("actions", "limited")
    )
    before = np.full_like(commands[0], np.nan) if last is None else last
    if request.measured is not None:
        before = np.where(np.isnan(request.measured), before, request.measured)
    steps = np.diff(commands, axis=0, prepend=before[None])
    distances = commands - (np.nan if request.recorded is None else request.recorded)
    return _Answer(commands, limited, abs(steps), abs(distances), milliseconds)


def _commands(answers: Sequence[_Answer], names: Sequence[str] | None) -> dict[str, Commands]:
    columns = [
        np.concatenate([getattr(each, field) for each in answers]).T
        for field in ("commands", "steps", "distances", "limited")
    ]
    names = names or [f"action {number + 1}" for number in range(len(columns[0]))]
    return {
        name: Commands(
            lowest=commands.min(),
            highest=commands.max(),
            largest_step=None if np.isnan(steps).all() else np.nanmax(steps),
            from_recorded=None if np.isnan(distances).all() else np.nanmean(distances),
            limited=int(limited.sum()),
        )
        for name, commands, steps, distances, limited in zip(names, *columns, strict=True)
    }


def _latency(answers: Sequence[_Answer], chunk_ms: float) -> Latency:
    took = np.array([each.milliseconds for each in answers])
    late = int((took > chunk_ms).sum())
    return Latency(median_ms=np.median(took), longest_ms=took.max(), chunk_ms=chunk_ms, late=late)
