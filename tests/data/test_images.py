import io
import os
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps, PngImagePlugin

from kerascap.data import images
from kerascap.data.digests import file_digest
from kerascap.data.images import MAX_PIXELS, load_image, verify_image
from kerascap.errors import InputError

NOISE = np.random.default_rng(0).integers(0, 256, (48, 64, 3), dtype=np.uint8)
ORANGE = (200, 100, 50)


def encoded(image, format, **options):
    stream = io.BytesIO()
    image.save(stream, format, **options)
    return stream.getvalue()


def orientation(value):
    exif = Image.Exif()
    exif[0x0112] = value
    return exif.tobytes()


def test_path_bytes_pillow_and_array_give_the_same_antialiased_pixels(write):
    content = encoded(Image.fromarray(NOISE), "PNG")
    file = write("a png named.jpg", content)
    expected = np.array(Image.fromarray(NOISE).resize((8, 8), Image.Resampling.BILINEAR))
    for source in (file, str(file), content, Image.fromarray(NOISE), NOISE):
        pixels = load_image(source, 8)
        assert pixels.dtype == np.uint8
        np.testing.assert_array_equal(pixels, expected)


def test_a_jpeg_is_decoded_at_full_size_before_it_is_shrunk():
    content = encoded(Image.fromarray(NOISE), "JPEG")
    whole = np.array(Image.open(io.BytesIO(content)))
    np.testing.assert_array_equal(load_image(content, 5), load_image(whole, 5))


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("value", range(1, 9))
def test_exif_rotation(format, value):
    content = encoded(Image.fromarray(NOISE), format, exif=orientation(value))
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
    assert expected.size == ((48, 64) if value > 4 else (64, 48))
    np.testing.assert_array_equal(load_image(content), np.array(expected))


def test_a_phone_heic_is_turned_once():
    image = Image.new("RGB", (64, 32), "blue")
    image.paste("red", (0, 0, 32, 32))
    pixels = load_image(encoded(image, "HEIF", exif=orientation(6)))
    assert pixels.shape == (64, 32, 3)
    assert (pixels[8, 16].argmax(), pixels[56, 16].argmax()) == (0, 2)


def test_damaged_exif_does_not_spoil_the_photo():
    content = encoded(Image.fromarray(NOISE), "PNG", exif=b"Exif\0\0not a tag table")
    np.testing.assert_array_equal(load_image(content), NOISE)


@pytest.mark.parametrize(
    ("mode", "colour", "format", "options", "expected"),
    [
        ("L", 90, "JPEG", {}, (90, 90, 90)),
        ("1", 1, "PNG", {}, (255, 255, 255)),
        ("I;16", 0x80FF, "PNG", {}, (128, 128, 128)),
        ("I;16", 0x80FF, "TIFF", {}, (128, 128, 128)),
        ("CMYK", (55, 155, 205, 0), "JPEG", {"quality": 100}, ORANGE),
        ("CMYK", (0, 0, 255, 128), "JPEG", {"quality": 100}, (127, 127, 0)),
        ("RGBA", (0, 0, 0, 0), "PNG", {}, (255, 255, 255)),
        ("RGBA", (255, 0, 0, 128), "WEBP", {"lossless": True}, (255, 127, 127)),
        ("LA", (0, 51), "PNG", {}, (204, 204, 204)),
        ("P", 0, "GIF", {"transparency": 0}, (255, 255, 255)),
        ("RGB", ORANGE, "PNG", {"transparency": ORANGE}, (255, 255, 255)),
        ("RGB", ORANGE, "BMP", {}, ORANGE),
    ],
)
def test_modes(mode, colour, format, options, expected):
    content = encoded(Image.new(mode, (16, 16), colour), format, **options)
    np.testing.assert_array_equal(load_image(content, 2), np.broadcast_to(expected, (2, 2, 3)))
    verify_image(content)


@pytest.mark.parametrize("format", ["GIF", "PNG", "WEBP"])
def test_an_animation_gives_its_first_frame(format):
    first, second = (Image.new("RGB", (8, 8), colour) for colour in (ORANGE, "blue"))
    content = encoded(first, format, save_all=True, append_images=[second], lossless=True)
    assert tuple(load_image(content)[0, 0]) == ORANGE


@pytest.mark.parametrize("read", [load_image, verify_image])
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "GIF", "HEIF"])
def test_a_truncated_file_is_refused_by_name(write, read, format):
    content = encoded(Image.fromarray(NOISE), format)
    with pytest.raises(InputError, match=r"cut\.jpg: (damaged|not an) image"):
        read(write("cut.jpg", content[: len(content) * 3 // 4]))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (b"", "not an image"),
        (b"<html>Not found</html>", "not an image"),
        ("absent.jpg", "absent.jpg: no such file"),
        (NOISE / 255, "must be uint8"),
        (NOISE[None], "must be uint8"),
        (NOISE[:0], "must be uint8"),
    ],
)
def test_what_is_no_image(source, message):
    with pytest.raises(InputError, match=message):
        load_image(source)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [15_000, 100_000])
def test_too_many_pixels_are_refused_from_the_header_alone(side):
    content = bytearray(encoded(Image.new("L", (1, 1)), "PNG"))
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    with pytest.raises(InputError, match=f"limit of {MAX_PIXELS:,} pixels"):
        load_image(bytes(content))


@pytest.mark.parametrize(
    ("samples", "dtype", "levels"),
    [
        ([0, 0.2, 0.8], "float32", [0, 51, 204]),
        ([np.nan, 0.2, 1], "float32", [51, 51, 255]),
        ([0, 51, 204], "float32", [0, 51, 204]),
        ([-1, -0.6, 1], "float32", [0, 51, 255]),
        ([0, 0.25, 1.25], "float32", [0, 51, 255]),
        ([0, 800, 4000], "float32", [0, 51, 255]),
        ([0, 51, 204], "int32", [0, 51, 204]),
        ([-1000, -600, 1000], "int32", [0, 51, 255]),
    ],
)
def test_scientific_tiffs_keep_their_contrast(tmp_path, samples, dtype, levels):
    Image.fromarray(np.array([samples], dtype)).save(tmp_path / "scan.tif")
    assert load_image(tmp_path / "scan.tif")[0, :, 0].tolist() == levels


def test_a_png_is_turned_by_exif_in_a_text_chunk_and_may_have_a_long_history(tmp_path):
    exif, info = Image.Exif(), PngImagePlugin.PngInfo()
    exif[0x0112] = 6
    info.add_text("Raw profile type exif", f"\nexif\n32\n{exif.tobytes().hex()}\n", zip=True)
    info.add_itxt("XML:com.adobe.xmp", "<edit/>" * 500_000, zip=True)
    Image.fromarray(np.uint8([[10, 20]])).save(tmp_path / "a.png", pnginfo=info)
    assert load_image(tmp_path / "a.png")[..., 0].tolist() == [[10], [20]]


def test_an_mpo_gives_its_first_picture(tmp_path):
    first, second = (Image.new("RGB", (8, 8), colour) for colour in ("white", "black"))
    first.save(tmp_path / "a.mpo", save_all=True, append_images=[second])
    assert load_image(tmp_path / "a.mpo").min() == 255


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes")
@pytest.mark.parametrize("read", [load_image, verify_image, file_digest])
def test_a_named_pipe_is_refused_without_waiting_for_a_writer(tmp_path, read):
    os.mkfifo(tmp_path / "x.jpg")
    with pytest.raises(InputError, match="x.jpg: .*a pipe"):
        read(tmp_path / "x.jpg")


def smooth(width, height):
    return Image.fromarray(NOISE[:6, :8]).resize((width, height), Image.Resampling.BICUBIC)


@pytest.mark.parametrize("read", [verify_image, lambda image: load_image(image, 8, draft=True)])
def test_the_callers_own_jpeg_keeps_its_size(read):
    Image.new("RGB", (640, 480)).save(file := io.BytesIO(), "JPEG")
    read(image := Image.open(file))
    assert load_image(image).shape == (480, 640, 3)


def test_a_drafted_jpeg_is_a_level_or_two_off():
    content = encoded(smooth(1200, 900), "JPEG", quality=95, exif=orientation(6))
    gaps = np.abs(load_image(content, 64, draft=True).astype(int) - load_image(content, 64))
    assert 0 < gaps.mean() < 2


@pytest.mark.parametrize(
    ("mode", "format"), [("RGB", "JPEG"), ("CMYK", "JPEG"), ("RGBA", "PNG"), ("P", "PNG")]
)
def test_a_huge_photo_is_shrunk_as_it_is_read_to_all_but_the_same_pixels(mode, format, monkeypatch):
    photo = smooth(1200, 900).convert(mode)
    if mode == "RGBA":
        photo.putalpha(smooth(1200, 900).getchannel(0))
    content = encoded(photo, format, exif=orientation(6))
    whole, converted, convert = load_image(content, 32), [], images._rgb
    monkeypatch.setattr(images, "_LARGE", 1_000_000)
    monkeypatch.setattr(images, "_rgb", lambda part: converted.append(part.size) or convert(part))
    assert np.abs(load_image(content, 32).astype(int) - whole).mean() < 1.5
    assert max(width * height for width, height in converted) < 1200 * 900 / 3
