"""Models that write token after token, with a key-value cache."""
