# Convert each model of a zoo for two runtimes, and check its accuracy and its latency.
# Each folder of the zoo holds one model, and `test.npz` with its inputs and labels.
#
#   convpipe run nightly.yaml --set zoo=models -o tonight --junit junit.xml
#   convpipe run nightly.yaml --set zoo=models --set baseline=last-night/run.json
version: 1
params:
  zoo: models
  baseline: null
  seconds: 5
matrix:
  folder: ${zoo}/*/
  to: [openvino, onnx]
stages:
  source:
    uses: load
    with:
      path: ${folder}
  data:
    uses: dataset
    with:
      path: ${folder}/test.npz
      model: source
  converted:
    uses: convert
    with: {model: source, to: "${to}", dataset: data}
  same_answers:
    uses: validate
    with: {reference: source, candidate: converted, dataset: data}
  accuracy:
    uses: evaluate
    with: {models: [source, converted], dataset: data, max_drop: 0.002}
  latency:
    uses: bench
    with:
      models: [converted]
      names: ["${folder} on ${to}"]
      dataset: data
      seconds: ${seconds}
      baseline: ${baseline}
publish:
  model: converted
