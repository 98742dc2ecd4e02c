"""Models that live in the calling process: `load`, `accelerate`, and `convert` of an object."""
