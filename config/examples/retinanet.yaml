# Model Garden's RetinaNet on COCO, from the TFRecords that its create_coco_tf_record.py writes.
# Put this file beside them, or pass their folder as --base-dir. Anchors are left to the job.

x-to-device: &to-device
  - pad_to: {size: 640, value: [124, 116, 104]} # the mean colour
  - normalize: imagenet
  - cast: bfloat16

x-pad-objects: &pad-objects
  pad_to: {size: 100, value: -1, truncate: true}

pipelines:
  train:
    source: {format: tfrecord, path: train*.tfrecord}
    batch_size: 256
    shuffle: true
    epochs: forever
    fields:
      image:
        from: image/encoded
        transforms:
          - decode_image
          - random_flip
          - scale_jitter: {size: 640, range: [0.8, 1.2]}
          - *to-device
      boxes:
        from: [image/object/bbox/ymin, image/object/bbox/xmin, image/object/bbox/ymax, image/object/bbox/xmax]
        follows: image
        transforms:
          - decode_boxes: {format: yxyx, unit: fraction}
          - keep_boxes: {drop_if: image/object/is_crowd}
          - encode_boxes: {format: yxyx, unit: pixels}
          - *pad-objects
      classes: {from: image/object/class/label, follows: boxes, transforms: [*pad-objects, {cast: int32}]}
      image_info: {from_field: image, transforms: [image_info]}

  eval:
    source: {format: tfrecord, path: val*.tfrecord}
    batch_size: 8
    fields:
      image:
        from: image/encoded
        transforms:
          - decode_image
          - resize: {longer: 640, rounding: nearest, antialias: false}
          - *to-device
      image_id: {from: image/source_id, transforms: [parse_int]}
      image_info: {from_field: image, transforms: [image_info]}
