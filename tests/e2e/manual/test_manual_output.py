"""What the manual shows as output is what the program prints. A block without a case here fails."""

import json
import re
from pathlib import Path

import pytest

import infeedd
import named_data
from block_kinds import is_among, is_run_here, of_kind
from infeedd import ops, sources
from manual import block_with
from named_data import JPEG
from support import PROGRAM, ROOT, encoded, folder, picture, pipeline, run, write_config, write_files
from yaml_blocks import earlier_pipeline, whole_config

CASES = {}


def case(page, text):
    return lambda function: CASES.setdefault((page, text), function)


def assert_shows(block, printed, varying=None):
    """The block's lines are among the printed ones, in order. Text that matches `varying` may differ."""
    shown, real = (re.sub(varying, "N", text) if varying else text for text in (block.text, printed))
    lines = iter(real.splitlines())
    for line in shown.splitlines():
        assert line.startswith("$ ") or line.strip() == "..." or line in lines, (
            f"{line}\nis not in:\n{printed}"
        )


def output_of(command, recipe, *flags):
    result = run(command, "-c", write_config(Path(), {"train": recipe}), "train", *flags)
    return result.stdout + result.stderr


def write_objects(images):
    """`images` holds a list of (class, box) for each image. Returns the source."""
    classes = sorted({name for objects in images for name, _ in objects})
    annotations = [
        {"image_id": i, "category_id": classes.index(name), "bbox": box}
        for i, objects in enumerate(images)
        for name, box in objects
    ]
    content = {
        "images": [{"id": i, "file_name": "0.jpg", "width": 640, "height": 360} for i in range(len(images))],
        "annotations": [each | {"id": i} for i, each in enumerate(annotations)],
        "categories": [{"id": i, "name": name} for i, name in enumerate(classes)],
    }
    write_files(Path(), {"0.jpg": encoded(picture(0, 640, 360)), "coco.json": json.dumps(content).encode()})
    return {"format": "coco", "path": "coco.json", "images": "."}


def with_boxes(source, step, box_format):
    boxes = [{"decode_boxes": {"format": box_format, "unit": "pixels"}}]
    boxes += [{"pad_to": {"size": 4, "truncate": True}}]
    fields = {
        "image": {"transforms": ["decode_image", step]},
        "boxes": {"from": "bbox", "follows": "image", "transforms": boxes},
        "label": {"follows": "boxes", "transforms": boxes[1:]},
    }
    return pipeline(source, fields=fields)


@case("docs/configuration.md", "bach_size")
def a_mistake_in_the_file(block):
    Path("train.yaml").write_text(block_with(block.page, "# train.yaml").text.replace("batch_", "bach_"))
    assert_shows(block, run("check", "-c", "train.yaml").stderr)


@case("docs/python.md", "rezise")
def a_mistake_in_python(block):
    fields = {"image": [ops.random_flip(), ops.grayscale(), "rezise"]}
    with pytest.raises(infeedd.Error) as failure:
        infeedd.Pipeline(source=sources.synthetic(), batch_size=1, fields=fields).check()
    assert block.text.strip() in str(failure.value)


@case("docs/transforms.md", "1 pass")
def the_layout_pass(block):
    recipe = whole_config(block_with(block.page, "transpose: HWCN"))["pipelines"]["train"]
    named_data.write_source(Path(), recipe["source"], {"image": JPEG})
    assert_shows(block, output_of("check", recipe), r"\w+(?= kernels)")


@case("docs/mixtures.md", "passes an epoch")
def the_shares_of_a_mixture(block):
    recipe = earlier_pipeline(block)
    web, photos = recipe["source"]["sources"]
    named_data.webdataset(Path(), web, {"image": JPEG}, count=900)
    write_files(Path(photos["path"]), {f"cat/{i}.jpg": JPEG for i in range(100)})
    assert_shows(block, output_of("check", recipe))


@case("docs/debugging.md", "$ infeedd explain")
def where_a_row_came_from(block):
    write_files(Path("data/train"), {"n01755581/n01755581_diamondback.JPEG": JPEG})
    colours = {"one_of": [{"color_jitter": {"brightness": 0.4, "hue": 0.1}}] * 2}
    steps = ["decode_image", {"random_resized_crop": 224}, {"random_flip": {"probability": 1}}, colours]
    fields = {"image": {"transforms": [*steps, {"normalize": "imagenet"}]}, "label": {}}
    recipe = pipeline(folder("data/train"), fields=fields, batch_size=16, epochs="forever")
    printed = output_of("explain", recipe, *block.text.splitlines()[0].split()[6:])
    assert_shows(block, printed.replace(str(Path.cwd()), ""), r"-?\d[\d.]* *|brightness|hue")


@case("docs/debugging.md", "drops #")
def the_objects_that_a_crop_drops(block):
    whole, corner = [0, 0, 640, 360], [639, 359, 1, 1]
    source = write_objects(
        [[("motorcycle", whole), ("person", whole), ("person", corner), ("bicycle", corner)]]
    )
    printed = output_of("explain", with_boxes(source, {"random_crop": 300}, "xywh"), "--id", 0)
    assert_shows(block, printed, r"(?<=start )\[.*?\]")


@case("docs/debugging.md", "reach far past")
def doubts_about_boxes(block):
    source = write_objects([[], *([("cat", [10, 10, 600, 8])] * count for count in [6] + [3] * 20)])
    printed = output_of("check", with_boxes(source, {"resize": 8}, "cxcywh"), "--data")
    assert_shows(block, printed, r"\d[\d.]*")


@case("docs/inspect.md", "No pipeline reads")
def what_a_starter_leaves_out(block):
    """The one shard must also be found among 501 other files."""
    sample = {"jpg": JPEG, "json": b'{"url": "photos/0.jpg", "label": 1}'}
    named_data.webdataset(Path("data"), {"path": "train-*.tar"}, sample)
    write_files(Path("data"), {"README.md": b"#"} | {f"boxes/{i:04}.xml": b"<a/>" for i in range(1, 501)})
    assert_shows(block, run("inspect", "data", "--yaml").stdout)


def assert_program_has_the_words(text, values):
    """For output that depends on timing. Between the `values`, it is text that the program holds."""
    program = Path(PROGRAM).read_bytes()
    assert not [words for words in re.split(rf"\n|{values}", text) if words.strip().encode() not in program]


@case("docs/monitoring.md", "Bound by")
def the_status_of_a_stream(block):
    assert_program_has_the_words(block.text, r"\d+%?|train|process|on worker-|shared memory|cpu|decode|\. ")


@case("docs/debugging.md", '"progress"')
def progress_for_a_program(block):
    line = json.loads(block.text)
    assert list(line) == ["progress", "done", "total", "text"]
    assert_program_has_the_words(line["text"], r"\d+ s|\d+|: \[[#.]+\]")


@case("docs/migrating.md", "flip_lr")
def big_visions_strings(block):
    """They are another program's input. The page must translate each of their parts."""
    table = re.findall(r"(?m)^\| `(\w+)", (ROOT / block.page).read_text())
    assert set(re.findall(r"(?m)(?:^|\|)(\w+)", block.text)) <= set(table)


@pytest.mark.parametrize("block", list(filter(is_run_here, of_kind("output"))), ids=str)
def test_it_is_what_the_program_prints(block, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cases = [function for name, function in CASES.items() if is_among(block, [name])]
    assert len(cases) == 1, f"nothing checks {block}; see 'Examples in the manual' in docs/development.md"
    cases[0](block)


def test_every_case_has_its_block():
    assert all(block_with(*name) in of_kind("output") for name in CASES)
