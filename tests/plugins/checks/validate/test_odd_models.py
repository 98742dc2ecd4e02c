"""Models that draw at random, pool, look words up, or stretch silence."""

import re

import numpy as np
import onnx
import pytest

from convpipe import CheckError
from onnx_models import VECTOR, saved

W = np.random.default_rng(0).normal(size=(8, 8))


def compared(bench, right, other):
    reference, candidate = (bench.run("load", path=path) for path in (right, other))
    return bench.run("compare", reference=reference, candidate=candidate)


def flags(message, start):
    line = next(line for line in message.splitlines() if line.startswith(start))
    return re.findall(r"--\w+ (\S+)", line)


def test_a_choice_is_refused_even_if_it_never_varies_and_the_offered_cut_verifies(bench):
    signature = "(float[n,8] x) => (int32[n,1] action, float[n,8] memory, float[8] bias)"
    body = "memory = MatMul(x, w) z = Add(memory, bias) p = Softmax(z) l = Log(p) "
    path = saved(
        "m.onnx", signature, body + "action = Multinomial(l)", w=W, bias=1e6 * np.eye(8)[0]
    )
    with pytest.raises(CheckError, match="draws 'action' at random, with Multinomial") as caught:
        bench.run("convert", model=bench.run("load", path=path), to="onnx")
    assert flags(str(caught.value), "To leave out") == ["memory", "bias"]
    assert (outputs := flags(str(caught.value), "To cut ahead")) == ["memory", "bias", "p"]
    assert bench.run("convert", model=bench.run("load", path=path, outputs=outputs), to="onnx")


def test_noise_is_refused_unless_it_is_switched_off_or_fed(bench):
    body = "mean = MatMul(x, w) e = RandomNormalLike(mean) s = Mul(e, k) y = Add(mean, s)"
    off, on = (saved(f"{k}.onnx", VECTOR, body, w=W, k=float(k)) for k in range(2))
    assert compared(bench, off, off).status == "passed"
    message = compared(bench, on, on).message
    assert flags(message, "To cut ahead") == ["mean"]
    fed = bench.run("load", path=on, inputs=flags(message, "To feed"))
    assert bench.run("validate", reference=fed, candidate=fed).status == "passed"


@pytest.mark.parametrize(("gain", "status"), [(1.0, "passed"), (1.1, "failed")])
def test_a_guessed_size_that_is_too_small_to_pool_is_left_out_with_a_warning(bench, gain, status):
    signature = "(float[n,1,t] x) => (float[n,1,u] y)"
    body = "a = Mul(x, k) y = MaxPool<kernel_shape = [40], strides = [40]>(a)"
    paths = (saved(f"{i}.onnx", signature, body, k=k) for i, k in enumerate((1.0, gain)))
    source, other = (bench.run("load", path=path) for path in paths)
    candidate = bench.run("openvino.convert", model=other)
    assert bench.run("validate", reference=source, candidate=candidate).status == status
    assert any("error on x[2, 1, 32]" in text for text in bench.warnings) == (status == "passed")


@pytest.mark.parametrize(("last", "status"), [(199, "passed"), (0, "failed")])
def test_every_word_of_a_vocabulary_is_tried(bench, last, status):
    def model(name, ids):
        words = ", ".join(f'"word {index}"' for index in range(200))
        lookup = f"CategoryMapper<cats_strings = [{words}], cats_int64s = {ids}>"
        body = f"i = ai.onnx.ml.{lookup}(x) y = Cast<to = 1>(i)"
        proto = onnx.load(path := saved(name, "(string[n] x) => (float[n] y)", body))
        proto.opset_import.add(domain="ai.onnx.ml", version=1)
        onnx.save(proto, path)
        return path

    right, other = model("a.onnx", [*range(200)]), model("b.onnx", [*range(199), last])
    assert compared(bench, right, other).status == status


@pytest.mark.parametrize(("stretch", "status"), [(True, "passed"), (False, "failed")])
def test_silence_is_excused_only_where_the_last_bit_of_a_logarithm_decides(bench, stretch, status):
    body = "p = Mul(x, x) q = Add(p, eps) y = Log(q)"
    if stretch:
        body = body.replace("y =", "l =") + (
            " low = ReduceMin<axes = [1]>(l) d = Sub(l, low) top = ReduceMax<axes = [1]>(d)"
            " span = Max(top, tiny) y = Div(d, span)"
        )
    signature = "(float[n,64] x) => (float[n,64] y)"
    eps = np.full(64, 1e-10)
    right = saved("a.onnx", signature, body, eps=eps[0], tiny=1e-30)
    eps[-1] *= 1 + (4e-6 if stretch else 0.1)
    verdict = compared(bench, right, saved("b.onnx", signature, body, eps=eps, tiny=1e-30))
    assert (verdict.status, bool(verdict.figures["noisy_calls"])) == (status, stretch)


def test_the_batch_of_a_recurrent_state_is_tried_from_one_on(bench):
    signature = "(float[n,t,8] x, float[1,n,8] h) => (float[n,u,8] y)"
    body = "s = Transpose<perm = [1, 0, 2]>(h) y = Concat<axis = 1>(s, x)"
    path = saved("m.onnx", signature, body)
    domain = compared(bench, path, path).figures["domain"]
    assert domain["x"]["sizes"][0] == domain["h"]["sizes"][1] and domain["x"]["sizes"][0][0] == 1
