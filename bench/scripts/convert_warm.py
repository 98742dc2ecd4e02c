"""Convert each model inside one `warm` block, and print the seconds: `convert_warm.py MODEL...`."""

import sys
import time

import convpipe

with convpipe.warm():
    for number, model in enumerate(sys.argv[1:]):
        began = time.perf_counter()
        convpipe.convert(model, output=f"out-{number}")
        print(time.perf_counter() - began)
