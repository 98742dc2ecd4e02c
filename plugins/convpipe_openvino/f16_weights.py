"""Store weights as f16, each behind a conversion."""

from typing import Any

import numpy as np
import openvino as ov
import openvino.opset13 as ops

_F16 = np.finfo(np.float16)


def halve(network: Any) -> None:
    """A weight that f16 cannot hold stays as it is.

    So does a vector. It saves no room, and may be a mean or a frequency that needs every digit.
    `save_model` would round those too.
    """
    for node in network.get_ops():
        if node.get_type_name() != "Constant" or node.get_element_type() != ov.Type.f32:
            continue
        values = node.get_data()
        is_vector = sum(size > 1 for size in values.shape) < 2
        if not is_vector and _F16.tiny < np.abs(values).max(initial=0) <= _F16.max:
            halved = ops.constant(values.astype(np.float16))
            halved.set_friendly_name(f"{node.get_friendly_name()}_compressed")
            widened = ops.convert(halved, ov.Type.f32)
            widened.set_friendly_name(node.get_friendly_name())
            ov.utils.replace_node(node, widened)
