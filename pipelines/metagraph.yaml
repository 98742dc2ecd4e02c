# A MetaGraph (.meta) and the checkpoint that was saved with it.
#   convpipe run pipelines/metagraph.yaml --set meta=model.ckpt.meta --set inputs=x \
#     --set outputs=logits --set 'constants={is_training: false}'
version: 1
name: metagraph
params:
  meta: models/model.ckpt.meta
  checkpoint: ${meta}
  inputs: [input]
  outputs: [output]
  constants: {}
stages:
  graph:
    uses: tf.load_graph
    with:
      path: ${meta}
      inputs: ${inputs}
      outputs: ${outputs}
      constants: ${constants}
  restored:
    uses: tf.restore_checkpoint
    with:
      graph: graph
      checkpoint: ${checkpoint}
  saved:
    uses: tf.export_saved_model
    with: {model: restored}
  ir:
    uses: openvino.convert
    with: {model: saved}
  loaded:
    uses: openvino.load
    with: {model: ir}
  check:
    uses: validate
    with: {reference: restored, candidate: loaded}
publish:
  model: ir
