"""Records q, k and v of a few layers of a trained language model, as one call of prefill.

Usage: python make_activations.py   (needs torch, transformers and safetensors)

Each layer gives its first KV head and the query heads that share it. In the file, KV head i is
that of the i-th layer in LAYERS. q and k are taken after RoPE, as an attention kernel gets them.
"""

import json
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import save_file
from transformers.integrations.sdpa_attention import sdpa_attention_forward

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CREDIT = f"Activations of {MODEL}, by Hugging Face, under the Apache 2.0 licence."
LAYERS = (0, 9, 19, 29)
TOKENS = 250  # Not whole blocks of keys.
HERE = Path(__file__).resolve().parent


def record(text: str) -> dict[str, torch.Tensor]:
    """Runs the model in bf16, and returns tensors of [tokens, heads, channels]."""
    taken: dict[str, list[torch.Tensor]] = {"q": [], "k": [], "v": []}

    def attend(
        module: Any, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, *args: Any, **kwargs: Any
    ) -> Any:
        if module.layer_idx in LAYERS:
            taken["q"].append(q[0, : q.shape[1] // k.shape[1]])
            taken["k"].append(k[0, :1])
            taken["v"].append(v[0, :1])
        return sdpa_attention_forward(module, q, k, v, *args, **kwargs)

    transformers.AttentionInterface.register("recording", attend)
    model = transformers.AutoModelForCausalLM.from_pretrained(
        MODEL, dtype=torch.bfloat16, attn_implementation="recording"
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    tokens = tokenizer(text, return_tensors="pt").input_ids[:, :TOKENS]
    with torch.no_grad():
        loss = model(tokens, labels=tokens).loss
    print(f"{tokens.shape[1]} tokens, at a loss of {loss:.2f} nats each")
    return {name: torch.cat(heads).transpose(0, 1).contiguous() for name, heads in taken.items()}


def main() -> None:
    tensors = record(" ".join((HERE.parents[1] / "LICENSE").read_text().split()))
    for name in ("qo_indptr", "kv_indptr"):
        tensors[name] = torch.tensor([0, TOKENS], dtype=torch.int32)
    metadata = {
        "op": "prefill",
        "params": json.dumps({"causal": True, "sm_scale": tensors["q"].shape[2] ** -0.5}),
        "layers": ",".join(map(str, LAYERS)),
        "credit": CREDIT,
        "made_with": f"torch {torch.__version__}, transformers {transformers.__version__}",
    }
    save_file(tensors, HERE / "smollm2.safetensors", metadata)


if __name__ == "__main__":
    main()
