"""Follow hands through a video.

The detector misses most frames of real footage. So each crop comes from the neighbouring frame's
keypoints, forwards and backwards from wherever the detector does find a hand.
"""

import itertools
import math
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from crossmimic.data import video
from crossmimic.hands.networks import Crop, Hand, Networks
from crossmimic.hands.track import HandTrack

Tracklet = dict[int, Hand]
"""By frame, without a break."""

LEAST_SIDE = 128
"""In pixels. A smaller picture is a simulator's, and could not show fingers."""

_TO_BEGIN, _TO_GO_ON = 0.9, 0.5
# Frames between searches, by how many hands are being followed.
_SEARCH_EVERY = 3, 15
_REMEMBERED, _SHORTEST = 30, 5
_LONGEST_SIDE, _FASTEST = 1280, 32


def could_show_hands(file: Path) -> bool:
    frame = next(video.decode(file)).frame
    return min(frame.width, frame.height) >= LEAST_SIDE


def track_hands(file: Path, seconds: float = math.inf) -> list[HandTrack]:
    """Those of the left and right hand that appear, with the one that moves most first."""
    times: list[float] = []
    looked: list[int] = []

    def pictures() -> Iterator[Image.Image]:
        for decoded in itertools.takewhile(lambda it: it.time <= seconds, video.decode(file)):
            times.append(decoded.time)
            if not looked or decoded.time - times[looked[-1]] >= 1 / _FASTEST:
                looked.append(len(times) - 1)
                yield _picture(decoded)

    first = next(remaining := pictures())
    tracklets = follow(itertools.chain([first], remaining), Networks())
    tracks = [
        HandTrack.of(side, np.array(times), {looked[row]: hands[row] for row in hands}, first.size)
        for side, hands in _by_side(tracklets).items()
        if hands
    ]
    return sorted(tracks, key=lambda track: -track.travel)


def follow(pictures: Iterable[Image.Image], networks: Networks) -> list[Tracklet]:
    tracklets: list[Tracklet] = []
    before: deque[Image.Image] = deque(maxlen=_REMEMBERED)
    searches = 0

    def extend(
        tracklet: Tracklet, row: int, picture: Image.Image, crop: Crop, least: float
    ) -> bool:
        hand = networks.read(picture, crop)
        others = (each[row].crop for each in tracklets if row in each)
        if is_seen := hand.confidence >= least and not any(map(hand.crop.overlaps, others)):
            tracklet[row] = hand
        return is_seen

    for row, picture in enumerate(pictures):
        followed = [each for each in tracklets if row - 1 in each]
        count = sum(extend(it, row, picture, it[row - 1].crop, _TO_GO_ON) for it in followed)
        if count < len(_SEARCH_EVERY) and (
            count < len(followed) or row % _SEARCH_EVERY[count] == 0
        ):
            regions = _regions(*picture.size)
            for crop in networks.find(picture, regions[searches % len(regions)]):
                found: Tracklet = {}
                if extend(found, row, picture, crop, _TO_BEGIN):
                    for earlier, shown in zip(itertools.count(row - 1, -1), reversed(before)):
                        if not extend(found, earlier, shown, found[earlier + 1].crop, _TO_GO_ON):
                            break
                    tracklets.append(found)
            searches += 1
        before.append(picture)
    return [each for each in tracklets if len(each) >= _SHORTEST]


def _picture(decoded: video.Decoded) -> Image.Image:
    picture = Image.fromarray(decoded.displayed())
    return picture.reduce(math.ceil(max(picture.size) / _LONGEST_SIDE))


def _regions(width: int, height: int) -> list[Crop]:
    """The whole picture, and in turn smaller squares, in which a small hand shows."""
    middle, side = complex(width, height) / 2, 0.75 * min(width, height)
    xs, ys = (
        np.linspace(side / 2, length - side / 2, math.ceil(1.3 * length / side))
        for length in (width, height)
    )
    tiles = sorted((complex(x, y) for x in xs for y in ys), key=lambda it: abs(it - middle))
    whole = Crop(middle, max(width, height))
    return [each for centre in tiles for each in (whole, Crop(centre, side))]


def _by_side(tracklets: list[Tracklet]) -> dict[str, Tracklet]:
    """One frame's guess of the side flickers, so a tracklet's frames vote. The surest go first."""
    votes = [(sum(hand.rightness - 0.5 for hand in each.values()), each) for each in tracklets]
    sides: dict[str, Tracklet] = {"left": {}, "right": {}}
    for vote, tracklet in sorted(votes, key=lambda pair: -abs(pair[0])):
        liked = ("right", "left") if vote > 0 else ("left", "right")
        if free := [side for side in liked if sides[side].keys().isdisjoint(tracklet)]:
            sides[free[0]] |= tracklet
    return sides
