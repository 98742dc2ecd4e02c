"""A run as a JUnit report: one test case for each of the pipeline's stages."""

import contextlib
import re
from pathlib import Path
from xml.etree import ElementTree

from convpipe.cli.printing import table
from convpipe.errors import CheckError, InputError
from convpipe.sdk.events import RunRecord

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def demand_free(file: Path) -> None:
    """A report replaces only another report. `--junit model.xml` is an easy slip."""
    with contextlib.suppress(OSError):
        if file.is_file() and file.stat().st_size:
            with file.open("rb") as old:
                if b"<testsuite" not in old.read(1024):
                    raise InputError(f"{file} is not a JUnit report. Give --junit another file.")


def write(record: RunRecord, file: Path) -> None:
    demand_free(file)
    suite = ElementTree.Element("testsuite", name=record["name"], time=str(record["seconds"]))

    def case(name: str, seconds: float, outcome: str | None, message: str, output: str) -> None:
        element = ElementTree.SubElement(
            suite, "testcase", classname=record["name"], name=name, time=str(seconds)
        )
        if outcome:
            ElementTree.SubElement(
                element, outcome, message=message.partition("\n")[0]
            ).text = message
        if output:
            ElementTree.SubElement(element, "system-out").text = output

    others = list(record["errors"])
    for stage in (stage for stage in record["stages"] if not stage["parent"]):
        failure = "failure" if stage["exit_status"] == CheckError.exit_status else "error"
        outcome = {"failed": failure, "skipped": "skipped"}.get(stage["status"])
        result = stage["result"]
        output = [str(result.get("message", "")), table(result.get("table"))]
        case(
            stage["id"], stage["seconds"], outcome, stage["error"] or "", "\n".join(output).strip()
        )
        others = [error for error in others if error != f"{stage['id']}: {stage['error']}"]
    if others:
        case("run", 0, "error", "\n".join(others), "")
    counted = {"tests": ".", "failures": "failure", "errors": "error", "skipped": "skipped"}
    suite.attrib |= {
        name: str(len(suite.findall(f"testcase/{tag}"))) for name, tag in counted.items()
    }
    suites = ElementTree.Element("testsuites")
    suites.append(suite)
    text = _NOT_IN_XML.sub("?", ElementTree.tostring(suites, "unicode"))
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n', encoding="utf-8")
    except OSError as error:
        raise InputError(f"{file} cannot be written: {error.strerror}.") from error
