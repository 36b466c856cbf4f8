"""Video files as cameras write them, and ours as other programs read them."""

import av
import numpy as np
import pytest

import crossmimic
from crossmimic.core.files import require_new_file
from crossmimic.data import video


def greys(levels, side=32):
    return [np.full((side, side, 3), level, np.uint8) for level in levels]


@pytest.mark.parametrize("fine", [False, True])
def test_our_files_can_be_joined_without_decoding(tmp_path, fine):
    """As LeRobot merges datasets."""
    levels = np.arange(0, 240, 4)
    for index, part in enumerate(np.split(levels, [2, 35])):
        video.write_video(tmp_path / f"{index}.mp4", greys(part), 10, fine=fine)
    (listing := tmp_path / "all.txt").write_text("".join(f"file {i}.mp4\n" for i in range(3)))
    with (
        av.open(str(listing), format="concat") as parts,
        av.open(str(tmp_path / "all.mp4"), "w") as joined,
    ):
        stream = joined.add_stream_from_template(parts.streams.video[0], opaque=True)
        for packet in parts.demux():
            if packet.dts is not None:
                assert packet.dts == packet.pts
                packet.stream = stream
                joined.mux(packet)
    with av.open(str(tmp_path / "all.mp4")) as joined:
        frames = [*joined.decode()]
    assert [frame.time for frame in frames] == pytest.approx(np.arange(60) / 10)
    assert [each.to_ndarray(format="rgb24").mean() for each in frames] == pytest.approx(
        levels, abs=2
    )


def test_only_a_free_name_is_a_new_file(tmp_path):
    assert require_new_file(str(tmp_path / "a.mp4")) == tmp_path / "a.mp4"
    (tmp_path / "a.mp4").touch()
    with pytest.raises(crossmimic.UserError, match=r"a\.mp4 exists"):
        require_new_file(tmp_path / "a.mp4")
