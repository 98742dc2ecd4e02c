# Run it with: convpipe run pipeline.yaml
version: 1
name: source
seed: 0
stages:
  source:
    uses: load
    with:
      path: source.onnx
  servable:
    uses: package.admit
    with:
      model: source
      servers:
        - triton
        - ovms
      to:
        - openvino
        - onnx
  openvino:
    uses: convert
    with:
      model: source
      to: openvino
    needs:
      - servable
  check_openvino:
    uses: validate
    with:
      reference: source
      candidate: openvino
  onnx:
    uses: convert
    with:
      model: source
      to: onnx
    needs:
      - servable
  check_onnx:
    uses: validate
    with:
      reference: source
      candidate: onnx
  triton:
    uses: package.triton
    with:
      models:
        - openvino
        - onnx
      named_after: source.onnx
    needs:
      - check_openvino
      - check_onnx
  ovms:
    uses: package.ovms
    with:
      models:
        - openvino
        - onnx
      named_after: source.onnx
    needs:
      - check_openvino
      - check_onnx
publish:
  model:
    - openvino
    - onnx
  triton: triton
  ovms: ovms
