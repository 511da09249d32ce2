"""The `web` workload: CLIP's recipe on tar files of photos and captions, as img2dataset writes them."""

import io
import json
import math
import os
import pydoc_data.topics
import random
import re
import sys
import tarfile
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
import yaml

import infeedd
from workloads import ROWS, SIDE, Data, Figures, Workload, measure

EXAMPLE = Path(__file__).resolve().parents[2] / "config/examples/clip.yaml"
SHARDS, LENGTH, CAPTION_WORDS = 8, 77, 12


def write_tokenizer(text: str, path: Path) -> None:
    """The stages of CLIP's, with a vocabulary that needs no download."""
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(end_of_word_suffix="</w>"))
    normalizers, splitters, regex = tokenizers.normalizers, tokenizers.pre_tokenizers, tokenizers.Regex
    tokenizer.normalizer = normalizers.Sequence(
        [normalizers.NFC(), normalizers.Replace(regex(r"\s+"), " "), normalizers.Lowercase()]
    )
    words = splitters.Split(regex(r"\p{L}+|\p{N}|[^\s\p{L}\p{N}]+"), "removed", invert=True)
    tokenizer.pre_tokenizer = splitters.Sequence([words, splitters.ByteLevel(add_prefix_space=False)])
    trainer = tokenizers.trainers.BpeTrainer(
        special_tokens=["!!", "<s>", "</s>"], end_of_word_suffix="</w>", show_progress=False
    )
    tokenizer.train_from_iterator([text], trainer)
    tokenizer.post_processor = tokenizers.processors.RobertaProcessing(("</s>", 2), ("<s>", 1))
    tokenizer.save(str(path))


def write(data: Data) -> None:
    """The captions are runs of words from Python's manual."""
    words = re.findall(r"[A-Za-z]+[,.]?", " ".join(pydoc_data.topics.topics.values()))
    write_tokenizer(" ".join(words), data.folder / "tokenizer.json")
    rng = random.Random(0)
    for shard in range(min(SHARDS, len(data.files))):
        with tarfile.open(data.folder / f"{shard}.tar", "w", format=tarfile.USTAR_FORMAT) as archive:
            for photo in data.files[shard::SHARDS]:
                start = rng.randrange(len(words) - CAPTION_WORDS)
                caption = " ".join(words[start : start + CAPTION_WORDS])
                notes = json.dumps({"caption": caption, "key": photo.stem, "status": "success"})
                members = {"jpg": photo.read_bytes(), "json": notes.encode(), "txt": caption.encode()}
                for extension, content in members.items():
                    member = tarfile.TarInfo(f"{photo.stem}.{extension}")
                    member.size = len(content)
                    archive.addfile(member, io.BytesIO(content))


def with_infeedd(_: Workload, data: Data, count: int) -> Figures:
    recipe = yaml.safe_load(EXAMPLE.read_text())["pipelines"]["train"]
    recipe["source"]["path"], recipe["batch_size"] = data.folder / "*.tar", ROWS
    recipe["fields"]["text"]["transforms"][0]["tokenize"]["tokenizer"] = data.folder
    config = {
        "memory_limit": "4GiB",
        "python": {"executable": sys.executable},
        "pipelines": {"bench": recipe},
    }
    with infeedd.Daemon(config) as daemon, infeedd.Iterator("bench", daemon.address, timeout=0) as batches:
        return measure(batches, count, batches.num_samples)


def draw_crop(height: int, width: int) -> tuple[slice, slice]:
    """torchvision's draws, which fall back on the centre when ten of them do not fit."""
    for _ in range(10):
        area, aspect = height * width * random.uniform(0.9, 1), (4 / 3) ** random.uniform(-1, 1)
        rows, columns = round(math.sqrt(area / aspect)), round(math.sqrt(area * aspect))
        if rows <= height and columns <= width:
            top, left = random.randint(0, height - rows), random.randint(0, width - columns)
            break
    else:
        rows, columns = min(height, round(width * 4 / 3)), min(width, round(height * 4 / 3))
        top, left = (height - rows) // 2, (width - columns) // 2
    return slice(top, top + rows), slice(left, left + columns)


def with_dataloader(workload: Workload, data: Data, count: int) -> Figures:
    """`web` has open_clip's own steps, and `web-opencv` the quickest that were found."""
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    import cv2  # Here, so that infeedd's process does not hold their memory.
    import torch
    import webdataset
    from PIL import Image
    from torchvision import transforms

    cv2.setNumThreads(0)
    torch.set_num_threads(1)
    constants = yaml.safe_load(EXAMPLE.read_text())["x-to-device"][0]["normalize"]
    tokenizer = tokenizers.Tokenizer.from_file(str(data.folder / "tokenizer.json"))
    tokenizer.enable_truncation(LENGTH)
    tokenizer.enable_padding(length=LENGTH)
    scale = (1 / 255 / torch.tensor(constants["std"])).repeat(SIDE * SIDE)
    shift = -255 * torch.tensor(constants["mean"]).repeat(SIDE * SIDE) * scale
    crop = transforms.RandomResizedCrop(SIDE, (0.9, 1), interpolation=transforms.InterpolationMode.BICUBIC)

    def prepare(jpeg: bytes) -> np.ndarray:
        if workload.antialias:
            return np.array(crop(Image.open(io.BytesIO(jpeg)).convert("RGB")))
        pixels = cv2.imdecode(
            np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION
        )
        return cv2.resize(pixels[draw_crop(*pixels.shape[:2])], (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)

    def collate(samples: list[dict[str, Any]]) -> tuple[Any, Any]:
        # One image at a time, so that the floats stay in the cache.
        images = torch.empty((len(samples), SIDE * SIDE * 3), dtype=torch.bfloat16)
        for row, sample in zip(images, samples, strict=True):
            row.copy_(torch.addcmul(shift, torch.from_numpy(prepare(sample["jpg"])).view(-1).float(), scale))
        texts = tokenizer.encode_batch_fast([sample["txt"].decode() for sample in samples])
        return images.view(-1, SIDE, SIDE, 3), torch.from_numpy(
            np.array([each.ids for each in texts], np.int32)
        )

    samples = webdataset.DataPipeline(
        webdataset.ResampledShards([str(path) for path in sorted(data.folder.glob("*.tar"))]),
        webdataset.tarfile_to_samples(select_files=lambda name: not name.endswith(".json")),
        webdataset.shuffle(1000),
    )
    workers = len(os.sched_getaffinity(0))
    return measure(
        iter(torch.utils.data.DataLoader(samples, ROWS, num_workers=workers, collate_fn=collate)), count
    )
