version: 1
name: sample
params:
  slope: 2.0
matrix:
  error: [0]
plugins: [../../support/toy_plugin.py]
seed: 7
device: cpu
deterministic: true
allow_unverified: false
diagnose: true
stages:
  source:
    uses: toy.linear
    with:
      slope: ${slope}
  converted:
    uses: toy.convert
    with: {model: source, error: "${error}"}
    timeout: 600
    retries: 1
  check:
    uses: validate
    with: {reference: source, candidate: converted}
  weights:
    uses: toy.read
    with:
      path: ${stages.converted}/model.bin
    needs: [check]
  notes:
    uses: toy.read
    with: {path: pipeline.yaml}
  speed:
    uses: bench
    with: {models: [converted], seconds: 0.1}
publish:
  model: [converted]
  weights: weights
