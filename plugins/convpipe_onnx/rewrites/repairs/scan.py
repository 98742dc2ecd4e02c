"""Scan, where OpenVINO miscounts the inputs of its body."""

from convpipe_onnx.rewrites.editing import Node, Value, attribute, op


def without_unread_inputs(node: Node) -> list[Value] | None:
    body, count = attribute(node, "body"), attribute(node, "num_scan_inputs")
    states, scanned = node.inputs[:-count], body.inputs[-count:]
    read = [n for n, value in enumerate(scanned) if value.uses() or value.is_graph_output()]
    if len(read) in (0, count):
        return None
    for value in (value for n, value in enumerate(scanned) if n not in read):
        body.inputs.remove(value)
    settings = {name: a.value for name, a in node.attributes.items()}
    for name in {"scan_input_axes", "scan_input_directions"}.intersection(settings):
        settings[name] = [settings[name][n] for n in read]
    settings["num_scan_inputs"] = len(read)
    kept = (node.inputs[len(states) + n] for n in read)
    return list(op.Scan(*states, *kept, outputs=len(node.outputs), **settings))
