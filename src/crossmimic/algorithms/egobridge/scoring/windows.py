from crossmimic.algorithms.egobridge.scoring.recorded import RecordedChunks as Recorded

__all__ = ["Recorded"]
