# torchvision's SSD300 on COCO. Put this file in the COCO folder, or pass that as --base-dir.

x-to-device: &to-device
  - resize: {size: 300, antialias: false}
  - normalize: {mean: [123, 117, 104], std: [1, 1, 1]}
  - cast: bfloat16

x-pad-objects: &pad-objects
  pad_to: {size: 100, value: -1, truncate: true}

pipelines:
  train:
    source: {format: coco, path: annotations/instances_train2017.json, images: train2017}
    batch_size: 32
    shuffle: true
    epochs: forever
    fields:
      image:
        transforms:
          - decode_image
          - color_jitter: {brightness: 0.125, probability: 0.5}
          - color_jitter: {contrast: 0.5, probability: 0.5}
          - color_jitter: {saturation: 0.5, probability: 0.5}
          - color_jitter: {hue: 0.05, probability: 0.5}
          - random_zoom_out: {range: [1, 4], value: [123, 117, 104]}
          - random_iou_crop: {boxes: boxes}
          - random_flip
          - *to-device
      boxes:
        from: bbox
        follows: image
        transforms:
          - decode_boxes: {format: xywh, unit: pixels}
          - keep_boxes: {drop_if: iscrowd}
          - *pad-objects
      classes: {from: category_id, follows: boxes, transforms: [*pad-objects, {cast: int32}]}

  eval:
    source: {format: coco, path: annotations/instances_val2017.json, images: val2017}
    batch_size: 32
    fields:
      image:
        transforms: [decode_image, *to-device]
      image_id: {}
      image_info: {from_field: image, transforms: [image_info]}
