"""A real Triton on loopback serves what `--package triton` wrote, to Triton's own client."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import numpy as np
import onnxruntime as ort
import pytest

import convpipe
from onnx_models import saved

HERE = Path(__file__).with_name("triton_server")
PINS = HERE / "requirements.txt"
VENV = Path(os.environ.get("CONVPIPE_TRITON_VENV", HERE.parents[1] / "runs/triton")).absolute()
CLASSES = ["tabby, tabby cat", 'a "dog"\\', "Vögel", "猫"]
REQUESTS = 64


@pytest.fixture(scope="module")
def installed():
    """The server's own folder, in a venv of its own."""
    done = VENV / PINS.name
    if not done.is_file() or done.read_bytes() != PINS.read_bytes():
        subprocess.run([sys.executable, "-m", "venv", "--clear", VENV], check=True)
        subprocess.run([VENV / "bin/pip", "install", "-q", "--no-deps", "-r", PINS], check=True)
        shutil.copy(PINS, done)
    home = next(VENV.glob("lib/python*/site-packages/pytriton/tritonserver"))
    stub = home / "python_backend_stubs/{}.{}/triton_python_backend_stub".format(*sys.version_info)
    shutil.copy(stub, home / "backends/python")
    for backend in ("onnxruntime", "openvino"):
        (home / "backends" / backend).mkdir(exist_ok=True)
        shutil.copy(HERE / "backend.py", home / "backends" / backend / "model.py")
    return home


@contextlib.contextmanager
def serving(home, repository):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    others = ("grpc", "metrics", "sagemaker", "vertex-ai")
    command = [
        home / "bin/tritonserver",
        f"--model-repository={repository}",
        f"--backend-directory={home / 'backends'}",
        "--disable-auto-complete-config",
        "--http-address=127.0.0.1",
        f"--http-port={port}",
        *(f"--allow-{endpoint}=false" for endpoint in others),
    ]
    # The Python backend embeds this interpreter, and takes its packages from the first on PATH.
    own = {
        "PATH": f"{VENV / 'bin'}:{os.environ['PATH']}",
        "LD_LIBRARY_PATH": f"{sys.base_prefix}/lib",
        "PYTHONPATH": "",
    }
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen(command, env=os.environ | own) as server:
        try:
            deadline = time.monotonic() + 180
            while True:
                assert server.poll() is None and time.monotonic() < deadline, (
                    "Triton did not start."
                )
                with contextlib.suppress(OSError):
                    direct.open(f"http://127.0.0.1:{port}/v2/health/ready", timeout=5).close()
                    break
                time.sleep(0.2)
            yield f"127.0.0.1:{port}"
        finally:
            server.terminate()


def ask(address, model, ranked, **requests):
    np.savez("requests.npz", **requests)
    command = [VENV / "bin/python", HERE / "client.py", address, model, "requests.npz", ranked]
    return json.loads(subprocess.check_output(command, timeout=300))


def classifier(name, body):
    rng = np.random.default_rng(0)
    signature = "(float[n,512] x, float[n] gain) => (float[n,4] scores, int64[n] best)"
    body = f"""g = Unsqueeze(gain, last) scaled = Mul(x, g) h = MatMul(scaled, w) {body}
        logits = MatMul(hidden, v) scores = Softmax(logits)
        best = ArgMax<axis=1, keepdims=0>(logits)"""
    w, v = rng.normal(0, 0.05, (512, 2048)), rng.normal(0, 0.05, (2048, 4))
    return saved(name, signature, body, w=w, v=v, last=np.array([1]))


@pytest.mark.parametrize(
    ("body", "to", "is_batched"),
    [
        pytest.param("hidden = Tanh(h)", "onnx", True, id="onnx"),
        pytest.param("m = ReduceMax(h) hidden = Div(h, m)", "onnx", False, id="mixing"),
        pytest.param("hidden = Tanh(h)", "openvino", False, id="openvino"),
    ],
)
def test_a_client_gets_the_sources_answers_and_labels(
    installed, once, figures, body, to, is_batched
):
    source = classifier("pets.onnx", body)
    convpipe.convert(source, to, package="triton", classes=CLASSES, output="out")
    rng = np.random.default_rng(1)
    x = rng.normal(size=(REQUESTS, 1, 512)).astype("f4")
    gain = rng.uniform(0.5, 2, (REQUESTS, 1)).astype("f4")
    session = ort.InferenceSession(source)
    alone = [session.run(None, {"x": a, "gain": b}) for a, b in zip(x, gain, strict=True)]
    scores, best = (np.array(side) for side in zip(*alone, strict=True))

    with serving(installed, Path("out/triton").absolute()) as address:
        # With batching, Triton takes a number for each sample as a row of one.
        gains = gain[..., None] if is_batched else gain
        got = once(ask, address, "pets", "scores", x=x, gain=gains)

    error = float(np.abs(got["outputs"]["scores"] - scores).max())
    figures(requests=REQUESTS, executions=got["executions"], error=error)
    assert error < 1e-5
    assert np.ravel(got["outputs"]["best"]).tolist() == best.ravel().tolist()
    assert [one.split(":", 2)[2] for one in got["classes"]] == [CLASSES[n] for n in best.ravel()]
    assert (got["executions"] < REQUESTS) == is_batched
