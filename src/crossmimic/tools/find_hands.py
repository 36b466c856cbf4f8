"""What `inspect` says of the hands in plain videos."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from crossmimic.core.errors import UserError
from crossmimic.core.files import StrPath
from crossmimic.data import video
from crossmimic.data.event_files import is_event_file
from crossmimic.data.inspection import Inspection
from crossmimic.data.selection import spread
from crossmimic.data.video_files import open_videos
from crossmimic.hands.tracking import LEAST_SIDE, track_hands
from crossmimic.hands.weights import PALM, weights

# A quick look takes so many seconds of so many videos.
_SECONDS, _VIDEOS = 30, 3


def with_hands(found: Inspection, path: StrPath, *, everything: bool) -> Inspection:
    if found.format != "video" or min(found.cameras["camera"]) < LEAST_SIDE:
        return found
    try:
        weights(PALM)
    except UserError as error:
        return replace(found, warnings=[*found.warnings, f"No hand was looked for. {error}"])
    files = [file for file in open_videos(path).files if not is_event_file(file)]
    seconds, seen, searched, attempts = math.inf if everything else _SECONDS, 0, 0, 0
    for index in spread(files, len(files) if everything else _VIDEOS):
        # A bad file has its warning already.
        with suppress(UserError):
            if tracks := track_hands(files[index], seconds):
                seen += int(np.any([each.is_seen for each in tracks], 0).sum())
                attempts += len(tracks[0].attempts())
            times = np.array(video.packet_times(files[index]))
            searched += len(tracks[0].times) if tracks else int((times - times[0] <= seconds).sum())
    return replace(found, hand_frames=seen, searched_frames=searched, hand_attempts=attempts)
