"""The same samples in every format, each written by that format's own library."""

import functools
import io
import tarfile
from pathlib import Path

import numpy as np
from array_record.python.array_record_module import ArrayRecordWriter
from PIL import Image

from support import encoded, picture, tf, write_files

CLASSES = ["ant", "bee", "cat"]
LABELS = [i // 10 for i in range(30)]
# Large enough for records to cross ArrayRecord's block headers.
IMAGES = [encoded(picture(i, 90, 70), "PNG") for i in range(30)]
PIXELS = np.stack([np.asarray(Image.open(io.BytesIO(image))) for image in IMAGES])
HALVES = (range(13), range(13, 30))


def example(i):
    message = tf.train.Example()
    message.features.feature["image"].bytes_list.value.append(IMAGES[i])
    message.features.feature["label"].int64_list.value.append(LABELS[i])
    return message.SerializeToString()


def image_folder(directory):
    write_files(directory, {f"{CLASSES[LABELS[i]]}/{i:02}.png": image for i, image in enumerate(IMAGES)})


def tfrecord(directory, compression=""):
    for shard, half in enumerate(HALVES):
        with tf.io.TFRecordWriter(str(directory / f"part-{shard}"), compression) as writer:
            for i in half:
                writer.write(example(i))


def array_record(directory, options):
    for shard, half in enumerate(HALVES):
        writer = ArrayRecordWriter(str(directory / f"part-{shard}"), options)
        for i in half:
            writer.write(example(i))
        writer.close()


def webdataset(directory, extension="tar"):
    from webdataset import TarWriter

    for shard, half in enumerate(HALVES):
        with (
            open(directory / f"part-{shard}.{extension}", "wb") as file,
            TarWriter(file, compress=extension == "tgz") as writer,
        ):
            for i in half:
                writer.write({"__key__": f"{i - half[0]:02}", "png": IMAGES[i], "cls": LABELS[i]})


def tar(path, members, mode="w", **options):
    with tarfile.open(path, mode, **options) as archive:
        for name, content in members:
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))


@functools.cache
def tfds_builder():
    import tensorflow_datasets as library

    # Or it would ask a public bucket whether it has this dataset.
    library.core.utils.gcs_utils._is_gcs_disabled = True

    class Bugs(library.core.GeneratorBasedBuilder):
        VERSION = library.core.Version("1.0.0")
        pkg_dir_path = Path(__file__).parent

        def _info(self):
            features = {
                "image": library.features.Image(),
                "label": library.features.ClassLabel(names=CLASSES),
            }
            return library.core.DatasetInfo(
                builder=self, features=library.features.FeaturesDict(features), disable_shuffling=True
            )

        def _split_generators(self, _):
            return {"train": self._generate_examples(30), "test": self._generate_examples(4)}

        def _generate_examples(self, count):
            for i in range(count):
                yield i, {"image": io.BytesIO(IMAGES[i]), "label": LABELS[i]}

    return Bugs, library.download.DownloadConfig(try_download_gcs=False, num_shards=2)


def tfds(directory, file_format="tfrecord"):
    builder, settings = tfds_builder()
    builder(data_dir=directory, file_format=file_format).download_and_prepare(download_config=settings)
