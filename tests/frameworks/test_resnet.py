"""A pretrained model cannot tell the daemon from the recipe that it was published with."""

import csv

import timm
import torch
import torchvision

import support
from infeedd.torch import Dataset, SpaceToDepthConv


def predictions(model, batches):
    with torch.inference_mode():
        return torch.cat([model(images).argmax(1) for images in batches])


def test_resnet50_gives_the_same_top_1(real_data, capsys):
    model = timm.create_model("resnet50.a1_in1k", pretrained=True).eval()
    recipe = timm.data.resolve_model_data_config(model)
    photos = torchvision.datasets.ImageFolder(real_data / "imagenet256", timm.data.create_transform(**recipe))
    own = predictions(model, (images for images, _ in torch.utils.data.DataLoader(photos, batch_size=16)))

    size = recipe["input_size"][-1]
    transforms = [
        "decode_image",
        {"resize": {"shorter": int(size / recipe["crop_pct"]), "method": recipe["interpolation"]}},
        {"center_crop": size},
        {"normalize": {"mean": list(recipe["mean"]), "std": list(recipe["std"]), "scale": 255}},
        {"space_to_depth": 2},
        {"transpose": "HWCN"},
    ]
    source = support.folder(real_data / "imagenet256")
    model.conv1 = SpaceToDepthConv(model.conv1, block_size=2)
    with support.serving({"eval": support.pipeline(source, transforms, batch_size=16)}) as daemon:
        dataset = Dataset("eval", daemon.address)
        fed = predictions(model, (batch["image"][batch["_valid"]] for batch in map(dataset.restore, dataset)))

    with open(real_data / "imagenet256_classes.csv") as table:
        classes = {row["folder"]: int(row["imagenet_class"]) for row in csv.DictReader(table)}
    truth = torch.tensor([classes[photos.classes[label]] for label in photos.targets])
    same, own_right, fed_right = (int((a == b).sum()) for a, b in [(own, fed), (own, truth), (fed, truth)])
    with capsys.disabled():
        print(
            f"\nOf {len(truth)} photos: same top-1 {same}; right with timm {own_right}, infeedd {fed_right}"
        )
    assert same >= 0.99 * len(truth)
    # Two pipelines could also agree on nonsense.
    assert fed_right >= 0.7 * len(truth)
