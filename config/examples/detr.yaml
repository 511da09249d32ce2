# DETR on COCO, as Scenic trains it. Put this file in the COCO folder, or pass that as --base-dir.

x-resize: &resize
  resize: {shorter: [480, 512, 544, 576, 608, 640, 672, 704, 736, 768, 800], max_longer: 1333}

x-to-device: &to-device
  - pad_to: {size: 1333, value: [124, 116, 104]} # the mean colour
  - normalize: imagenet
  - cast: bfloat16

x-pad-objects: &pad-objects
  pad_to: {size: 100, truncate: true} # with 0, which is no class of COCO's

pipelines:
  train:
    source: {format: coco, path: annotations/instances_train2017.json, images: train2017}
    batch_size: 64
    shuffle: true
    epochs: forever
    fields:
      image:
        transforms:
          - decode_image
          - random_flip
          - one_of:
              - *resize
              - [{resize: {shorter: [400, 500, 600]}}, {random_crop: {size: 384, max_size: 600}}, *resize]
          - *to-device
      padding_mask: {from_field: image, transforms: [padding_mask]}
      boxes:
        from: bbox
        follows: image
        transforms:
          - decode_boxes: {format: xywh, unit: pixels}
          - keep_boxes: {drop_if: iscrowd}
          - encode_boxes: {format: cxcywh, unit: fraction, unpadded: true}
          - *pad-objects
      classes: {from: category_id, follows: boxes, transforms: [*pad-objects, {cast: int32}]}

  eval:
    source: {format: coco, path: annotations/instances_val2017.json, images: val2017}
    batch_size: 8
    fields:
      image:
        transforms:
          - decode_image
          - resize: {shorter: 800, max_longer: 1333}
          - *to-device
      padding_mask: {from_field: image, transforms: [padding_mask]}
      image_id: {}
      image_info: {from_field: image, transforms: [image_info]}
