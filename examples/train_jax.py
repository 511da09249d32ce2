#!/usr/bin/env python3
"""Trains a small convolutional net through SpaceToDepth and the double transpose.

It evaluates and saves now and then. Stop it at any time and run it again: it goes on from the last save.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import orbax.checkpoint as ocp
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from PIL import Image

import infeedd.jax

SIDE, BLOCK, LEARNING_RATE = 32, 2, 0.1
Arrays = dict[str, jax.Array]


def configuration(data: Path) -> dict[str, Any]:
    def pipeline(split: str, crop: list[Any], **settings: Any) -> dict[str, Any]:
        layout = [
            {"normalize": "imagenet"},
            {"cast": "bfloat16"},
            {"space_to_depth": BLOCK},
            {"transpose": "auto"},
        ]
        return {
            "source": {"format": "image_folder", "path": data / split},
            "batch_size": 64,
            "fields": {
                "image": {"transforms": ["decode_image", crop, layout]},
                "label": {"transforms": [{"cast": "int32"}]},
            },
            **settings,
        }

    augment = [{"random_resized_crop": {"size": SIDE, "area": [0.5, 1]}}, "random_flip"]
    return {
        "pipelines": {
            "train": pipeline("train", augment, shuffle=True, epochs="forever"),
            "eval": pipeline("val", [{"center_resized_crop": SIDE}]),
        }
    }


def draw_patterns(data: Path) -> None:
    """Noisy rows, columns and checks."""
    rng = np.random.default_rng(0)
    for split, count in (("train", 200), ("val", 50)):
        for i in range(count):
            y, x = np.sin(np.mgrid[:48, :48] * rng.uniform(0.4, 0.9) + rng.uniform(0, 6))
            for name, pattern in {"rows": y, "columns": x, "checks": x * y}.items():
                pixels = 128 + pattern[..., None] * rng.uniform(20, 90, 3) + rng.normal(0, 25, (48, 48, 3))
                (data / split / name).mkdir(parents=True, exist_ok=True)
                Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(data / split / name / f"{i}.jpg")


def initial_weights(classes: int) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    shapes = {"first": (7, 7, 3, 16), "second": (3, 3, 16, 32), "head": (32, classes)}
    return {
        name: rng.normal(0, np.prod(shape[:-1]) ** -0.5, shape).astype(np.float32)
        for name, shape in shapes.items()
    }


def logits(weights: Arrays, images: jax.Array) -> jax.Array:
    def layer(x: jax.Array, *convolution: Any) -> jax.Array:
        return jax.nn.relu(
            jax.lax.conv_general_dilated(x, *convolution, dimension_numbers=("NHWC", "HWIO", "NHWC"))
        )

    # The stored filter is an ordinary 7x7 one, so the checkpoint does not know about SpaceToDepth.
    first = infeedd.jax.space_to_depth_convolution(
        weights["first"], stride=2, padding=3, input_size=SIDE, block_size=BLOCK
    )
    features = layer(layer(images.astype(jnp.float32), *first), weights["second"], (2, 2), "SAME")
    return features.mean((1, 2)) @ weights["head"]


@jax.jit
def train_step(weights: Arrays, batch: Arrays, restore: infeedd.jax.Restore) -> tuple[Arrays, jax.Array]:
    batch = restore(batch)

    def loss(weights: Arrays) -> jax.Array:
        scores = jax.nn.log_softmax(logits(weights, batch["image"]))
        return -jnp.take_along_axis(scores, batch["label"][:, None], 1).mean()

    value, gradients = jax.value_and_grad(loss)(weights)
    return jax.tree.map(lambda weight, gradient: weight - LEARNING_RATE * gradient, weights, gradients), value


@jax.jit
def count_right(weights: Arrays, batch: Arrays, restore: infeedd.jax.Restore) -> jax.Array:
    batch = restore(batch)
    return jnp.sum((logits(weights, batch["image"]).argmax(1) == batch["label"]) & batch["_valid"])


def train(address: str, checkpoints: ocp.CheckpointManager, steps: int, interval: int) -> None:
    mesh = Mesh(jax.devices(), "data")
    rows = NamedSharding(mesh, PartitionSpec("data"))
    with (
        infeedd.jax.Iterator("train", rows, address) as batches,
        infeedd.jax.Iterator("eval", rows, address) as held_out,
    ):
        weights = jax.device_put(initial_weights(len(batches.classes)), NamedSharding(mesh, PartitionSpec()))
        if checkpoints.latest_step() is not None:
            wanted = ocp.args.Composite(
                weights=ocp.args.StandardRestore(weights), input=ocp.args.JsonRestore()
            )
            saved = checkpoints.restore(checkpoints.latest_step(), args=wanted)
            weights = saved.weights
            batches.set_state(saved.input)
            print(f"resuming at step {batches.step}")

        while batches.step < steps:
            weights, loss = train_step(weights, next(batches), batches.restore)
            if batches.step % interval == 0 or batches.step == steps:
                held_out.reset()
                right = sum(int(count_right(weights, batch, held_out.restore)) for batch in held_out)
                print(
                    f"step {batches.step}: loss {loss:.6f}, {right} of {held_out.num_samples} right",
                    flush=True,
                )
                both = ocp.args.Composite(
                    weights=ocp.args.StandardSave(weights), input=ocp.args.JsonSave(batches.get_state())
                )
                checkpoints.save(batches.step, args=both)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoints", type=Path, help="a folder for them")
    parser.add_argument(
        "--data", type=Path, help="holds train/ and val/ with a folder for each class; default: drawn"
    )
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--interval", type=int, default=50, help="steps between evaluations")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as drawn:
        if not arguments.data:
            draw_patterns(Path(drawn))
        with (
            infeedd.Daemon(configuration(arguments.data or Path(drawn))) as daemon,
            ocp.CheckpointManager(
                arguments.checkpoints.resolve(), options=ocp.CheckpointManagerOptions(max_to_keep=2)
            ) as checkpoints,
        ):
            train(daemon.address, checkpoints, arguments.steps, arguments.interval)


if __name__ == "__main__":
    main()
