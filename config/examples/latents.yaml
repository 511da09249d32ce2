# Diffusion on precomputed latents, from MaxDiffusion's records. Each feature holds a tf.io.serialize_tensor.

pipelines:
  train:
    source: {format: tfrecord, path: /data/laion/*.tfrec}
    batch_size: 256
    shuffle: true
    epochs: forever
    fields:
      pixel_values: {from: moments, transforms: [decode_tensor]}
      input_ids: {from: clip_embeddings, transforms: [decode_tensor]}
