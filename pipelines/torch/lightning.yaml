# The checkpoint holds the hyperparameters, and the class has an example input.
version: 1
plugins: [training.py]
stages:
  train:
    uses: example.fit
  source:
    uses: load
    with:
      path: ${stages.train}/last.ckpt
      model_class: lit_digits.py:LitClassifier
  ir:
    uses: convert
    with: {model: source, to: openvino}
  check:
    uses: validate
    with: {reference: source, candidate: ir}
publish:
  model: ir
