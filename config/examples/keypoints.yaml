# torchvision's Keypoint R-CNN on COCO's people. Put this file in the COCO folder, or pass that as --base-dir.

x-to-device: &to-device
  - pad_to: {size: 1344, value: [124, 116, 104]} # 1333 rounded up to a multiple of 32, with the mean colour
  - normalize: imagenet
  - cast: bfloat16

pipelines:
  train:
    source: {format: coco, path: annotations/person_keypoints_train2017.json, images: train2017}
    batch_size: 16
    shuffle: true
    epochs: forever
    fields:
      image:
        transforms:
          - decode_image
          - random_flip
          - resize: {shorter: [640, 672, 704, 736, 768, 800], max_longer: 1333, antialias: false}
          - *to-device
      boxes:
        from: bbox
        follows: image
        transforms:
          - decode_boxes: {format: xywh, unit: pixels}
          - keep_boxes: {drop_if: iscrowd}
          - pad_to: {size: 20, value: -1, truncate: true}
      keypoints:
        follows: boxes
        transforms:
          - decode_points:
              unit: pixels
              count: 17
              # Eyes, ears, shoulders, elbows, wrists, hips, knees and ankles. 0 is the nose.
              flip_pairs: [[1, 2], [3, 4], [5, 6], [7, 8], [9, 10], [11, 12], [13, 14], [15, 16]]
          - pad_to: {size: 20, truncate: true}
      image_info: {from_field: image, transforms: [image_info]}

  eval:
    source: {format: coco, path: annotations/person_keypoints_val2017.json, images: val2017}
    batch_size: 8
    fields:
      image:
        transforms:
          - decode_image
          - resize: {shorter: 800, max_longer: 1333, antialias: false}
          - *to-device
      image_id: {}
      image_info: {from_field: image, transforms: [image_info]}
