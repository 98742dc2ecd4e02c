"""Read a pipeline, and find all of its mistakes at once."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import networkx as nx

from convpipe.errors import InputError, suggest
from convpipe.files import yaml_document
from convpipe.files.paths import files_behind
from convpipe.files.yaml_document import MAX_STAGES, Item, Mistakes, Place
from convpipe.pipeline import matrix, schema, wiring
from convpipe.pipeline.arguments import checked, locate, read_argument
from convpipe.pipeline.dag import Node, Pipeline, Publication
from convpipe.pipeline.params import Params, Unresolved
from convpipe.registry import routes
from convpipe.registry.plugins import Registry
from convpipe.sdk.parameters import Parameter, find
from convpipe.sdk.stages import Stage, parameters_of
from convpipe.system import libraries

_RESERVED = {"run", "logs", "report", "diagnosis"}


def load(
    source: Path | Mapping[str, Any],
    registry: Registry,
    overrides: Mapping[str, Any] | None = None,
    *,
    check_files: bool = True,
    to_run: bool = False,
) -> Pipeline:
    """The checked pipeline of a file, or of the same content as a dict. Raises InputError.

    With `to_run`, a file that only some cells of a matrix lack is left for those cells to fail on.
    """
    if isinstance(source, Path):
        mistakes = Mistakes(str(source))
        root, folder, name = (
            yaml_document.read(source, mistakes),
            source.absolute().parent,
            source.stem,
        )
    else:
        mistakes = Mistakes(None)
        root, folder, name = yaml_document.from_python(source), Path.cwd(), "pipeline"
    if not isinstance(root.value, dict):
        raise mistakes.fatal(root.place, "a pipeline is a mapping with 'version: 1' and 'stages'.")
    reader = _Reader(root, folder, registry, overrides or {}, mistakes, check_files)
    pipeline = reader.whole(name, to_run)
    if mistakes.found:
        raise mistakes.error()
    return pipeline


class _Reader:
    def __init__(
        self,
        root: Item,
        folder: Path,
        registry: Registry,
        overrides: Mapping[str, Any],
        mistakes: Mistakes,
        check_files: bool,
    ) -> None:
        self.root, self.folder, self.registry, self.mistakes = root, folder, registry, mistakes
        self.check_files, self.places = check_files, wiring.Places()
        self.check_version()
        self.matrix, self.overrides = self.mapping(root, "matrix"), overrides
        self.params = Params(self.mapping(root, "params"), overrides, mistakes, self.matrix.value)
        self.lacking: list[tuple[Place | None, str]] = []
        """The mistakes about files."""

    def whole(self, default_name: str, to_run: bool) -> Pipeline:
        self.check_keys(self.root, schema.TOP_KEYS, "a pipeline")
        self.load_plugins()
        settings = self.settings(self.root, schema.SETTINGS)
        settings["name"] = settings["name"] or default_name
        if not self.matrix.value:
            pipeline = self.pipeline(settings)
            self.mistakes.found += self.lacking
            return pipeline
        shared, cells = self.params, []
        found = matrix.combinations(self.matrix, self.overrides, shared, self.folder, self.mistakes)
        if (count := len(found) * len(self.mapping(self.root, "stages").value)) > MAX_STAGES:
            limit = f"the matrix makes {count:,} stages, over the limit of {MAX_STAGES:,}."
            raise self.mistakes.fatal(self.matrix.place, limit)
        for cell in found:
            self.params, self.places = shared.including(cell.values), wiring.Places()
            cells.append((cell, self.pipeline(settings)))
            shared.budget = self.params.budget
        for name in self.matrix.value:
            if name not in shared.used and not self.mistakes.found:
                advice = "List the combinations that you want as mappings under one name."
                advice = advice if name in ("include", "exclude") else "Use it, or remove it."
                self.mistakes.add(self.matrix.keys[name], f"no stage uses ${{{name}}}. {advice}")
        counts = Counter(self.lacking)
        self.mistakes.found += [m for m, n in counts.items() if n >= len(cells) or not to_run]
        if self.mistakes.found:
            raise self.mistakes.error()
        try:
            return matrix.joined(cells)
        except nx.NetworkXUnfeasible:
            problem = "the cells need their stages in different orders. Split the pipeline."
            raise self.mistakes.fatal(self.matrix.place, problem) from None

    def pipeline(self, settings: dict[str, Any]) -> Pipeline:
        stages = self.mapping(self.root, "stages")
        if not stages.value:
            self.mistakes.add(stages.place, "there are no stages. Add some under 'stages'.")
        self.places.stages = stages.keys
        nodes = [self.node(name, stages) for name in stages.value]
        pipeline = Pipeline(
            nodes={node.id: node for node in nodes if node},
            publish=self.publications(),
            **settings,
        )
        wiring.check(pipeline, self.registry, self.places, self.mistakes)
        return pipeline

    def check_version(self) -> None:
        version = self.root.value.get("version")
        if version is None:
            self.mistakes.add(self.root.place, "'version' is missing. Add the line 'version: 1'.")
        elif version.text not in (str(schema.VERSION), f"{schema.VERSION}.0"):
            raise self.mistakes.fatal(
                version.place,
                f"this convpipe reads version {schema.VERSION}, not {version.plain()}. "
                "Correct the version, or upgrade convpipe.",
            )

    def check_keys(self, item: Item, known: Iterable[str], owner: str, what: str = "key") -> None:
        for key, place in item.keys.items():
            if key not in known:
                self.mistakes.add(place, f"{owner} has no {what} '{key}'. {suggest(key, known)}")

    def mapping(self, parent: Item, key: str) -> Item:
        item: Item = parent.value.get(key, Item(None, parent.place))
        if isinstance(item.value, dict):
            return item
        if item.value is not None:
            self.mistakes.add(item.place, f"'{key}' must hold lines of the form 'name: value'.")
        return Item({}, item.place)

    def settings(self, parent: Item, keys: dict[str, Parameter]) -> dict[str, Any]:
        values = {name: parameter.default for name, parameter in keys.items()}
        for name in keys.keys() & parent.value.keys():
            try:
                values[name] = checked(keys[name], self.params.fill(parent.value[name]))
            except Unresolved:
                continue
            except ValueError as error:
                self.mistakes.add(parent.value[name].place, f"'{name}': {error}")
        return values

    def texts(self, item: Item | None, what: str) -> list[tuple[str, Item]]:
        """One name or a list of names."""
        try:
            item = self.params.fill(item or Item([]))
        except Unresolved:
            return []
        parts = item.value if isinstance(item.value, list) else [item]
        if any(part.text is None for part in parts):
            self.mistakes.add(item.place, f"this must be {what}, or a list of them.")
        return [(part.text, part) for part in parts if part.text and part.value is not None]

    def load_plugins(self) -> None:
        for text, item in self.texts(self.root.value.get("plugins"), "a Python file"):
            try:
                self.registry.add_file(locate(text, item, self.folder))
            except InputError as error:
                self.mistakes.add(item.place, str(error))

    def node(self, name: str, stages: Item) -> Node | None:
        item, place = stages.value[name], stages.keys[name]
        if not re.fullmatch(r"\w[\w .-]{0,99}", name):
            advice = "Use up to 100 letters, digits, spaces, dots and dashes."
            self.mistakes.add(place, f"'{name}' cannot name a stage. {advice}")
        if isinstance(item.value, dict):
            self.check_keys(item, schema.STAGE_KEYS, f"stage '{name}'")
        if not isinstance(item.value, dict) or not item.value.get("uses", Item(None)).text:
            advice = "`convpipe stages` lists the choices."
            self.mistakes.add(place, f"stage '{name}' needs a line 'uses: NAME'. {advice}")
            return None
        settings = self.settings(item, schema.STAGE_SETTINGS)
        self.places.values[name, "needs:"] = item.keys.get("needs")
        uses = item.value["uses"]
        try:
            stage = self.registry.stage(str(self.params.fill(uses).plain(as_text=True)))
        except Unresolved:
            return None
        except InputError as error:
            self.mistakes.add(uses.place, str(error))
            return None
        if advice_to_install := libraries.advice_if_missing(stage.imports):
            self.mistakes.add(uses.place, f"{stage.name} {advice_to_install}")
        arguments = self.arguments(name, stage, self.mapping(item, "with"), uses.place)
        needs = tuple(settings.pop("needs"))
        return Node(id=name, stage=stage, arguments=arguments, needs=needs, **settings)

    def arguments(self, node: str, stage: Stage, given: Item, uses: Place | None) -> dict[str, Any]:
        self.check_keys(given, parameters_of(stage), stage.name, "option")
        arguments = {}
        for name, parameter in parameters_of(stage).items():
            if name not in given.value:
                if parameter.required:
                    self.mistakes.add(uses, f"{stage.name} needs '{name}'. Add it under 'with'.")
                continue
            place = self.places.values[node, name] = given.value[name].place
            try:
                item = self.params.fill(given.value[name])
                arguments[name] = read_argument(parameter, item, self.folder)
                for path in find(arguments[name], Path) if self.check_files else []:
                    try:
                        files_behind(path, parameter.companions)
                    except InputError as error:
                        self.lacking.append((place, str(error)))
                if parameter.names_a_target:
                    arguments[name] = routes.target(self.registry, arguments[name]).kind
            except Unresolved:
                continue
            except ValueError as error:
                self.mistakes.add(place, f"'{name}' of {stage.name}: {error}")
            except InputError as error:
                self.mistakes.add(place, str(error))
        return arguments

    def publications(self) -> list[Publication]:
        publish, found = self.mapping(self.root, "publish"), []
        for key, item in publish.value.items():
            place = publish.keys[key]
            for name, _ in self.texts(Item(key, place, key), "a name"):
                if fault := _fault_in_published_name(name):
                    self.mistakes.add(place, f"'{name}' cannot be published: {fault}")
                if item.value is None:
                    self.mistakes.add(place, f"'{name}' names no stage to publish.")
                for node, part in self.texts(item, "the name of a stage"):
                    found.append(Publication(name, node))
                    self.places.published[found[-1]] = part.place
            if not key:
                self.mistakes.add(place, "a published name cannot be empty.")
        return found


def _fault_in_published_name(name: str) -> str | None:
    parts = name.split("/")
    if re.search(r"[\\:\x00-\x1f]", name) or any(p[:1] in ("", ".", "~") for p in parts):
        return "it must be a plain name within the output folder, such as model or v2/model."
    if parts[0].lower().partition(".")[0] in _RESERVED:
        return "the run's own files have that name. Choose another."
    return "it is too long." if any(len(part.encode()) > 200 for part in parts) else None
