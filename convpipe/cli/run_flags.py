"""What every command that runs a pipeline shares: its flags, its output and its exit status."""

import contextlib
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any

import typer

from convpipe.cli.flags import flag
from convpipe.cli.printing import complain, say_json
from convpipe.commands import rerun_command
from convpipe.commands.start import RunOptions, start
from convpipe.errors import ConvpipeError
from convpipe.files.paths import expand_home
from convpipe.registry.plugins import Registry
from convpipe.sdk.events import Event, Listener, RunRecord
from convpipe.system import seeds


@dataclass(frozen=True, kw_only=True)
class RunFlags:
    out: Annotated[
        Path | None,
        flag(
            "-o",
            "DIR",
            "Write the results, the report and the logs into this folder.",
            "a new folder, runs/<name>-<n>",
            "--out",
        ),
    ] = None
    json: Annotated[
        bool,
        flag("--json", None, "Print the record of the run on stdout, as JSON.", "text, on stderr"),
    ] = False
    junit: Annotated[
        Path | None,
        flag(
            "--junit",
            "FILE",
            "Also write a JUnit report, which CI systems show as test results.",
            "none",
        ),
    ] = None
    device: Annotated[
        str | None,
        flag(
            "--device",
            "DEVICES",
            "Run the models on cpu, an NVIDIA GPU (cuda:N, cuda:free, cuda:free:N, or auto for "
            "one if it is free), an OpenVINO device such as GPU or NPU, or several with commas.",
            "cpu",
        ),
    ] = None
    seed: Annotated[
        str | None,
        flag(
            "--seed",
            "N|random",
            "Seed all that is random, such as made-up inputs.",
            "$CONVPIPE_SEED, else 0",
        ),
    ] = None
    trust_code: Annotated[
        bool,
        flag(
            "--trust-code",
            None,
            "Let code inside a model's files run, such as a pickled class or a Keras Lambda "
            "layer. Use it only for files that you trust.",
            "such a model is refused",
        ),
    ] = False
    jobs: Annotated[
        int | None,
        flag("-j", "N", "Run up to this many steps at a time.", "one for each core", "--jobs"),
    ] = None
    no_cache: Annotated[
        bool,
        flag(
            "--no-cache",
            None,
            "Do every step afresh, and keep none for later runs.",
            "earlier results are reused",
        ),
    ] = False
    cluster: Annotated[
        str | None,
        flag(
            "--cluster",
            "ADDRESS",
            "Run the steps on the Dask scheduler at this address. With local, one is started for "
            "the run.",
            "processes on this machine",
        ),
    ] = None
    no_diagnose: Annotated[
        bool,
        flag(
            "--no-diagnose",
            None,
            "After a failed check, skip the search for the first layer that differs.",
            "it is searched for",
        ),
    ] = False
    verbose: Annotated[
        bool,
        flag(
            "-v",
            None,
            "Show every step, and what the frameworks print.",
            "that goes to logs/ in the folder of -o",
            "--verbose",
        ),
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
    *,
    is_command: bool = True,
) -> None:
    """Run the pipeline and parameters that `build` gives. A mistake in them is a record too.

    `show` prints the result of a run that passed, in place of the usual steps and summary.
    `is_command` is false for the user's own pipeline, whose stages go by their names.
    """
    from convpipe.cli import junit
    from convpipe.cli.terminal.progress import Progress
    from convpipe.cli.terminal.screen import Screen
    from convpipe.cli.terminal.step_log import StepLog
    from convpipe.cli.terminal.summary import Summary

    screen = Screen(sys.stderr)

    def summarise(event: Event) -> None:
        if event.kind == "run_finished":
            summary = Summary(screen, event.run, name if is_command else None)
            (summary.show_failure if show else summary.show)()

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
            source, params = build()
            registry = Registry()
            listeners: list[Listener] = [Progress(screen, registry.stages, in_words=is_command)]
            if flags.verbose or not show:
                listeners.append(StepLog(screen, in_words=is_command, verbose=flags.verbose))
            record = start(source, params, options, [*listeners, summarise], registry)
    except ConvpipeError as error:
        if is_command:
            screen.say(str(error), "Error: ", "bold red")
        else:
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
