"""Work out a training graph's interface from its structure: inputs, switches and outputs."""
