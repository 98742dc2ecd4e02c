# A frozen graph: its weights are constants, so there is nothing to restore.
#   convpipe run pipelines/frozen_graph.yaml --set graph=model.pb --set inputs=x --set outputs=y
version: 1
name: frozen
params:
  graph: models/frozen.pb
  inputs: [input]
  outputs: [output]
  constants: {}
stages:
  graph:
    uses: tf.load_graph
    with:
      path: ${graph}
      inputs: ${inputs}
      outputs: ${outputs}
      constants: ${constants}
  saved:
    uses: tf.export_saved_model
    with: {model: graph}
  ir:
    uses: openvino.convert
    with: {model: saved}
  loaded:
    uses: openvino.load
    with: {model: ir}
  check:
    uses: validate
    with: {reference: graph, candidate: loaded}
publish:
  model: ir
