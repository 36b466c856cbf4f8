"""Pure functions on tensors."""

from crossmimic.ops.discrepancy import mmd
from crossmimic.ops.dtw import pairwise_dtw
from crossmimic.ops.event_camera import events
from crossmimic.ops.transport import sinkhorn

__all__ = ["events", "mmd", "pairwise_dtw", "sinkhorn"]
