import numpy as np
import pytest

from onnx_repairs import assert_repaired, normal, parsed


@pytest.mark.parametrize(
    "resize",
    [
        'Resize<antialias=1, mode="linear", axes=[2,3]>(x, , , sizes)',
        'Resize<antialias=1, mode="cubic", exclude_outside=1, cubic_coeff_a=-0.5>(x, , scales)',
        'Resize<antialias=1, mode="cubic", axes=[2,3], keep_aspect_ratio_policy="not_larger",'
        ' coordinate_transformation_mode="pytorch_half_pixel">(x, , , sizes)',
    ],
)
def test_an_antialiased_resize_is_right_at_any_size(resize):
    text = f"(float[n,2,h,w] x) => (float[n,2,a,b] y) {{ y = {resize} }}"
    proto = parsed(text, sizes=[5, 7], scales=np.float32([1, 1, 0.4, 1.5]))
    assert_repaired(proto, {"x": normal(2, 2, 17, 12)}, {"x": normal(1, 2, 4, 30)})
