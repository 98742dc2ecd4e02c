from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from converting import converted

pytestmark = pytest.mark.slow


def test_a_negative_index_sets_no_class_in_onnx(bench):
    module = tf.Module()
    module.serve = tf.function(
        lambda x: tf.one_hot(tf.cast(x, tf.int32), 5), input_signature=[tf.TensorSpec((None, 3))]
    )
    tf.saved_model.save(module, "saved", signatures=module.serve)
    (model,) = converted(bench, bench.run("load", path=Path("saved").absolute()), ["onnx"])
    (answer,) = bench.open(model)({"x": np.float32([[-1, 4, 5]])}).values()
    assert answer.sum(-1).tolist() == [[0, 1, 0]]
