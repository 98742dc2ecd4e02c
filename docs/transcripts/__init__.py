"""Run the commands in the pages' `console` blocks. `make guide` writes their output into the pages,
and tests/test_guide.py compares it with them."""
