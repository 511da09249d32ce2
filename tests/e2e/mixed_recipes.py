"""Pipelines over every_source.py with many features each, for the fault sweeps, chaos and the soak."""

from every_source import field

CROP = {"random_resized_crop": {"size": 16, "area": [0.2, 0.6]}}
PAD = {"pad_to": {"size": 2, "truncate": True}}


def mixed_recipes(sources, **source_keys):
    """Each has a source and fields, and no other settings. The table's needs user_functions.py."""

    def recipe(source, **fields):
        keys, starts = sources[source]
        starts = starts | {"image": field("image", {"decode_image": {"exif": True}})}
        for kind, (steps, others) in fields.items():
            fields[kind] = starts[kind] | {"transforms": [*starts[kind]["transforms"], *steps], **others}
        return {"source": keys | source_keys, "fields": fields}

    objects = {
        "image": ([CROP, "random_flip"], {}),
        "boxes": ([PAD], {"follows": "image"}),
        "instances": ([PAD], {"follows": "boxes"}),
    }
    points = [PAD], {"follows": "boxes"}
    clips = recipe(
        "data.arrow",
        frames=([{"sample_frames": 2}, "decode_image", CROP], {"views": 2}),
        captions=(["random_item", {"pad_to": 12}], {}),
    )
    clips["source"] = {"format": "mixture", "sources": [clips["source"], recipe("sequences")["source"]]}
    table = recipe(
        "table.csv",
        bands=([CROP, {"python": "user_functions:add_noise"}], {}),
        mask=([], {"follows": "bands"}),
        name=([], {}),
    )
    table["map"] = {"function": "user_functions:reverse_some", "args": {"sent": list(table["fields"])}}
    return {
        "clips": clips,
        "table": table,
        "columns": recipe("zstd.parquet", **objects, points=points),
        "keypoints": recipe("coco", **objects, points=points),
        "yolo": recipe("yolo", **objects),
    }
