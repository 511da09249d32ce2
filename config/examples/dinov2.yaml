# DINOv2's ten views of each image, from class folders. Known differences from the original:
#
# - The two large views are fields of their own, and the eight small ones are [rows, 8, 96, 96, 3]. The original
#   joins the views along the batch axis, with the channels first.
# - The job draws iBOT's patch masks.
# - Pixels come as bfloat16, not float16, and the blur may differ by one level.
#
# The original's code states blur probabilities of 1, 0.1 and 0.5, but applies the blur with one minus each. The
# published weights were thus trained with 0, 0.9 and 0.5, which this file uses.

x-large-crop: &large-crop
  - decode_image
  - random_resized_crop: {size: 224, area: [0.32, 1], method: bicubic}

x-flip-and-colour: &flip-and-colour
  - random_flip
  - color_jitter: {brightness: 0.4, contrast: 0.4, saturation: 0.2, hue: 0.1, probability: 0.8}
  - grayscale: {probability: 0.2}

x-to-device: &to-device
  - normalize: imagenet
  - cast: bfloat16

pipelines:
  train:
    source: {format: image_folder, path: /data/imagenet/train}
    batch_size: 1024
    shuffle: true
    epochs: forever
    fields:
      global_1:
        from: image
        independent: true # otherwise both large views would draw the same crop
        transforms: [*large-crop, *flip-and-colour, *to-device]
      global_2:
        from: image
        independent: true
        transforms:
          - *large-crop
          - *flip-and-colour
          - gaussian_blur: {kernel: 9, sigma: [0.1, 2], probability: 0.9}
          - solarize: {threshold: 128, probability: 0.2}
          - *to-device
      local:
        from: image
        views: 8
        transforms:
          - decode_image
          - random_resized_crop: {size: 96, area: [0.05, 0.32], method: bicubic}
          - *flip-and-colour
          - gaussian_blur: {kernel: 9, sigma: [0.1, 2], probability: 0.5}
          - *to-device
