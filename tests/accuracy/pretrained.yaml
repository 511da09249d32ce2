# Each pretrained model's evaluation recipe, under the model's name. pretrained.py sets the path.
x-photos: &photos
  source: {format: image_folder, path: /data/imagenet/val}
  batch_size: 16

pipelines:
  resnet50:
    <<: *photos
    fields:
      image:
        transforms:
          - decode_image
          - resize: {shorter: 235, method: bicubic}
          - center_crop: 224
          - normalize: imagenet
          - transpose: NCHW

  vit:
    <<: *photos
    fields:
      image:
        transforms:
          - decode_image
          - resize: 224
          - normalize: {mean: 127.5, std: 127.5}
          - transpose: NCHW

  dinov2:
    <<: *photos
    fields:
      image:
        transforms:
          - decode_image
          - resize: {shorter: 256, method: bicubic}
          - center_crop: {size: 224, rounding: down}
          - normalize: imagenet
          - transpose: NCHW
