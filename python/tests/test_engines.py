"""The changes of docs/engines.md, made to the engines' own packages, which test.sh installs."""

import ast
import importlib
import importlib.util
import inspect
import re
import sys
import types
from pathlib import Path
from unittest import mock

import pytest
import torch
from references import assert_attention, batch_attention, int32, paged, qkv, starts_of

pytestmark = pytest.mark.heavy

MANUAL = (Path(__file__).parents[2] / "docs/engines.md").read_text("utf-8")
DIFFS = "".join(re.findall(r"```diff\n(.*?)```", MANUAL, re.DOTALL))
CHANGES = dict(re.findall(r"^--- (\S+)\n((?:(?!--- ).*\n)+)", DIFFS, re.MULTILINE))
Q_LENS, KV_LENS = [1, 20, 3], [70, 37, 3]


def changed_source(file):
    package, _, rest = file.partition("/")
    source = (Path(importlib.util.find_spec(package).origin).parent / rest).read_text("utf-8")
    lines = CHANGES[file].splitlines()
    old, new = ("\n".join(x[1:] for x in lines if x[0] != other) for other in "+-")
    assert old in source
    return source.replace(old, new)


def test_sglangs_prefix_cache_asks_for_the_state_that_it_keeps():
    tree = ast.parse(changed_source("sglang/srt/layers/attention/linear/gdn_backend.py"))
    (choice,) = (x for x in tree.body if getattr(x, "name", "") == "use_track_state_snapshot")
    scope = {"LinearAttnKernelBase": object, "is_batch_invariant_mode_enabled": lambda: False}
    exec(ast.unparse(choice), scope)
    assert scope[choice.name](types.SimpleNamespace(supports_track_state_snapshot=True))


@pytest.mark.parametrize("file", [file for file in CHANGES if "lockstep" in CHANGES[file]])
def test_every_call_fits_our_signature(file):
    nodes = list(ast.walk(ast.parse(changed_source(file))))
    ours = {
        alias.asname or alias.name: getattr(importlib.import_module(node.module), alias.name)
        for node in nodes
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("lockstep")
        for alias in node.names
    }
    called = set()
    for node in nodes:
        name = ast.unparse(node.func).removeprefix("self.") if isinstance(node, ast.Call) else None
        if name in ours:
            keywords = {each.arg: None for each in node.keywords if each.arg}
            signature = inspect.signature(ours[name])
            has_more = len(keywords) < len(node.keywords)
            (signature.bind_partial if has_more else signature.bind)(*node.args, **keywords)
            called.add(name)
    assert called == set(ours) != set()


@pytest.fixture(scope="module", params=["rocm_aiter_unified_attn", "triton_attn"])
def backend(request):
    """vLLM's backend with the manual's change, and without AITER or Triton."""
    name = f"vllm.v1.attention.backends.{request.param}"
    module = sys.modules[name + "_changed"] = types.ModuleType(name + "_changed")
    with pytest.MonkeyPatch.context() as patch:
        # vLLM imports its libraries for structured output with every backend.
        for library in ("llguidance", "xgrammar"):
            patch.setitem(sys.modules, library, mock.MagicMock())
        gpu = types.SimpleNamespace(gcnArchName="gfx950")
        patch.setattr(torch.cuda, "get_device_properties", lambda _: gpu)
        exec(changed_source(name.replace(".", "/") + ".py"), vars(module))
    return vars(module).get("TritonAttentionBackend") or module.RocmAiterUnifiedAttentionBackend


@pytest.fixture(scope="module")
def config(backend):
    from vllm.config import DeviceConfig, VllmConfig

    model = types.SimpleNamespace(
        get_num_attention_heads=lambda _: 4,
        get_num_kv_heads=lambda _: 2,
        get_head_size=lambda: 64,
        rswa_window=None,
    )
    config = VllmConfig(device_config=DeviceConfig("cpu"))
    config.model_config = model
    return config


@pytest.mark.parametrize("cache_type", ["auto", "fp8"])
@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ({}, {}),
        ({"sliding_window": 8, "logits_soft_cap": 2.0}, {"left": 7, "cap": 2}),
        ({"sinks": torch.arange(4.0).bfloat16()}, {"sinks": torch.arange(4.0)}),
        ({"alibi_slopes": [0, 0.25, 0.5, 0.75]}, {"slopes": torch.arange(4) / 4}),
    ],
)
def test_a_step_of_vllms_backend(one_chip, backend, config, cache_type, given, meant):
    from vllm.config import set_current_vllm_config
    from vllm.v1.attention.backend import CommonAttentionMetadata
    from vllm.v1.kv_cache_interface import AttentionSpec

    q, k, v = qkv(24, 110)
    scales = [1.0, 1.0]
    if cache_type == "fp8":
        k, v, scales = k.to(torch.float8_e4m3fn), v.to(torch.float8_e4m3fn), [0.5, 2.0]
    table, *pools = paged(KV_LENS, 16, k, v)
    # vLLM's pages are [heads, tokens, the channels of k and then v], and bytes if quantised.
    cache = torch.cat([x.view(torch.uint8) if x.itemsize == 1 else x for x in pools], -1)
    cache = cache.transpose(1, 2).contiguous()
    common = CommonAttentionMetadata(
        query_start_loc=starts_of(Q_LENS), query_start_loc_cpu=starts_of(Q_LENS),
        seq_lens=int32(*KV_LENS), num_reqs=3, num_actual_tokens=24, max_query_len=20,
        max_seq_len=70, block_table_tensor=table, slot_mapping=torch.zeros(24, dtype=torch.long),
    )  # fmt: skip
    spec = AttentionSpec(block_size=16, num_kv_heads=2, head_size=64, dtype=cache.dtype)
    with set_current_vllm_config(config):
        metadata = backend.get_builder_cls()(spec, [], config, torch.device("cpu")).build(0, common)
        options = {"alibi_slopes": None, "sliding_window": None} | given
        attention = backend.get_impl_cls()(4, 64, 0.2, 2, kv_cache_dtype=cache_type, **options)
    layer = types.SimpleNamespace(
        _k_scale=torch.tensor(scales[0]), _v_scale=torch.tensor(scales[1])
    )

    # The step is padded to a graph's size.
    query, output = torch.cat([q, q[:8]]), torch.zeros(32, 4, 64, dtype=torch.bfloat16)
    attention.forward(layer, query, None, None, cache, metadata, output)
    k, v = k.double() * scales[0], v.double() * scales[1]
    expected = batch_attention(q, k, v, Q_LENS, KV_LENS, causal=True, scale=0.2, **meant)
    assert_attention(output[:24], None, expected)
    assert not output[24:].any()
