# ViViT-B on Kinetics-400, as Scenic trains it, from the tf.SequenceExamples that DMVR's converter writes.
#
# Known differences from the original:
# - Its scale jitter (0.9 to 1.33, drawn for each side) and its colour changes are left out. random_scale and
#   color_jitter are close, and work on clips too.
# - Resized pixels are rounded, where the original truncates them.
# - Evaluation takes one central clip, as its validation does. Its final test takes 4 clips of 3 crops each.
# - The pixels are sent as bfloat16.

x-to-device: &to-device
  - normalize: {mean: 127.5, std: 127.5}
  - cast: bfloat16

x-label: &label
  from: clip/label/index
  transforms: [{one_hot: 400}]

pipelines:
  train:
    source: {format: tfrecord, path: /data/kinetics400/train.tfrecord-*}
    batch_size: 64
    shuffle: true
    epochs: 30
    remainder: drop
    fields:
      video:
        from: image/encoded
        transforms:
          - sample_frames: {count: 32, stride: 2}
          - decode_image
          - resize: {shorter: 256, antialias: false}
          - random_crop: 224
          - random_flip
          - *to-device
      label: *label

  eval:
    source: {format: tfrecord, path: /data/kinetics400/validation.tfrecord-*}
    batch_size: 64
    fields:
      video:
        from: image/encoded
        transforms:
          - sample_frames: {count: 32, stride: 2, start: center}
          - decode_image
          - resize: {shorter: 256, antialias: false}
          - center_crop: {size: 224, rounding: down}
          - *to-device
      label: *label
