"""`evaluate`: the accuracy of models on a data set."""
