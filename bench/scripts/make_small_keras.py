"""Write small convolutional models, each with its own sizes: `make_small_keras.py FILE...`."""

import sys

import keras
from keras import layers

keras.utils.set_random_seed(0)
for number, file in enumerate(sys.argv[1:], start=1):
    parts = [layers.Conv2D(8 * number, 3, activation="relu"), layers.MaxPool2D(), layers.Flatten()]
    keras.Sequential([keras.Input((28, 28, 1)), *parts, layers.Dense(10, "softmax")]).save(file)
