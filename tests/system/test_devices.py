import os
from pathlib import Path

import numpy as np
import pynvml
import pytest

import convpipe
from commands import TOY, record_of, stage_of, toy, write
from commands import convpipe as command
from convpipe.system.devices import Machine, parse

PROBE = TOY.with_name("probe_plugin.py")


def look(file=None, **options):
    record = convpipe.run(toy(plugin=PROBE, a=("probe.look", {})) | (file or {}), **options)
    return record, stage_of(record, "a")["result"]


def resolve(names):
    return list(Machine().resolve(names, pytest.fail))


@pytest.mark.parametrize(
    ("given", "names"),
    [
        ("CPU, cpu", ["cpu", "cpu"]),
        (["cuda", "GPU.1,npu"], ["cuda:0", "gpu.1", "npu"]),
        ("cpu,HETERO:GPU,CPU", ["cpu", "hetero:gpu,cpu"]),
    ],
)
def test_lists_are_split_but_not_within_an_openvino_device(given, names):
    assert parse(given) == names


@pytest.mark.parametrize(
    "given", ["cdua:0", "cuda:-1", "cuda:free:0", "cuda:", "cpu,", ",cpu", "cpu,,cpu", "", [], 0]
)
def test_a_bad_name_is_refused_with_the_choices(given):
    with pytest.raises(convpipe.InputError, match="Use cpu, auto, cuda:N"):
        parse(given)


@pytest.mark.parametrize(
    ("given", "chosen"),
    [
        ("auto", ["cuda:1"]),
        ("cuda:free", ["cuda:1"]),
        ("cuda:free:2", ["cuda:1", "cuda:3"]),
        ("cuda:free,cuda:free", ["cuda:1", "cuda:3"]),
        ("cuda:free,cuda:1,cpu", ["cuda:3", "cuda:1", "cpu"]),
        ("auto,cuda:free", ["cuda:3", "cuda:1"]),
        ("cuda:0", ["cuda:0"]),
    ],
)
def test_a_free_gpu_has_under_five_percent_in_use(nvml, given, chosen):
    nvml(90, 4.9, 5, 0, None)
    assert resolve(given) == chosen


@pytest.mark.parametrize(
    ("listed", "visible"),
    [
        ("2,0", ["GPU-c0", "GPU-a0"]),
        ("GPU-b0, GPU-a", ["GPU-b0", "GPU-a0"]),
        ("1,7,0", ["GPU-b0"]),
        ("MIG-123", ["MIG-123"]),
        ("", []),
        ("-1", []),
    ],
)
def test_gpus_are_numbered_within_cuda_visible_devices(nvml, monkeypatch, listed, visible):
    nvml(0, 0, 0)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", listed)
    assert [Machine().gpu(f"cuda:{n}").uuid for n in range(len(visible))] == visible
    with pytest.raises(convpipe.InputError, match=f"CUDA_VISIBLE_DEVICES is '{listed}'"):
        resolve(f"cuda:{len(visible)}")


def test_too_few_free_gpus_gives_both_counts(nvml):
    nvml(0, 80, 60)
    with pytest.raises(convpipe.InputError, match=r"2 free GPUs are needed, but 1 is free.*1 80%"):
        look(device="cuda:free:2")


def test_with_no_driver_auto_is_the_cpu_and_cuda_is_an_error(nvml):
    nvml()
    assert resolve("auto") == ["cpu"]
    for device in ("cuda:0", "cuda:free"):
        with pytest.raises(convpipe.InputError, match="No NVIDIA driver"):
            resolve(device)


def test_auto_says_so_when_every_gpu_is_busy(nvml):
    nvml(50)
    record, _ = look(device="auto")
    assert record["devices"] == ["cpu"] and "no GPU is free" in record["warnings"][0]


def test_a_worker_sees_only_its_own_gpu(nvml):
    sessions = nvml(50, 0)
    record, seen = look({"device": "cuda:free"})
    assert (seen["device"], seen["CUDA_VISIBLE_DEVICES"]) == ("cuda:0", "GPU-b0")
    assert (seen["CUDA_DEVICE_ORDER"], seen["TF_FORCE_GPU_ALLOW_GROWTH"]) == ("PCI_BUS_ID", "true")
    assert record["devices"] == ["cuda:1"]
    assert record["host"]["gpus"] == {"cuda:1": {"name": "Fake", "uuid": "GPU-b0"}}
    assert sessions == ["closed"]


def test_the_flag_wins_and_a_cpu_run_sees_no_gpu(nvml):
    sessions = nvml(0)
    record, seen = look({"device": ["cuda:0", "cpu"]}, device="cpu")
    assert (record["devices"], seen["CUDA_VISIBLE_DEVICES"], sessions) == (["cpu"], "", [])


def test_the_device_is_in_the_cache_key_but_the_number_of_replicas_is_not(nvml):
    nvml(0)
    runs = [look(device=device)[0] for device in ("cpu", "cpu,cpu", "cuda:0")]
    assert [stage_of(record, "a")["status"] for record in runs] == ["ran", "cached", "ran"]


def test_a_file_names_devices_and_check_finds_a_bad_one():
    text = f"version: 1\nplugins: ['{TOY}']\ndevice: %s\nstages:\n  a: {{uses: toy.write}}\n"
    assert record_of("run", write("p.yaml", text % "[cpu, cpu]"))["devices"] == ["cpu", "cpu"]
    done = command("check", write("p.yaml", text % "cdua"))
    assert done.returncode == 2 and "p.yaml:3:9: 'device': 'cdua' is not a device" in done.stderr


@pytest.fixture
def relu():
    import onnx

    text = '<ir_version: 8, opset_import: ["": 17]> g (float[N,3] x) => (float[N,3] y) {y=Relu(x)}'
    onnx.save(onnx.parser.parse_model(text), "relu.onnx")
    return Path("relu.onnx")


@pytest.mark.slow
def test_backends_that_cannot_use_cuda_run_on_the_cpu_and_say_so(nvml, relu):
    nvml(0)
    record = convpipe.convert(relu, device="cuda:0")
    said = {text.partition(":")[0] for stage in record["stages"] for text in stage["warnings"]}
    assert said == {"OpenVINO runs on the CPU", "ONNX Runtime runs on the CPU"}


@pytest.mark.slow
def test_onnx_runtime_is_asked_for_cuda_where_it_has_it(nvml, relu, monkeypatch):
    import onnxruntime as ort

    def session(source, options, providers):
        asked.append(providers[0])
        return real(source, options, providers=providers[-1:])

    nvml(50, 0)
    asked, real = [], ort.InferenceSession
    monkeypatch.setattr("os.environ", dict(os.environ))
    monkeypatch.setattr(ort, "InferenceSession", session)
    monkeypatch.setattr(ort, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    model = convpipe.load(relu, device="cuda:free")
    assert asked[-1] == ("CUDAExecutionProvider", {"device_id": 1, "use_tf32": 0})
    assert model(np.ones((1, 3), "float32"))["y"].sum() == 3


def test_load_takes_one_device():
    with pytest.raises(convpipe.InputError, match="one device, not 2"):
        convpipe.load("model.onnx", device="cpu,cpu")


@pytest.mark.parametrize(
    ("call", "fault"),
    [
        ("nvmlDeviceGetHandleByIndex", pynvml.NVML_ERROR_NO_PERMISSION),
        ("nvmlDeviceGetHandleByIndex", pynvml.NVML_ERROR_GPU_IS_LOST),
        ("nvmlDeviceGetUUID", pynvml.NVML_ERROR_NO_PERMISSION),
        ("nvmlDeviceGetPciInfo", pynvml.NVML_ERROR_GPU_IS_LOST),
        ("nvmlDeviceGetMemoryInfo", pynvml.NVML_ERROR_GPU_IS_LOST),
    ],
)
def test_a_gpu_that_does_not_answer_hides_no_other(nvml, monkeypatch, call, fault):
    nvml(90, 0, 0)

    def failing(gpu, answer=getattr(pynvml, call), **options):  # noqa: B008
        if gpu == 1:
            raise pynvml.NVMLError(fault)
        return answer(gpu, **options)

    monkeypatch.setattr(pynvml, call, failing)
    machine, said = Machine(), []
    assert machine.gpu(*machine.resolve("auto", said.append)).uuid == "GPU-c0"
    assert said == [
        f"GPU 1 of nvidia-smi does not answer ({pynvml.NVMLError(fault)}), and is left out."
    ]


def test_auto_says_why_an_installed_driver_gave_it_no_gpu(nvml, monkeypatch):
    def mismatched():
        raise pynvml.NVMLError(pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH)

    nvml(0)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert Machine().resolve("auto", (said := []).append) == ("cpu",)
    monkeypatch.setattr(pynvml, "nvmlInit", mismatched)
    assert Machine().resolve("auto", said.append) == ("cpu",)
    assert "CUDA_VISIBLE_DEVICES is ''" in said[0] and "mismatch" in said[1]
