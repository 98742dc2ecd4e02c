"""Names on the hub, against a stand-in for it on loopback."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import transformers
from huggingface_hub import constants

import convpipe
from convpipe import InputError

pytestmark = pytest.mark.slow
FIRST, SECOND = "a" * 40, "b" * 40


def save(folder, labels):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "vocab_size": 20}
    config = transformers.BertConfig(num_labels=labels, intermediate_size=8, **sizes)
    transformers.BertForSequenceClassification(config).save_pretrained(folder)


class Hub(BaseHTTPRequestHandler):
    """Serves me/net, whose commits are folders."""

    def do_HEAD(self):
        name, _, rest = self.path.partition("/resolve/")
        revision, _, file = rest.partition("/")
        commit = self.server.main if revision == "main" else revision
        found = {
            "RepoNotFound": name == "/me/net",
            "RevisionNotFound": (self.server.folder / commit).is_dir(),
            "EntryNotFound": (file := self.server.folder / commit / file).is_file(),
        }
        fault = next((code for code in found if not found[code]), None)
        content = b"" if fault else file.read_bytes()
        self.send_response(404 if fault else 200)
        self.send_header(*("X-Error-Code", fault) if fault else ("ETag", digest(content)))
        self.send_header("X-Repo-Commit", commit)
        self.send_header("Content-Length", len(content))
        self.end_headers()
        return content

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


def digest(content):
    return hashlib.sha256(content).hexdigest()


@pytest.fixture
def hub(tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.folder, server.main = tmp_path / "commits", FIRST
    save(server.folder / FIRST, labels=2)
    save(server.folder / SECOND, labels=3)
    url, cache = f"http://127.0.0.1:{server.server_port}", str(tmp_path / "hub")
    for name, value in {"HF_ENDPOINT": url, "HF_HUB_CACHE": cache, "no_proxy": "*"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    # This process has read the variables already.
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, url)
    settings = {"ENDPOINT": url, "HUGGINGFACE_CO_URL_TEMPLATE": template, "HF_HUB_CACHE": cache}
    for name, value in {**settings, "HF_HUB_OFFLINE": False}.items():
        monkeypatch.setattr(constants, name, value)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def published(name):
    """The evidence, and how many workers it took."""
    stages = {"source": {"uses": "load", "with": {"path": name}}}
    pipeline = {"version": 1, "stages": stages, "publish": {"model": "source"}}
    record = convpipe.run(pipeline | {"allow_unverified": True}, output="out")
    return json.loads(Path("out/model.json").read_text()), record["workers"]


def test_a_model_is_keyed_by_its_commit_and_offline_by_the_last_one_seen(hub, monkeypatch, bench):
    assert published("hf:me/net")[0]["revisions"] == {"me/net": FIRST}
    assert published("hf:me/net")[1] == 0
    hub.main = SECOND
    evidence, _ = published("hf:me/net")
    assert evidence["revisions"] == {"me/net": SECOND} and not evidence["warnings"]
    assert evidence["signature"]["outputs"][0]["shape"] == [None, 3]

    monkeypatch.setattr(Hub, "do_HEAD", lambda handler: handler.send_error(503) or b"")
    evidence, workers = published("hf:me/net")
    assert (evidence["revisions"], workers) == ({"me/net": SECOND}, 0)
    assert "the last commit that was seen" in evidence["warnings"][0]
    assert bench.run("hf.load", name=f"me/net@{FIRST}").signature.outputs[0].shape == (None, 2)


def test_weights_are_shared_with_the_hub_s_cache_unless_loading_changed_them(hub, bench):
    def is_shared(**options):
        model = bench.run("hf.load", name="me/net", **options)
        return (model.file / "model.safetensors").samefile(blob())

    def blob():
        return next(Path("hub").rglob(f"{FIRST}/model.safetensors"))

    assert is_shared()
    before = blob().read_bytes()
    assert not is_shared(model_class="transformers:BertForMaskedLM", partial=True)
    assert blob().read_bytes() == before


@pytest.mark.parametrize(
    ("name", "error"), [("me/other", "does not have it"), ("me/net@v9", "no revision 'v9'")]
)
def test_a_name_that_the_hub_lacks_is_an_error(hub, bench, name, error):
    with pytest.raises(InputError, match=error):
        bench.run("hf.load", name=name)


def test_a_name_that_is_a_folder_counts_by_its_content():
    for labels in (2, 3):
        save("me/tuned", labels)
        evidence, _ = published("hf:me/tuned")
        assert evidence["signature"]["outputs"][0]["shape"] == [None, labels]
    assert str(Path("me/tuned/model.safetensors").absolute()) in evidence["sources"]
