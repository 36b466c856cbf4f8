"""What to do about videos that do not resemble the simulator."""

from collections.abc import Iterator

from crossmimic.algorithms.eb_laifo.resemblance import Match, Traits

_SCALE, _OFFSET, _LIKENESS = 1.25, 0.09, 0.85
# A body that flails spreads its motion otherwise than a skilled one of the same size.
_ROUGH_SCALE = 1.5
_SPEED, _NOISE, _FLICKER, _SHAKE = 1.45, 0.04, 0.03, 0.014
_LEAST_ACTIVITY = 0.001
_UNKNOWN_SPEED = "Skill alone can do that, so give --speed only if they are not in real time."


def speed(videos: Traits, simulator: Traits) -> float:
    """How many times as fast the videos' events change."""
    return simulator.lasting / max(videos.lasting, 1e-3)


def advise(videos: Traits, simulator: Traits, match: Match) -> list[str]:
    for name, side in (("videos give", videos), ("simulator gives", simulator)):
        if side.activity.mean() < _LEAST_ACTIVITY:
            return [f"The {name} hardly any events. Try a lower --event-threshold."]
    warnings = [*_disturbances(videos, simulator)]
    ratio = speed(videos, simulator)
    # Those, and a smaller body, would pass for quick motion.
    if not warnings and _same_scale(match) and not 1 / _SPEED < ratio < _SPEED:
        cure = f"If they are not in real time, try --speed {1 / ratio:.1f}."
        warnings.append(
            f"Another speed: the videos change {ratio:.1f} times as fast as the simulator. "
            + (_UNKNOWN_SPEED if match.likeness is None else cure)
        )
    return [*warnings, *_geometry(match)]


def _disturbances(videos: Traits, simulator: Traits) -> Iterator[str]:
    if videos.flicker > simulator.flicker + _FLICKER:
        yield f"The light flickers by {videos.flicker:.0%}, which fires events. Add --deflicker."
    elif videos.noise > simulator.noise + _NOISE:
        yield (
            f"Noise: even the videos' quiet pixels fire {videos.noise:.0%} of the time, and the "
            f"simulator's {simulator.noise:.0%}. Film in more light, or raise --event-threshold."
        )
    if videos.shake > max(3 * simulator.shake, _SHAKE):
        yield (
            f"The camera shakes, by {videos.shake:.1%} of the picture from one decision to the "
            "next. Film from a tripod, or stabilise the videos."
        )


def _geometry(match: Match) -> Iterator[str]:
    if match.likeness is not None and match.likeness < _LIKENESS:
        yield "Another viewpoint: no shift or zoom lays the videos' motion on the simulator's."
        return
    if match.mirrored and (match.likeness or 0) > match.unmoved + 0.1:
        yield "Another viewpoint: the videos look mirrored. Try them with and without --mirror."
    if not _same_scale(match):
        cure = "Film from further away" if match.scale > 1 else "Zoom in with --crop"
        yield f"Another scale: the videos show things {match.scale:.1f} times as large. {cure}."
    if max(abs(match.right), abs(match.down)) > _OFFSET:
        yield (
            f"Another viewpoint: the videos' motion lies {match.right:+.0%} of the picture to the "
            f"right of the simulator's, and {match.down:+.0%} lower. Centre it with --crop."
        )


def _same_scale(match: Match) -> bool:
    limit = _ROUGH_SCALE if match.likeness is None else _SCALE
    return 1 / limit < match.scale < limit
