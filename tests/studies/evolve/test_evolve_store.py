"""An evolution's folder: resuming, refusing, and what it holds."""

import itertools

import pytest
import torch
from safetensors.torch import load_file
from torch import nn

import raymeta
from raymeta import UserError, evolve

pytestmark = pytest.mark.usefixtures("undrawn")
INPUTS = torch.linspace(-1, 1, 30).reshape(10, 3)


def network(seed=0):
    torch.manual_seed(seed)
    module = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3), nn.Dropout(0.1), nn.Linear(3, 3))
    module[3].weight = module[0].weight
    return module


def error(module):
    return (module(INPUTS) - INPUTS.square()).square().mean()


def flat(module):
    return nn.utils.parameters_to_vector(module.parameters())


def interrupted(module, out, after, **options):
    calls = itertools.count()

    def loss(module):
        if next(calls) == after:
            raise KeyboardInterrupt
        return error(module)

    with pytest.raises(KeyboardInterrupt):
        evolve(module, loss, 200, out=out, **options)


@pytest.mark.parametrize("options", [{}, {"optimizer": "de", "population": 8}])
@pytest.mark.parametrize("same_object", [True, False])
def test_it_resumes_exactly(tmp_path, options, same_object):
    whole, module = network(), network()
    expected = evolve(whole, error, 200, **options)
    interrupted(module, tmp_path, 20, **options)
    status = raymeta.status(tmp_path)
    assert (status.kind, status.state) == ("evolve", "stopped")
    assert "of 200 evaluations" in raymeta.write_report(tmp_path).read_text()

    module, calls = module if same_object else network(), []
    result = evolve(module, lambda m: calls.append(1) or error(m), 200, out=tmp_path, **options)
    assert result == expected and flat(module).equal(flat(whole))
    assert len(calls) < len(result.history)
    assert raymeta.status(tmp_path).state == "finished"


def test_the_folder_holds_the_result(tmp_path):
    module, other = network(), network(1)
    result = evolve(module, error, 100, out=tmp_path)
    other.load_state_dict(load_file(tmp_path / "weights.safetensors"))
    assert flat(other).equal(flat(module))
    folder = raymeta.open_results(tmp_path)
    assert folder.read_json("summary.json")["value"] == result.value
    assert list(folder.read_table("history.csv").itertuples(index=False)) == result.history
    assert f"to {result.value:.3g} in 100 evaluations" in (tmp_path / "report.html").read_text()
    assert evolve(other, error, 100, out=tmp_path) == result


def test_another_evolution_is_refused_and_loses_nothing(tmp_path):
    module = network()
    evolve(module, error, 100, out=tmp_path)
    stored = (tmp_path / "weights.safetensors").read_bytes()
    for given, loss, seed, message in [
        (network(1), error, 0, "other starting weights"),
        (module, lambda module: 2 * error(module), 0, "another loss"),
        (module, error, 1, "seed"),
    ]:
        before = flat(given)
        with pytest.raises(UserError, match=message):
            evolve(given, loss, 100, seed, out=tmp_path)
        assert flat(given).equal(before) and (tmp_path / "weights.safetensors").read_bytes() == stored


def test_a_loss_that_failed_at_once_does_not_bind_the_folder_to_its_weights(tmp_path):
    interrupted(network(1), tmp_path, 0)
    assert evolve(network(2), error, 200, out=tmp_path).evaluations == 200
