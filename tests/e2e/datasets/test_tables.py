"""`format: table`, against Python's csv, pandas and pyarrow."""

import csv
import io
import json
import random
import shutil

import numpy as np
import pandas as pd
import pyarrow.json
import pytest

import infeedd
from infeedd import ops, sources
from support import (
    ROOT,
    assert_mentions,
    connect,
    digest,
    encoded,
    joined,
    picture,
    read_all,
    run,
    run_check,
    served_batches,
    serving,
    texts,
    valid_rows,
    write_files,
)

TEXT = {"transforms": [{"pad_to": 40}]}
ROWS = [
    ["id", "label", "score", "caption"],
    ["007", "dog", "0.5", "a dog, running"],
    ["010", "cat", "-2.25", 'a "café"; two\nlines'],
    ["123", "dog", "3", "plain"],
]
FIELDS = {
    "image": {"transforms": ["decode_image"]},
    "id": TEXT,
    "label": {"transforms": ["class_index"]},
    "score": {},
    "caption": TEXT,
}


def as_csv(rows, **options):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n", **options}).writerows(rows)
    return out.getvalue()


def table(path, fields, settings=None, **keys):
    source = {"format": "table", "path": str(path), **keys}
    return {"source": source, "batch_size": 4, "fields": fields, **(settings or {})}


def pixels(name):
    return np.asarray(picture(int(name), 6, 5))


@pytest.fixture
def kaggle(tmp_path):
    images = {f"train/{row[0]}.png": encoded(picture(int(row[0]), 6, 5), "PNG") for row in ROWS[1:]}
    return write_files(tmp_path, {**images, "train.csv": as_csv(ROWS).encode()})


def labelled(folder, name="train.csv", settings=None):
    return table(folder / name, FIELDS, settings, files={"image": "train/{id}.png"})


def test_a_table_as_people_save_it_gives_the_clean_result(kaggle):
    clean, header = as_csv(ROWS), ROWS[0]
    commas = [[*row[:2], row[2].replace(".", ","), row[3]] for row in ROWS]
    saved = {
        "clean": clean,
        "semicolons": as_csv(ROWS, delimiter=";"),
        "decimal commas": "sep=;\n" + as_csv(commas, delimiter=";"),
        "tabs": as_csv(ROWS, delimiter="\t"),
        "excel": "\ufeff" + as_csv(ROWS, lineterminator="\r\n"),
        "mac": as_csv(ROWS, lineterminator="\r", quoting=csv.QUOTE_ALL),
        "no last line end": clean[:-1],
        "empty rows": as_csv([[], header, [""] * 4, ROWS[1], [], *ROWS[2:], [""] * 4]),
        "title": "Pets, as of 2024\n\n" + clean,
        "padded title": as_csv([["Pets", "", "", ""], *ROWS]),
        "capitals": as_csv([[name.upper() for name in header], *ROWS[1:]]),
        "spaces": clean.replace(",dog,", " , dog , ").replace(",label,", ", label, "),
        "joined": as_csv([*ROWS[:2], header, *ROWS[2:]]),
        "pandas' index": pd.DataFrame(ROWS[1:], columns=header).to_csv(),
        "json": "".join(
            json.dumps({**dict(zip(header, row, strict=True)), "score": float(row[2])}) + "\r\n\n"
            for row in ROWS[1:]
        ),
    }
    write_files(kaggle, {f"{i}.txt": text.encode() for i, text in enumerate(saved.values())})
    with serving({f"p{i}": labelled(kaggle, f"{i}.txt") for i in range(len(saved))}) as daemon:
        results = {name: read_all(daemon, f"p{i}") for i, name in enumerate(saved)}
        with connect(daemon, "p0") as batches:
            assert batches.classes == ["cat", "dog"]
    batches = results["clean"]
    assert texts(valid_rows(batches, "id")) == ["007", "010", "123"]
    assert texts(valid_rows(batches, "caption")) == [row[3] for row in ROWS[1:]]
    assert valid_rows(batches, "label").tolist() == [1, 0, 1]
    assert valid_rows(batches, "score").tolist() == [0.5, -2.25, 3]
    np.testing.assert_array_equal(valid_rows(batches), [pixels(row[0]) for row in ROWS[1:]])
    assert [name for name, result in results.items() if digest(result) != digest(batches)] == []


def test_random_cells_equal_pythons_csv(tmp_path):
    rng, pipelines, expected = random.Random(0), {}, {}
    for i in range(24):
        cells = ["<" + "".join(rng.choices('ab1 ,;|"é\t\n', k=rng.randrange(9))) + ">" for _ in range(60)]
        rows = [["a", "b", "c"], *(cells[at : at + 3] for at in range(0, 60, 3))]
        path = tmp_path / f"{i}.csv"
        path.write_text(as_csv(rows, delimiter=",;\t|"[i % 4], lineterminator=["\n", "\r\n"][i // 4 % 2]))
        with path.open(newline="") as file:
            expected[f"p{i}"] = list(csv.DictReader(file, delimiter=",;\t|"[i % 4]))
        pipelines[f"p{i}"] = table(path, dict.fromkeys("abc", TEXT))
    with serving(pipelines) as daemon:
        for name, rows in expected.items():
            batches = read_all(daemon, name)
            for column in "abc":
                assert texts(valid_rows(batches, column)) == [row[column] for row in rows]


def test_columns_have_the_types_that_pandas_finds(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"n": rng.integers(-(2**63), 2**63, 50), "x": rng.normal(size=50) ** 15, "flag": rng.random(50) < 0.5}
    )
    frame.to_csv(tmp_path / "t.csv", index=False)
    fields = {"n": {}, "x": {}, "flag": {}, "parsed": {"from": "n", "transforms": ["parse_int"]}}
    fields["written"] = {"from": "n", **TEXT}
    batches = served_batches(table(tmp_path / "t.csv", fields, {"cache": {"decoded": "1MiB"}}))
    read = pd.read_csv(tmp_path / "t.csv").astype({"x": "float32"})
    for field, column in {"n": "n", "x": "x", "flag": "flag", "parsed": "n"}.items():
        np.testing.assert_array_equal(valid_rows(batches, field), read[column].to_numpy(), strict=True)
    assert texts(valid_rows(batches, "written")) == list(map(str, frame.n))


@pytest.mark.parametrize("name", ["metadata.csv", "metadata.jsonl"])
def test_a_hugging_face_folder_needs_only_its_path(kaggle, name):
    frame = pd.DataFrame({"file_name": ["123.png", "007.png"], "text": ["one, two", "é"]})
    frame["mask_file_name"] = frame.file_name[::-1].to_numpy()
    path = kaggle / "train" / name
    path.write_text(
        frame.to_csv(index=False) if "csv" in name else frame.to_json(orient="records", lines=True)
    )
    fields = {"image": [ops.decode_image()], "mask": [ops.decode_image()], "text": [ops.pad_to(40)]}
    with infeedd.load(infeedd.Pipeline(source=sources.table(path.parent), batch_size=2, fields=fields)) as it:
        batches = list(it)
    np.testing.assert_array_equal(valid_rows(batches), [pixels("123"), pixels("007")])
    np.testing.assert_array_equal(valid_rows(batches, "mask"), [pixels("007"), pixels("123")])
    assert texts(valid_rows(batches, "text")) == list(frame.text)


def test_nested_json_equals_pyarrow(tmp_path):
    rng, lines = random.Random(1), []
    for i in range(20):
        boxes = [[rng.randrange(99) / 4 for _ in range(4)] for _ in range(i % 4)]
        objects = {"bbox": boxes, "category": [rng.randrange(9) for _ in boxes]}
        parts = [{"box": box, "name": rng.choice("xyz")} for box in boxes]
        lines.append(json.dumps({"objects": objects, "parts": parts, "meta": {"size": {"w": i}}}))
    (tmp_path / "t.jsonl").write_text("\n".join(lines))
    pad = {"pad_to": {"size": 3, "value": -1}}
    fields = {name: {"transforms": [pad]} for name in ("objects.bbox", "objects.category", "parts.box")}
    fields |= {"parts.name": {"transforms": [{"class_index": list("xyz")}, pad]}, "meta.size.w": {}}
    got = {
        name: valid_rows(served_batches(table(tmp_path / "t.jsonl", fields)), name).tolist()
        for name in fields
    }
    for i, row in enumerate(pyarrow.json.read_json(tmp_path / "t.jsonl").to_pylist()):
        lacking = 3 - len(row["parts"])
        assert got["objects.bbox"][i] == row["objects"]["bbox"] + [[-1] * 4] * lacking == got["parts.box"][i]
        assert got["objects.category"][i] == row["objects"]["category"] + [-1] * lacking
        assert got["parts.name"][i] == ["xyz".index(part["name"]) for part in row["parts"]] + [-1] * lacking
        assert got["meta.size.w"][i] == row["meta"]["size"]["w"]


def test_a_list_of_paths_and_labels(kaggle):
    shutil.copy(kaggle / "train/123.png", kaggle / "train/two words, 3.png")
    lists = {
        "spaces": f"train\\007.png 4\r\n\ntrain/two words, 3.png   0\n{kaggle}/train/010.png 11",
        "commas": 'train/007.png,4\n"train/two words, 3.png",0\ntrain/010.png,11\n',
        "header": "File Label\ntrain/007.png 4\ntrain/123.png 0\ntrain/010.png 11\n",
    }
    write_files(kaggle, {name: text.encode() for name, text in lists.items()})
    fields = {"image": FIELDS["image"], "label": {}}
    keys = {"columns": ["file", "label"], "files": {"image": "{file}"}}
    with serving({name: table(kaggle / name, fields, **keys) for name in lists}) as daemon:
        for name in lists:
            batches = read_all(daemon, name)
            np.testing.assert_array_equal(valid_rows(batches), [pixels(n) for n in ("007", "123", "010")])
            assert valid_rows(batches, "label").tolist() == [4, 0, 11]


def test_quotes_can_be_plain_text(tmp_path):
    write_files(tmp_path, {"a.tsv": b'a\tb\n"Hi" he said\t1\n"\t2\n', "b.csv": b'a,b\na 5" nail,1\n'})
    pipelines = {
        "a": table(tmp_path / "a.tsv", {"a": TEXT}, quotes=False),
        "b": table(tmp_path / "b.csv", {"a": TEXT}),
    }
    with serving(pipelines) as daemon:
        assert texts(valid_rows(read_all(daemon, "a"), "a")) == ['"Hi" he said', '"']
        assert texts(valid_rows(read_all(daemon, "b"), "a")) == ['a 5" nail']


@pytest.mark.parametrize(
    ("content", "keys", "facts"),
    [
        (b"a,b\n1,2\n3\n4,5\n", {}, ["line 3", "1 cell"]),
        (b"a,b\n1,2\n3,4,5\n6,7\n", {}, ["line 3", "3 cells", "quotes"]),
        (b'a,b\n1,2\n"3,4\n5,6\n', {}, ["line 3", "not closed"]),
        (b'a,b\n1,2\n"x" y,4\n"z",6\n', {}, ["line 3", "quotes: false"]),
        ("a,b\n1,2\n3,é\n".encode("cp1252"), {}, ["line 3", "UTF-8"]),
        ("a,b\n1,2\n".encode("utf-16"), {}, ["UTF-8"]),
        (b"\n \n", {}, ["empty"]),
        (b"a,b\n", {}, ["no samples"]),
        (b"b,b\n1,2\n", {}, ["several columns"]),
        (b"a,b\nx,1\n", {"files": {"f": "{name}.jpg"}}, ['no column "name"', "a, b"]),
        (b"a,b\nx,1\n", {"files": {"b": "{a}.jpg"}}, ["line 2", "x.jpg", "`files`"]),
        (b"a,b\nx,1\n", {"files": {"f": "*.jpg"}}, ["braces"]),
        (b"a;b\nx;1,500\n", {}, ["line 2", "1,500", "decimal point"]),
        (b'[{"b": 1}]', {}, ["each line"]),
        (b'{"b": 1}\n{"b": 2\n', {}, ["line 2", "cut off"]),
        (b'# note\n{"a": 1,"b": 2}\n', {}, ["line 2 is JSON"]),
        (b'{"b": 1, "b": 2}\n', {}, ["line 1", "twice"]),
        (b'{"b": 1}\n', {"columns": ["b"]}, ["no effect"]),
    ],
)
def test_a_faulty_table_is_refused_with_the_cause(tmp_path, content, keys, facts):
    (tmp_path / "t").write_bytes(content)
    result = run_check(tmp_path, {"p": table(tmp_path / "t", {"b": {}}, **keys)})
    assert result.returncode == 2
    assert_mentions(result.stderr, *facts)


def test_bad_values_are_named_with_their_lines(tmp_path):
    good = {"n": 1, "o": [{"k": [1, 2]}, {"k": [3, 4]}]}
    changes = [
        ({"n": "many"}, "many"),
        ({"n": None}, 'no feature "n"'),
        ({"n": float("nan")}, 'no feature "n"'),
        ({"o": [{"x": 1}, {"k": [3, 4]}]}, "null, empty or missing"),
        ({"o": [{"k": [3, 4]}, {"k": None}]}, "null, empty or missing"),
        ({"o": [{"k": [3, None]}]}, "null, empty or missing"),
        ({"o": [{"k": [1, 2]}, {"k": [3]}, {"k": [4, 5, 6]}]}, "differ in length"),
        ({"o": [{"k": [[1, 2]]}]}, "two levels"),
    ]
    rows = [good, *({**good, **change} for change, _ in changes), good]
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    fields = {"n": {}, "o.k": {"transforms": [{"pad_to": 3}]}}
    result = run_check(tmp_path, {"p": table(tmp_path / "t.jsonl", fields)}, "--data")
    bad = [line for line in result.stdout.splitlines() if "bad sample:" in line]
    for number, (line, (_, fact)) in enumerate(zip(bad, changes, strict=True), 2):
        assert_mentions(line, f"t.jsonl, line {number}:", fact)


def test_a_row_whose_file_is_missing_is_named_with_its_line(kaggle):
    (kaggle / "train/123.png").unlink()
    result = run_check(kaggle, {"p": labelled(kaggle)})
    assert result.returncode == 0
    assert_mentions(result.stderr, "1 row", "line 5", "train/123.png")
    masking = labelled(kaggle, settings={"on_error": "mask", "max_bad": 0.5})
    with serving({"fails": labelled(kaggle), "masks": masking}) as daemon:
        with pytest.raises(infeedd.Error, match=r"train\.csv, line 5: .*train/123\.png"):
            read_all(daemon, "fails")
        with pytest.warns(Warning, match="bad"):
            assert joined(read_all(daemon, "masks"), "_valid").tolist() == [True, True, False, False]


def test_files_past_those_listed_at_the_start_are_found_when_read(kaggle):
    (kaggle / "long.csv").write_text("id\n" + "007\n" * 125_000 + "010\n999\n")
    files = {"image": "train/{id}.png", **{f"other{i}": "/{id}" for i in range(15)}}
    settings = {"on_error": "mask", "max_bad": 0.5}
    own = table(kaggle / "long.csv", {"image": FIELDS["image"]}, settings, files=files, range="-3:")
    with serving({"p": own}) as daemon, pytest.warns(Warning, match="bad"):
        np.testing.assert_array_equal(valid_rows(read_all(daemon, "p")), [pixels("007"), pixels("010")])


def test_where_chooses_the_rows_that_pandas_does(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"n": range(90), "fold": rng.integers(0, 4, 90), "Split": rng.choice(["a", "b"], 90)}
    )
    frame["label"] = np.where(frame.Split == "a", "ant", "bee")
    frame.to_csv(tmp_path / "rows.csv", index=False)
    frame.to_json(tmp_path / "rows.jsonl", orient="records", lines=True)
    cases = {
        "one": ({"where": {"split": "b"}}, frame[frame.Split == "b"]),
        "both": (
            {"where": {"fold": [0, 3], "Split": "a"}},
            frame[frame.fold.isin([0, 3]) & (frame.Split == "a")],
        ),
        "part": ({"where": {"fold": 1}, "range": "-7:"}, frame[frame.fold == 1][-7:]),
    }
    fields = {"n": {}, "label": FIELDS["label"]}
    for file in "rows.csv", "rows.jsonl":
        with serving(
            {name: table(tmp_path / file, fields, **keys) for name, (keys, _) in cases.items()}
        ) as daemon:
            for name, (_, rows) in cases.items():
                batches = read_all(daemon, name)
                assert valid_rows(batches, "n").tolist() == rows.n.tolist()
                # The classes are those of the whole table.
                assert valid_rows(batches, "label").tolist() == (rows.label == "bee").astype(int).tolist()


def test_a_state_does_not_fit_other_rows_of_the_table(kaggle):
    one, other = (table(kaggle / "train.csv", {"score": {}}, where={"id": name}) for name in ("007", "010"))
    with serving({"one": one, "other": other}) as daemon, connect(daemon, "one") as batches:
        state = batches.get_state()
        with pytest.raises(infeedd.StateError):
            read_all(daemon, "other", state=state)


def test_only_the_chosen_rows_need_their_files(kaggle):
    (kaggle / "train/010.png").unlink()
    dogs, cats = (
        run_check(
            kaggle,
            {
                "p": table(
                    kaggle / "train.csv", FIELDS, files={"image": "train/{id}.png"}, where={"label": label}
                )
            },
        )
        for label in ("dog", "cat")
    )
    assert (dogs.returncode, dogs.stderr) == (0, "")
    assert_mentions(cats.stderr, "no row", "line 3", "start at the table's folder")


@pytest.mark.parametrize(
    ("where", "fact"),
    [
        ({"label": ["dog", "Cat"]}, '"Cat" in the column "label", which holds "dog", "cat"'),
        ({"lable": "dog"}, 'did you mean "label"'),
        ({"label": "cat", "id": "007"}, "no row has all"),
        ({"label": []}, "{split: train}"),
        ("train", "{split: train}"),
    ],
)
def test_a_mistake_in_where_is_named(kaggle, where, fact):
    assert_mentions(
        run_check(kaggle, {"p": table(kaggle / "train.csv", {"score": {}}, where=where)}).stderr, fact
    )


@pytest.mark.parametrize("typed", ["Train", "train ", " TRAIN"])
def test_where_warns_of_a_value_that_was_typed_another_way(tmp_path, typed):
    (tmp_path / "rows.csv").write_text(f'n,split\n0,train\n1,trainval\n2,"{typed}"\n3,"{typed}"\n')
    one, both = (
        run_check(tmp_path, {"p": table(tmp_path / "rows.csv", {"n": {}}, where={"split": values})})
        for values in ("train", ["train", typed])
    )
    (warning,) = one.stderr.splitlines()
    assert_mentions(warning, f'leaves out "{typed}"', "line 4")
    assert (one.returncode, both.returncode, both.stderr) == (0, 0, "")


def test_a_field_without_its_feature_is_told_the_keys_that_help(kaggle):
    fields = {"image": FIELDS["image"], "other": {"from": "absent"}}
    default, named = run_check(kaggle, {"p": table(kaggle / "train.csv", fields)}).stderr.splitlines()
    assert_mentions(default, "`from`", "`files`")
    assert "`from`" not in named


def test_a_folder_without_metadata_is_no_table(kaggle):
    assert_mentions(run_check(kaggle, {"p": table(kaggle, FIELDS)}).stderr, "a folder; name the file in it")


def test_a_state_survives_a_copy_but_not_a_changed_cell(kaggle, tmp_path_factory):
    copy = shutil.copytree(kaggle, tmp_path_factory.mktemp("copy") / "data")
    (copy / "edited.csv").write_text(as_csv(ROWS).replace("123,dog", "123,cat"))
    settings = {"batch_size": 1, "shuffle": True}
    with serving({"p": labelled(kaggle, settings=settings)}) as daemon, connect(daemon, "p") as batches:
        next(batches)
        state, rest = batches.get_state(), digest(batches)
    with serving({"p": labelled(copy, settings=settings)}) as daemon:
        assert digest(read_all(daemon, "p", state=state)) == rest
    (copy / "edited.csv").replace(copy / "train.csv")
    with serving({"p": labelled(copy, settings=settings)}) as daemon:
        with pytest.raises(infeedd.Error, match="dataset"):
            read_all(daemon, "p", state=state)
        assert len(read_all(daemon, "p", state=infeedd.accept_changed_data(state))) == 2


def test_the_example_runs_and_shows_its_classes(tmp_path):
    rows = [
        ["id", "label"],
        *([f"{i:04}", "owl" if i == 9 else "ant" if i % 2 else "bee"] for i in range(10)),
    ]
    images = {f"train/{row[0]}.jpg": encoded(picture(0, 20, 20)) for row in rows[1:]}
    write_files(tmp_path, {**images, "train.csv": as_csv(rows).encode()})
    config = tmp_path / "kaggle.yaml"
    config.write_text((ROOT / "config/examples/kaggle.yaml").read_text().replace("size: 128", "size: 2"))
    result = run("check", "--data", "-c", config)
    assert (result.returncode, result.stderr) == (0, "")
    assert_mentions(result.stdout, "3 classes: ant, bee, owl", "label: from 0 to 1", "label: from 2 to 2")
    assert_mentions(run("explain", "-c", config, "eval", "--id", 0).stdout, "line 11", "0009", "owl")
    assert run("preview", "-c", config, "eval", "-o", tmp_path / "sheet.png").returncode == 0
