import argparse
from pathlib import Path

import lightning
import pytest
import torch

from commands import write
from converting import converted
from convpipe import InputError
from convpipe_torch.load import hyperparameters
from torch_models import same_answer

pytestmark = pytest.mark.slow
X = torch.rand(2, 4)


class Modern(lightning.LightningModule):
    def __init__(self, sizes, gain=1.0):
        super().__init__()
        self.save_hyperparameters()
        self.net = torch.nn.Sequential(torch.nn.Linear(*sizes), torch.nn.Dropout())
        self.example_input_array, self.shift = torch.zeros(1, sizes[0]), 0

    def forward(self, features):
        return self.net(features) * self.hparams.gain + self.shift

    def training_step(self, batch):
        return self(batch).sum()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)

    def on_save_checkpoint(self, checkpoint):
        checkpoint["shift"] = self.shift

    def on_load_checkpoint(self, checkpoint):
        self.shift = checkpoint["shift"]


class Early(torch.nn.Module):
    def __init__(self, hparams):
        super().__init__()
        assert hparams.on_gpu is False
        self.fc, self.gain, self.shift = torch.nn.Linear(4, hparams.width), hparams.gain, 0

    def forward(self, x):
        return self.fc(x) * self.gain + self.shift

    def load_model_specific(self, checkpoint):
        self.shift = checkpoint["shift"]


class Configured(lightning.LightningModule):
    def __init__(self, settings=None):
        super().__init__()
        self.save_hyperparameters(settings)
        self.gain, self.fc = dict(settings or {}).get("gain", 1), None

    def configure_model(self):
        self.fc = self.fc or torch.nn.Linear(4, 3)

    def forward(self, x):
        return self.fc(x) * self.gain


@pytest.fixture
def trained(tmp_path):
    model = Modern((4, 3), gain=2.5)
    model.shift = 7
    logger = lightning.pytorch.loggers.CSVLogger(tmp_path)
    trainer = lightning.Trainer(max_steps=2, logger=logger, enable_progress_bar=False)
    trainer.fit(model, torch.utils.data.DataLoader(torch.rand(4, 4), batch_size=2))
    return model, Path(trainer.checkpoint_callback.best_model_path)


def load(bench, path, kind, **options):
    return bench.run("load", path=path, model_class=Path(f"{__file__}:{kind}"), **options)


def test_a_lightning_checkpoint_needs_nothing_but_its_class(bench, trained):
    source = load(bench, trained[1], "Modern")
    assert str(source.signature) == "features[?,4] float32 -> output[?,3] float32"
    for model in (*converted(bench, source), bench.run("torch.trace", model=source)):
        same_answer(bench, model, trained[0], X)


def test_the_loggers_hparams_serve_where_the_checkpoint_has_none(bench, trained):
    model, path = trained
    assert "!!python/tuple" in (path.parents[1] / "hparams.yaml").read_text()
    content = torch.load(path)
    del content["hyper_parameters"]
    torch.save(content, path)
    same_answer(bench, load(bench, path, "Modern"), model, X)


def test_the_users_hparams_go_over_the_checkpoints_and_may_not_be_misspelt(bench, trained):
    model, path = trained
    model.hparams.gain = 4
    same_answer(bench, load(bench, path, "Modern", hparams=write("h.yaml", "gain: 4")), model, X)
    with pytest.raises(InputError, match="Did you mean 'gain'"):
        load(bench, path, "Modern", hparams=write("h.yaml", "gian: 4"))


@pytest.mark.parametrize("where", ["csv", "checkpoint"])
def test_an_early_model_takes_a_namespace_whose_on_gpu_follows_the_device(bench, where):
    hparams = argparse.Namespace(width=3, gain=0.5, on_gpu=False)
    model = Early(hparams)
    model.shift, hparams.on_gpu = 2, True
    inside = {"hparams": hparams} if where == "checkpoint" else {}
    torch.save({"state_dict": model.state_dict(), "shift": 2, **inside}, "old.ckpt")
    tags = None if inside else write("tags.csv", "key,value\nwidth,3\ngain,0.5\non_gpu,True\n")
    same_answer(bench, load(bench, Path("old.ckpt"), "Early", hparams=tags), model, X)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ('key,value\nn,3\nrate,1e-05\non,True\nname,"a,b"\nid,007\n', "utf-8"),
        (
            "Key;Value\r\nn;3\r\nrate;1,00E-05\r\non;TRUE\r\nname;a,b\r\nid;007\r\n;\r\n",
            "utf-8-sig",
        ),
        (
            'Run 4, tags\n\nvalue,key,note\n3,n,x\n1e-5,rate\nTrue,on\n"a,b",name\n007,id\n',
            "utf-8",
        ),
        ("n\t3\t\nrate\t0.00001\t\non\ttrue\t\nname\ta,b\t\nid\t007\t", "utf-16"),
    ],
)
def test_meta_tags_are_typed_as_spreadsheets_save_them(text, encoding):
    Path("meta_tags.csv").write_bytes(text.encode(encoding))
    values = hyperparameters.read(Path("meta_tags.csv"))
    assert values == {"n": 3, "rate": 1e-5, "on": True, "name": "a,b", "id": "007"}
    assert list(map(type, values.values())) == [int, float, bool, str, str]


def test_one_argument_of_any_name_holds_the_settings_and_layers_may_be_made_late(bench):
    model, trainer = Configured({"gain": 3}), lightning.Trainer(logger=False)
    model.configure_model()
    trainer.strategy.connect(model)
    trainer.save_checkpoint("late.ckpt")
    same_answer(bench, load(bench, Path("late.ckpt"), "Configured"), model, X)


FROM_THE_CLI = """
import torch

class Head(torch.nn.Linear):
    pass

class Base(torch.nn.Module):
    def __init__(self, head: torch.nn.Module, act: torch.nn.Module | None = None, **kwargs):
        super().__init__(**kwargs)
        self.head, self.act = head, act

    def forward(self, x):
        return self.head(x)

class Activated(Base):
    def forward(self, x):
        return self.act(self.head(x))
"""


def test_lightning_clis_own_keys_are_read_as_lightning_reads_them(bench):
    def loaded(name, head="__main__.Head"):
        saved = {
            "_class_path": "__main__.Activated",
            "_instantiator": "lightning.pytorch.cli.instantiate_module",
            "head": {"class_path": head, "init_args": {"in_features": 4, "out_features": 3}},
            "act": {"class_path": "torch.nn.LeakyReLU", "init_args": {"negative_slope": 0.5}},
        }
        weights = {f"head.{key}": value for key, value in model[0].state_dict().items()}
        torch.save({"state_dict": weights, "hyper_parameters": saved}, "cli.ckpt")
        code = write("from_cli.py", FROM_THE_CLI)
        return bench.run("load", path=Path("cli.ckpt"), model_class=f"{code}:{name}")

    model = torch.nn.Sequential(torch.nn.Linear(4, 3), torch.nn.LeakyReLU(0.5))
    same_answer(bench, loaded("Activated"), model, X - 2)
    with pytest.raises(InputError, match="Name Activated with --model-class"):
        loaded("Base")
    with pytest.raises(InputError, match=r"names pathlib\.Path"):
        loaded("Activated", head="pathlib.Path")
