# DeiT on ImageNet, from class folders. docs/recipes.md lists the differences from the original.

x-to-device: &to-device
  - normalize: imagenet
  - cast: bfloat16

pipelines:
  train:
    source: {format: image_folder, path: /data/imagenet/train}
    batch_size: 1024
    shuffle: true
    repeats: 3
    epochs: 100 # each shows every sample three times, so this is the original's 300
    remainder: drop
    mix: {image: image, label: label, classes: 1000, mixup: 0.8, cutmix: 1.0, switch: 0.5, smoothing: 0.1}
    fields:
      image:
        transforms:
          - decode_image
          - random_resized_crop: {size: 224, method: bicubic}
          - random_flip
          - rand_augment: rand-m9-mstd0.5-inc1
          - random_erase: {probability: 0.25}
          - *to-device
      label: {}

  eval:
    source: {format: image_folder, path: /data/imagenet/val}
    batch_size: 1024
    fields:
      image:
        transforms:
          - decode_image
          - resize: {shorter: 256, method: bicubic}
          - center_crop: 224
          - *to-device
      label: {transforms: [{cast: int32}]}
