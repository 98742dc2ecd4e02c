import numpy as np
import pytest
import tf_keras
from tf_keras import layers
from tf_keras.src.layers.rnn.cudnn_gru import CuDNNGRU
from tf_keras.src.layers.rnn.cudnn_lstm import CuDNNLSTM

from convpipe_tensorflow.keras_models import configs, cudnn_layers, recipes


def stack(lstm, gru):
    inner = tf_keras.Sequential([layers.Input((None, 4)), gru(3)])
    both_ways = layers.Bidirectional(lstm(2, return_sequences=True))
    return tf_keras.Sequential([layers.Input((None, 2)), both_ways, inner])


@pytest.mark.slow
def test_cudnn_layers_load_as_plain_ones_within_wrappers_and_nested_models(tmp_path):
    stack(CuDNNLSTM, CuDNNGRU).save(file := tmp_path / "model.h5")
    plain = stack(layers.LSTM, layers.GRU)
    plain.load_weights(file)
    recipe = dict.fromkeys(("model_class", "custom_objects", "runs_code", "weights"))
    loaded = recipes.build(tmp_path, recipe | {"file": file.name, "name": file.name})
    frames = np.random.default_rng(0).standard_normal((2, 5, 2), "float32")
    np.testing.assert_array_equal(loaded(frames), plain(frames))
    assert "CuDNNGRU and CuDNNLSTM as plain layers (2)" in cudnn_layers.note(configs.read(file)[0])
