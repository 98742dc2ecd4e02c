import pytest
import torch

from convpipe_torch.load import observers, weights
from torch_models import QuantizationAware

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]


def test_a_quantisation_aware_checkpoint_loads_and_keeps_its_ranges():
    trained, model, x = QuantizationAware(), QuantizationAware(), torch.randn(2, 3, 5, 5)
    trained(x)
    assert not weights.give(model, trained.state_dict(), []).faults()
    assert observers.switch_off(model) == 3
    model(100 * x)
    assert torch.equal(model(x), trained.apply(torch.ao.quantization.disable_observer)(x))


def test_observers_that_have_seen_nothing_stay_on():
    assert observers.switch_off(QuantizationAware()) == 0
