"""What every command that runs a pipeline shares: its flags, its output and its exit status."""

import contextlib
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any

import typer

from convpipe.cli.printing import complain, say_json
from convpipe.commands import rerun_command
from convpipe.commands.start import RunOptions, start
from convpipe.errors import ConvpipeError
from convpipe.files.paths import expand_home
from convpipe.sdk.events import RunRecord
from convpipe.system import seeds


@dataclass(frozen=True, kw_only=True)
class RunFlags:
    out: Annotated[
        Path | None,
        typer.Option("-o", "--out", help="Output folder.  [default: runs/<name>-<n>]"),
    ] = None
    json: Annotated[bool, typer.Option("--json", help="Print the run record.")] = False
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a JUnit report.")
    ] = None
    device: Annotated[
        str | None,
        typer.Option(
            metavar="DEVICES",
            help="cpu (the default), auto, cuda:N, cuda:free, cuda:free:N, an OpenVINO device, "
            "or several with commas.",
        ),
    ] = None
    seed: Annotated[str | None, typer.Option(metavar="N|random", help="Seed for every stage.")] = (
        None
    )
    trust_code: Annotated[
        bool, typer.Option("--trust-code", help="Let code inside a model file run.")
    ] = False
    jobs: Annotated[
        int | None, typer.Option("-j", "--jobs", help="Stages at a time.  [default: one a core]")
    ] = None
    no_cache: Annotated[
        bool, typer.Option("--no-cache", help="Neither read nor write the cache.")
    ] = False
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on a Dask scheduler, or on `local`.")
    ] = None
    no_diagnose: Annotated[
        bool, typer.Option("--no-diagnose", help="Do not look for the cause of a failed check.")
    ] = False
    verbose: Annotated[
        bool, typer.Option("-v", "--verbose", help="Show every call, and the stages' logs.")
    ] = False

    @cached_property
    def chosen_seed(self) -> int | None:
        """Kept, so that the run and a saved pipeline get the same number for `random`."""
        return seeds.override(self.seed)


def run_and_exit(
    name: str,
    build: Callable[[], tuple[Path | Mapping[str, Any], Mapping[str, Any]]],
    flags: RunFlags,
    show: Callable[[RunRecord], None] | None = None,
) -> None:
    """Run the pipeline and parameters that `build` gives. A mistake in them is a record too.

    `show` prints the result of a run that passed, in place of the usual lines and summary.
    """
    from convpipe.cli import junit
    from convpipe.cli.progress import Progress

    if flags.junit:
        junit.demand_free(expand_home(flags.junit))
    record: RunRecord
    try:
        options = RunOptions(
            output=flags.out,
            device=flags.device,
            seed=flags.chosen_seed,
            trust_code=flags.trust_code,
            jobs=flags.jobs,
            cache=not flags.no_cache,
            cluster=flags.cluster,
            diagnose=not flags.no_diagnose,
            command=partial(rerun_command.command, sys.argv[1:]),
        )
        with contextlib.redirect_stdout(sys.stderr):  # A plugin may print.
            record = start(
                *build(),
                options,
                [Progress(verbose=flags.verbose, quiet=bool(show) and not flags.verbose)],
            )
    except ConvpipeError as error:
        complain(str(error))
        if not flags.json and not flags.junit:  # A mistake need not wait for the engine's imports.
            raise typer.Exit(error.exit_status) from None
        from convpipe.engine.output.record import add_failure, new_record

        add_failure(record := new_record(name), error.exit_status, str(error))
    if flags.json:
        say_json(record)
    elif show and record["status"] == "passed":
        show(record)
    if flags.junit:
        junit.write(record, expand_home(flags.junit))
    raise typer.Exit(record["exit_status"])
