"""Draws whole pipelines over the sources of every_source.py. Most make sense, and some do not."""

import copy
import random

from every_source import CLASSES, POINTS, field

METHODS = ["bilinear", "bicubic", "lanczos", "nearest", "area"]
BOX_FORMATS = ["xyxy", "yxyx", "xywh", "cxcywh"]
COLOUR_STEPS = [
    {"color_jitter": {"brightness": 0.4, "contrast": 0.4, "saturation": 0.4, "hue": 0.1}},
    {"grayscale": {"probability": 0.5}},
    {"gaussian_blur": {"kernel": 5}},
    {"solarize": {"probability": 0.5}},
    {"rand_augment": "rand-m9-n3-mstd0.5-inc1"},
    {"rand_augment": {"flavor": "tensorflow", "magnitude": 2}},
    "random_erase",
    {"one_of": [[], ["random_flip", "solarize"], "grayscale"]},
]
PYTHON_STEPS = [{"python": f"user_functions:{name}"} for name in ("same", "reject_some", "add_noise")]
# Each suits a block of images whose sides are even.
IMAGE_LAYOUTS = [
    {"space_to_depth": 2},
    {"space_to_depth": {"block_size": 2, "order": "torch"}},
    {"reverse": "C"},
]
PLAIN_IMAGE_LAYOUTS = [
    {"transpose": "HWCN"},
    {"transpose": "NCHW"},
    {"pad": {"paddings": [[0, 0], [1, 1], [2, 0], [0, 0]], "mode": "reflect"}},
    {"pad": {"paddings": [[0, 0], [2, 0], [1, 1], [0, 1]], "value": 3}},
    {"slice": {"begin": [None, 2], "end": [None, None]}},
    {"tile": [1, 1, 2, 1]},
    {"space_to_batch": [2, 1]},
]
ARITHMETIC = [
    [{"normalize": {"mean": 100, "std": 60}}, {"cast": "bfloat16"}],
    [{"cast": "float32"}, {"multiply": 0.5}, {"quantize": 2}],
    [{"cast": "int32"}, {"add": 1}, {"clip": {"max": 200}}],
    [{"expand_dims": -1}],
    [{"cast": "float16"}],
]
# What a mistake may put anywhere.
STRAY_STEPS = [
    *COLOUR_STEPS, *PYTHON_STEPS, *IMAGE_LAYOUTS, "decode_image", "random_flip", "size_of", "image_info",
    "padding_mask", "random_item", "keep_boxes", "encode_boxes", "flatten", {"resize": 6}, {"pad_to": 40},
    {"center_crop": 4}, {"sample_frames": 2}, {"crop_to_boxes": 4}, {"one_hot": 4},
]  # fmt: skip


class Draw:
    """`pipeline` is the result. `shards` is a number of blocks that its batch can be cut into."""

    def __init__(self, seed, sound, damaged, tokenizer):
        self.seed, self.rng, self.tokenizer = seed, random.Random(seed), str(tokenizer)
        self.fields, self.layouts = {}, {}
        self.is_damaged = self.chance(0.35)
        source = self.draw_source(damaged if self.is_damaged else sound)
        self.add_images()
        self.add_clips()
        self.add_others()
        while self.chance(0.25):
            self.disturb()
        self.pipeline = {"source": source, **self.draw_mix(), **self.draw_order(), **self.draw_handling()}
        self.pipeline = copy.deepcopy(self.pipeline | {"fields": self.finish_fields()})
        if self.chance(0.12):
            sent = [name for name, each in self.pipeline["fields"].items() if each.get("output", True)]
            self.pipeline["map"] = {"function": "user_functions:reverse_some", "args": {"sent": sent}}

    def chance(self, share):
        return self.rng.random() < share

    def pick(self, *choices):
        return self.rng.choice(choices)

    def some(self, choices, most):
        return self.rng.sample(choices, self.rng.randint(0, most))

    def maybe(self, share, **keys):
        return keys if self.chance(share) else {}

    def wants(self, kind, share):
        return kind in self.starts and self.chance(share)

    def add(self, name, kind, *steps, **keys):
        start = self.starts[kind]
        self.fields[name] = start | {"transforms": [*start["transforms"], *steps], **keys}

    def add_from(self, name, parent, *steps, **keys):
        self.fields[name] = {"from_field": parent, "transforms": list(steps), **keys}

    def draw_source(self, sources):
        names = sorted(sources)
        if self.chance(0.75):
            keys, self.starts = sources[self.rng.choice(names)]
            return keys | self.maybe(0.15, range=self.pick([2, 9], "30%:"))
        encoded = [name for name in names if sources[name].starts["image"]["transforms"]]
        members = [sources[name] for name in self.rng.choices(encoded, k=self.pick(2, 2, 3))]
        self.starts = {
            kind: start
            for kind, start in members[0].starts.items()
            if all(member.starts.get(kind) == start for member in members)
        }
        if len({member.keys["format"] for member in members}) > 1 and self.chance(0.7):
            self.starts.pop("boxes", None)  # Their types mostly differ.
        self.starts |= {"image": field("picture", "decode_image"), "source": field("source")}
        own = [
            {"weight": self.pick(1, 2, 0.3), "rename": {"image": "picture"}, "range": [self.pick(0, 2), 8]}
            for _ in members
        ]
        return {"format": "mixture", "sources": [m.keys | keys for m, keys in zip(members, own, strict=True)]}

    def filter(self):
        method = self.maybe(0.4, method=self.rng.choice(METHODS))
        return method | self.maybe(0.3 * (method.get("method") != "area"), antialias=self.chance(0.3))

    def move(self, has_boxes=False):
        """A step that leaves any size."""
        by_boxes = [{"random_iou_crop": {"boxes": "boxes"}}] * 3 * has_boxes
        return self.pick(
            "random_flip",
            {"random_flip": {"axis": "H"}},
            {"random_scale": {"range": [0.7, 1.2], **self.filter()}},
            {"resize": {"shorter": [22, 27], "max_longer": 90, **self.filter()}},
            {"random_crop": {"size": 18, "max_size": 40}},
            {"pad_to": {"size": [50, 60], "value": 7}},
            {"random_zoom_out": {"range": [1, 1.5]}},
            {"center_crop": {"size": [24, 36], "probability": 0.5}},
            *by_boxes,
        )

    def fit(self, has_boxes=False):
        """Steps that leave one size, with even sides."""
        size = self.pick(8, 16, [12, 18], [6, 34])
        sized = {"size": size, **self.filter()}
        return self.pick(
            [{"resize": sized}],
            [{"random_resized_crop": sized}],
            [{"random_resized_crop": sized | {"area": [0.03, 0.2]}}],
            [
                {
                    "random_resized_crop": sized
                    | {"sampler": "tensorflow", **self.maybe(has_boxes, boxes="boxes")}
                }
            ],
            [{"center_resized_crop": sized}],
            [{"center_crop": size}],
            [{"random_crop": 8}],
            [{"scale_jitter": sized | {"range": [0.5, 2]}}, {"pad_to": size}],
            [{"one_of": [{"random_resized_crop": size}, [{"resize": 36}, {"random_crop": size}]]}],
        )

    def changes(self):
        """Steps that keep the size of an RGB image."""
        return self.some(COLOUR_STEPS, 2) + [self.rng.choice(PYTHON_STEPS)] * self.chance(0.2)

    def image_steps(self, has_boxes=False):
        before = [self.move(has_boxes) for _ in range(self.pick(0, 0, 1, 2))]
        if self.chance(0.1):
            before.insert(self.rng.randint(0, len(before)), self.rng.choice(COLOUR_STEPS + PYTHON_STEPS))
        return [*before, *self.fit(has_boxes), *["random_flip"] * self.chance(0.4), *self.changes()]

    def add_images(self):
        has_boxes = self.wants("boxes", 0.55)
        self.add("image", "image", *self.image_steps(has_boxes), **self.maybe(0.25, views=self.pick(1, 2, 3)))
        self.layouts["image"] = IMAGE_LAYOUTS
        steps = self.fields["image"]["transforms"]
        if steps[0] == "decode_image" and self.chance(0.15):
            steps[0] = self.pick(
                {"python": "user_functions:decode_or_reject"},
                {"decode_image": {"exif": True}},
                {"decode_image": {"downscale": True}},
            )
        if has_boxes:
            self.add_objects()
        if self.wants("mask", 0.4):
            self.add(
                "mask", "mask", *[{"resize": 4}] * self.chance(0.2), follows="image", fill=self.pick(0, 255)
            )
        elif self.wants("mask", 0.15) and not has_boxes:
            crop = self.pick({"random_resized_crop": 8}, {"random_crop": {"size": 8, "foreground": "mask"}})
            moves = [self.pick("random_flip", {"random_scale": [0.7, 1.2]}), crop]
            self.add("pair", "image", *moves, *self.some(COLOUR_STEPS[:4], 1))
            self.add("mask", "mask", *moves, mask_of="pair")
        if self.chance(0.1) and self.starts["image"]["transforms"]:
            grey = {"decode_image": {"channels": 1}}
            self.fields["grey"] = self.starts["image"] | {"transforms": [grey], "follows": "image"}
        if self.wants("bands", 0.3):
            own = self.chance(0.5)
            self.add("bands", "bands", *self.fit() * own, **self.maybe(not own, follows="image"))
            self.layouts["bands"] = IMAGE_LAYOUTS
        if self.chance(0.25):
            self.add("other", "image", *self.image_steps(), **self.pick({"views": 2}, {"independent": True}))
        if self.chance(0.2):
            views = self.maybe(0.4 * ("views" not in self.fields["image"]), views=2)
            self.add_from("strong", "image", COLOUR_STEPS[0], *self.changes(), **views)
            self.fields["image"] |= self.maybe(0.3, output=False)
        if self.chance(0.15):
            self.add_from("info", "image", self.pick("image_info", "padding_mask", "size_of"))
        if self.chance(0.1):
            self.add("patches", "image", *self.changes(), {"patchify": {"patch": 4, "max_patches": 9}})
            self.add_from("places", "patches", self.pick("patch_rows", "patch_columns", "patch_mask"))

    def add_objects(self):
        pad = {"pad_to": {"size": self.pick(2, 4), "truncate": True}}
        keep = self.pick({"min_side": 2}, {"min_visible": 0.4}, {"drop_if": "iscrowd"})
        encode = {"format": self.rng.choice(BOX_FORMATS), "unit": self.pick("pixels", "fraction")}
        steps = [{"keep_boxes": keep}] * self.chance(0.5) + [{"encode_boxes": encode}] * self.chance(0.5)
        self.add("boxes", "boxes", *steps, *PYTHON_STEPS[:1] * self.chance(0.1), pad, follows="image")
        for kind in ("classes", "points"):
            if self.wants(kind, 0.5):
                self.add(kind, kind, pad, follows="boxes")
        if self.wants("instances", 0.6):
            self.add(
                "instances", "instances", *[{"crop_to_boxes": 5}] * self.chance(0.5), pad, follows="boxes"
            )
        if self.chance(0.2):
            self.add_from("count", "boxes", "size_of")

    def add_clips(self):
        if not self.wants("frames", 0.35):
            return
        take = {
            "sample_frames": {"count": 2, "stride": self.pick(1, 2), "start": self.pick("random", "center")}
        }
        if self.chance(0.25):
            self.add("taken", "frames", take, "decode_image", output=False)
            self.add_from("video", "taken", *self.image_steps(), views=2)
        else:
            self.add("video", "frames", take, "decode_image", *self.image_steps(), **self.maybe(0.2, views=2))
        self.layouts["video"] = IMAGE_LAYOUTS
        if self.chance(0.4):
            self.add("actions", "actions", take)

    def add_others(self):
        if self.wants("volume", 0.15):
            self.add("volume", "volume", {"random_crop": 4}, {"random_flip": {"axis": "D"}})
        if self.wants("captions", 0.2):
            tokenize = {"tokenize": {"tokenizer": self.tokenizer, "length": 4}}
            self.add("text", "captions", "random_item", self.pick(tokenize, {"pad_to": 12}))
        if self.wants("name", 0.2):
            self.add("name", "name", *[{"multi_hot": len(CLASSES)}] * self.chance(0.5))
        for kind in ("raw", "json"):
            if self.wants(kind, 0.1):
                self.add(kind, kind, {"pad_to": {"size": POINTS, "truncate": True}})
        for kind in ("label", "source"):
            if self.wants(kind, 0.7):
                self.add(kind, kind)

    def draw_mix(self):
        image = self.fields["image"]
        fits = "boxes" not in self.fields and "views" not in image and "output" not in image
        if "label" not in self.fields:
            return {}
        if not self.chance(0.4 if fits else 0.03):
            self.fields["label"]["transforms"] += [{"one_hot": self.pick(2, 3, 3)}] * self.chance(0.3)
            return {}
        is_followed = any("follows" in each for each in self.fields.values())
        alphas = {"cutmix": 1.0} | self.maybe(0.1 if is_followed else 0.7, mixup=0.8)
        return {"mix": {"classes": len(CLASSES), **alphas, **self.maybe(0.5, smoothing=0.1)}}

    def draw_order(self):
        self.shards = self.pick(2, 2, 3)
        batch_size = self.shards * (self.pick(2, 2, 4) if "label" in self.fields else self.pick(1, 2, 3, 5))
        partitions = {
            "partitions": self.pick(1, self.shards, self.shards),
            "window": self.pick("1MiB", "200kB"),
        }
        return {
            "batch_size": batch_size,
            "shuffle": self.pick(False, True, True, partitions),
            "seed": self.seed,
            **self.pick(
                {}, {}, {"epochs": 2}, {"repeats": 2}, {"epochs": "forever", "repeats": self.pick(1, 3)}
            ),
            **self.maybe(0.15, remainder="drop"),
        }

    def draw_handling(self):
        """When a stream passes `max_bad` depends on how far it has read ahead, so none may pass it."""
        policy = self.pick("fail", "mask", "replace")
        caches = dict.fromkeys(self.pick(["decoded"], ["seek"], ["decoded", "seek"]), "2MiB")
        return self.maybe(policy != "fail", on_error=policy, max_bad=1) | self.maybe(0.7, cache=caches)

    def finish_fields(self):
        """Adds the tensor transforms, and lists the fields in any order."""
        for name, each in self.fields.items():
            if not each.get("output", True) or name == "label":
                continue
            layouts = self.layouts.get(name, [])
            if name == "image" and "views" not in each:
                layouts = layouts + PLAIN_IMAGE_LAYOUTS
            steps = self.some(layouts, self.pick(1, 1, 2)) if layouts else []
            # It comes last, since the axes that it leaves depend on the size of the block.
            steps += [{"transpose": "auto"}] * (bool(layouts) and self.chance(0.15))
            if self.chance(0.5 if layouts else 0.15):
                steps += self.rng.choice(ARITHMETIC)
            each["transforms"] += steps + ["flatten"] * self.chance(0.02)
            each.update(self.maybe(0.2, fill=1))
        names = self.rng.sample(list(self.fields), len(self.fields))
        return {name: self.fields[name] for name in names}

    def disturb(self):
        """A change that no recipe would make. It may be a mistake, or a combination that nobody has tried."""
        each, other = self.rng.choice(list(self.fields.values())), self.rng.choice(list(self.fields))
        steps = each["transforms"]
        kind = self.rng.random()
        if kind < 0.45:
            steps.insert(self.rng.randint(len(steps) > 1, len(steps)), self.rng.choice(STRAY_STEPS))
        elif kind < 0.6 and steps:
            del steps[self.rng.randrange(len(steps))]
        elif kind < 0.7:
            self.fields["extra"] = {"from_field": other, "transforms": self.some(STRAY_STEPS, 2)}
        else:
            each |= self.pick(
                {"views": 2}, {"independent": True}, {"output": False}, {"follows": other}, {"mask_of": other}
            )
