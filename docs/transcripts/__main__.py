"""Write the commands' real output into the pages."""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import convpipe
from transcripts.following import follow, make_examples
from transcripts.pages import PAGES, ROOT, write_outputs


def refresh(page: Path, examples: Path, scratch: Path) -> bool:
    """A page with a command that goes wrong stays as it was."""
    os.environ["CONVPIPE_CACHE_DIR"] = str(scratch / "cache")
    private = [tempfile.gettempdir(), str(ROOT), sys.prefix, f"{Path.home()}/"]
    outputs = {}
    for outcome in follow(page, examples, scratch):
        if outcome.failed or any(path in outcome.output for path in private):
            fault = "fails" if outcome.failed else "prints a path of this machine"
            print(f"This command {fault}:\n$ {outcome.command.text}\n{outcome.output}")
            return False
        outputs[outcome.command] = outcome.output
    write_outputs(page, outputs)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", type=Path, default=PAGES, help="By default, all.")
    pages = [page.absolute() for page in parser.parse_args().pages]
    os.environ.update(COLUMNS="80", TF_CPP_MIN_LOG_LEVEL="3")
    status = 0
    with tempfile.TemporaryDirectory() as scratch, convpipe.warm():
        make_examples(examples := Path(scratch, "examples"))
        for number, page in enumerate(pages):
            started = time.monotonic()
            if refresh(page, examples, Path(scratch, str(number))):
                print(f"Wrote {page.name} in {time.monotonic() - started:.0f} s.", flush=True)
            else:
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
