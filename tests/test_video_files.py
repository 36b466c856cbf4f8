"""Video files as cameras write them, and ours as other programs read them."""

import shutil

import av
import numpy as np
import pytest

import crossmimic
from crossmimic.core.files import require_new_file
from crossmimic.data import video
from crossmimic.data.episode_video import read_frames
from crossmimic.data.video_files import open_videos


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
    assert require_new_file(str(tmp_path / "a.mp4"), ".mp4") == tmp_path / "a.mp4"
    (tmp_path / "a.mp4").touch()
    with pytest.raises(crossmimic.UserError, match=r"a\.mp4 exists"):
        require_new_file(tmp_path / "a.mp4", ".mp4")


def encode(path, frames, codec="libx264", options=None, prepare=None):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, 25)
        stream.codec_context.width, stream.codec_context.height = frames[0].width, frames[0].height
        if prepare:
            prepare(stream)
        for index, frame in enumerate(frames):
            frame.pts = index
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def noise(count):
    pictures = np.random.default_rng(0).integers(0, 256, (count, 48, 64, 3), np.uint8)
    return [av.VideoFrame.from_ndarray(each) for each in pictures]


def shown(path):
    return next(video.decode(path)).displayed().astype(int)


COLOURS = np.array([[[200, 60, 50], [60, 170, 80], [50, 80, 190], [210, 170, 140], [90, 90, 90]]])
BT709, BT2020, PQ, HLG = 1, 9, 16, 18


def hdr_signal(colours, transfer):
    """By the formulas of BT.2087 and BT.2100, with white at 203 nits."""
    to_bt2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]]
    nits = 203 * (colours / 255) ** 2.4 @ np.transpose(to_bt2020)
    if transfer == PQ:
        power = (nits / 10_000) ** 0.1593
        return ((0.8359 + 18.8516 * power) / (1 + 18.6875 * power)) ** 78.8438
    scene = nits / 1000 * (nits @ [[0.2627], [0.678], [0.0593]] / 1000) ** (1 / 1.2 - 1)
    high = 0.17883 * np.log(np.maximum(12 * scene - 0.28467, 1e-9)) + 0.55991
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), high)


def ycbcr(signal, red, blue, *, full=False):
    """Planes of 16 by 16 patches, on the scale of 8 bits."""
    luma = signal @ [red, 1 - red - blue, blue]
    chroma = (signal[..., 2] - luma) / (2 - 2 * blue), (signal[..., 0] - luma) / (2 - 2 * red)
    planes = [255 * luma if full else 16 + 219 * luma]
    planes += [128 + (255 if full else 224) * each for each in chroma]
    return np.array(planes).repeat(16, 1).repeat(16, 2)


def write_tagged(path, planes, codec, pix_fmt, **tags):
    frame = av.VideoFrame(planes.shape[2], planes.shape[1], pix_fmt)
    for plane, values in zip(frame.planes, planes, strict=True):
        rows = np.frombuffer(plane, planes.dtype).reshape(plane.height, -1)
        stride = len(values) // plane.height
        rows[:, : plane.width] = values[::stride, ::stride]

    def prepare(stream):
        stream.codec_context.pix_fmt = pix_fmt
        stream.codec_context.options = {"crf": "4", "tune": "zerolatency"}
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)
            setattr(frame, name, value)

    return encode(path, [frame], codec, prepare=prepare)


@pytest.mark.parametrize("transfer", [HLG, PQ])
def test_a_phones_hdr_looks_like_its_sdr_twin(tmp_path, transfer):
    planes = (4 * ycbcr(hdr_signal(COLOURS, transfer), 0.2627, 0.0593)).round().astype(np.uint16)
    tags = {"colorspace": BT2020, "color_primaries": BT2020, "color_trc": transfer}
    file = write_tagged(tmp_path / "a.mov", planes, "libx265", "yuv420p10le", **tags)
    assert np.abs(shown(file)[8::16, 8::16] - COLOURS).mean() < 5


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize(("matrix", "weights"), [(BT709, (0.2126, 0.0722)), (6, (0.299, 0.114))])
def test_range_and_matrix_go_by_their_tags(tmp_path, matrix, weights, full):
    planes = ycbcr(COLOURS / 255, *weights, full=full).round().astype(np.uint8)
    tags = {"colorspace": matrix, "color_range": 1 + full}
    file = write_tagged(tmp_path / "a.mp4", planes, "libx264", "yuv420p", **tags)
    assert np.abs(shown(file)[8::16, 8::16] - COLOURS).max() <= 4


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_every_display_matrix(tmp_path, turns, mirrored):
    """FFmpeg's matrix turns anticlockwise, and then mirrors."""
    stored = shown(encode(tmp_path / "plain.mp4", noise(1)))
    file = encode(
        tmp_path / "a.mp4",
        noise(1),
        prepare=lambda stream: stream.set_display_rotation(90 * turns, hflip=mirrored),
    )
    turned = np.rot90(stored, turns)
    np.testing.assert_array_equal(shown(file), np.fliplr(turned) if mirrored else turned)


def test_every_video_in_a_folder_is_read_once_and_the_rest_is_named(tmp_path):
    folder, elsewhere = tmp_path / "videos", tmp_path / "elsewhere"
    folder.mkdir(), elsewhere.mkdir()
    codecs = {"b.m2ts": "libx264", "c.TS": "mpeg2video", "d.wmv": "wmv2", "e.flv": "flv"}
    for name, codec in {"a.mp4": "libx264", **codecs}.items():
        encode(folder / name, noise(5), codec)
    shutil.copy(folder / "a.mp4", elsewhere / "f.MOV")
    links = {"linked": elsewhere, "0.mp4": "a.mp4", "loop": ".", "up": "..", "lost.mp4": "gone"}
    for name, target in links.items():
        (folder / name).symlink_to(target)
    (folder / "g.braw").touch()
    videos = open_videos(folder)
    assert [file.name for file in videos.files] == ["a.mp4", *codecs, "f.MOV"]
    assert [len(episode) for episode in videos] == [5] * 6
    for name in ("0.mp4", "loop", "up", "lost.mp4", "g.braw"):
        assert name in " ".join(videos.warnings)


@pytest.mark.parametrize("share", [0.53, 0.97])
@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.webm", "libvpx", {}),
        ("live.webm", "libvpx", {"live": "1"}),
        ("a.mts", "libx264", {}),
        ("a.m2ts", "libx264", {}),
        ("a.ts", "mpeg2video", {}),
        ("a.avi", "mpeg4", {}),
        ("a.wmv", "wmv2", {}),
        ("a.flv", "flv", {}),
    ],
)
def test_a_file_cut_short_is_refused(tmp_path, name, codec, options, share):
    file = encode(tmp_path / name, noise(10), codec, options)
    assert len([*video.decode(file)]) == 10
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    with pytest.raises(crossmimic.UserError, match="cut short"):
        [*video.decode(file)]


def test_tags_need_not_be_utf8(tmp_path):
    file = tmp_path / "clip.mp4"
    frames = [av.VideoFrame.from_ndarray(each) for each in greys([40, 120, 200])]
    encode(file, frames, prepare=lambda stream: stream.container.metadata.update(title="Caf? 1"))
    assert file.read_bytes().count(b"Caf? 1") == 1
    file.write_bytes(file.read_bytes().replace(b"Caf? 1", "Café 1".encode("latin-1")))
    for pictures in video.resample(file, 25, 32), read_frames(file, np.arange(3) / 25):
        assert [each.mean() for each in pictures] == pytest.approx([40, 120, 200], abs=2)


def test_a_codec_that_cannot_be_decoded_is_named_as_the_cause(tmp_path):
    file = encode(tmp_path / "clip.mp4", noise(3))
    file.write_bytes(file.read_bytes().replace(b"avc1", b"zzzz").replace(b"avcC", b"zzzC"))
    for pictures in video.resample(file, 25, 32), read_frames(file, np.arange(3) / 25):
        with pytest.raises(crossmimic.UserError, match=r"clip\.mp4 is in a codec"):
            next(pictures)
