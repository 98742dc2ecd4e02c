# A GraphDef and a checkpoint, with no .meta file.
#   convpipe run pipelines/graphdef_checkpoint.yaml --set folder=path/to/mnist
version: 1
name: mnist
params:
  folder: models/mnist
plugins: []
seed: 0
stages:
  graph:
    uses: tf.load_graph
    with:
      path: ${folder}/model.pb
      inputs: [input]
      outputs: [prediction]
  restored:
    uses: tf.restore_checkpoint
    with:
      graph: graph
      checkpoint: ${folder}/checkpoint/train.ckpt
  saved:
    uses: tf.export_saved_model
    with: {model: restored}
  ir:
    uses: openvino.convert
    with: {model: saved}
    timeout: 600
  loaded:
    uses: openvino.load
    with: {model: ir, device: CPU}
  check:
    uses: validate
    with: {reference: restored, candidate: loaded}
publish:
  model: ir
