# CLIP as open_clip trains it, from tar files such as img2dataset writes. It needs the package `tokenizers`.
#
# Known differences from the original:
# - Captions are not repaired with ftfy, and HTML entities such as &amp; stay as they are.
# - The shuffle covers the whole dataset, not the shards and then a buffer of 5,000 samples.
# - A sample that is damaged or lacks its caption is replaced by another, where open_clip leaves it out.

x-to-device: &to-device
  - normalize:
      mean: [0.48145466, 0.4578275, 0.40821073]
      std: [0.26862954, 0.26130258, 0.27577711]
      scale: 255
  - cast: bfloat16

# open_clip pads with 0. For a model of `transformers`, leave pad_id out.
x-tokenize: &tokenize
  tokenize: {tokenizer: openai/clip-vit-base-patch32, length: 77, pad_id: 0}

pipelines:
  train:
    source: {format: webdataset, path: /data/captioned/train/*.tar}
    batch_size: 1024
    shuffle: true
    epochs: forever
    on_error: replace
    fields:
      image:
        from: jpg;png;jpeg;webp
        transforms:
          - decode_image
          - random_resized_crop: {size: 224, area: [0.9, 1], method: bicubic}
          - *to-device
      # For a key of the JSON member: {from: json, transforms: [{parse_json: caption}, *tokenize]}
      text: {from: txt, transforms: [*tokenize]}

  eval:
    source: {format: webdataset, path: /data/captioned/val/*.tar}
    batch_size: 1024
    fields:
      image:
        from: jpg;png;jpeg;webp
        transforms:
          - decode_image
          - resize: {shorter: 224, method: bicubic}
          - center_crop: 224
          - *to-device
      text: {from: txt, transforms: [*tokenize]}
