# ResNet-50 on ImageNet, from the TFRecords that the classic converter writes.
#
#   infeedd serve -c imagenet.yaml

# Keys that start with x- only hold anchors.
x-to-device: &to-device
  - normalize: {mean: [123.675, 116.28, 103.53], std: [58.395, 57.12, 57.375]}
  - cast: bfloat16
  - space_to_depth: {block_size: 2}
  - transpose: HWCN

x-label: &label
  from: image/class/label
  transforms: [{add: -1}, {cast: int32}] # these files count classes from 1

pipelines:
  train:
    source: {format: tfrecord, path: /data/imagenet/train-*}
    batch_size: 1024 # over all hosts
    shuffle: true
    seed: 0
    epochs: forever
    fields:
      image:
        from: image/encoded
        transforms:
          - decode_image
          - random_resized_crop: {size: [224, 224]}
          - random_flip
          - *to-device
      label: *label

  eval:
    source: {format: tfrecord, path: /data/imagenet/validation-*}
    batch_size: 1024
    remainder: pad # _valid is false in the rows that fill the last batch
    fields:
      image:
        from: image/encoded
        transforms:
          - decode_image
          - center_resized_crop: {size: [224, 224], method: bicubic}
          - *to-device
      label: *label
