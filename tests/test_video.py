import json
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from conftest import ROOT
from films import film, frames_of, pixels, sound_of, tilted
from PIL import Image

from sys_core.faces.following import Follower
from sys_core.video.reading import Clip

CALM, OTHER = (ROOT / f"samples/test/photo/{name}.jpg" for name in ("lamarr", "hopper"))
FACE, BLANK = Image.open(CALM), Image.new("RGB", (256, 256), "grey")
UNCHANGED = ("--with", "toys:Blend", "--style", CALM, "amount=0")


def test_uneven_times_are_kept(sys_run):
    times = [0, 33, 100, 117, 500, 540]
    film("in.mp4", [FACE] * 6, times)
    sys_run("retarget", OTHER, "--driver", "in.mp4", "-o", "out.mp4")
    assert frames_of("out.mp4")[0] == pytest.approx([time / 1000 for time in times])
    with av.open("out.mp4") as file:
        assert file.duration > 540_000


def test_ntsc_rate_length_and_colours_are_kept(sys_run):
    film("in.mp4", [FACE] * 7, rate=Fraction(30000, 1001))
    sys_run("stylize", "in.mp4", *UNCHANGED, "-o", "out.mp4")
    with av.open("out.mp4") as file:
        stream = file.streams.video[0]
        assert stream.average_rate == Fraction(30000, 1001) and stream.frames == 7
        assert stream.duration * stream.time_base == Fraction(7 * 1001, 30000)
    error = next(iter(Clip(Path("out.mp4")))).image.permute(1, 2, 0).numpy() - pixels(FACE)
    assert np.abs(error.mean((0, 1))).max() < 1 and np.abs(error).mean() < 3


@pytest.mark.parametrize("degrees", [90, 180, -90])
def test_a_rotation_tag_is_obeyed(sys_run, degrees):
    upright = FACE.crop((20, 0, 236, 256))
    film("in.mp4", [upright.rotate(-degrees, expand=True)], rotation=degrees)
    sys_run("stylize", "in.mp4", *UNCHANGED, "-o", "out.mp4")
    assert np.abs(pixels(frames_of("out.mp4")[1][0]) - pixels(upright)).mean() < 4


@pytest.mark.parametrize(
    ("name", "codec"), [("in.mp4", "aac"), ("in.mkv", "pcm_s16le"), ("in.mkv", "libopus")]
)
def test_sound_is_kept(sys_run, name, codec):
    film(name, [FACE.resize((64, 64))] * 25, sound=codec)
    assert sys_run("stylize", name, *UNCHANGED, "-o", "out.mp4").status == 0
    sound = sound_of("out.mp4")
    assert np.abs(np.fft.rfft(sound[:48000], 48000)).argmax() == 440
    assert len(sound) == pytest.approx(48000, abs=2100)
    if codec == "aac":
        assert np.array_equal(sound, sound_of(name))


def test_odd_sides_grow_by_one_in_an_mp4_and_stay_in_a_gif(sys_run):
    film("in.mp4", [tilted(FACE, x).resize((101, 75)) for x in range(12)], rate=60)
    for name, size in (("out.mp4", (102, 76)), ("out.gif", (101, 75))):
        sys_run("stylize", "in.mp4", *UNCHANGED, "-o", name)
        assert frames_of(name)[1][0].size == size
    gif, lengths = Image.open("out.gif"), []
    for index in range(gif.n_frames):
        gif.seek(index)
        lengths.append(gif.info["duration"])
    assert min(lengths) >= 20 and sum(lengths) == pytest.approx(200, abs=10)


@pytest.mark.parametrize("name", ["out.mp4", "out.gif"])
def test_videos_are_marked_lose_their_tags_and_replace_only_our_own(sys_run, name):
    film(
        "in.mp4", [FACE] * 2, sound="aac", tags={"location": "+48.8577+002.295/", "title": "Secret"}
    )
    Path(name).write_bytes(b"mine")
    sys_run("stylize", "in.mp4", *UNCHANGED, "-o", name).refused("--force")
    for force in (["--force"], []):
        assert sys_run("stylize", "in.mp4", *UNCHANGED, *force, "-o", name).status == 0
    written = Path(name).read_bytes()
    assert b"Iptc4xmpExt:DigitalSourceType" in written and b"Secret" not in written
    with av.open(name) as file:
        assert "location" not in file.metadata and len(list(file.decode(video=0))) == 2


def test_gaps_are_held_and_reported_and_a_cut_starts_afresh(sys_run):
    other = Image.open(OTHER)
    shots = [BLANK] * 2 + [tilted(FACE, 3 * x) for x in range(4)] + [BLANK] * 3 + [tilted(FACE, 9)]
    film("in.mp4", shots + [tilted(other, -15)] * 2)
    finished = sys_run("retarget", CALM, "--driver", "in.mp4", "--only", "pose", "-o", "out.mp4")
    assert "no face at 0.00-0.08 s, 0.24-0.36 s; a new shot at 0.40 s" in finished.err
    frames = frames_of("out.mp4")[1]
    moved = [np.abs(pixels(frame) - pixels(frames[0])).mean() > 4 for frame in frames]
    assert moved == [False] * 3 + [True] * 7 + [False] * 2


def test_a_cut_is_seen_on_the_same_backdrop_and_a_flash_is_none(tracker):
    swapped = FACE.copy()
    swapped.paste(Image.open(OTHER).crop((50, 70, 206, 240)), (50, 70))
    film("in.mp4", [FACE, FACE.point(lambda x: 0.7 * x + 80), FACE, swapped, swapped])
    starts = [seen.starts_shot for seen in Follower(tracker)(Clip(Path("in.mp4")))]
    assert starts == [True, False, False, True, False]


def test_a_bystander_does_not_take_over_from_a_hidden_driver(tracker):
    alone = Image.new("RGB", (900, 500), "grey")
    alone.paste(Image.open(OTHER).resize((180, 180)), (650, 100))
    both = alone.copy()
    both.paste(FACE, (50, 100))
    film("in.mp4", [both, alone, alone, both])
    lefts = [s.face and s.face.box[0] < 300 for s in Follower(tracker)(Clip(Path("in.mp4")))]
    assert lefts == [True, None, None, True]


def test_stylizing_is_steady_and_covers_frames_without_a_face(sys_run):
    film("in.mp4", [BLANK, FACE, FACE])
    assert "no face at" in sys_run("stylize", "in.mp4", "--domain", "sketch", "-o", "out.mp4").err
    blank, first, second = map(pixels, frames_of("out.mp4")[1])
    assert blank.mean() > 170 and np.abs(first - second).mean() < 2.5 < first.std()


def test_faces_of_a_video_come_by_frame(sys_run):
    film("in.mp4", [FACE, BLANK])
    entries = json.loads(sys_run("faces", "in.mp4", "--json", "-o", "seen.mp4").out)
    assert [(entry["time"], len(entry["faces"])) for entry in entries] == [(0, 1), (0.04, 0)]
    assert len(frames_of("seen.mp4")[0]) == 2


def test_joined_recordings_and_foreign_tags_are_read(sys_run):
    small = [FACE.resize((64, 64))] * 25
    part = film("part.ts", small, sound="mp2").read_bytes()
    Path("joined.ts").write_bytes(2 * part)
    assert sys_run("stylize", "joined.ts", *UNCHANGED, "-o", "out.mp4").status == 0
    assert len(frames_of("out.mp4")[0]) == 50
    assert len(sound_of("out.mp4")) == pytest.approx(96000, rel=0.06)
    tagged = film("tagged.mp4", small, tags={"title": "Cafe"}).read_bytes()
    Path("latin.mp4").write_bytes(tagged.replace(b"Cafe", "Café".encode("latin-1")))
    assert sys_run("stylize", "latin.mp4", *UNCHANGED, "-o", "out.mp4").status == 0


def test_wide_gamut_video_is_converted():
    to_p3 = np.array([[0.8225, 0.1774, 0], [0.0332, 0.9669, 0], [0.0171, 0.0724, 0.9108]])
    colour = np.array([190, 90, 70])
    in_p3 = (255 * (to_p3 @ (colour / 255) ** 2.4) ** (1 / 2.4)).round().astype(int)
    film("in.mp4", [Image.new("RGB", (64, 64), tuple(in_p3))], primaries=12)
    (frame,) = Clip(Path("in.mp4"))
    assert (
        np.abs(frame.image.permute(1, 2, 0).numpy() - colour).max()
        <= 4
        < np.abs(in_p3 - colour).max()
    )


def test_bad_videos_leave_no_output(sys_run):
    film("blank.mp4", [BLANK] * 3)
    Path("cut.mp4").write_bytes(Path("blank.mp4").read_bytes()[:300])
    Path("list.mp4").write_text("ffconcat version 1.0\nfile blank.mp4\n")
    for name, words in (
        ("blank.mp4", "No face"),
        ("cut.mp4", "cannot be read"),
        ("list.mp4", "cannot be read"),
    ):
        sys_run("retarget", CALM, "--driver", name, "-o", "out/a.mp4").refused(name, words)
        sys_run("stylize", name, "--domain", "sketch", "-o", "out/a.gif").refused(name, words)
    assert not list(Path().glob("out/*"))


def test_a_tossed_head_is_no_cut(tracker, shared):
    follower = Follower(tracker)
    assert all(seen.face for seen in follower(Clip(shared / "data/videos/styletalk_06/00.mp4")))
    assert follower.cuts == []


COLOURS = np.array([[40, 200, 60], [200, 140, 110], [0, 0, 0], [255, 255, 255]])


@pytest.mark.parametrize(
    ("size", "layout", "matrix", "full", "tagged"),
    [
        (64, "yuv420p", "itu709", False, True),
        (64, "yuv420p", "itu709", True, True),
        (64, "yuv420p10le", "itu709", False, True),
        (64, "yuv420p", "itu601", False, False),
        (1280, "yuv420p", "itu709", False, False),
    ],
)
def test_colours_are_those_that_the_standards_equations_give(
    sys_run, size, layout, matrix, full, tagged
):
    red, blue = {"itu709": (0.2126, 0.0722), "itu601": (0.299, 0.114)}[matrix]
    luma = COLOURS / 255 @ [red, 1 - red - blue, blue]
    u, v = ((COLOURS[:, i] / 255 - luma) / (2 - 2 * k) for i, k in ((2, blue), (0, red)))
    scale, deep = (255, 255) if full else (219, 224), "10" in layout
    planes = [16 * (not full) + scale[0] * luma, 128 + scale[1] * u, 128 + scale[1] * v]
    with av.open("in.mp4", "w") as file:
        stream = file.add_stream("libx264", 25, {"qp": "0"}, width=size, height=64, pix_fmt=layout)
        frame = av.VideoFrame(size, 64, layout)
        if tagged:
            stream.cctx.colorspace, stream.cctx.color_range = 1, 1 + full
            frame.colorspace, frame.color_range = 1, 1 + full
        for plane, values in zip(frame.planes, planes, strict=True):
            values = (values * (4 if deep else 1)).round().astype("<u2" if deep else "u1")
            plane.update(values.repeat(plane.buffer_size // values.nbytes))
        file.mux([*stream.encode(frame), *stream.encode(None)])
    assert sys_run("stylize", "in.mp4", *UNCHANGED, "-o", "out.mp4").status == 0
    assert np.abs(pixels(frames_of("out.mp4")[1][0])[8::16, 9] - COLOURS).max() <= 4
    assert not av.open("out.mp4").streams.audio


@pytest.mark.parametrize("name", ["in.mp4", "in.mkv", "in.ts"])
@pytest.mark.parametrize("harm", ["cut", "hole"])
def test_a_cut_or_damaged_file_is_used_as_far_as_it_goes(sys_run, name, harm):
    pictures = [tilted(FACE, degrees) for degrees in range(24)]
    path = film(
        name, pictures, sound="aac", options={"movflags": "+faststart"} if "mp4" in name else {}
    )
    data = bytearray(path.read_bytes())
    with av.open(name) as file:
        starts = [packet.pos for packet in file.demux() if packet.size]
    for start in starts[len(starts) // 2 :: 9]:
        data[start : start + 24] = b"\xff" * 24
    path.write_bytes(data if harm == "hole" else path.read_bytes()[: len(data) * 2 // 3])
    finished = sys_run("stylize", name, *UNCHANGED, "-o", "out.mp4")
    assert finished.status == 0, finished.err
    assert 12 <= len(frames_of("out.mp4")[0]) <= (24 if harm == "hole" else 18)
    assert harm == "hole" or name != "in.mp4" or "cut short" in finished.err


def test_a_codec_that_cannot_be_decoded_is_named(sys_run):
    path = film("in.mp4", [FACE])
    path.write_bytes(path.read_bytes().replace(b"avc1", b"zzzz").replace(b"avcC", b"zzzC"))
    sys_run("faces", path).refused("in.mp4", "cannot be decoded")
