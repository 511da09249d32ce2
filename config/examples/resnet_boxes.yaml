# Model Garden's ResNet-50, whose crops keep a part of the object in view. It needs TFRecords that hold
# ImageNet's boxes; imagenet.yaml does without. If an image has no box, all of it counts as one.
#
# Known differences from the original:
# - The shuffle covers the whole dataset, not a buffer.
# - Resizing aligns pixel centres, where TensorFlow 1 aligns the top left corners, and is rounded to uint8.
# - JPEGs decode as with TensorFlow's dct_method="INTEGER_ACCURATE".

x-to-device: &to-device
  - normalize: {mean: [123.68, 116.78, 103.94], std: 1}
  - cast: bfloat16

x-label: &label
  from: image/class/label
  transforms: [{add: -1}, {cast: int32}] # these files count classes from 1

pipelines:
  train:
    source: {format: tfrecord, path: /data/imagenet/train-*}
    batch_size: 1024
    shuffle: true
    epochs: forever
    fields:
      image:
        from: image/encoded
        transforms:
          - decode_image
          - random_resized_crop:
              size: 224
              sampler: tensorflow
              boxes: boxes
              min_covered: 0.1
              area: [0.05, 1]
              aspect: [0.75, 1.33]
              antialias: false
          - random_flip
          - *to-device
      boxes:
        from: [image/object/bbox/ymin, image/object/bbox/xmin, image/object/bbox/ymax, image/object/bbox/xmax]
        follows: image
        output: false
        transforms: [{decode_boxes: {format: yxyx, unit: fraction}}]
      label: *label

  eval:
    source: {format: tfrecord, path: /data/imagenet/validation-*}
    batch_size: 1024
    fields:
      image:
        from: image/encoded
        transforms:
          - decode_image
          - resize: {shorter: 256, antialias: false}
          - center_crop: {size: 224, rounding: down}
          - *to-device
      label: *label
