# DeepLab's recipe on PASCAL VOC 2012. Put this file in the VOC2012 folder, or pass that as --base-dir.

x-files: &files
  format: files
  patterns: {image: JPEGImages/*.jpg, mask: SegmentationClass/*.png}

x-to-device: &to-device
  - normalize: imagenet
  - cast: bfloat16

pipelines:
  train:
    source: {<<: *files, keys: ImageSets/Segmentation/train.txt}
    batch_size: 16
    shuffle: true
    epochs: forever
    fields:
      image:
        transforms:
          - decode_image
          - random_scale: {range: [0.5, 2], step: 0.25}
          - pad_to: {size: 513, value: 127}
          - random_crop: 513
          - random_flip
          - *to-device
      mask:
        follows: image
        transforms: [decode_mask]
        fill: 255

  eval:
    source: {<<: *files, keys: ImageSets/Segmentation/val.txt}
    batch_size: 16
    fields:
      image:
        transforms: [decode_image, {pad_to: {size: 513, value: 127}}, *to-device]
      mask:
        follows: image
        transforms: [decode_mask]
        fill: 255
      size: # [height, width] before the padding
        from: image
        transforms: [decode_image, size_of]
