"""The `convpipe` command."""

import gc
import os
import sys

import typer

from convpipe import __version__
from convpipe.cli import cache, jobs, models, pipelines, plugins
from convpipe.cli.help_layout import Command, Group
from convpipe.cli.printing import complain
from convpipe.errors import STOPPED, ConvpipeError
from convpipe.system import stop_signals

app = typer.Typer(
    cls=Group,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    models.convert,
    models.inspect,
    models.compare,
    models.verify,
    jobs.evaluate,
    jobs.bench,
    jobs.optimize,
    pipelines.run,
    pipelines.check,
    pipelines.graph,
    plugins.stages,
    plugins.schema,
    plugins.doctor,
    plugins.new_plugin,
):
    app.command(cls=Command)(command)
app.add_typer(cache.app, name="cache")


# These leave a record even if they are stopped as they start, so they say when they can stop.
_RUNS = ("convert", "inspect", "compare", "verify", "evaluate", "bench", "optimize", "run")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"convpipe {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    ctx: typer.Context,
    version: bool = typer.Option(
        False, "--version", callback=_show_version, is_eager=True, help="Show the version and exit."
    ),
) -> None:
    """Convert trained models, with evidence that they give the same answers.

    convpipe turns TensorFlow, Keras, PyTorch and Hugging Face models into OpenVINO or ONNX models,
    makes them faster, and packages them for a server.

    Start with `convpipe convert MODEL`. Each command has its own --help.
    """
    if ctx.invoked_subcommand not in _RUNS:
        ctx.with_resource(stop_signals.stoppable())


def main() -> None:
    if sys.getfilesystemencoding() == "ascii":  # No path with an accent could be opened.
        os.environ["PYTHONUTF8"] = "1"  # For the workers.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    stop_signals.take_over()
    # Most of a short command is imports, and collecting garbage among them only costs time.
    gc.set_threshold(200_000)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="convpipe")
    except ConvpipeError as error:
        complain(str(error))
        sys.exit(error.exit_status)
    except KeyboardInterrupt:
        sys.exit(stop_signals.exit_status())
    except SystemExit as end:  # Typer takes every stop for Ctrl-C.
        sys.exit(stop_signals.exit_status() if end.code in STOPPED else end.code)
    finally:
        gc.freeze()  # The same at exit.
