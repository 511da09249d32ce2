# What was recorded from this release. Nothing here may change: see "Compatibility" in docs/development.md.

# Each pipeline is read once as it stands, and once more with each of these arguments of Iterator.
x-reads:
  imagenet_train: [{shard: [1, 2]}, {shard: [[3, 0], 4]}, {seed: 18446744073709551615}, {batch_size: 6, start_step: 2}]
  imagenet_eval: [{shard: [3, 4]}]
  deit_train: [{shard: [1, 2]}]
  voc_train: [{shard: [0, 2]}]
  sequential: [{epochs: 1, batch_size: 5}]
  partitions: [{shard: [1, 2]}, {shard: [2, 4]}]
  partitions_repeats: [{shard: [1, 2]}]
  mix_both: [{shard: [[1, 0], 2]}]
  mix_masked: [{shard: [1, 2]}]
  damaged_replace: [{shard: [1, 2]}, {seed: 5}]
  layout_auto: [{shard: [0, 3]}]

# A state is saved after the first batch of these.
x-states: [sequential, shuffle, sequential_repeats, shuffle_repeats, partitions, partitions_repeats, range_share,
           imagenet_train, deit_train, voc_train, unet3d, damaged_replace, tfds, webdataset]

x-sources:
  - &photos {format: image_folder, path: photos}
  - &codecs {format: image_folder, path: codecs/png}
  - &damaged {format: image_folder, path: damaged}
  - &records {format: tfrecord, path: tfrecord/train-*, index: beside}
  - &all-voc {format: files, patterns: {image: voc/JPEGImages/*.jpg, mask: voc/SegmentationClass/*.png, depth: voc/Depth/*.png}}
  - &voc {<<: *all-voc, keys: voc/train.txt}
  - &volumes {format: files, patterns: {image: volumes/case_*_x.npy, mask: volumes/case_*_y.npy}}
  - &floats {format: npy, path: arrays/float-*.npy, index: beside}
  - &numbers {format: synthetic, count: 37, size: 2, classes: 5}
  # Large enough for each partition to have several runs and windows.
  - &many {format: synthetic, count: 1501, size: 128, classes: 7}

x-shuffled: &shuffled {batch_size: 4, shuffle: true, seed: 7, epochs: 2}
x-long: &long {<<: *shuffled, batch_size: 8, epochs: 4}
x-tolerant: &tolerant {<<: *long, source: *damaged, max_bad: 1}
x-crop: &crop [decode_image, {random_resized_crop: 24}, random_flip]
x-bfloat: &bfloat [{normalize: imagenet}, {cast: bfloat16}]
x-resnet: &resnet
  - normalize: {mean: [123.675, 116.28, 103.53], std: [58.395, 57.12, 57.375]}
  - cast: bfloat16
  - space_to_depth: {block_size: 2}
  - transpose: HWCN
x-label: &label {from: image/class/label, transforms: [{add: -1}, {cast: int32}]}
x-scale: &scale [{random_scale: {range: [0.5, 2], step: 0.25}}]
x-window: &window [{random_crop: 33}, random_flip]
x-patch: &patch
  - random_crop: {size: 8, foreground: mask, foreground_probability: 0.4}
  - random_flip: {axis: D, probability: 0.333}
  - random_flip: {axis: H, probability: 0.333}
  - random_flip: {axis: W, probability: 0.333}
x-classify: &classify {image: {transforms: *crop}, label: {}}

pipelines:
  # config/examples, in small form

  imagenet_train:
    source: *records
    batch_size: 8
    shuffle: true
    seed: 0
    epochs: forever
    fields:
      image: {from: image/encoded, transforms: [decode_image, {random_resized_crop: {size: [32, 32]}}, random_flip, *resnet]}
      label: *label
  imagenet_eval:
    source: *records
    batch_size: 8
    remainder: pad
    fields:
      image: {from: image/encoded, transforms: [decode_image, {center_resized_crop: {size: [32, 32], method: bicubic}}, *resnet]}
      label: *label
  deit_train:
    source: *photos
    batch_size: 8
    shuffle: true
    repeats: 3
    epochs: 2
    remainder: drop
    mix: {image: image, label: label, classes: 10, mixup: 0.8, cutmix: 1.0, switch: 0.5, smoothing: 0.1}
    fields:
      image:
        transforms:
          - decode_image
          - random_resized_crop: {size: 32, method: bicubic}
          - random_flip
          - rand_augment: rand-m9-mstd0.5-inc1
          - random_erase: {probability: 0.25}
          - *bfloat
      label: {}
  deit_eval:
    source: *photos
    batch_size: 8
    fields:
      image: {transforms: [decode_image, {resize: {shorter: 36, method: bicubic}}, {center_crop: 32}, *bfloat]}
      label: {transforms: [{cast: int32}]}
  voc_train:
    source: *voc
    batch_size: 4
    shuffle: true
    epochs: forever
    fields: &deeplab
      image: {transforms: [decode_image, *scale, {pad_to: {size: 33, value: 127}}, *window, *bfloat]}
      mask: {transforms: [decode_mask, *scale, {pad_to: {size: 33, value: 255}}, *window], fill: 255}
  voc_eval:
    source: {<<: *voc, keys: voc/val.txt}
    batch_size: 2
    fields:
      image: {transforms: [decode_image, {pad_to: {size: 91, value: 127}}, *bfloat]}
      mask: {transforms: [decode_mask, {pad_to: {size: 91, value: 255}}], fill: 255}
      size: {from: image, transforms: [decode_image, size_of]}
  unet3d:
    source: *volumes
    batch_size: 2
    shuffle: true
    epochs: forever
    fields: &unet
      image:
        transforms:
          - decode_npy
          - pad_to: {size: 8, value: -79}
          - *patch
          - clip: {min: -79, max: 304}
          - normalize: {mean: 101, std: 76.9}
          - cast: bfloat16
          - expand_dims: -1
          - space_to_depth: 2
      mask: {mask_of: image, transforms: [decode_npy, {pad_to: 8}, *patch, {cast: uint8}]}

  # Orders

  sequential: {source: *numbers, batch_size: 8, epochs: 2, fields: {image: {}, label: {}}}
  shuffle: {source: *numbers, batch_size: 8, epochs: 3, shuffle: true, seed: 11, remainder: drop, fields: {label: {}}}
  sequential_repeats: {source: *numbers, batch_size: 16, epochs: 2, repeats: 2, fields: {label: {}}}
  shuffle_repeats: {source: *numbers, batch_size: 16, epochs: 2, repeats: 3, shuffle: true, fields: {label: {}}}
  partitions: &partitions
    {source: *many, batch_size: 512, epochs: 2, seed: 3, shuffle: {partitions: 4, window: 10MiB}, fields: {label: {}}}
  partitions_drop: {<<: *partitions, remainder: drop, shuffle: {partitions: 2, window: 1GiB}}
  partitions_repeats: {<<: *partitions, batch_size: 1024, repeats: 2}
  partitions_of_records:
    <<: *shuffled
    source: *records
    shuffle: {partitions: 2, window: 64MiB}
    fields: {image: {from: image/encoded, transforms: *crop}}
  range_share: {<<: *shuffled, source: {<<: *photos, range: [25%, 80%]}, fields: *classify}
  range_count: {<<: *shuffled, source: {<<: *records, range: [2, 9]}, fields: {label: *label}}
  range_slice: {source: {<<: *numbers, range: "-20%:"}, batch_size: 4, fields: {image: {}, label: {}}}

  # Formats

  tfrecord_features:
    source: *records
    batch_size: 4
    fields:
      boxes: {transforms: [{pad_to: {size: 6, value: -1}}], fill: -2}
      first_boxes: {from: boxes, transforms: [{pad_to: {size: 3, truncate: true}}]}
      box_count: {from: boxes, transforms: [size_of]}
      caption: {transforms: [{pad_to: 20}]}
      caption_length: {from: caption, transforms: [size_of]}
      list: {from: grid}
      grid: {shape: [3, 4]}
      planes: {from: grid, shape: [3, 2, 2], layout: CHW, transforms: [{normalize: {mean: [1, 2, 3], std: 2}}, {transpose: NHWC}]}
      label_list: {from: image/class/label, shape: [1]}
      bytes: {from: raw, transforms: [{decode_raw: uint8}, {pad_to: 25}]}
      words: {from: raw, transforms: [{decode_raw: {dtype: int16, shape: [2, 3, 2]}}, random_flip], fill: 9}
      hot: {from: image/class/label, transforms: [{one_hot: 6}], fill: 0.5}
      soft: {from: image/class/label, transforms: [{one_hot: {depth: 4, "on": 0.9, "off": 0.025, strict: false}}]}
  tfrecord_gzip:
    {source: {format: tfrecord, path: tfrecord/packed.gz, index: beside}, batch_size: 3, fields: {label: *label, grid: {}}}
  tfrecord_bare:
    source: {format: tfrecord, path: [tfrecord/bare], index: "off"}
    batch_size: 2
    fields: {image: {from: record, transforms: [decode_image, {resize: 12}]}}
  array_record:
    {<<: *shuffled, source: {format: array_record, path: "array_record/part-{0..3}", index: beside}, fields: *classify}
  tfds:
    <<: *long
    source: {format: tfds, path: tfds, split: "train[:90%]", index: beside}
    fields: &bugs {image: {transforms: [decode_image, {center_crop: 4}]}, label: {}}
  tfds_test: {source: {format: tfds, path: tfds/bugs/1.0.0, split: test}, batch_size: 3, fields: *bugs}
  webdataset:
    <<: *shuffled
    source: {format: webdataset, path: webdataset/part-*, index: beside}
    fields:
      image: {from: jpg, transforms: *crop}
      label: {from: cls, transforms: [parse_int]}
      text: {from: txt, transforms: [{pad_to: {size: 16, truncate: true}}]}
      key: {transforms: [{pad_to: 8}]}
  image_folder_classes:
    source: {<<: *photos, classes: photos/classes.txt}
    batch_size: 5
    fields: {label: {}, path: {transforms: [{pad_to: {size: 10, truncate: true}}]}}
  files_key: {source: *all-voc, batch_size: 3, fields: {key: {transforms: [{pad_to: 2}]}, length: {from: image, transforms: [size_of]}}}
  npy_double: {source: {format: npy, path: arrays/double.npy}, batch_size: 4, fields: {data: {transforms: [{cast: float32}]}}}
  npz:
    <<: *shuffled
    source: {format: files, patterns: {case: volumes/case_*.npz}}
    fields:
      scan: {from: case, transforms: [{decode_npy: {array: scan, layout: CDHW}}, {random_crop: [3, 4, 4]}, {random_flip: {axis: 0}}]}
      middle: {from: case, transforms: [{decode_npy: {array: scan, layout: CDHW}}, {center_crop: [2, 7, 5]}]}
      size: {from: case, transforms: [{decode_npy: {array: scan, layout: CDHW}}, size_of]}
      number: {from: case, transforms: [{decode_npy: {array: number}}]}

  # Decoding

  jpeg:
    source: *photos
    batch_size: 5
    fields: &decoded
      rgb: {from: image, transforms: [decode_image, {pad_to: {size: [40, 48], truncate: true}}]}
      grey: {from: image, transforms: [{decode_image: {channels: 1}}, {resize: [20, 28]}]}
      size: {from: image, transforms: [decode_image, size_of]}
  png: {source: *codecs, batch_size: 4, fields: *decoded}
  webp: {source: {format: image_folder, path: codecs/webp}, batch_size: 2, fields: *decoded}
  gif: {source: {format: image_folder, path: codecs/gif}, batch_size: 2, fields: *decoded}
  bmp: {source: {format: image_folder, path: codecs/bmp}, batch_size: 2, fields: *decoded}
  exif: &exif
    <<: *shuffled
    source: {format: image_folder, path: codecs/exif}
    fields:
      upright: {from: image, transforms: [{decode_image: {exif: true}}, {pad_to: 37}]}
      crop: {from: image, transforms: [{decode_image: {exif: true}}, {random_resized_crop: 16}, random_flip]}
      stored: {from: image, transforms: [decode_image, {random_resized_crop: 16}, random_flip]}
      grey: {from: image, transforms: [{decode_image: {exif: true, channels: 1}}, {random_crop: 12}]}
      size: {from: image, transforms: [{decode_image: {exif: true}}, size_of]}
  downscale: &downscale
    <<: *long
    source: *photos
    fields:
      crop: {from: image, transforms: [{decode_image: {downscale: true}}, {random_resized_crop: 12}, random_flip]}
      whole: {from: image, transforms: [{decode_image: {downscale: true, channels: 1}}, {resize: 20}]}
      middle: {from: image, transforms: [{decode_image: {downscale: true, exif: true}}, {center_resized_crop: 16}]}
      exact: {from: image, transforms: [decode_image, {random_resized_crop: 12}, random_flip]}

  # Sample transforms, with many fields from one feature

  geometry: &geometry
    <<: *shuffled
    source: *photos
    fields:
      first: {from: image, transforms: *crop}
      same: {from: image, transforms: *crop}
      small: {from: image, transforms: [decode_image, {random_resized_crop: {size: [9, 14], area: [0.05, 0.3], aspect: [0.5, 2]}}]}
      fallback: {from: image, transforms: [decode_image, {random_resized_crop: {size: 8, area: [0.9, 1], aspect: [5, 6]}}]}
      like_tf: {from: image, transforms: [decode_image, {random_resized_crop: {size: 19, antialias: false}}]}
      nearest: {from: image, transforms: [decode_image, {random_resized_crop: {size: 19, method: nearest}}]}
      cubic_tf: {from: image, transforms: [decode_image, {resize: {size: [30, 21], method: bicubic, antialias: false}}]}
      nearest_tf: {from: image, transforms: [decode_image, {resize: {size: 17, method: nearest, antialias: false}}]}
      shorter: {from: image, transforms: [decode_image, {resize: {shorter: 25}}, {random_crop: 22}]}
      middle: {from: image, transforms: [decode_image, {center_crop: [31, 24]}]}
      half: {from: image, transforms: [decode_image, {center_resized_crop: {size: 15, fraction: 0.5, antialias: false}}]}
      scaled:
        from: image
        transforms: [decode_image, {random_scale: {range: [0.3, 1.1], method: bicubic, antialias: false}}, {center_crop: 20}]
      scaled_size: {from: image, transforms: [decode_image, random_scale, size_of]}
      flipped_first: {from: image, transforms: [decode_image, random_flip, {random_crop: 18}, {resize: 11}]}
      padded_first: {from: image, transforms: [decode_image, {pad_to: {size: 120, value: 9}}, {random_resized_crop: 16}]}
  twice:
    <<: *long
    source: *photos
    fields:
      flips: {from: image, transforms: [decode_image, {resize: 12}, random_flip, {random_flip: {axis: H}}, random_flip]}
      crops: {from: image, transforms: [decode_image, {random_crop: 18}, random_flip, {random_crop: 9}]}
      resized_crops: {from: image, transforms: [decode_image, {random_resized_crop: 30}, {random_resized_crop: 12}]}
      resizes: {from: image, transforms: [decode_image, {resize: 9}, {resize: 21}]}
      erases: {from: image, transforms: [*crop, random_erase, random_erase]}
      colours: {from: image, transforms: [*crop, {color_jitter: {hue: 0.2}}, {rand_augment: rand-n1}, {color_jitter: {hue: 0.2}}, {rand_augment: rand-n1}]}
  probability:
    <<: *long
    source: *photos
    fields:
      never: {from: image, transforms: [decode_image, {resize: 12}, {random_flip: {probability: 0}}, {random_erase: {probability: 0}}]}
      seldom: {from: image, transforms: [decode_image, {resize: 12}, {random_flip: {probability: 0.2}}, {random_erase: {probability: 0.2}}]}
      default: {from: image, transforms: [decode_image, {resize: 12}, {random_flip: {probability: 0.5}}, {random_erase: {probability: 0.5}}]}
      always: {from: image, transforms: [decode_image, {resize: 12}, {random_flip: {probability: 1}}, {random_erase: {probability: 1}}]}
  # Each of these has one field, so that its hash answers for those steps alone.
  flip_default: {<<: *shuffled, source: *numbers, fields: {image: {transforms: [random_flip]}}}
  flip_half: {<<: *shuffled, source: *numbers, fields: {image: {transforms: [{random_flip: {probability: 0.5}}]}}}
  flip_always: {<<: *shuffled, source: *numbers, fields: {image: {transforms: [{random_flip: {probability: 1}}]}}}
  erase_always: {<<: *shuffled, source: *photos, fields: {image: {transforms: [*crop, {random_erase: {probability: 1}}]}}}
  pixels:
    <<: *long
    source: *photos
    fields:
      untouched: {from: image, transforms: *crop}
      jitter: {from: image, transforms: [*crop, {color_jitter: {brightness: 0.4, contrast: [0.5, 1.2], saturation: 0.4, hue: 0.1}}]}
      jitter_first: {from: image, transforms: [decode_image, {color_jitter: {contrast: 0.5}}, {random_crop: 16}]}
      augment: {from: image, transforms: [*crop, {rand_augment: rand-m7-n6-p0.9-mstd101-mmax12}]}
      increasing: {from: image, transforms: [*crop, {rand_augment: rand-m6-n6-p1-mstd2-inc1}]}
      bilinear:
        from: image
        transforms:
          - *crop
          - rand_augment: {policy: rand-m8-p1, method: bilinear, fill: [1, 2, 3], ops: &warps [Rotate, ShearX, ShearY, TranslateXRel, TranslateYRel]}
      nearest: {from: image, transforms: [*crop, {rand_augment: {policy: rand-m8-p1, method: nearest, ops: *warps}}, {center_crop: 20}]}
      noise: {from: image, transforms: [*crop, {random_erase: {mode: pixel, area: [0.1, 0.6], aspect: [1, 2]}}]}
      mean: {from: image, transforms: [*crop, {random_erase: {mode: const}}]}
      colour: {from: image, transforms: [*crop, {random_erase: {value: [250, 0, 9]}}, random_flip]}

  # Images and masks

  masks_resized: &masks
    <<: *long
    source: *voc
    fields:
      image: {transforms: [*crop, {color_jitter: {brightness: 0.3}}, random_erase]}
      mask: {transforms: [decode_mask, {random_resized_crop: 24}, random_flip], fill: 255}
      coarse: {from: mask, transforms: [decode_mask, {random_resized_crop: 24}, random_flip, {resize: 6}, {squeeze: -1}, {cast: int32}]}
      depth: {mask_of: image, transforms: [{decode_mask: {dtype: uint16}}, {random_resized_crop: 24}, random_flip]}
  masks_centred:
    source: *voc
    batch_size: 4
    fields:
      mask: {transforms: [decode_mask, {resize: {shorter: 20}}, {center_crop: [24, 18]}, {reverse: W}], fill: 255}
      image: {transforms: [decode_image, {resize: {shorter: 20, method: bicubic}}, {center_crop: [24, 18]}, {reverse: W}], fill: 3}
      mask_size: {from: mask, transforms: [decode_mask, size_of]}
  masks_foreground:
    <<: *long
    source: *voc
    fields:
      image:
        transforms:
          - decode_image
          - &around [*scale, random_flip, {random_crop: {size: 6, foreground: mask, foreground_probability: 0.8, ignore: 20}}]
      mask: {transforms: [decode_mask, *around]}
  masks_apart:
    <<: *shuffled
    source: *voc
    fields:
      image: {transforms: *crop}
      mask: {mask_of: none, transforms: [decode_mask, {center_resized_crop: 10}, {random_flip: {axis: H}}]}
  masks_of_two_images:
    <<: *shuffled
    source: *voc
    fields:
      image: {transforms: *crop}
      other: {from: image, transforms: [decode_image, {random_crop: 20}]}
      mask: {mask_of: other, transforms: [decode_mask, {random_crop: 20}]}
      grey: {from: mask, mask_of: other, transforms: [{decode_image: {channels: 1}}, {random_crop: 20}]}
  masks_of_another_size: {<<: *shuffled, source: *all-voc, on_error: mask, max_bad: 0.5, fields: *deeplab}
  masks_of_another_size_replaced: {<<: *shuffled, source: *all-voc, on_error: replace, max_bad: 0.5, fields: *deeplab}
  volumes_foreground:
    <<: *long
    source: *volumes
    fields:
      image: {transforms: [decode_npy, &inside {random_crop: {size: [2, 3, 4], foreground: mask, foreground_probability: 1}}]}
      mask: {transforms: [decode_npy, *inside]}
      size: {from: image, transforms: [decode_npy, size_of]}
  volumes_twins:
    <<: *shuffled
    source: *volumes
    fields:
      image: {transforms: [decode_npy, &cube [{random_flip: {axis: D}}, {center_crop: 7}, {random_crop: 5}]], fill: -1}
      mask: {transforms: [decode_npy, *cube]}

  # Caches

  cache_seek: {<<: *geometry, epochs: 3, cache: {seek: 1MiB}}
  cache_decoded: {<<: *geometry, epochs: 3, cache: {decoded: 2MiB}}
  cache_both: {<<: *long, source: {<<: *photos, range: [0, 13]}, cache: {decoded: 128KiB, seek: 1MiB}, fields: *classify}
  cache_grey: {<<: *shuffled, source: *photos, cache: {decoded: 2MiB}, fields: *decoded}
  cache_exif: {<<: *exif, cache: {decoded: 1MiB}}
  cache_downscale: {<<: *downscale, cache: {seek: 1MiB}}
  cache_masks: {<<: *masks, cache: {decoded: 1MiB, seek: 1MiB}}
  cache_volumes: {<<: *shuffled, source: *volumes, cache: {decoded: 1MiB}, fields: *unet}
  cache_records:
    <<: *shuffled
    source: *records
    cache: {decoded: 1MiB}
    fields: {image: {from: image/encoded, transforms: *crop}, label: *label, boxes: {transforms: [{pad_to: 6}]}}

  # Mixup and CutMix

  mix_mixup: {<<: *shuffled, source: *photos, batch_size: 6, mix: {classes: 3, mixup: 0.4}, fields: *classify}
  mix_cutmix: {<<: *shuffled, source: *photos, mix: {classes: 3, cutmix: 1, probability: 0.7}, fields: *classify}
  mix_smoothing: {<<: *shuffled, source: *photos, batch_size: 6, mix: {classes: 4, smoothing: 0.2}, fields: *classify}
  mix_both:
    <<: *long
    source: *records
    epochs: 3
    mix: {image: picture, label: class, classes: 5, mixup: 2, cutmix: 0.5, switch: 0.3, smoothing: 0.1}
    fields:
      class: {from: image/class/label, transforms: [{add: -1}]}
      picture: {from: image/encoded, transforms: [*crop, *resnet], fill: -1}
      unmixed_label: *label
  mix_masked: {<<: *tolerant, epochs: 3, on_error: mask, mix: &mix {classes: 3, mixup: 1, cutmix: 1, smoothing: 0.1}, fields: *classify}
  mix_replaced: {<<: *tolerant, on_error: replace, mix: *mix, fields: *classify}
  mix_cached: {<<: *long, source: *photos, repeats: 2, epochs: 2, cache: {decoded: 2MiB}, mix: *mix, fields: *classify}

  # Bad samples. Damage in the middle of a JPEG spoils only the crops that reach it.

  damaged_mask: &masked
    <<: *tolerant
    on_error: mask
    fields: {image: {transforms: [decode_image, {random_crop: 24}, *bfloat], fill: 0.5}, label: {fill: -1}}
  damaged_replace: {<<: *masked, on_error: replace}
  damaged_replace_partitions: {<<: *masked, on_error: replace, shuffle: {partitions: 2, window: 64MiB}}
  damaged_seek: {<<: *masked, cache: {seek: 1MiB}}
  damaged_decoded: {<<: *masked, cache: {decoded: 1MiB}}
  damaged_two_crops:
    <<: *masked
    fields:
      top: {from: image, transforms: [decode_image, {pad_to: {size: 16, truncate: true}}]}
      anywhere: {from: image, transforms: [decode_image, {random_crop: 16}]}
      size: {from: image, transforms: [decode_image, size_of]}
  damaged_size: {<<: *masked, epochs: 1, fields: {size: {from: image, transforms: [decode_image, size_of]}}}
  damaged_fail: {source: *damaged, batch_size: 2, fields: {image: {transforms: [decode_image, {center_crop: 16}]}}}
  damaged_records:
    <<: *tolerant
    source: {format: tfrecord, path: tfrecord/damaged, index: beside}
    on_error: mask
    fields: {label: *label}
  bad_values:
    <<: *tolerant
    source: *records
    on_error: replace
    fields: {boxes: {transforms: [{pad_to: 4}]}, hot: {from: image/class/label, transforms: [{one_hot: 5}]}}

  # Tensor transforms

  layout:
    source: *floats
    batch_size: 4
    fields:
      plain: {from: data, fill: 1.5}
      to_depth: {from: data, transforms: [{space_to_depth: {block_size: 2, order: torch}}]}
      to_space: {from: data, transforms: [{depth_to_space: 2}]}
      to_space_torch: {from: data, transforms: [{transpose: NCHW}, {depth_to_space: {block_size: 2, order: torch}}]}
      to_batch: {from: data, transforms: [{space_to_batch: {block_shape: [2, 4], paddings: [[0, 0], [1, 1]]}}]}
      from_batch: {from: data, transforms: [{batch_to_space: {block_shape: [2, 1], crops: [[1, 0], [0, 2]]}}], fill: 7}
      permuted: {from: data, transforms: [{transpose: [2, 0, 3, 1]}]}
      reshaped: {from: data, transforms: [{reshape: [-1, 8, 1, 12]}, squeeze, {expand_dims: 1}]}
      merged: {from: data, transforms: [{reshape: [-1, 4]}, {multiply: 2}]}
      flat: {from: data, transforms: [{transpose: HWCN}, flatten]}
      padded: {from: data, transforms: [{pad: {paddings: &edges [[0, 0], [1, 2], [3, 0], [0, 1]], value: -3}}]}
      reflected: {from: data, transforms: [{pad: {paddings: *edges, mode: reflect}}]}
      symmetric: {from: data, transforms: [{pad: {paddings: *edges, mode: symmetric}}]}
      interior: {from: data, transforms: [{pad: {interior: [0, 1, 2, 0]}}]}
      sliced: {from: data, transforms: [{slice: {begin: [null, 1, -1], end: [null, null, 0], strides: [1, 2, -2]}}]}
      reversed: {from: data, transforms: [{reverse: [H, C]}, {tile: [1, 2, 1, 3]}]}
      named: {from: data, layout: CHW, transforms: [{space_to_depth: 2}, {transpose: NHWC}]}
  layout_auto:
    source: {format: synthetic, count: 50, size: [20, 36]}
    batch_size: 24
    fields:
      image: {transforms: [*bfloat, {space_to_depth: 2}, {transpose: auto}]}
      planes: {from: image, transforms: [{reverse: C}, {normalize: {mean: [0.485, 0.456, 0.406], std: 0.25, scale: 255}}, {transpose: NCHW}]}
      bytes: {from: image, transforms: [{space_to_depth: 4}, {transpose: HWNC}]}
      levels: {from: image, transforms: [{normalize: imagenet}, {quantize: 0.02}]}
  arithmetic:
    source: *floats
    batch_size: 6
    fields:
      bool: {from: data, transforms: [{cast: int8}, {clip: {min: 0}}, {cast: bool}]}
      uint8: {from: data, transforms: [{cast: uint8}, {add: 200}]}
      uint16: {from: data, transforms: [{multiply: 500}, {cast: uint16}]}
      int16: {from: data, transforms: [{cast: int16}, {multiply: 300}]}
      int64: {from: data, transforms: [{cast: int32}, {clip: {max: 50}}, {cast: int64}]}
      float16: {from: data, transforms: [{multiply: 400}, {cast: float16}]}
      bfloat16: {from: data, transforms: [{cast: bfloat16}, {add: 0.5}]}
      quantized: {from: data, transforms: [{quantize: {scale: 0.7, zero_point: 128, dtype: uint8}}]}
