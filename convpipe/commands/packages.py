"""The stages that `--package` adds to a command's pipeline."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from convpipe.commands.options import FOR_PACKAGE
from convpipe.errors import InputError, suggest

_SERVERS = {
    "triton": ("max_batch_size", "example", "data", "dataset", "ranges", "validate"),
    "ovms": ("example", "data", "dataset", "ranges", "tolerance", "validate"),
}
"""What each stage takes, besides the names and the classes. A plugin has these stages."""


@dataclass(frozen=True)
class Packages:
    """What a command was asked to package."""

    servers: list[str]
    options: dict[str, Any]

    @classmethod
    def taken_from(cls, given: dict[str, Any]) -> Self:
        """Removes from `given` the options that serve nothing else."""
        own = {name: given.pop(name) for name in FOR_PACKAGE if name in given}
        asked = own.pop("package", ())
        listed = ",".join(map(str, asked if isinstance(asked, list | tuple) else [asked]))
        servers = list(dict.fromkeys(filter(None, map(str.strip, listed.lower().split(",")))))
        for server in (server for server in servers if server not in _SERVERS):
            raise InputError(f"There is no package '{server}'. {suggest(server, _SERVERS)}")
        for name in own if not servers else ():
            raise InputError(f"{FOR_PACKAGE[name].spelling} needs --package triton or ovms.")
        if "max_batch_size" in own and "triton" not in servers:
            raise InputError("--max-batch-size is for --package triton. OVMS joins no requests.")
        if servers and "classes" in given:
            own["classes"] = given["classes"] if "data" in given else given.pop("classes")
        if "package_name" in own:
            own["name"] = own.pop("package_name")
        return cls(servers, own)

    def add_to(
        self,
        document: dict[str, Any],
        *,
        source: str,
        to: Sequence[str],
        checks: Sequence[str],
        checking: Mapping[str, Any],
    ) -> dict[str, Any]:
        """Package the published models, once `checks` have passed. `source` is their `load`."""
        if not self.servers:
            return document
        published = document["publish"]["model"]
        models = [published] if isinstance(published, str) else list(published)
        admit = {"model": source, "servers": self.servers, "to": list(to)}
        servable = {"uses": "package.admit", "with": admit}
        stages = {source: document["stages"][source], "servable": servable, **document["stages"]}
        for node in models:
            stages[node]["needs"] = [*stages[node].get("needs", ()), "servable"]
        path = stages[source]["with"]["path"]
        shown = path.name.replace("${", "$${") if isinstance(path, Path) else path
        for server in self.servers:
            known = ("name", "classes", "classes_output", *_SERVERS[server])
            options = {n: v for n, v in {**checking, **self.options}.items() if n in known}
            arguments = {"models": models, "named_after": shown, **options}
            needs = {"needs": list(checks)} if checks else {}
            stages[server] = {"uses": f"package.{server}", "with": arguments, **needs}
        publish = document["publish"] | {server: server for server in self.servers}
        return {**document, "stages": stages, "publish": publish}
