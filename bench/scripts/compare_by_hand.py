"""What people write without convpipe: `compare_by_hand.py SAVED_MODEL [MODEL.xml MODEL.onnx]`.

Given no converted files, it converts to IR itself. It makes as many calls as `validate` does.
"""

import sys

import numpy as np
import openvino as ov
import tensorflow as tf

source, *converted = sys.argv[1:]
if not converted:
    ov.save_model(ov.convert_model(source), "by_hand.xml", compress_to_fp16=False)
xml = converted[0] if converted else "by_hand.xml"
compiled = ov.compile_model(xml, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
candidates = [lambda x: compiled(x)[0]]
if converted:
    import onnxruntime as ort

    session = ort.InferenceSession(converted[1], providers=["CPUExecutionProvider"])
    candidates.append(lambda x: session.run(None, {session.get_inputs()[0].name: x})[0])
loaded = tf.saved_model.load(source)
for batch in (2, 2, 2, 1, 3, 2):
    x = np.random.default_rng(batch).normal(size=(batch, 224, 224, 3)).astype("float32")
    (wanted,) = loaded.signatures["serving_default"](tf.constant(x)).values()
    for candidate in candidates:
        np.testing.assert_allclose(candidate(x), wanted, atol=1e-3)
