"""Files of Keras 0.3 to 1.2, which no Keras of today loads, rebuilt from Keras 2's layers."""
