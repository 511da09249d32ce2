# big_vision's ViT-S/16 baseline (vit_s16_i1k.py), from TFDS's imagenet2012.
#
# Known differences from the original:
# - The shuffle covers the whole dataset, not a buffer on each host.
# - JPEGs decode as with big_vision's `decode(precise=True)`, not with TensorFlow's faster default.
# - Resized pixels are rounded. big_vision truncates them, so its images are half a level darker.
# - Mixup joins pairs of rows in uint8, each pair with its own weight. big_vision draws one weight for a
#   batch, on the device. To keep that, drop `mix` and give the labels `one_hot: 1000`.

x-source: &source {format: tfds, path: /data/tensorflow_datasets/imagenet2012}

x-value-range: &value-range
  normalize: {mean: 127.5, std: 127.5}

x-eval-fields: &eval-fields
  image:
    transforms:
      - decode_image
      - resize: {shorter: 256, method: area, rounding: nearest}
      - center_crop: {size: 224, rounding: down}
      - *value-range
  labels: {from: label, transforms: [{one_hot: 1000}]}

pipelines:
  train:
    source: {<<: *source, split: "train[:99%]"}
    batch_size: 1024
    shuffle: true
    epochs: 90
    remainder: drop
    mix: {label: labels, classes: 1000, mixup: 0.2} # also makes the labels one-hot
    fields:
      image:
        transforms:
          - decode_image
          - random_resized_crop:
              {size: 224, sampler: tensorflow, area: [0.05, 1], aspect: [0.75, 1.33], min_covered: 0, antialias: false}
          - random_flip
          - rand_augment: {flavor: tensorflow, layers: 2, magnitude: 10} # with the original's bug in Contrast
          - *value-range
      labels: {from: label}

  minival:
    source: {<<: *source, split: "train[99%:]"}
    batch_size: 1024
    fields: *eval-fields

  eval:
    source: {<<: *source, split: validation}
    batch_size: 1024
    fields: *eval-fields
