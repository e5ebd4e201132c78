"""Puts our prefill into all 30 layers of a real language model.

The rest of the model runs in f32, so attention's rounding is the only error in the logits. The
yardstick is what PyTorch's own attention loses in bf16. Run with -s to see the figures.
"""

import functools

import lockstep
import pytest
import torch
import torch.nn.functional as F
import transformers

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION = "What is the capital of France? Answer in one sentence."
LAYER_ALLOWANCE = 1.25
# Layers amplify errors by chance: PyTorch's own RMS moves by a fifth between roundings.
RMS_ALLOWANCE, WORST_ALLOWANCE = 1.5, 2.0
ROUNDINGS = (1.0, 1.2, 1.5)


def pytorch_attention(q, k, v, scale, dtype, factor=1.0):
    """`factor` changes nothing but how the operands round."""
    q, k, v = (x.to(dtype) for x in (q * factor, k / factor, v * factor))
    o = F.scaled_dot_product_attention(q, k, v, is_causal=True, scale=scale, enable_gqa=True)
    return o.transpose(1, 2).double() / factor


def our_attention(q, k, v, scale, **options):
    q, k, v = (x[0].bfloat16() for x in (q.transpose(1, 2), k, v))
    options = {"causal": True, "sm_scale": scale} | options
    return lockstep.single_prefill_with_kv_cache(q, k, v, kv_layout="HND", **options)[None]


@pytest.fixture(scope="module")
def logits_with():
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    model = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    chat = [{"role": "user", "content": QUESTION}, {"role": "assistant", "content": "It is Paris."}]
    tokens = tokenizer.apply_chat_template(chat, return_tensors="pt", return_dict=True).input_ids

    @functools.cache
    def logits(attention, **options):
        def adapter(module, q, k, v, mask, scaling, **_):
            return attention(q, k, v, scaling, **options).float(), None

        transformers.AttentionInterface.register("under_test", adapter)
        model.set_attn_implementation("under_test")
        with torch.no_grad():
            return model(tokens, use_cache=False).logits[0]

    return logits


def error_ratios(logits_with, logits):
    exact = logits_with(pytorch_attention, dtype=torch.float32)

    def errors(result):
        return torch.stack([(result - exact).square().mean().sqrt(), (result - exact).abs().max()])

    theirs = [logits_with(pytorch_attention, dtype=torch.bfloat16, factor=f) for f in ROUNDINGS]
    ours = errors(logits)
    rms, worst = (ours / torch.stack([errors(each) for each in theirs]).mean(0)).tolist()
    agreeing = int((logits.argmax(-1) == exact.argmax(-1)).sum())
    print(
        f"RMS error {ours[0]:.3f} ({rms:.2f} of PyTorch's), worst {ours[1]:.2f} ({worst:.2f}), "
        f"{agreeing} of {len(exact)} top tokens agree"
    )
    return rms, worst


def test_logits_are_within_bf16_error(each_chip, logits_with):
    layer_ratios = []

    def checked_attention(q, k, v, scale):
        q, k, v = (x.bfloat16() for x in (q, k, v))
        o, exact = our_attention(q, k, v, scale), pytorch_attention(q, k, v, scale, torch.float64)
        theirs = pytorch_attention(q, k, v, scale, torch.bfloat16)
        layer_ratios.append(float((o - exact).norm() / (theirs - exact).norm()))
        return o

    rms, worst = error_ratios(logits_with, logits_with(checked_attention))
    print(f"{each_chip}: the worst layer has {max(layer_ratios):.2f} of PyTorch's error")
    assert len(layer_ratios) == 30 and all(ratio <= LAYER_ALLOWANCE for ratio in layer_ratios)
    assert rms <= RMS_ALLOWANCE and worst <= WORST_ALLOWANCE


def test_the_bound_catches_a_scale_that_is_off_by_one_percent(one_chip, logits_with):
    rms, _ = error_ratios(logits_with, logits_with(our_attention, sm_scale=1.01 / 8))
    assert rms > RMS_ALLOWANCE
