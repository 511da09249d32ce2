# ResNet-50 of tensorflow/tpu on ImageNet, from the TFRecords that the classic converter writes.
#
#   infeedd serve -c imagenet.yaml
#
# Like the original, it ignores ImageNet's boxes; resnet_boxes.yaml uses them. Known differences:
# - Where ten tries find no crop, the whole image is resized. The original then takes the central square.
# - Resizing is TensorFlow 2's bicubic, rounded to uint8. TensorFlow 1's is sharper, and aligns the top left corners.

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
          - random_resized_crop: {size: [224, 224], sampler: tensorflow, tries: 10, method: bicubic, antialias: false}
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
          - center_resized_crop: {size: [224, 224], method: bicubic, antialias: false}
          - *to-device
      label: *label
