# A 3-D U-Net on CT scans, stored as D, H, W arrays in case_00000_x.npy with labels in case_00000_y.npy.

pipelines:
  train:
    source:
      format: files
      patterns: {image: /data/kits19/case_*_x.npy, mask: /data/kits19/case_*_y.npy}
    batch_size: 2
    shuffle: true
    epochs: forever
    fields:
      image:
        transforms:
          - decode_npy
          - pad_to: {size: 128, value: -79}
          - random_crop: {size: 128, foreground: mask, foreground_probability: 0.4}
          - random_flip: {axis: D, probability: 0.333}
          - random_flip: {axis: H, probability: 0.333}
          - random_flip: {axis: W, probability: 0.333}
          - clip: {min: -79, max: 304}
          - normalize: {mean: 101, std: 76.9}
          - cast: bfloat16
          - expand_dims: -1
          - space_to_depth: 2
      mask:
        follows: image
        transforms: [decode_npy, {cast: uint8}]
