# Train a small TensorFlow 1 style CNN, then take its checkpoint to a verified OpenVINO model.
version: 1
name: digits
plugins: [train_digits.py]
stages:
  train:
    uses: demo.train_digits
    with: {epochs: 12}
  graph:
    uses: tf.load_graph
    with:
      path: ${stages.train}/graph.pbtxt
      inputs: [images]
      outputs: [probabilities]
      constants: {keep_prob: 1.0}
  restored:
    uses: tf.restore_checkpoint
    with:
      graph: graph
      checkpoint: ${stages.train}/model.ckpt
  saved:
    uses: tf.export_saved_model
    with: {model: restored}
  ir:
    uses: openvino.convert
    with: {model: saved}
  loaded:
    uses: openvino.load
    with: {model: ir, device: CPU}
  check:
    uses: validate
    with:
      reference: restored
      candidate: loaded
      data: ${stages.train}/held_out.npz
publish:
  model: ir
  checkpoint: train
