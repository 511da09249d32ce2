# After a change, run `systemctl reload infeedd`. The keys above `pipelines` need a restart.
# `infeedd help config`, `help sources` and `help transforms` list every key.

# listen: [unix:/run/infeedd/infeedd.sock, 0.0.0.0:7470] # other hosts need tls
# tls: {certificate: server.pem, key: server.key, client_ca: clients.pem}
# socket_group: trainers  # instead of the group infeedd; the user infeedd must be a member
# metrics: 127.0.0.1:7471 # the status page, /metrics and /readyz
# threads: auto
# memory_limit: auto      # a quarter of RAM

pipelines:
  # Generated images, to try a client or a model with no data.
  synthetic:
    source: {format: synthetic, count: 100000, size: [224, 224], classes: 1000}
    batch_size: 128
    epochs: forever
    fields:
      image:
        transforms:
          - normalize: imagenet
          - cast: bfloat16
          - space_to_depth: 2
          - transpose: HWCN
      label: {transforms: [{cast: int32}]}

  # The user infeedd must be able to read the files. The service cannot see /tmp.
  # train:
  #   source: {format: tfrecord, path: /mnt/imagenet/train-*}
  #   batch_size: 1024
  #   shuffle: true
  #   epochs: forever
  #   fields:
  #     image:
  #       from: image/encoded
  #       transforms:
  #         - decode_image
  #         - random_resized_crop: 224
  #         - random_flip
  #         - normalize: imagenet
  #         - cast: bfloat16
  #         - space_to_depth: 2
  #         - transpose: HWCN
  #     label: {from: image/class/label, transforms: [{add: -1}, {cast: int32}]}
