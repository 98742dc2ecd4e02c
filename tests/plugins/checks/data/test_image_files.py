import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from commands import write
from convpipe import InputError

DARK = np.tile(np.arange(4) < 2, (4, 1))
GREY = np.where(DARK, 0, 255).astype("uint8")
INK = 255 - GREY
IMAGES = {"inputs": "x[?,3,4,4]", "scale": 1}


def save(*paths, image=None, **options):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        (image or Image.fromarray(GREY)).save(path, **options)


def bands(mode, *arrays):
    return Image.merge(mode, [Image.fromarray(array) for array in arrays])


def black_palette():
    image = Image.fromarray(GREY // 255).convert("P")
    image.putpalette([0] * 6)
    return image


@pytest.mark.parametrize(
    ("name", "image", "options"),
    [
        ("a.png", bands("RGBA", *[0 * INK] * 3, INK), {}),
        ("a.png", bands("LA", 0 * INK, INK), {}),
        ("a.png", black_palette(), {"transparency": 1}),
        ("a.png", Image.fromarray(GREY.astype("uint16") * 257), {}),
        ("a.tif", Image.fromarray(GREY.astype("float32") / 255), {}),
        ("a.png", Image.fromarray(GREY.astype("uint16")), {}),
        ("a.tif", Image.fromarray(GREY.astype("float32")), {}),
        ("a.tif", bands("CMYK", *[0 * INK] * 3, INK), {}),
    ],
)
def test_an_image_is_read_as_it_looks(read, name, image, options):
    save(f"photos/{name}", image=image, **options)
    assert read("photos", **IMAGES).tensors["x"].tolist() == [[GREY.tolist()] * 3]


@pytest.mark.parametrize(
    ("image", "said", "options"),
    [
        (bands("LA", 0 * GREY + 255, GREY), "--background black", {"background": "black"}),
        (bands("LA", GREY, 0 * GREY), "--background none", {"background": "none"}),
        (Image.fromarray(GREY // 255 * np.uint16(16383)), "16383", {"white_level": 16383}),
        (
            Image.fromarray(GREY // 255 * np.uint16(4095)),
            "--white-level 4095",
            {"white_level": 4095},
        ),
    ],
)
def test_an_image_that_would_come_out_blank_needs_a_flag(read, image, said, options):
    save("photos/a.png", image=image)
    with pytest.raises(InputError, match=said):
        read("photos", **IMAGES)
    assert read("photos", **IMAGES, **options).tensors["x"][0, 0].tolist() == GREY.tolist()


def test_a_dark_image_is_scaled_like_the_rest_of_its_set(read):
    save("photos/a.png", image=Image.fromarray(GREY.astype("uint16")))
    save("photos/b.png", image=Image.fromarray(GREY.astype("uint16") * 257))
    assert read("photos", **IMAGES, limit=1).tensors["x"].max() == 1


def save_in_48_bits(path, value):
    """Pillow cannot write these."""
    header = b"IHDR" + struct.pack(">2I5B", 4, 4, 16, 2, 0, 0, 0)
    pixels = b"IDAT" + zlib.compress((b"\0" + struct.pack(">H", value) * 12) * 4)
    chunks = (
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in (header, pixels, b"IEND")
    )
    Path(path).write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunks))


def test_colours_in_16_bits_must_use_them(read):
    Path("photos").mkdir()
    save_in_48_bits("photos/a.png", 200 * 257)
    assert read("photos", **IMAGES).tensors["x"].max() == 200
    save_in_48_bits("photos/a.png", 4095)
    with pytest.raises(InputError, match="would look black"):
        read("photos", **IMAGES)


def grey_press():
    """An ICC profile by which only K prints, and half of it gives L* = 50, or 118 in sRGB."""
    ramp, corners = bytes(range(256)), bytes([255, 128, 128, 0, 128, 128] * 8)
    identity = struct.pack(">9i", *np.eye(3, dtype=int).ravel() << 16)
    table = b"mft1\0\0\0\0\4\3\2\0" + identity + ramp * 4 + corners + ramp * 3
    header = struct.pack(">I4xI12s12x4s88x", 144 + len(table), 2 << 24, b"prtrCMYKLab ", b"acsp")
    return header + struct.pack(">I4s2I", 1, b"A2B0", 144, len(table)) + table


@pytest.mark.parametrize(
    ("profile", "level"), [(grey_press(), 118), (b"damaged", 127)], ids=["press", "damaged"]
)
def test_inks_are_converted_by_their_profile_if_it_can_be_read(read, profile, level):
    save("photos/a.tif", image=Image.new("CMYK", (4, 4), (0, 0, 0, 128)), icc_profile=profile)
    np.testing.assert_allclose(read("photos", **IMAGES).tensors["x"], level, atol=1)


@pytest.mark.parametrize(
    ("files", "names", "labels"),
    [
        ("train/a/1 train/b/2 train/c/3 val/a/4 val/c/5 test/6", "val/a/4 val/c/5", [0, 2]),
        ("set/seg_train/seg_train/a/1 set/seg_test/seg_test/a/2", "set/seg_test/seg_test/a/2", [0]),
        ("Training/a/1 Training/b/2", "Training/a/1 Training/b/2", [0, 1]),
        ("bus/1 car/old/2 train/3", "bus/1 car/old/2 train/3", [0, 1, 2]),
    ],
)
def test_the_held_out_split_is_taken(read, files, names, labels):
    save(*(f"photos/{file}.png" for file in files.split()))
    samples = read("photos", **IMAGES)
    assert samples.names == [f"{name}.png" for name in names.split()]
    assert samples.labels.tolist() == labels


@pytest.mark.parametrize("splits", [("test", "val"), ("lernen", "prüfen")])
def test_one_of_several_splits_must_be_named(read, splits):
    save(*(f"photos/{split}/{name}/1.png" for split in splits for name in "abc"))
    with pytest.raises(InputError, match=f"--data .*{splits[1]}"):
        read("photos", **IMAGES, answer=[3])


@pytest.mark.parametrize(
    "text",
    [
        "Pets,\n\nphoto,kind\ntrain_images/007.png,1\ntrain_images/b.png,0\nSource: Ann,\n",
        "No.,photo,kind,Remarks\n1,007.png,dog,blurred\n2,B.PNG,cat,\nTotal,2,,\n",
        "id,breed\n007,dog\nb,cat\n",
        "path,label\nC:\\pets\\train_images\\007.png,1\nC:\\pets\\train_images\\b.png,0\n",
    ],
)
def test_a_table_may_list_images_by_path_or_by_name(read, text):
    save("pets/train_images/007.png", "pets/train_images/b.png", "pets/test_images/b.png")
    samples = read(write("pets/train.csv", text), **IMAGES)
    assert samples.names == ["train_images/007.png", "train_images/b.png"]
    assert samples.labels.tolist() == [1, 0]


def test_two_splits_are_not_taken_for_a_models_two_classes(read):
    save(*(f"photos/{split}/{name}/1.png" for split in ("lernen", "prüfen") for name in "ab"))
    with pytest.raises(InputError, match=r"--data .*prüfen\n.*--classes"):
        read("photos", **IMAGES, answer=[2])
    samples = read("photos", **IMAGES, answer=[2], classes=["lernen", "prüfen"])
    assert samples.labels.tolist() == [0, 0, 1, 1]


def test_a_listed_image_is_not_taken_from_another_split(read):
    save("pets/images/train/1.png", "pets/images/test/1.png", "pets/images/test/2.png")
    with pytest.raises(InputError, match=r"train\.csv:3: there is no image"):
        read(write("pets/train.csv", "file,label\n1.png,0\n2.png,1\n"), **IMAGES)
