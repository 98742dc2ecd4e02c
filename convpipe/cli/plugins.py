"""`stages`, `schema`, `doctor` and `new-plugin`."""

import contextlib
import json
import platform
import re
import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

from convpipe import __version__
from convpipe.cli.flags import argument, flag
from convpipe.cli.printing import complain, say, say_json, table
from convpipe.cli.terminal.tables import with_text_last
from convpipe.cli.terminal.wrapping import screen_width, wrap
from convpipe.files.json_values import plain
from convpipe.registry.plugins import Registry
from convpipe.sdk.parameters import Parameter
from convpipe.sdk.stages import Stage, parameters_of
from convpipe.system import libraries

Json = Annotated[bool, flag("--json", None, "Print the result as JSON.", "text for people")]
Plugins = Annotated[
    list[Path] | None,
    flag(
        "--plugin",
        "FILE.py",
        "Also load the plugin in this Python file.",
        "only the installed plugins",
    ),
]


def stages(
    name: Annotated[
        str | None,
        argument("[NAME]", "Describe the stage of this name. Without one, all are listed."),
    ] = None,
    plugins: Plugins = None,
    json: Json = False,
) -> None:
    """List the stages that a pipeline can use, or describe one.

    A stage is one step of a pipeline file. Its description has its options, with their types and
    defaults.
    """
    registry = _registry(plugins)
    chosen = [registry.stage(name)] if name else registry.listed()
    facts = [describe(stage, registry) for stage in chosen]
    if json:
        say_json(facts[0] if name else facts)
    elif name:
        options = [(o["name"], o["type"], o["default"]) for o in facts[0]["options"]]
        say(f"{name} -> {facts[0]['returns']}  (plugin {facts[0]['plugin']})\n")
        for paragraph in facts[0]["doc"].split("\n\n"):
            say(wrap(" ".join(paragraph.split()), screen_width(sys.stdout), "  ") + "\n")
        say(table([("OPTION", "TYPE", "DEFAULT"), *options], "  "))
    else:
        summaries = [(fact["name"], fact["doc"].partition("\n")[0]) for fact in facts]
        say(with_text_last(summaries, _width()))


def schema(plugins: Plugins = None) -> None:
    """Print the JSON Schema of pipeline files.

    With it, an editor can complete and check the names and options of the installed stages.
    """
    from convpipe.pipeline.schema import json_schema

    say_json(json_schema(_registry(plugins).stages.values()))


def doctor(json: Json = False) -> None:
    """Show what is installed, and how to get what is missing.

    It lists the plugins, the frameworks and runtimes with their versions, the processor and the
    cache folder.
    """
    from convpipe.engine.cache.store import default_folder

    registry = installed()
    users: list[Any] = [*registry.stages.values(), *registry.backends.values()]
    modules = sorted({name.partition(".")[0] for user in users for name in user.imports})
    versions = {m: libraries.version(m) if libraries.installed(m) else None for m in modules}
    plugins = [
        {
            "name": p.name,
            "project": p.project,
            "version": p.version,
            "enabled": p.enabled,
            "faults": p.faults,
        }
        for p in registry.plugins
    ]
    facts = {
        "convpipe": __version__,
        "python": platform.python_version(),
        "cpu": f"{libraries.cpu()[0]}, {libraries.cores()} cores",
        "cache": str(default_folder()),
    }
    if json:
        say_json({**facts, "plugins": plugins, "libraries": versions})
        return
    say(table(list(facts.items())))
    say("\nPlugins")
    states = {p: " ".join(p.faults) if p.enabled else "switched off" for p in registry.plugins}
    rows = [(p.name, p.project, p.version, state) for p, state in states.items()]
    say(with_text_last(rows, _width(), "  "))
    say("\nLibraries")
    advice = {m: (libraries.advice_if_missing([m]) or "").partition(". ")[2] for m in modules}
    found = [(m, v or f"not installed. {advice[m]}") for m, v in versions.items()]
    say(with_text_last(found, _width(), "  "))


def new_plugin(
    name: Annotated[
        Path, argument("NAME", "Give the folder to make. The plugin is named after it.")
    ],
) -> None:
    """Start a plugin of your own in a new folder.

    A plugin adds stages, model formats or metrics to convpipe. The folder gets a Python package
    with one stage, a pipeline that uses it, and tests.
    """
    from convpipe.scaffold import write_plugin

    names = write_plugin(name)
    say(f"Wrote {names['project']}. Its stage is in {name / names['package']}. Next:")
    say(
        f"  cd {shlex.quote(str(name))}\n  pip install -e '.[test]'\n"
        "  pytest\n  convpipe run example.yaml"
    )


def describe(stage: Stage, registry: Registry) -> dict[str, Any]:
    options = [
        {
            "name": parameter.name,
            "type": _type_of(parameter),
            "default": "required" if parameter.required else json.dumps(plain(parameter.default)),
        }
        for parameter in parameters_of(stage).values()
    ]
    return {
        "name": stage.name,
        "plugin": registry.owners[stage.name].name,
        "doc": stage.doc,
        "returns": stage.returns.kind,
        "options": options,
    }


def _type_of(parameter: Parameter) -> str:
    if parameter.accepts:
        return (
            f"{'stages that give' if parameter.many else 'a stage that gives'} {parameter.wanted}"
        )
    return _in_words(parameter.adapter.json_schema())


def _in_words(schema: dict[str, Any]) -> str:
    if "enum" in schema:
        return " | ".join(map(str, schema["enum"]))
    if "anyOf" in schema:
        return " | ".join(_in_words(s) for s in schema["anyOf"] if s.get("type") != "null")
    if isinstance(types := schema.get("type"), list):
        return " | ".join(types)
    if schema.get("type") == "array":
        return f"list of {_in_words(schema.get('items', {}))}"
    words = str(schema.get("title") or schema.get("format") or schema.get("type", "any"))
    return re.sub("^object$", "mapping", words)


def installed() -> Registry:
    with contextlib.redirect_stdout(sys.stderr):  # A plugin may print as it is imported.
        return Registry()


def _width() -> int:
    """In a pipe, each row stays on one line."""
    return screen_width(sys.stdout) or sys.maxsize


def _registry(files: list[Path] | None) -> Registry:
    registry = installed()
    for file in files or []:
        with contextlib.redirect_stdout(sys.stderr):
            registry.add_file(file.absolute())
    for warning in registry.warnings():
        complain(f"Warning: {warning}")
    return registry
