"""Write a policy as ONNX."""

import importlib.util
import json
import logging
import warnings
from pathlib import Path

import torch

from crossmimic.core.errors import missing_extra
from crossmimic.core.files import replacing
from crossmimic.deploy.description import Deployable, describe
from crossmimic.deploy.graphs import ChunkGraph, PixelGraph
from crossmimic.models.chunk_policy import ChunkPolicy


def write_onnx(policy: Deployable, file: Path) -> None:
    if importlib.util.find_spec("onnxscript") is None:
        raise missing_extra("Exporting to ONNX", "onnx")
    described = describe(policy)
    graph = ChunkGraph(policy) if isinstance(policy, ChunkPolicy) else PixelGraph(policy)
    if not isinstance(policy, ChunkPolicy):
        described["action_repeat"] = policy.action_repeat

    any_size = torch.export.Dim.AUTO
    sizes = tuple(
        {each.ndim - 3: any_size, each.ndim - 2: any_size} if each.ndim > 1 else None
        for each in graph.examples.values()
    )
    # The exporter remarks on its own internals, and on libraries that it could do without.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            graph.eval(),
            tuple(graph.examples.values()),
            input_names=[*graph.examples],
            output_names=["actions"],
            dynamic_shapes=(sizes,),
            dynamo=True,
            # That takes minutes on a long graph, and a runtime does the same as it loads one.
            optimize=False,
            verbose=False,
        )
    assert program is not None
    program.model.metadata_props["crossmimic"] = json.dumps(described)
    with replacing(file) as draft:
        program.save(draft, external_data=False)
