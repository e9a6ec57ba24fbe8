"""These tests cover the loading of videos, sounds and panoramas, and which shapes are solid."""

import io
import struct

import av
import numpy as np
import pytest
from PIL import ExifTags, Image

from oris.scene import measure, videos
from oris.scene.errors import SceneError
from oris.scene.limits import Limits
from oris.scene.loading import load_sound, load_texture
from tests.scene.tones import tone, wav

BOX = "Shape { geometry Box { } }"


def gif(levels, durations):
    file, frames = io.BytesIO(), [Image.new("RGB", (4, 4), (each, 0, 0)) for each in levels]
    frames[0].save(file, "gif", save_all=True, append_images=frames[1:], duration=durations)
    return file.getvalue()


def encoded_video(count, size=(32, 16), container="mpeg", codec="mpeg1video"):
    """It brightens from frame to frame, and its top half is black."""
    file = io.BytesIO()
    with av.open(file, "w", format=container) as output:
        stream = output.add_stream(codec, 25)
        stream.codec_context.width, stream.codec_context.height = size
        for number in range(count):
            pixels = np.full((size[1], size[0], 3), 255 * (number + 1) // count, np.uint8)
            pixels[: size[1] // 2] = 0
            output.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        output.mux(stream.encode())
    return file.getvalue()


def test_a_gifs_uneven_frames_are_spaced_evenly(folder):
    folder["f.gif"] = gif([10, 200], [100, 300])
    video = load_texture("f.gif", folder.read).video
    assert (video.seconds, video.frames[:, 0, 0, 0].tolist()) == (0.4, [10, 200, 200, 200])


@pytest.mark.parametrize(("container", "codec"), [("mpeg", "mpeg1video"), ("mp4", "mpeg4")])
def test_a_video_is_the_right_way_up(folder, container, codec):
    folder["f"] = encoded_video(10, container=container, codec=codec)
    video = load_texture("f", folder.read).video
    assert (len(video.frames), video.seconds) == (10, pytest.approx(0.4))
    assert video.frames[-1, [0, -1], 0, 0] == pytest.approx([255, 0], abs=8)


def with_latin_1_title(data, container):
    """Copies a sound or a video into another container, with a title that is not UTF-8."""
    file = io.BytesIO()
    with av.open(io.BytesIO(data)) as given, av.open(file, "w", format=container) as output:
        stream = output.add_stream_from_template(given.streams[0])
        output.metadata["title"] = stream.metadata["title"] = "cafX"
        for packet in given.demux():
            if packet.size:
                packet.stream = stream
                output.mux(packet)
    assert b"cafX" in file.getvalue()
    return file.getvalue().replace(b"cafX", b"caf\xe9")


@pytest.mark.parametrize("container", ["avi", "matroska", "mov"])
def test_a_title_need_not_be_utf_8(folder, container):
    folder["video"] = with_latin_1_title(
        encoded_video(3, container="avi", codec="mpeg4"), container
    )
    folder["sound"] = with_latin_1_title(wav(tone(440, 0.5)), container)
    assert len(load_texture("video", folder.read).video.frames) == 3
    assert load_sound("sound", folder.read).seconds == 0.5


def marked():
    """Gives a wide picture whose top left quarter is white."""
    image = Image.new("RGB", (32, 16))
    image.paste("white", (0, 0, 16, 8))
    return image


def white_corners(pixels):
    """A texture's rows run upwards."""
    rows, columns = {"top": -1, "bottom": 0}, {"left": 0, "right": -1}
    return [f"{y} {x}" for y in rows for x in columns if pixels[rows[y], columns[x], 0] > 128]


# Each has Exif's number, MP4's matrix, and the height and the white corner as they are displayed.
ORIENTATIONS = [
    (1, (1, 0, 0, 1), 16, "top left"),
    (2, (-1, 0, 0, 1), 16, "top right"),
    (3, (-1, 0, 0, -1), 16, "bottom right"),
    (4, (1, 0, 0, -1), 16, "bottom left"),
    (5, (0, 1, 1, 0), 32, "top left"),
    (6, (0, 1, -1, 0), 32, "top right"),
    (7, (0, -1, -1, 0), 32, "bottom right"),
    (8, (0, -1, 1, 0), 32, "bottom left"),
]


@pytest.mark.parametrize(("orientation", "matrix", "height", "corner"), ORIENTATIONS)
def test_a_phones_video_and_photograph_are_upright(folder, orientation, matrix, height, corner):
    video, photograph, animation, exif = io.BytesIO(), io.BytesIO(), io.BytesIO(), Image.Exif()
    with av.open(video, "w", format="mp4") as output:
        stream = output.add_stream("mpeg4", 25)
        stream.codec_context.width, stream.codec_context.height = marked().size
        for frame in av.VideoFrame.from_image(marked()), av.VideoFrame.from_image(marked()), None:
            output.mux(stream.encode(frame))
    a, b, c, d = (each << 16 for each in matrix)
    data = bytearray(video.getvalue())
    struct.pack_into(">5i", data, data.index(b"tkhd") + 44, a, b, 0, c, d)
    exif[ExifTags.Base.Orientation] = orientation
    marked().save(photograph, "jpeg", exif=exif)
    dimmer = marked().point(lambda level: 0.9 * level)
    marked().save(animation, "webp", exif=exif, save_all=True, append_images=[dimmer])
    folder.update(video=bytes(data), photo=photograph.getvalue(), animation=animation.getvalue())
    pictures = [
        *load_texture("video", folder.read).video.frames,
        load_texture("photo", folder.read).pixels,
        *load_texture("animation", folder.read).video.frames,
    ]
    assert [(len(each), white_corners(each)) for each in pictures] == [(height, [corner])] * 5


@pytest.mark.parametrize("exif", [b"MM", b"junk" * 4, b"MM\0*\0\0\0\x08\xff\xff\x01\x12"])
@pytest.mark.parametrize("kind", ["jpeg", "png", "webp"])
def test_a_photograph_with_broken_exif_is_shown_as_it_is_stored(folder, kind, exif):
    marked().save(file := io.BytesIO(), kind, exif=b"Exif\0\0" + exif)
    folder["f"] = file.getvalue()
    assert white_corners(load_texture("f", folder.read).pixels) == ["top left"]


def test_a_cameras_motion_jpeg_is_turned_as_its_frames_say(folder):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation], exif[ExifTags.Base.Make] = 6, "any"
    marked().save(frame := io.BytesIO(), "jpeg", exif=exif)
    with av.open(video := io.BytesIO(), "w", format="avi") as output:
        stream = output.add_stream("mjpeg", 25)
        codec = stream.codec_context
        (codec.width, codec.height), codec.pix_fmt = marked().size, "yuvj420p"
        packet = av.Packet(frame.getvalue())
        packet.stream, packet.pts, packet.dts = stream, 0, 0
        output.mux(packet)
    folder["f"] = video.getvalue()
    assert white_corners(load_texture("f", folder.read).pixels) == ["top right"]


def test_a_photograph_that_holds_a_second_image_is_no_video(folder):
    marked().save(
        file := io.BytesIO(), "mpo", save_all=True, append_images=[Image.new("L", (8, 4))]
    )
    folder["f"] = file.getvalue()
    texture = load_texture("f", folder.read)
    assert (texture.video, white_corners(texture.pixels)) == (None, ["top left"])


def test_a_long_video_keeps_its_length_and_a_large_one_its_shape(folder):
    folder.update(long=encoded_video(700), large=encoded_video(2, (1024, 256)))
    video = load_texture("long", folder.read).video
    assert len(video.frames) <= videos.MAX_FRAMES
    assert video.seconds == pytest.approx(28)
    assert video.frames[len(video.frames) // 2, 0, 0, 0] == pytest.approx(128, abs=8)
    assert load_texture("large", folder.read).pixels.shape == (128, 512, 4)


def test_decoding_a_video_has_a_limit(folder):
    folder["f"] = encoded_video(100)
    with pytest.raises(SceneError, match="f: more than the limit of 16,000 pixels of video"):
        load_texture("f", folder.read, Limits(pixels=1000))


def test_a_playlist_is_not_followed(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.mpg").write_bytes(encoded_video(3))
    folder["f"] = b"ffconcat version 1.0\nfile other.mpg\n"
    with pytest.raises(SceneError, match="not an image or a video"):
        load_texture("f", folder.read)


def test_only_a_movie_texture_moves(folder, vrml):
    folder["f.gif"] = gif([10, 200], 100)
    still, moving = vrml(
        "".join(
            f"""Shape {{ geometry Box {{ }}
            appearance Appearance {{ texture {kind} {{ url "f.gif" }} }} }}"""
            for kind in ("ImageTexture", "MovieTexture")
        )
    ).pieces
    assert still.material.texture.video is None
    assert moving.material.texture.video.seconds == 0.2


def test_a_sound_is_read_with_its_clip_and_its_place(folder, vrml):
    folder["bell.wav"] = wav(tone(440, 0.5))
    model = vrml("""Transform { translation 1 2 3 children DEF Bell Sound { maxFront 30
        source DEF Clip AudioClip { url [ "gone.wav" "bell.wav" ] pitch 2 } } }
        Sound { source AudioClip { url "gone.wav" } }""")
    (sound,), actors = model.rig.sounds, model.rig.behaviour.nodes
    assert (sound.clip.seconds, sound.placed.transform[3, :3].tolist()) == (0.5, [1, 2, 3])
    assert actors[sound.placed.node].values["maxFront"] + actors[sound.source].values["pitch"] == (
        30,
        2,
    )
    assert model.warnings == ['a.wrl:4: a sound is left out: "gone.wav": no such file']


@pytest.mark.parametrize(
    ("text", "shown", "reach"),
    [
        (f"Collision {{ children {BOX} }}", 12, 1),
        (f"Collision {{ collide FALSE children {BOX} proxy {BOX} }}", 12, 0),
        (f"Collision {{ children {BOX} proxy Shape {{ geometry Box {{ size 6 6 6 }} }} }}", 12, 3),
        (f"LOD {{ range 5 level [ {BOX} Shape {{ geometry Sphere {{ radius 9 }} }} ] }}", 12, 1),
        (f"DEF S Switch {{ choice {BOX} }}", 0, 0),
    ],
)
def test_what_is_solid(vrml, text, shown, reach):
    model = vrml(text)
    assert measure.summary(model)["triangles"] == shown
    assert measure.triangles(model).max(initial=0) == reach


def test_text_is_not_solid(vrml):
    assert len(measure.triangles(vrml('Shape { geometry Text { string "Exit" } }'))) == 0
