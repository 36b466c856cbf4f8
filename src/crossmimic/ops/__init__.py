"""Pure functions on tensors."""

from crossmimic.ops.event_camera import events

__all__ = ["events"]
