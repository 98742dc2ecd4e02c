# Find the fastest form of a classifier, then run an accuracy job and a latency job on it.
version: 1
params:
  seconds: 3
plugins: [training.py]
stages:
  train:
    uses: example.train
  source:
    uses: load
    with:
      path: ${stages.train}/last.pth
      model_class: digits.py:Classifier
      inputs: ["image[?,1,8,8]"]
  data:
    uses: dataset
    with: {path: "digits.py:held_out_batches", model: source}
  best:
    uses: optimize
    with:
      model: source
      dataset: data
      max_drop: 0.02
      seconds: ${seconds}
  accuracy:
    uses: evaluate
    with:
      models: [source, best]
      dataset: data
      held_out: true
      metrics: [top1, f1]
      max_drop: 0.02
      min: 0.85
  speed:
    uses: bench
    with:
      models: [source, best]
      seconds: ${seconds}
publish:
  model: best
