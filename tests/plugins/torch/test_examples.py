import pytest

from commands import warm_record_of


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "published"),
    [("torch", ["model.xml", "model.onnx", "weights"]), ("lightning", ["model.xml"])],
)
def test_the_example_trains_converts_and_verifies(root, name, published):
    record = warm_record_of("run", root / f"pipelines/torch/{name}.yaml")
    assert [item["path"] for item in record["published"]] == published
