"""What a diagnosis costs, beside the verified conversion of the same model."""

import numpy as np

from commands import record_of, stage_of

RESNET = "hf:microsoft/resnet-50"


def test_diagnosing_resnet_costs_at_most_five_conversions(once, figures):
    import openvino as ov

    converting = record_of("convert", RESNET, "-o", "out", "--no-cache", timeout=900)["seconds"]
    network = ov.Core().read_model("out/model.xml")
    convolution = [op for op in network.get_ordered_ops() if op.get_type_name() == "Convolution"][
        30
    ]
    kernel = convolution.input_value(1).get_node().data
    convolution.input(1).replace_source_output(ov.opset13.constant(np.roll(kernel, 1, 1)).output(0))
    ov.save_model(network, "wrong.xml", compress_to_fp16=False)

    record = once(record_of, "compare", RESNET, "wrong.xml", "--no-cache", expect=1, timeout=900)
    diagnosis = stage_of(record, "check/diagnose")
    first = diagnosis["result"]["first_divergence"]
    figures(ratio=diagnosis["seconds"] / converting, converting=converting, layer=first["layer"])
    assert first["operation"] == "Conv2d" and "stages.2" in first["layer"]
    assert diagnosis["seconds"] <= 5 * converting
