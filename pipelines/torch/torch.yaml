# Train a small classifier, then publish it as IR, as ONNX and as clean weights.
version: 1
plugins: [training.py]
stages:
  train:
    uses: example.train
  source:
    uses: torch.load
    with:
      path: ${stages.train}/last.pth
      model_class: digits.py:Classifier
      inputs: ["image[?,1,8,8]"]
  clean:
    uses: torch.save_checkpoint
    with: {model: source, key: state_dict}
  ir:
    uses: convert
    with: {model: source, to: openvino}
  onnx:
    uses: convert
    with: {model: source, to: onnx}
  check_ir:
    uses: validate
    with: {reference: source, candidate: ir}
  check_onnx:
    uses: validate
    with: {reference: source, candidate: onnx}
publish:
  model: [ir, onnx]
  weights: clean
