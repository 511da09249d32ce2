# SimCLR's two views of each image, from class folders. Known differences from the original:
#
# - The views are [rows, 2, 224, 224, 3]. The original joins them along the channels.
# - The colour changes are torchvision's, on uint8. TensorFlow's work on floats, scale the saturation in HSV, and
#   take the contrast about each channel's own mean.
# - The original blurs on the TPU, with one sigma for all the rows of a replica's view, and pads with black. Here each
#   image has its own sigma, and is mirrored at its edges. Remove gaussian_blur if your model still blurs.

pipelines:
  train:
    source: {format: image_folder, path: /data/imagenet/train}
    batch_size: 4096
    shuffle: true
    epochs: 100
    remainder: drop
    fields:
      image:
        views: 2
        transforms:
          - decode_image
          - random_resized_crop: {size: 224, sampler: tensorflow, area: [0.08, 1], method: bicubic, antialias: false}
          - random_flip
          - color_jitter: {brightness: 0.8, contrast: 0.8, saturation: 0.8, hue: 0.2, probability: 0.8}
          - grayscale: {probability: 0.2}
          - gaussian_blur: {kernel: 23, sigma: [0.1, 2], probability: 0.5}
          - normalize: {mean: 0, std: 255}
          - cast: bfloat16
      label: {transforms: [{cast: int32}]}
