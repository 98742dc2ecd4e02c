"""The settings that an IR is checked with, unless it has its own."""

PRECISION = "INFERENCE_PRECISION_HINT"
PINNED = {PRECISION: "f32"}
"""Left alone, some processors compute in bf16 or f16."""
