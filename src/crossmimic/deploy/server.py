"""A policy behind openpi's websocket protocol."""

import copy
import logging
import time
from contextlib import suppress
from http import HTTPStatus
from typing import Any

import numpy as np
import torch
from websockets.exceptions import ConnectionClosed
from websockets.http11 import Request, Response
from websockets.sync.server import Server, ServerConnection, serve

from crossmimic.core.errors import UserError, first_line
from crossmimic.core.files import StrPath
from crossmimic.deploy import messages
from crossmimic.deploy.description import Deployable, describe, load_deployable
from crossmimic.models.chunk_policy import ChunkPolicy
from crossmimic.models.controller import Chunk, Controller
from crossmimic.models.pixel_policy import PixelPolicy
from crossmimic.training import console
from crossmimic.training.folder import Run

MAX_MESSAGE_BYTES = 64 * 2**20

# Whatever only checks that the port is open would leave a traceback.
logging.getLogger("websockets.server").addFilter(lambda it: "opening handshake" not in it.msg)


def open_server(run: StrPath, host: str = "127.0.0.1", port: int = 8000) -> Server:
    """It listens at once, and answers when `serve_forever` is called."""
    if not host or not 0 <= port < 2**16:
        raise UserError("--host must be an address, and --port from 0 to 65535.")
    policy, threads = load_deployable(run), Run.open(run).config.settings["threads"]
    if isinstance(policy, ChunkPolicy):
        policy.warm_up()
    try:
        return serve(
            lambda connection: _converse(connection, policy, threads),
            host,
            port,
            # Any web page that the user has open could reach loopback. Only browsers send this.
            origins=[None],
            process_request=_health,
            compression=None,
            max_size=MAX_MESSAGE_BYTES,
            max_queue=2,
        )
    except (OSError, UnicodeError) as error:
        raise UserError(
            f"Cannot listen on {host}, port {port} ({first_line(error)}). Choose another --port "
            "or --host."
        ) from error


def _health(connection: ServerConnection, request: Request) -> Response | None:
    return connection.respond(HTTPStatus.OK, "OK\n") if request.path == "/healthz" else None


def _converse(connection: ServerConnection, policy: Deployable, threads: int) -> None:
    # Each robot has its own past: the last commands, or an imitation policy's last frames.
    own = policy.controller() if isinstance(policy, ChunkPolicy) else copy.deepcopy(policy)
    # Threads wait for each other, and a robot's computer has other work that holds one up.
    torch.set_num_threads(threads)
    with suppress(ConnectionClosed):
        connection.send(messages.pack(describe(policy)))
        for content in connection:
            try:
                connection.send(messages.pack(_answer(own, messages.unpack(content))))
            except ValueError as error:
                console.warn(first_line(error))
                # The client raises whatever comes as text.
                connection.send(str(error))


def _answer(own: Controller | PixelPolicy, observation: dict[Any, Any]) -> dict[str, Any]:
    start = time.perf_counter()
    if observation.get("reset"):
        own.reset()
    chunk = own.chunk(observation) if isinstance(own, Controller) else _one_step(own, observation)
    timing = {"infer_ms": 1000 * (time.perf_counter() - start)}
    return {"actions": chunk.actions, "limited": chunk.limited, "server_timing": timing}


def _one_step(policy: PixelPolicy, observation: dict[Any, Any]) -> Chunk:
    actions = policy.act(observation)[None]
    return Chunk(actions, np.zeros(actions.shape, bool))
