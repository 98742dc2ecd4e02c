import pytest

from convpipe import InputError, check_switches


class Base:
    def __init__(self, bias: bool | None = None, mode=True, note=""):
        pass


class Child(Base):
    def __init__(self, mode="on", **kwargs):
        super().__init__(**kwargs)


def test_text_is_refused_for_a_switch_that_a_base_class_takes():
    check_switches(Child, {"mode": "off", "note": "no", "bias": False})
    with pytest.raises(InputError, match="'bias' is a switch"):
        check_switches(Child, {"bias": "False "})
