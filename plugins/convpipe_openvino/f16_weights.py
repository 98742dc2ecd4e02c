"""Store weights as f16."""

from typing import Any

# `save_model` does the same, but leaves no way to exempt a constant.
from openvino._offline_transformations import compress_model_transformation


def halve(network: Any) -> None:
    """Vectors stay. They save no room, and may be means or frequencies that need every digit."""
    uses = [
        (node, user)
        for node in network.get_ops()
        if node.get_type_name() == "Constant" and sum(n > 1 for n in node.get_output_shape(0)) < 2
        for user in node.output(0).get_target_inputs()
    ]
    compress_model_transformation(network)
    for vector, user in uses:
        user.replace_source_output(vector.output(0))
