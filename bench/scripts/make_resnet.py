"""Write a Keras ResNet-50 as a SavedModel: `make_resnet.py FOLDER [EXTRA_MEGABYTES]`."""

import sys

import keras
import numpy as np

keras.utils.set_random_seed(0)
model = keras.applications.ResNet50(weights=None)
# Untrained, it gives every image the same answer. One batch sets the statistics of its batch norm.
for layer in model.layers:
    if isinstance(layer, keras.layers.BatchNormalization):
        layer.momentum = 0.0
model(np.random.default_rng(0).normal(size=(8, 224, 224, 3)).astype("float32"), training=True)
if megabytes := int(sys.argv[2]) if sys.argv[2:] else 0:
    x = model.get_layer("avg_pool").output
    for _ in range(round(megabytes / 16.8)):
        x = keras.layers.Dense(2048, "tanh", kernel_initializer="lecun_normal")(x)
    model = keras.Model(model.input, keras.layers.Dense(1000, "softmax")(x))
model.export(sys.argv[1], verbose=False)
