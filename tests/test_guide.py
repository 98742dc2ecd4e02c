"""The commands in the guide, the README and docs/plugins.md print what those pages show."""

import re
import shlex
from pathlib import Path

import pytest
from filelock import FileLock

from transcripts.comparing import agrees
from transcripts.following import Outcome, follow, make_examples
from transcripts.pages import PAGES, ROOT, Command, File, steps, write_outputs


def commands(page):
    return [step for step in steps(page) if isinstance(step, Command)]


@pytest.fixture(scope="session")
def examples(tmp_path_factory, request):
    """Made once, for all of xdist's workers."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if hasattr(request.config, "workerinput") else base) / "guide-examples"
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            make_examples(made := tmp_path_factory.mktemp("examples"))
            made.rename(folder)
    return folder


def skip_without_the_hub(page):
    for name in {name for c in commands(page) for name in re.findall(r"hf:(\S+)", c.text)}:
        import huggingface_hub as hub

        try:
            hub.get_hf_file_metadata(hub.hf_hub_url(name, "config.json"), timeout=10)
        except Exception as error:
            pytest.skip(f"the hub does not give {name}: {type(error).__name__}")


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_shows_what_its_commands_print(page, examples, tmp_path):
    skip_without_the_hub(page)
    for outcome in follow(page, examples, tmp_path):
        assert agrees(outcome), (
            f"`{outcome.command.text}` exits with {outcome.status}, and prints:\n{outcome.output}\n"
            f"The page shows:\n{outcome.command.output}\n"
            f"If the change is meant, run `make guide ARGS={page.relative_to(ROOT)}`."
        )


def test_the_workflow_has_the_commands_that_its_page_runs():
    page = ROOT / "docs/guide/ci.md"
    shown = [shlex.split(command.text.replace("\\\n", "")) for command in commands(page)]
    jobs = re.findall(r"- run: (convpipe (?!cache).*)", page.read_text())
    assert jobs and [job for job in jobs if shlex.split(job) not in shown] == []


def test_the_smallest_useful_plugin_is_at_most_12_lines():
    assert len(next(steps(ROOT / "docs/guide/plugin.md")).text.splitlines()) <= 12


def test_only_the_output_of_a_page_is_rewritten():
    text = "Save as `a.txt`:\n\n```\nhi\n```\n\n```console\n$ cat \\\n  a.txt\n{}$ false\n{}```\n"
    (page := Path("page.md").absolute()).write_text(text.format("old\nlines\n", ""))
    Path("none").mkdir()
    assert next(steps(page)) == File("a.txt", "hi\n")
    cat, false = follow(page, Path("none"), Path("scratch"))
    assert (cat.failed, false.failed) == (False, True)
    write_outputs(page, {cat.command: cat.output, false.command: "new\n"})
    assert page.read_text() == text.format("hi\n", "new\n")


SHOWN = "Made a.xml\n  The error is 1.2e-07 in conv1.\nMade b.onnx\n"


@pytest.mark.parametrize(
    ("printed", "expected"),
    [
        ("Made b.onnx\nMade a.xml\n  The error is 0\n  in conv1.\n", True),
        (f"Still converting a.xml (20 s): reading it, 5%.\n  1 more under way.\n{SHOWN}", True),
        (f"Warning: Left to its defaults, it uses bf16.\n  Open it so.\n{SHOWN}", True),
        (f"Warning: Something else.\n{SHOWN}", False),
        (SHOWN.replace("conv1", "conv2"), False),
        (SHOWN.replace("Made b.onnx\n", ""), False),
    ],
)
def test_only_what_depends_on_the_machine_may_differ(printed, expected):
    command = Command("convpipe convert a", SHOWN, output_start=0)
    assert agrees(Outcome(command, printed, status=0, failed=False)) == expected
