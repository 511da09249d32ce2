"""Users' own functions: the `python` step and the pipeline's `map`."""

import json
import sys
import zlib

import numpy as np
import pytest
from PIL import Image

import infeedd
from manual import block_with
from python_steps import PICTURES, PYTHON, step, with_python, write_photos
from support import (
    assert_mentions,
    connect,
    digest,
    joined,
    pipeline,
    read_all,
    run,
    run_check,
    running,
    write_config,
    write_files,
)

SMALL = ["decode_image", {"resize": [12, 16]}]


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return write_photos(tmp_path_factory.mktemp("photos"))


def fields_of(source, fields, **settings):
    with with_python({"p": pipeline(source, fields=fields, batch_size=12, **settings)}) as daemon:
        (batch,) = read_all(daemon, "p")
    return batch


def images(**chains):
    return {name: {"from": "image", "transforms": chain} for name, chain in chains.items()}


def refusal(tmp_path, source, fields, **settings):
    result = run_check(tmp_path, {"p": pipeline(source, fields=fields, **settings)}, python=PYTHON)
    assert result.returncode == 2, result.stdout + result.stderr
    return result.stderr


def test_a_function_stands_anywhere_among_the_sample_transforms(photos):
    fields = images(
        plain=SMALL,
        last=[*SMALL, step("invert"), {"cast": "int32"}],
        twice=[*SMALL, step("add", amount=3), step("mirror")],
        between=["decode_image", step("same"), SMALL[1]],
        decodes=[step("decode"), SMALL[1]],
        on_bytes=[step("backwards"), step("backwards"), *SMALL],
        halved=[*SMALL, step("halve")],
        cropped=["decode_image", step("halve"), {"center_crop": 1}],
        flat=[*SMALL, step("flatten_in_place")],
        never=[*SMALL, step("invert", probability=0)],
    )
    fields["planes"] = {"from_field": "plain", "layout": "CHW", "transforms": [step("channels_first")]}
    batch = fields_of(photos, fields)
    plain = batch["plain"]
    for name in "between", "decodes", "on_bytes", "never":
        np.testing.assert_array_equal(batch[name], plain, name)
    np.testing.assert_array_equal(batch["last"], 255 - plain)
    np.testing.assert_array_equal(batch["twice"], (plain + 3)[:, :, ::-1])
    np.testing.assert_array_equal(batch["halved"], plain[:, ::2, ::2])
    np.testing.assert_array_equal(batch["planes"], plain.transpose(0, 3, 1, 2) / np.float32(255), strict=True)
    np.testing.assert_array_equal(batch["flat"], plain.reshape(12, -1))
    assert batch["cropped"].shape == (12, 1, 1, 3)


def test_a_function_may_be_drawn(photos):
    either = {"one_of": [[step("invert")], [step("mirror"), step("same")]]}
    batch = fields_of(
        photos, images(plain=SMALL, either=[*SMALL, either], maybe=[*SMALL, step("invert", 0.5)])
    )
    for name, other in ("either", batch["plain"][:, :, ::-1]), ("maybe", batch["plain"]):
        inverted = (batch[name] == 255 - batch["plain"]).all((1, 2, 3))
        assert 0 < inverted.sum() < 12
        np.testing.assert_array_equal(batch[name][~inverted], other[~inverted])


def test_arguments_keep_their_yaml_types(tmp_path, photos):
    arguments = {"a": 2000, "b": "2", "c": [0.5, True, None, "text"], "d": {1: -1e-9}}
    pipelines = {"p": pipeline(photos, [step("describe", **arguments), {"pad_to": 100}], batch_size=12)}
    config = write_config(tmp_path, pipelines, python=PYTHON)
    config.write_text(config.read_text().replace("a: 2000", "a: 2_000").replace("- true", "- Yes"))
    with running(config) as daemon:
        (batch,) = read_all(daemon, "p")
    assert batch["image"][0].tobytes().rstrip(b"\0").decode() == repr(arguments)


def test_draws_are_the_same_on_any_workers_and_after_a_resume(photos):
    fields = {"image": {"views": 2, "transforms": [step("draws")]}}
    pipelines = {"p": pipeline(photos, fields=fields, batch_size=4, epochs=2, shuffle=True)}
    with with_python(pipelines, threads=1) as daemon, connect(daemon, "p") as batches:
        expected = [next(batches)]
        state = batches.get_state()
        expected += batches
    numbers = joined(expected, "image")
    assert len(np.unique(numbers)) == numbers.size == 24 * 2 * 4
    with with_python(pipelines, {"workers": 2}, threads=5) as daemon:
        assert digest(read_all(daemon, "p")) == digest(expected)
        assert digest(read_all(daemon, "p", state=state)) == digest(expected[1:])
        assert not np.isin(joined(read_all(daemon, "p", seed=1), "image"), numbers).any()


def test_map_gets_every_field_at_any_size(photos):
    fields = images(image=["decode_image"], mask=["decode_image"], hidden=[])
    fields["hidden"]["output"] = False
    fields["label"] = {"transforms": [{"cast": "int8"}]}
    batch = fields_of(photos, fields, map="user_functions:flip_both")
    assert set(batch["label"]) == {1, -1}
    expected = [
        np.asarray(image)[:8, :8][:, ::way] for image, way in zip(PICTURES, batch["label"], strict=True)
    ]
    np.testing.assert_array_equal(batch["image"], expected)
    np.testing.assert_array_equal(batch["mask"], expected)


def test_map_gets_views_as_one_array(photos):
    fields = {"image": {"views": 3, "transforms": ["decode_image", {"random_resized_crop": 8}]}}
    swapped = fields_of(photos, fields, map={"function": "user_functions:swap_views"})
    np.testing.assert_array_equal(swapped["image"], fields_of(photos, fields)["image"][:, ::-1])


def test_a_follower_keeps_up_with_functions_that_move_nothing(photos):
    fields = images(
        image=[step("decode"), {"random_crop": 20}, step("invert"), "random_flip"], twin=[step("decode")]
    )
    fields["twin"]["follows"] = "image"
    batch = fields_of(photos, fields)
    np.testing.assert_array_equal(batch["twin"], 255 - batch["image"])


@pytest.mark.parametrize(
    "mask",
    [
        {"follows": "image", "transforms": ["decode_image"]},
        {"mask_of": "image", "transforms": ["decode_image", {"random_crop": 8}]},
    ],
)
def test_a_mask_cannot_keep_up_with_a_change_of_size(tmp_path, photos, mask):
    fields = images(image=["decode_image", step("halve"), {"random_crop": 8}]) | {
        "mask": {"from": "image", **mask}
    }
    assert_mentions(
        refusal(tmp_path, photos, fields), "user_functions:halve changes the size", '"mask"', "`map`"
    )


def test_every_mistake_names_its_function(tmp_path, photos):
    fields = images(
        a=[{"python": "augment.py:f"}],
        b=[{"python": "missing:f"}],
        c=[step("absent")],
        d=[step("nothing")],
        e=[step("decode")],
        f=[*SMALL, step("add", wrong=1)],
        g=[step("unseeded")],
        h=[step("counts")],
        i=[step("differs_by_process")],
    )
    assert_mentions(
        refusal(tmp_path, photos, fields),
        '"module:function"',
        "missing:f is not found",
        "user_functions.py has no absent",
        "user_functions:nothing returned None",
        "user_functions:decode returns uint8[?, ?, 3]",
        "user_functions:add raised TypeError",
        "user_functions:unseeded gave a different result",
        "user_functions:counts gave a different result when it ran again on the same sample",
        "user_functions:differs_by_process gave a different result when it ran again in another process",
    )


def test_map_returns_the_fields_and_no_others(tmp_path, photos):
    message = refusal(tmp_path, photos, images(image=SMALL), map="user_functions:rename")
    assert_mentions(message, "user_functions:rename returned 'picture', but the fields are image")


def test_only_bad_sample_is_masked(photos):
    ways = ["bad", "raise", "size", "type"]
    settings = {"feature": "label", "on_error": "mask", "max_bad": 1}
    pipelines = {how: pipeline(photos, [step("misbehave", how=how)], **settings) for how in ways}
    pipelines["map"] = pipeline(photos, map="user_functions:grow_at_nine", **settings)
    facts = {
        "raise": [
            "misbehave raised ZeroDivisionError",
            "in divide: return 1 // by",
            "in misbehave: divide(0)",
        ],
        "size": ["user_functions:misbehave returned int64[3]", "int64[2]"],
        "type": ["user_functions:misbehave returned int32[2]", "int64[2]"],
        "map": ["user_functions:grow_at_nine returned int32[3]", '"image"', "int32[2]"],
    }
    with with_python(pipelines) as daemon:
        with pytest.warns(infeedd.StreamWarning, match="09/a.png.*too blurry"):
            assert np.flatnonzero(~joined(read_all(daemon, "bad"), "_valid")[:12]).tolist() == [9]
        for name, expected in facts.items():
            with pytest.raises(infeedd.InvalidArgumentError) as caught:
                read_all(daemon, name)
            assert_mentions(caught.value, "09/a.png", *expected)


def test_explain_and_preview_show_what_is_served(tmp_path, photos):
    chain = [step("decode"), step("invert"), step("mirror", probability=0), {"resize": 32}]
    fields = images(image=chain, mask=SMALL) | {"label": {}}
    recipe = pipeline(photos, fields=fields, map="user_functions:flip_both")
    config = write_config(tmp_path, {"p": recipe}, python=PYTHON)
    with running(config) as daemon:
        served = read_all(daemon, "p")[0]["image"]

    answer = run("explain", "-c", config, "p", "--id", 5, "--json").stdout
    steps = next(field for field in json.loads(answer)["fields"] if field["name"] == "image")["steps"]
    names = [f"python user_functions:{name}" for name in ("decode", "invert", "mirror")]
    assert [each["name"] for each in steps] == [*names, "resize", "map user_functions:flip_both"]
    assert steps[1]["crc32"] == zlib.crc32(255 - np.asarray(PICTURES[5]))
    assert steps[2]["skipped"]
    assert steps[-1]["crc32"] == zlib.crc32(served[5])

    assert run("preview", "-c", config, "p", "-o", tmp_path / "sheet.png").returncode == 0
    sheet = np.asarray(Image.open(tmp_path / "sheet.png").convert("RGB"))
    colours = set(map(tuple, sheet.reshape(-1, 3)))
    assert set(map(tuple, served.reshape(-1, 3))) <= colours


def test_check_lists_a_step_and_the_map(tmp_path):
    module, config = (
        block_with("docs/functions.md", text).text for text in ("# augment.py", "augment:add_noise")
    )
    write_photos(tmp_path / "photos")
    write_files(tmp_path, {"augment.py": module.encode(), "train.yaml": config.encode()})
    settings = [f"--set=python.executable={sys.executable}", "--set=pipelines.train.map=augment:flip_both"]
    result = run("check", "-c", tmp_path / "train.yaml", "--data", *settings)
    assert result.returncode == 0, result.stderr
    assert_mentions(result.stdout, "python augment:add_noise", "(map)", "float32[128, 224, 224, 3]")
