def converted(bench, source, to=("openvino", "onnx"), **options):
    """Convert to each target by its first route. The flow verifies each result."""
    models = []
    for target in to:
        models.append(bench.run("convert", model=source, to=target, **options))
        assert [route["status"] for route in bench.result["routes"]] == ["passed"], bench.result
    return models


def names(specs):
    return [spec.name for spec in specs]


def on_any_processor(warnings):
    """Without the one about the runtime's defaults, which only a processor with bf16 causes."""
    return [text for text in warnings if not text.startswith("Left to its defaults")]
