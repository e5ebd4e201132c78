"""Whole models through transformers, against its own eager layers.

A tiny model runs in f16. It may stray from the same model in f32 by little more than eager does.
"""

import ast
import contextvars
import copy
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import lockstep.transformers
import pytest
import torch
import transformers
from lockstep import _transformers_attention
from references import assert_gdn

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPTS = ["The capital of France is", "One, two, three, four, five, six,"]
EXAMPLE = str(Path(__file__).parents[2] / "examples/serve.py")
ALLOWANCE = 1.5
SIZES = {
    "vocab_size": 99, "hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 2,
    "num_attention_heads": 4, "num_key_value_heads": 2, "initializer_range": 0.15,
    "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2,
}  # fmt: skip
# Every token takes every expert, since a near tie between two could fall either way.
DEEPSEEK = {
    "num_key_value_heads": 4, "q_lora_rank": 32, "kv_lora_rank": 32, "first_k_dense_replace": 1,
    "n_routed_experts": 2, "num_experts_per_tok": 2, "n_group": 1, "topk_group": 1,
    "moe_intermediate_size": 32,
}  # fmt: skip
MODELS = {
    "llama": ("llama", {"head_dim": 64}),
    "gemma2": (
        "gemma2",
        {
            "head_dim": 64, "sliding_window": 4, "attn_logit_softcapping": 2.0,
            "query_pre_attn_scalar": 32,
        },
    ),
    "gpt_oss": (
        "gpt_oss",
        {"head_dim": 64, "sliding_window": 4, "num_local_experts": 3, "num_experts_per_tok": 3},
    ),
    "deepseek": ("deepseek_v3", DEEPSEEK),
    "small_deepseek": (
        "deepseek_v3",
        DEEPSEEK | {"qk_nope_head_dim": 12, "qk_rope_head_dim": 8, "v_head_dim": 12},
    ),
    "deepseek_v32": ("deepseek_v32", DEEPSEEK | {"index_topk": 3, "index_n_heads": 2}),
    "deepseek_v4": (
        "deepseek_v4",
        {
            "head_dim": 64, "num_key_value_heads": 1, "q_lora_rank": 32, "o_lora_rank": 32,
            "o_groups": 2, "n_routed_experts": 2, "num_experts_per_tok": 2, "sliding_window": 4,
            "moe_intermediate_size": 32, "index_n_heads": 2,
            "layer_types": ["compressed_sparse_attention"] * 2,
        },
    ),
    "modernbert": ("modernbert", {"local_attention": 6, "cls_token_id": 1, "sep_token_id": 2}),
    "qwen3_next": (
        "qwen3_next",
        {
            "head_dim": 64, "layer_types": ["linear_attention", "full_attention"],
            "linear_key_head_dim": 64, "linear_value_head_dim": 64, "linear_num_key_heads": 1,
            "linear_num_value_heads": 2, "num_experts": 3, "num_experts_per_tok": 3,
            "moe_intermediate_size": 32, "shared_expert_intermediate_size": 32,
        },
    ),
}  # fmt: skip

lockstep.transformers.register()


def tiny(name, auto=transformers.AutoModelForCausalLM):
    """Gives the model in f32, in f16, and in f16 on our kernels, all with the same weights."""
    kind, options = MODELS.get(name, (name, {}))
    config = transformers.AutoConfig.for_model(kind, **SIZES | options)
    eager = auto.from_config(config, attn_implementation="eager", experts_implementation="eager")
    for name, parameter in eager.named_parameters():
        if name.endswith(("sinks", "bias")):
            torch.nn.init.normal_(parameter)
    eager = eager.half().eval().requires_grad_(False)
    ours = copy.deepcopy(eager)
    ours.set_attn_implementation("lockstep")
    if any(hasattr(layer, "has_gate") for layer in ours.modules()):
        ours.set_experts_implementation("lockstep")
    return copy.deepcopy(eager).float(), eager, ours


def assert_as_close(exact, eager, ours):
    assert ours.isfinite().all()
    assert (ours - exact).norm() <= ALLOWANCE * (eager - exact).norm()


def padded(side):
    tokens, mask = torch.randint(3, 99, (3, 11)), torch.ones(3, 11, dtype=torch.long)
    if side == "left":
        mask[1, :4] = mask[2, :9] = 0
    elif side == "right":
        # Less than a window, since eager's result for a query without keys is arbitrary.
        mask[1, -1:] = mask[2, -3:] = 0
    return {"input_ids": tokens, "attention_mask": mask}


def generated_logits(model, inputs, **options):
    """Every model is made to choose the same tokens."""
    return torch.stack(
        model.generate(
            **inputs, max_new_tokens=3, do_sample=False, output_logits=True,
            return_dict_in_generate=True, prefix_allowed_tokens_fn=lambda _, x: [len(x)], **options,
        ).logits
    )  # fmt: skip


@pytest.fixture
def calls(monkeypatch):
    """The options of each call of attention."""
    made, attention = [], lockstep.ops.attention

    def record(*tensors, **options):
        made.append(options)
        return attention(*tensors, **options)

    monkeypatch.setattr(lockstep.ops, "attention", record)
    return made


@pytest.mark.parametrize("name", ["llama", "gemma2", "gpt_oss", "deepseek", "small_deepseek"])
@pytest.mark.parametrize("side", [None, "left", "right"])
@pytest.mark.parametrize("cache", ["dynamic", "static"])
def test_generate(one_chip, calls, name, side, cache):
    inputs = padded(side)
    assert_as_close(*(generated_logits(x, inputs, cache_implementation=cache) for x in tiny(name)))
    assert len(calls) == 6
    # Only holes among the keys need the general kernel.
    assert any("custom_mask" in options for options in calls) == (side == "right")


@pytest.mark.parametrize("name", ["gemma2", "bert", "modernbert"])
@pytest.mark.parametrize("side", [None, "left", "right"])
def test_every_token_of_a_prefill(one_chip, name, side):
    inputs = padded(side)
    is_real = inputs["attention_mask"].bool()
    assert_as_close(*(x(**inputs)[0][is_real] for x in tiny(name, transformers.AutoModel)))


@pytest.mark.parametrize("name", ["deepseek_v4", "splinter"])
def test_models_that_know_only_eagers_masks(one_chip, name):
    """One appends to its mask, and the other's layers do not say that they see both ways."""
    tokens = padded(None)["input_ids"]
    assert_as_close(*(x(tokens)[0] for x in tiny(name, transformers.AutoModel)))


def test_a_layer_that_knows_only_eager_is_not_causal_without_a_mask(one_chip):
    q, k, v = torch.randn(3, 1, 2, 9, 64).half()
    layer = SimpleNamespace(config=tiny("splinter", transformers.AutoModel)[2].config)
    o, _ = _transformers_attention.attention(layer, q, k, v, None)
    expected = torch.nn.functional.scaled_dot_product_attention(q.double(), k.double(), v.double())
    torch.testing.assert_close(o.double(), expected.transpose(1, 2), atol=2e-3, rtol=0)


def test_models_that_would_go_wrong_are_refused(one_chip):
    with pytest.raises(NotImplementedError, match="indices"):
        tiny("deepseek_v32")[2](**padded(None))
    config = transformers.AutoConfig.for_model("bloom", **SIZES)
    bloom = transformers.AutoModel.from_config(config, attn_implementation="lockstep")
    with pytest.raises(NotImplementedError, match="bloom models"):
        bloom(**padded(None))


def test_packed_sequences_and_masks_of_the_caller(one_chip):
    models, tokens = tiny("gemma2"), torch.randint(3, 99, (1, 14))
    positions, starts = (
        torch.cat([torch.arange(9), torch.arange(5)])[None],
        torch.tensor([0, 9, 14]),
    )
    packed = {"position_ids": positions, "cu_seq_lens_q": starts, "cu_seq_lens_k": starts}
    exact, eager, ours = (x(tokens, **packed, use_cache=False).logits for x in models)
    assert_as_close(exact, eager, ours)
    # With a cache, the masks know nothing of the packing.
    assert_as_close(exact, eager, models[2](tokens, **packed, use_cache=True).logits)
    is_hidden = (torch.rand(1, 1, 14, 14) < 0.5) & ~torch.eye(14, dtype=torch.bool)
    masks = [is_hidden.to(x.dtype) * torch.finfo(x.dtype).min for x in models]
    assert_as_close(*(x(tokens, mask).logits for x, mask in zip(models, masks, strict=True)))
    with pytest.raises(NotImplementedError, match="attention_mask with a bias"):
        models[2](tokens, is_hidden.half())


def test_a_static_caches_empty_slots_may_hold_anything(one_chip):
    q, k, v = torch.randn(3, 2, 2, 9, 64).half()
    expected = torch.nn.functional.scaled_dot_product_attention(
        q[:, :, :1], k[:, :, :5], v[:, :, :5]
    )
    k[:, :, 5:] = v[:, :, 5:] = torch.nan
    mask = _transformers_attention.make_mask(
        batch_size=2, q_length=1, kv_length=9, q_offset=4, allow_is_causal_skip=False
    )
    o, _ = _transformers_attention.attention(torch.nn.Module(), q[:, :, :1], k, v, mask)
    torch.testing.assert_close(o, expected.transpose(1, 2), atol=2e-3, rtol=0)


@pytest.mark.parametrize("name", ["gemma2", "gpt_oss"])
def test_a_compiled_model(one_chip, name):
    model, inputs = tiny(name)[2], padded("left")
    is_real = inputs["attention_mask"].bool()
    compiled = torch.compile(model, fullgraph=True, backend="eager")
    torch.testing.assert_close(
        compiled(**inputs).logits[is_real], model(**inputs).logits[is_real], atol=0.02, rtol=0
    )


def test_qwen3_next(one_chip, monkeypatch):
    exact, _, ours = tiny("qwen3_next")
    inputs, module = padded("left"), sys.modules[type(ours).__module__]
    expected = generated_logits(exact, inputs)
    for name in ("torch_chunk_gated_delta_rule", "torch_recurrent_gated_delta_rule"):
        monkeypatch.setattr(module, name, None)
    lockstep.transformers.use_gated_delta_rule(ours)
    # Eager runs this rule in f32 in any model, so the bound is the rule's own.
    assert_gdn([generated_logits(ours, inputs)], [expected])


def test_experts_that_few_tokens_choose(one_chip):
    layers = [model.model.layers[0].mlp.experts for model in tiny("gpt_oss")]
    x, weights, experts = (
        torch.randn(5, 64).half(),
        torch.rand(5, 1).half(),
        torch.tensor([[2, 0, 2, 2, 0]]).T,
    )
    dtypes = [layer.down_proj.dtype for layer in layers]
    assert_as_close(
        *(f(x.to(t), experts, weights.to(t)) for f, t in zip(layers, dtypes, strict=True))
    )
    with pytest.raises(RuntimeError, match="on the CPU"):
        contextvars.Context().run(layers[2], x, experts, weights)


def test_refusals(one_chip):
    exact, _, ours = tiny("llama")
    exact.set_attn_implementation("lockstep")
    with pytest.raises(NotImplementedError, match=r"dtype=torch\.bfloat16"):
        exact(**padded(None))
    with pytest.raises(NotImplementedError, match="output_attentions"):
        ours(**padded(None), output_attentions=True)
    with pytest.raises(ValueError, match="no gated delta net"):
        lockstep.transformers.use_gated_delta_rule(ours)


def smol_completions(prompts, tokens, dtype, implementation="eager", **options):
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOL, padding_side="left")
    model = transformers.AutoModelForCausalLM.from_pretrained(
        SMOL, dtype=dtype, attn_implementation=implementation
    )
    inputs = tokenizer(prompts, return_tensors="pt", padding=True)
    outputs = model.generate(**inputs, max_new_tokens=tokens, do_sample=False, **options)
    return tokenizer.batch_decode(outputs, skip_special_tokens=True)


@pytest.mark.parametrize(
    ("tokens", "cache"),
    [(6, "dynamic"), (6, "static"), pytest.param(24, "dynamic", marks=pytest.mark.heavy)],
)
def test_smollm2_gives_the_same_tokens(one_chip, tokens, cache):
    # In bf16, logits come in steps of 1/8, and PyTorch's own attention also leaves eager's tokens.
    ours = smol_completions(PROMPTS, tokens, torch.float16, "lockstep", cache_implementation=cache)
    assert ours == smol_completions(PROMPTS, tokens, torch.float32)


def test_the_serving_loop(one_chip):
    example = SimpleNamespace(**runpy.run_path(EXAMPLE))
    model = tiny("llama")[1]
    prompts = [torch.randint(3, 99, (length,)).tolist() for length in (3, 37, 14, 1)]
    requests = [example.Request(list(x), len(x) + 2 + len(x) % 4) for x in prompts]
    assert len(list(example.serve(model, list(requests), stop=None))) == 4
    for prompt, request in zip(prompts, requests, strict=True):
        assert len(request.tokens) == request.most_tokens
        choices = model(torch.tensor([request.tokens])).logits[0].argmax(-1).tolist()
        assert request.tokens[len(prompt) :] == choices[len(prompt) - 1 : -1]
    with pytest.raises(ValueError, match="the model is a qwen3"):
        next(example.serve(tiny("qwen3")[1], requests, stop=None))


@pytest.mark.heavy
def test_the_serving_example_on_smollm2():
    command = [sys.executable, EXAMPLE, "--tokens=3", *PROMPTS]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    assert sorted(map(ast.literal_eval, output.splitlines())) == sorted(
        smol_completions(PROMPTS, 3, torch.float32)
    )
