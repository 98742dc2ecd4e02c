"""Fill the templates."""

import base64
import contextlib
import hashlib
from functools import lru_cache
from pathlib import Path

import jinja2
from jinja2.bccache import Bucket

from convpipe.report import findings, graph, overview, snippets, text, timeline
from convpipe.sdk.events import RunRecord
from convpipe.sdk.results import Diagnosis

_TEMPLATES = Path(__file__).with_name("templates")


@lru_cache(maxsize=1)
def templates(compiled: Path | None) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        bytecode_cache=_Compiled(str(compiled), f"%s-{jinja2.__version__}") if compiled else None,
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= text.FILTERS
    return environment


def render(run: RunRecord, compiled: Path | None) -> str:
    style = (_TEMPLATES / "style.css").read_text(encoding="utf-8")
    template = templates(compiled).get_template("report.html.jinja")
    found = findings.gather(run["stages"])
    return template.render(
        run=run,
        style=style,
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
        anchors={stage["id"]: f"call-{index}" for index, stage in enumerate(run["stages"])},
        verdict=overview.verdict(run, found[Diagnosis.kind]),
        signatures=overview.signatures(run),
        decisions=overview.decisions(run),
        snippets=snippets.for_published(run),
        found=found,
        graph=graph.lay_out([stage for stage in run["stages"] if not stage["parent"]]),
        timeline=timeline.lay_out(run),
    )


class _Compiled(jinja2.FileSystemBytecodeCache):
    """Compiling takes longer than the rest. A damaged or unwritable folder costs only that."""

    def load_bytecode(self, bucket: Bucket) -> None:
        with contextlib.suppress(Exception):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with contextlib.suppress(OSError):
            Path(self.directory).mkdir(exist_ok=True)
            super().dump_bytecode(bucket)
