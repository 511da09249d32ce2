"""Wrote tests/release/inputs, each format with its own library.

The files are committed, because other versions of these libraries write other bytes. Released digests
depend on them, so a folder that exists is left alone: add a function for new inputs.
"""

import gzip
import io
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf
from PIL import Image

import writers
from support import encoded, picture, write_files, write_tfrecord

INPUTS = Path(__file__).parent / "inputs"
ORIENTATION = 0x0112


def jpeg(seed, width, height, **options):
    return encoded(picture(seed, width, height), quality=50, **options)


def turned(orientation):
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    return exif


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def regions(seed, width, height):
    """A palette PNG of four classes and an ignored one."""
    coarse = np.random.default_rng(seed).choice([0, 0, 0, 0, 1, 7, 20, 255], (7, 9)).astype(np.uint8)
    image = Image.fromarray(coarse).resize((width, height), Image.Resampling.NEAREST)
    image.putpalette([255 - i // 3 for i in range(768)])
    return encoded(image, "PNG")


def photos(folder):
    """Most are wide enough for the seek cache."""
    files = [jpeg(i, 97 + 7 * i, 110 - 6 * i, subsampling=i % 3) for i in range(8)]
    files += [
        encoded(picture(8, 120, 67).convert("L"), quality=50),
        jpeg(9, 101, 75, progressive=True),
        jpeg(10, 112, 80, restart_marker_blocks=3),
        encoded(picture(11, 50, 61).convert("CMYK"), quality=50),
        jpeg(12, 20, 27),
        encoded(picture(13, 401, 299), quality=20),
    ]
    write_files(folder, {f"{writers.CLASSES[i % 3]}/{i:02}.jpg": file for i, file in enumerate(files)})
    (folder / "classes.txt").write_text("cat a pet\nant\ndog\nbee\n")


def codecs(folder):
    image = picture(20, 23, 17)
    translucent = image.copy()
    translucent.putalpha(picture(21, 23, 17).convert("L"))
    deep = Image.fromarray(np.asarray(image.convert("L")).astype(np.uint16) * 251)
    files = {f"png/{mode}.png": encoded(image.convert(mode), "PNG") for mode in ("1", "L", "LA", "P", "RGB")}
    files |= {f"bmp/{mode}.bmp": encoded(image.convert(mode), "BMP") for mode in ("P", "RGB")}
    files |= {f"exif/{i}.jpg": jpeg(i, 37, 26, exif=turned(i)) for i in range(1, 9)}
    files |= {
        "png/RGBA.png": encoded(translucent, "PNG"),
        "png/deep.png": encoded(deep, "PNG"),
        "webp/lossy.webp": encoded(image, "WEBP"),
        "webp/lossless.webp": encoded(translucent, "WEBP", lossless=True),
        "gif/still.gif": encoded(image, "GIF"),
        "gif/moving.gif": encoded(image, "GIF", save_all=True, append_images=[picture(22, 23, 17)]),
        "exif/6.png": encoded(image, "PNG", exif=turned(6)),
        "exif/5.webp": encoded(image, "WEBP", exif=turned(5)),
    }
    write_files(folder, files)


def damaged(folder):
    def with_marker(file, share):
        at = int(len(file) * share)
        return file[:at] + b"\xff\xd3" * 4 + file[at + 8 :]

    files = [jpeg(30 + i, 104, 96) for i in range(12)]
    files[3] = with_marker(files[3], 0.9)
    files[4] = files[4][: len(files[4]) * 2 // 3]
    files[6] = with_marker(files[6], 0.65)
    files[9] = b"not an image"
    files[10] = files[10][:-40]
    write_files(folder, {f"{writers.CLASSES[i // 4]}/{i:02}.jpg": file for i, file in enumerate(files)})


def voc(folder):
    """The last mask is not as large as its image."""
    for i in range(8):
        width, height = 108 - 11 * i, 30 + 5 * i
        depth = np.add.outer(np.arange(height) * 700, np.arange(width) * 9 + i).astype(np.uint16)
        files = {
            f"JPEGImages/{i}.jpg": jpeg(40 + i, width, height),
            f"SegmentationClass/{i}.png": regions(i, width + (i == 7), height),
            f"Depth/{i}.png": encoded(Image.fromarray(depth), "PNG"),
        }
        write_files(folder, files)
    write_files(folder, {"train.txt": b"0\n1\n2\n3\n4\n5\n6\n", "val.txt": b"5\n2\n3\n"})


def volumes(folder):
    """The last has no foreground, and the second is in Fortran order."""
    rng = np.random.default_rng(0)
    for i in range(5):
        shape = (5 + i, 12 - i, 9 + i % 2)
        scan = rng.integers(-200, 400, shape).astype(np.int16)
        labels = (rng.choice(3, shape, p=[0.98, 0.01, 0.01]) * (i < 4)).astype(np.uint8)
        files = {
            f"case_{i}_x.npy": npy(np.asfortranarray(scan) if i == 1 else scan),
            f"case_{i}_y.npy": npy(labels),
        }
        write_files(folder, files)
        save = np.savez_compressed if i % 2 else np.savez
        save(folder / f"case_{i}.npz", scan=rng.normal(size=(2, 4, 5, 4 + i)).astype(np.float32), number=[i])


def arrays(folder):
    rng = np.random.default_rng(1)
    files = {
        "float-0.npy": npy(rng.normal(0, 90, (4, 4, 6, 4)).astype(np.float32)),
        "float-1.npy": npy(rng.normal(0, 90, (7, 4, 6, 4)).astype(np.float32)),
        "double.npy": npy(rng.normal(0, 1e3, (9, 5))),
    }
    write_files(folder, files)


def small_jpegs(count):
    return [jpeg(50 + i, 24 + 3 * i, 40 - 2 * i, optimize=True) for i in range(count)]


def tfrecord(folder):
    rng = np.random.default_rng(2)
    examples = [
        {
            "image/encoded": file,
            "image/class/label": 1 + i % 5,
            "boxes": rng.random(2 + i % 4).tolist(),
            "grid": rng.integers(-99, 99, 12).tolist(),
            "raw": rng.bytes(24),
            "caption": b"photo " * (1 + i % 3),
        }
        for i, file in enumerate(small_jpegs(11))
    ]
    first = write_tfrecord(folder / "train-0", examples[:4]).read_bytes()
    second = bytearray(write_tfrecord(folder / "train-1", examples[4:]).read_bytes())
    write_tfrecord(folder / "bare", small_jpegs(3))
    second[len(second) // 3] ^= 1
    write_files(folder, {"packed.gz": gzip.compress(first, mtime=0), "damaged": bytes(second[:-30])})


def array_record(folder):
    for number, options in enumerate(["1,uncompressed", "2,zstd:3", "3,brotli:6", "1,snappy"]):
        writer = writers.ArrayRecordWriter(str(folder / f"part-{number}"), f"group_size:{options}")
        for i, file in enumerate(small_jpegs(3)):
            example = tf.train.Example()
            example.features.feature["image"].bytes_list.value.append(file)
            example.features.feature["label"].int64_list.value.append(3 * number + i)
            writer.write(example.SerializeToString(deterministic=True))
        writer.close()
    # The library pads each file to 128 KiB, nearly all of it zeros.
    for path in list(folder.iterdir()):
        path.with_name(f"{path.name}.stored-gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))
        path.unlink()


def webdataset(folder):
    members = []
    for i, file in enumerate(small_jpegs(7)):
        members += [(f"a/{i}.jpg", file), (f"a/{i}.cls", b"%d" % (i % 3)), (f"a/{i}.txt", b"word " * (i + 1))]
    writers.tar(folder / "part-0.tar", members[:6])
    with tempfile.NamedTemporaryFile() as plain:
        writers.tar(plain.name, members[6:])
        (folder / "part-1.tgz").write_bytes(gzip.compress(plain.read(), mtime=0))


def tfds(folder):
    writers.IMAGES[:] = [encoded(picture(i, 6, 5), "PNG") for i in range(30)]
    writers.tfds(folder)


if __name__ == "__main__":
    for write in (photos, codecs, damaged, voc, volumes, arrays, tfrecord, array_record, webdataset, tfds):
        if not (INPUTS / write.__name__).exists():
            (INPUTS / write.__name__).mkdir(parents=True)
            write(INPUTS / write.__name__)
