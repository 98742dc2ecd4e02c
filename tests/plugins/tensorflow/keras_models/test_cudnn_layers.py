import numpy as np
import pytest
import tf_keras
from tf_keras import layers
from tf_keras.src.layers.rnn.cudnn_gru import CuDNNGRU
from tf_keras.src.layers.rnn.cudnn_lstm import CuDNNLSTM

from convpipe import TensorSpec
from convpipe_tensorflow.graph import cudnn, sessions
from convpipe_tensorflow.keras_models import configs, cudnn_layers, recipes
from convpipe_tensorflow.load.traced_functions import as_graph, trace


def stack(lstm, gru):
    inner = tf_keras.Sequential([layers.Input((None, 4)), gru(3)])
    both_ways = layers.Bidirectional(lstm(2, return_sequences=True))
    return tf_keras.Sequential([layers.Input((None, 2)), both_ways, inner])


@pytest.mark.slow
def test_cudnn_layers_and_operations_run_as_plain_ones(tmp_path):
    trained = stack(CuDNNLSTM, CuDNNGRU)
    trained.set_weights([np.random.default_rng(0).normal(size=w.shape) for w in trained.weights])
    trained.save(file := tmp_path / "model.h5")
    plain = stack(layers.LSTM, layers.GRU)
    plain.load_weights(file)
    recipe = dict.fromkeys(("model_class", "custom_objects", "runs_code", "weights"))
    loaded = recipes.build(tmp_path, recipe | {"file": file.name, "name": file.name})
    frames = np.random.default_rng(0).standard_normal((2, 5, 2), "float32")
    np.testing.assert_array_equal(loaded(frames), plain(frames))
    assert "CuDNNGRU and CuDNNLSTM as plain layers (2)" in cudnn_layers.note(configs.read(file)[0])

    specs = [TensorSpec(name="x", dtype="float32", shape=(None, None, 2))]
    graph, values = as_graph(trace(lambda inputs: {"y": trained(inputs["x"])}, specs), specs)
    predict = sessions.open_graph(graph, sessions.assignments(graph, values), {})
    np.testing.assert_allclose(predict({"x": frames})["y"], plain(frames), atol=1e-5)
    assert "the reference runs a stand-in" in cudnn.note(graph)
