# SigLIP, from tar files of images and captions. It needs the package `tokenizers`.
# `train` keeps each image's aspect, as NaFlex does, and `square` squashes it, as the first SigLIP does.
#
# Known differences from big_vision:
# - The tokenizer is that of the first SigLIP on Hugging Face, which also removes punctuation. To keep it, name
#   the SentencePiece model instead. SigLIP 2's checkpoints need Gemma's tokenizer, and its padding.
# - `lower` changes every capital letter, and tf.strings.lower only A to Z.
# - Pixels are resized as uint8, before they are scaled to the range from -1 to 1.
# - The patches that pad the list hold 0.004, not 0.
# - Every batch has 256 patches. For other lengths, add a pipeline for each.

x-to-device: &to-device
  - normalize: {mean: 127.5, std: 127.5}
  - cast: bfloat16

x-text: &text
  from: txt
  transforms:
    - tokenize: {tokenizer: google/siglip-base-patch16-224, length: 64, lower: true, eos: sticky, pad_id: 1}

x-source: &source {format: webdataset, path: /data/captioned/train/*.tar}

pipelines:
  train:
    source: *source
    batch_size: 1024
    shuffle: true
    epochs: forever
    fields:
      patches:
        from: jpg;png;jpeg;webp
        transforms:
          - decode_image
          - patchify: {patch: 16, max_patches: 256, value: 128}
          - *to-device
      type: {from_field: patches, transforms: [patch_mask, {cast: int32}]}
      yidx: {from_field: patches, transforms: [patch_rows]}
      xidx: {from_field: patches, transforms: [patch_columns]}
      text: *text

  square:
    source: *source
    batch_size: 1024
    shuffle: true
    epochs: forever
    fields:
      image:
        from: jpg;png;jpeg;webp
        transforms:
          - decode_image
          - resize: {size: 224, antialias: false}
          - *to-device
      text: *text
