"""One process of a JAX job on loopback. Prints JSON for each event, and waits on stdin where told."""

import hashlib
import json
import sys
import warnings

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import infeedd.jax

job = json.loads(sys.argv[1])
jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 8 // job["processes"])
if job["processes"] > 1:
    jax.distributed.initialize(
        job["coordinator"],
        job["processes"],
        job["process"],
        cluster_detection_method="deactivate",
        coordinator_bind_address=job["coordinator"],
    )
# Each process holds blocks that are not neighbours, and every block has two replicas.
mesh = Mesh(np.array(jax.devices())[[0, 1, 4, 2, 5, 6, 3, 7]].reshape(4, 2), ("data", "model"))
rows, everywhere = NamedSharding(mesh, PartitionSpec("data")), NamedSharding(mesh, PartitionSpec())
gather = jax.jit(lambda batch, restore: restore(batch), out_shardings=everywhere)


def say(**event):
    print("event", json.dumps(event), flush=True)


def whole(batch, restore):
    return {name: np.asarray(array.addressable_data(0)) for name, array in gather(batch, restore).items()}


def open_stream(name, **options):
    return infeedd.jax.Iterator(name, rows, job["address"], timeout=60, **options)


def train():
    import orbax.checkpoint as ocp

    options = ocp.CheckpointManagerOptions(enable_async_checkpointing=False)
    with (
        open_stream("train") as batches,
        ocp.CheckpointManager(job["checkpoints"], options=options) as manager,
    ):
        model = {"sum": jax.make_array_from_callback((), everywhere, lambda _: np.int32(0))}
        if manager.latest_step() is not None:
            wanted = ocp.args.Composite(model=ocp.args.StandardRestore(model), input=ocp.args.JsonRestore())
            saved = manager.restore(manager.latest_step(), args=wanted)
            model = saved.model
            batches.set_state(saved.input)
        for batch in batches:
            model = {"sum": model["sum"] + batch["_id"].sum()}
            digest = hashlib.sha256(whole(batch, batches.restore)["image"].tobytes()).hexdigest()
            if batches.step == job.get("save_at"):
                both = ocp.args.Composite(
                    model=ocp.args.StandardSave(model), input=ocp.args.JsonSave(batches.get_state())
                )
                manager.save(batches.step, args=both)
            say(step=batches.step - 1, digest=digest, sum=int(model["sum"]))
            if batches.step in job.get("pause_at", []):
                sys.stdin.readline()


def evaluate():
    for name in ("eval", "tiny"):
        with open_stream(name) as batches:
            seen = [whole(batch, batches.restore) for batch in batches]
        say(steps=len(seen), ids=[int(i) for batch in seen for i in batch["_id"][batch["_valid"]]])


def disagree():
    for name, options in job["attempts"][job["process"]]:
        try:
            open_stream(name, **options).close()
            say(error=None)
        except infeedd.Error as error:
            say(error=f"{type(error).__name__}: {error}")


def partitions():
    for count in (2, 4, 8):
        # Under a mesh that is not the sharding's.
        with warnings.catch_warnings(record=True) as caught, jax.set_mesh(jax.make_mesh((8,), ("all",))):
            warnings.simplefilter("always")
            open_stream(f"{count} partitions").close()
        say(warned=any("a multiple of 4" in str(warning.message) for warning in caught))


for task in job["tasks"]:
    {"train": train, "evaluate": evaluate, "disagree": disagree, "partitions": partitions}[task]()
