"""Lambda layers that hold the bytecode of Python 2.7 to 3.10, read as data and never run."""
