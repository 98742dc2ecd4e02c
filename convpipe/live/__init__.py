"""Models that live in the calling process: `accelerate`, and `convert` of an object."""
