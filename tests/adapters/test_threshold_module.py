"""`Thresholds.module` inside a model. tests/agreement/ compares its decisions with those of `apply`."""

import copy
import io
import pickle
import sys
import warnings

import numpy as np
import onnxruntime
import pytest
import safetensors.torch
import torch

import cutline
from agreement.exports import SPECS, made_up_rule, scores_at_the_cuts, thresholds_of
from cutline.adapters import tensor_scores, threshold_module
from cutline.rule.spec import ScoreSpec

pytestmark = pytest.mark.filterwarnings("ignore:the thresholds are for logits")
CHOSEN = made_up_rule(SPECS["multilabel probabilities"], with_slices=False)
OTHER = thresholds_of(SPECS["multilabel probabilities"], [0.9] * 4)


class Served(torch.nn.Module):
    """A model that gives both the flags and the rows for review."""

    def __init__(self, chosen):
        super().__init__()
        self.rule = chosen.module()

    def forward(self, scores, numbers=None):
        return self.rule(scores, slice_numbers=numbers), self.rule.for_review(scores, slice_numbers=numbers)


def model_of(chosen):
    return torch.nn.Sequential(torch.nn.Linear(4, 4), chosen.module())


def assert_decides_as(module, chosen):
    for precision in ("float64", "float32", "float16", "bfloat16"):
        scores, _ = scores_at_the_cuts(CHOSEN, precision)
        for autocasts in (False, True):
            with torch.autocast("cpu", torch.bfloat16, enabled=autocasts):
                flags = module(scores)
            np.testing.assert_array_equal(flags, chosen.apply(scores))


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model.half().float(),
        lambda model: model.type(torch.float16),
        lambda model: model.to("cpu", torch.bfloat16),
        lambda model: model.type(torch.FloatTensor).double(),
        lambda model: model.share_memory(),
        lambda model: pickle.loads(pickle.dumps(model)).half(),
        lambda model: copy.deepcopy(model).half(),
    ],
)
def test_casting_or_copying_the_model_moves_no_cut(change):
    assert_decides_as(change(model_of(CHOSEN))[1], CHOSEN)


@pytest.mark.parametrize("assign", [False, True])
def test_loading_a_state_changes_the_decisions_of_the_module_alone(assign):
    model, before = model_of(OTHER).half(), OTHER.to_dict()
    model.load_state_dict(safetensors.torch.load(safetensors.torch.save(model_of(CHOSEN).state_dict())), assign=assign)
    assert_decides_as(model[1], CHOSEN)
    assert OTHER.to_dict() == before


@pytest.mark.slow
def test_the_cuts_follow_the_model_to_a_device():
    model = model_of(OTHER).to("meta", torch.float16)
    assert all(buffer.is_meta for buffer in model.buffers())
    assert model(torch.empty(3, 4, device="meta", dtype=torch.float16)).shape == (3, 4)
    torch.save(model_of(CHOSEN).state_dict(), saved := io.BytesIO())
    model.to_empty(device="cpu").load_state_dict(torch.load(io.BytesIO(saved.getvalue()), weights_only=True))
    assert_decides_as(model[1], CHOSEN)


def test_a_device_without_float64_gets_none(monkeypatch):
    assert tensor_scores.widest_float(torch.device("mps")) == torch.float32
    monkeypatch.setattr(threshold_module, "widest_float", lambda _: torch.float32)
    module = CHOSEN.module().to("meta")
    assert module.narrow_cuts.is_meta and module.cuts.device.type == "cpu"
    chosen = made_up_rule(SPECS["multiclass logits"], with_slices=False)
    module, scores = chosen.module(), torch.randn(200, 4, generator=torch.Generator().manual_seed(0))
    module.cuts.fill_(torch.nan)
    np.testing.assert_array_equal(module(scores), chosen.apply(scores))


@pytest.mark.parametrize(
    "spec",
    [
        SPECS["multilabel logits"],
        SPECS["multiclass probabilities"],
        ScoreSpec("multilabel", "probabilities", tuple("bacd")),
    ],
)
def test_the_state_of_another_kind_of_rule_is_refused(spec):
    module = CHOSEN.module()
    with pytest.raises(RuntimeError, match="for other labels, slices or scores"):
        module.load_state_dict(thresholds_of(spec, [0.9] * 4).module().state_dict(), strict=False)
    assert_decides_as(module, CHOSEN)


def test_cuts_that_were_cast_from_outside_are_refused():
    module = CHOSEN.module()
    halved = {name: value.half() if value.is_floating_point() else value for name, value in module.state_dict().items()}
    for state in (halved, {"cuts": module.cuts}):
        with pytest.raises(RuntimeError, match="incomplete, or a cast has moved them"):
            module.load_state_dict(state, strict=False)
    module.narrow_cuts = module.narrow_cuts.half()
    with pytest.raises(cutline.InputError, match="were cast"):
        module(torch.zeros(1, 4))


def test_the_signature_never_changes_so_that_saved_states_keep_loading():
    assert bytes(CHOSEN.module().signature[:6].tolist()).hex() == "f25342d0d21f"


def test_a_wrong_input_is_refused():
    module, by_slice = CHOSEN.module(), made_up_rule(SPECS["multilabel logits"], with_slices=True).module()
    scores, numbers = torch.zeros(3, 4), torch.zeros(3, dtype=torch.int64)
    for call, message in [
        (lambda: module(torch.zeros(3, 1)), r"shape \(rows, 4\), not \(3, 1\)"),
        (lambda: module(torch.zeros(2, 3, 4)), r"shape \(rows, 4\)"),
        (lambda: module({"logits": scores}), "must be a tensor"),
        (lambda: module(scores, slice_numbers=numbers), "have no slices"),
        (lambda: by_slice(scores), "differ by slice"),
        (lambda: by_slice(scores, slice_numbers=numbers[:1]), "one number for each row"),
    ]:
        with pytest.raises(cutline.InputError, match=message):
            call()


def test_one_column_may_be_a_vector_of_whole_numbers():
    module = thresholds_of(SPECS["one column raw"], [2**24 + 0.5]).module()
    assert module(torch.tensor([2**24, 2**24 + 1])).tolist() == [[False], [True]]


def test_a_nan_is_not_flagged_and_neither_is_any_class_of_its_row():
    scores = torch.tensor([[0.9, torch.nan, 0.0, 0.0]])
    assert CHOSEN.module()(scores).tolist() == [[True, False, False, False]]
    assert not made_up_rule(SPECS["multiclass probabilities"], with_slices=False).module()(scores).any()


def test_without_pytorch_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, threshold_module.__name__)
    with pytest.raises(cutline.InputError, match=r"needs PyTorch.*\[torch\]"):
        CHOSEN.module()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("spec", "precision", "with_slices"),
    [
        ("multilabel logits", "float32", False),
        ("multilabel probabilities", "float16", True),
        ("multilabel logprobs", "float64", True),
        ("multiclass logits", "float32", True),
        ("ties in another order", "float32", False),
        ("two columns logits", "float32", False),
    ],
)
def test_torch_export_and_onnx_decide_as_apply_does_on_another_batch_size(spec, precision, with_slices):
    chosen = made_up_rule(SPECS[spec], with_slices)
    model, (scores, by) = Served(chosen).half().eval(), scores_at_the_cuts(chosen, precision)
    wanted = np.stack([chosen.apply(scores, by=by), chosen.for_review(scores, by=by)])
    scores[-1], wanted[:, -1] = torch.nan, False
    inputs = {"scores": scores} | ({"numbers": model.rule.slice_numbers(by)} if with_slices else {})
    example, rows = tuple(values[:3].clone() for values in inputs.values()), torch.export.Dim("rows")
    program = torch.export.export(model, example, dynamic_shapes=[{0: rows}] * len(example))
    np.testing.assert_array_equal(torch.stack(program.module()(*inputs.values())), wanted)
    with warnings.catch_warnings(action="ignore"):
        exported = torch.onnx.export(program, verbose=False).model_proto.SerializeToString()
    session = onnxruntime.InferenceSession(exported, providers=["CPUExecutionProvider"])
    np.testing.assert_array_equal(session.run(None, {name: values.numpy() for name, values in inputs.items()}), wanted)
