# A folder of images and a table of labels, as Kaggle gives them: train/0001.jpg, and train.csv with the columns
# id and label. Put this file beside train.csv, or pass that folder as --base-dir.

x-table: &table
  format: table
  path: train.csv
  files: {image: "train/{id}.jpg"}

x-to-device: &to-device
  - normalize: imagenet
  - cast: bfloat16

# The classes are the sorted labels of the whole table, so both ranges number them alike.
x-label: &label
  transforms: [class_index, {cast: int32}]

pipelines:
  train:
    source: {<<: *table, range: [0, 90%]}
    batch_size: 128
    shuffle: true
    epochs: forever
    fields:
      image:
        transforms: [decode_image, {random_resized_crop: 224}, random_flip, *to-device]
      label: *label

  eval:
    source: {<<: *table, range: [90%, 100%]}
    batch_size: 128
    fields:
      image:
        transforms: [decode_image, {center_resized_crop: 224}, *to-device]
      label: *label
