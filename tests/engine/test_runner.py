import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import convpipe
from commands import TOY, record_of, stage_of, statuses, toy, write
from waiting import eventually, gone


def failure(pipeline, kind=convpipe.StageError, **options):
    with pytest.raises(kind) as caught:
        convpipe.run(pipeline, output="out", **options)
    return caught.value


def hung_processes():
    return [int(pid) for pid in Path("pids").read_text().split()]


def test_artifacts_and_their_files_pass_between_stages():
    pipeline = toy(
        a=("toy.write", {"text": "a"}),
        b=("toy.read", {"path": "${stages.a}/text.txt"}),
        both=("toy.join", {"parts": ["a", "b"]}),
        publish={"result": "both"},
    )
    record = convpipe.run(pipeline)
    assert Path("runs/pipeline-1/result/text.txt").read_text() == "aa"
    assert json.loads(Path("runs/pipeline-1/run.json").read_text()) == record
    assert (record["version"], record["status"]) == (1, "passed")
    assert stage_of(record, "a")["arguments"] == {"text": "a", "rate": 0.5, "tally": ""}
    assert Path("runs/pipeline-1", stage_of(record, "a")["log"]).read_text() == "chatter\n"
    assert convpipe.run(pipeline)["output"].endswith("pipeline-2")


def test_independent_branches_run_at_the_same_time():
    pipeline = toy(
        a=("toy.meet", {"mine": "a", "other": "b"}, {"timeout": 60}),
        b=("toy.meet", {"mine": "b", "other": "a"}, {"timeout": 60}),
    )
    assert statuses(convpipe.run(pipeline, jobs=2)) == {"a": "ran", "b": "ran"}


@pytest.mark.parametrize("method", ["fork", "spawn"])
@pytest.mark.parametrize(
    ("how", "said"),
    [
        ("segfault", "SIGSEGV"),
        ("hang", "timed out after 2 s"),
        ("raise", "ZeroDivisionError: oh no"),
        ("exit", "gave no result"),
        ("nothing", "returned NoneType"),
    ],
)
def test_a_stage_that_misbehaves_fails_alone_with_status_3(how, said, method, monkeypatch):
    monkeypatch.setenv("CONVPIPE_START_METHOD", method)
    pipeline = toy(
        bad=("toy.misbehave", {"how": how}, {"timeout": 2 if how == "hang" else 60}),
        after=("toy.join", {"parts": ["bad"]}),
        good=("toy.write", {}),
        publish={"good": "good", "after": "after"},
    )
    record = record_of("run", write("p.yaml", json.dumps(pipeline)), "-o", "out", expect=3)
    assert statuses(record) == {"bad": "failed", "after": "skipped", "good": "ran"}
    assert said in record["errors"][0]
    assert [item["path"] for item in record["published"]] == ["good"]
    if how == "hang":
        eventually(lambda: all(map(gone, hung_processes())))


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_no_process_outlives_the_main_one(sent, status):
    file = write("p.yaml", json.dumps(toy(bad=("toy.misbehave", {"how": "hang"}))))
    main = subprocess.Popen(
        [sys.executable, "-m", "convpipe", "run", file, "-o", "out"],
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    eventually(Path("pids").exists)
    main.send_signal(sent)
    assert main.wait(60) == status
    eventually(lambda: all(map(gone, hung_processes())))


def test_retries_run_a_failed_stage_again():
    record = convpipe.run(toy(flaky=("toy.misbehave", {"how": "once"}, {"retries": 1})))
    assert stage_of(record, "flaky")["notes"] == ["Attempt 1 failed: ZeroDivisionError: oh no"]


def test_needs_orders_stages_and_passes_on_a_failure():
    pipeline = toy(bad=("toy.misbehave", {"how": "raise"}), b=("toy.write", {}, {"needs": "bad"}))
    assert statuses(failure(pipeline).record) == {"bad": "failed", "b": "skipped"}


def test_a_failure_that_a_flow_recovers_from_is_handled():
    record = convpipe.run(toy(either=("toy.fallback", {})))
    first = stage_of(record, "either/toy.misbehave")
    assert (first["status"], first["handled"], first["parent"]) == ("failed", True, "either")
    assert record["status"] == "passed"


def test_the_timeout_of_a_flow_covers_its_calls():
    pipeline = toy(either=("toy.fallback", {"first": "hang"}, {"timeout": 2}))
    assert "timed out" in str(failure(pipeline))


def test_the_highest_exit_status_wins():
    pipeline = toy(
        source=("toy.linear", {}),
        wrong=("toy.convert", {"model": "source", "error": 1}),
        check=("validate", {"reference": "source", "candidate": "wrong"}),
    )
    assert failure(pipeline, convpipe.CheckError).record["status"] == "failed"
    pipeline["stages"]["bad"] = {"uses": "toy.misbehave", "with": {"how": "raise"}}
    assert failure(pipeline).record["exit_status"] == 3


def test_the_seed_decides_random_numbers():
    def drawn(seed):
        record = convpipe.run(toy(a=("toy.write", {})), seed=seed, cache=False)
        return stage_of(record, "a")["result"]["random"]

    assert drawn(1) == drawn(1) != drawn(2)


def test_a_script_needs_no_main_guard():
    script = write(
        "script.py", f"import convpipe\nconvpipe.run({toy(a=('toy.write', {}))})\nprint(1)"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (0, "1\n", "")


def test_a_plugin_hears_every_event_and_cannot_break_the_run():
    listener = write(
        "listener.py",
        """
        from convpipe import hookimpl

        @hookimpl
        def convpipe_event(event):
            print(event.kind, file=open("events", "a"), flush=True)
            assert event.kind != "stage_finished"
        """,
    )
    pipeline = toy(a=("toy.write", {})) | {"plugins": [TOY, listener]}
    assert convpipe.run(pipeline)["status"] == "passed"
    assert Path("events").read_text().split() == ["run_started", "stage_started", "stage_finished"]
