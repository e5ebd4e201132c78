"""Reproducible mode gives a whole model the same logits everywhere, and keeps its accuracy."""

import hashlib
import math
import runpy
from types import SimpleNamespace

import lockstep
import pytest
import torch
import transformers
from test_transformers import EXAMPLE, SMOL, tiny

CHIPS = "gfx942", "gfx950", "gfx1250"
PROMPT = "Identical results matter for audits, for debugging, and for learning on mixed fleets. So"


@pytest.fixture(autouse=True)
def restore_numerics():
    yield
    lockstep.set_numerics("fast")


@torch.inference_mode()
def logits_of(model, tokens, numerics):
    """Of the token after these, on each chip: from a prompt in a batch, and from a lone decode."""
    serve = SimpleNamespace(**runpy.run_path(EXAMPLE))
    pages = 3 * math.ceil(len(tokens) / serve.PAGE_SIZE)  # A third stay NaN.
    lockstep.set_numerics(numerics)
    found = {}
    for chip in CHIPS:
        cache = serve.empty_cache(model, pages).fill_(torch.nan)
        order = torch.randperm(pages).tolist()
        prompted, decoded = (serve.Request(tokens, 0, pages=x) for x in (order[::3], order[1::3]))
        with lockstep.simulator(chip):
            batch = [(decoded, len(tokens) - 1), (prompted, len(tokens))]
            found[chip, "prompted"] = serve.step(model, cache, batch)[1]
            decoded.cached = len(tokens) - 1
            found[chip, "decoded"] = serve.step(model, cache, [(decoded, 1)])[0]
    return found


def digests_of(logits):
    return {key: hashlib.sha256(x.numpy().tobytes()).hexdigest()[:16] for key, x in logits.items()}


def assert_same_and_right(model, tokens):
    logits = logits_of(model, tokens, "reproducible")
    digests = digests_of(logits)
    assert len(set(digests.values())) == 1, digests

    with torch.inference_mode():
        eager = model(torch.tensor([tokens])).logits[0, -1].float()
        exact = model.float()(torch.tensor([tokens])).logits[0, -1]
    rounded = logits[CHIPS[0], "decoded"].bfloat16()  # As PyTorch's are.
    ours, theirs = ((x - exact).square().mean().sqrt() for x in (rounded, eager))
    print(digests, f"RMS error {ours:.3f}; PyTorch's in bf16 {theirs:.3f}")
    assert ours <= 1.5 * theirs


def tiny_llama(length=40):
    return tiny("llama")[1].bfloat16(), torch.randint(3, 99, (length,)).tolist()


# Attention sums its keys in blocks of 128 and segments of 512.
@pytest.mark.parametrize("length", [40, pytest.param(530, marks=pytest.mark.heavy)])
def test_a_tiny_model(length):
    assert_same_and_right(*tiny_llama(length))


def test_the_default_mode_would_fail():
    assert len(set(digests_of(logits_of(*tiny_llama(), "fast")).values())) > 1


def test_a_huge_value_that_meets_a_zero_spares_its_neighbours(one_chip):
    x, weight = torch.randn(8, 16384).half(), torch.randn(64, 16384).half()
    x[:, 300], weight[:, 300] = 2.0 ** torch.arange(8, 16), 0
    exact = x.double() @ weight.double().T
    ours = lockstep.linear(x, weight, numerics="reproducible")
    assert ((ours - exact).norm(dim=1) <= 1.25 * (exact.half() - exact).norm(dim=1)).all()


@pytest.mark.parametrize("logit", [-80, -85, -86])
def test_a_tiny_weight_on_a_huge_value_counts(each_chip, logit):
    q, k, v = (torch.zeros(rows, 1, 64, dtype=torch.bfloat16) for rows in (1, 2, 2))
    q[0, 0, 0], k[1, 0, 0], v[0], v[1] = 1, logit, 1, 2.0**127
    o = lockstep.single_prefill_with_kv_cache(q, k, v, sm_scale=1.0, numerics="reproducible")
    assert o[0, 0, 0].item() == pytest.approx(1 + math.exp(logit) * 2.0**127, rel=2**-8)


@pytest.mark.heavy
def test_smollm2():
    model = transformers.AutoModelForCausalLM.from_pretrained(SMOL, dtype=torch.bfloat16)
    assert_same_and_right(model, transformers.AutoTokenizer.from_pretrained(SMOL)(PROMPT).input_ids)
