"""Continuous batching on a paged cache, for Llama models such as SmolLM2.

Usage: python examples/serve.py [--simulate gfx950] [--tokens 2] [PROMPT...]

Each step is one batch of decodes and chunks of prompts. Lockstep runs every product and the
attention; transformers only loads the weights and gives the norms and the rotary embedding.
"""

import argparse
import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import lockstep
import torch
import transformers

PAGE_SIZE, PAGES = 16, 64
STEP_TOKENS, STEP_REQUESTS = 16, 2  # Small, so that a few short prompts show the scheduling.


@dataclass
class Request:
    tokens: list[int]
    most_tokens: int
    cached: int = 0
    pages: list[int] = field(default_factory=list)


def rotate(x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> torch.Tensor:
    first, second = x.chunk(2, -1)
    return x * cos + torch.cat([-second, first], -1) * sin


def empty_cache(model: Any, pages: int = PAGES) -> torch.Tensor:
    config = model.config
    shape = config.num_hidden_layers, 2, pages, PAGE_SIZE, config.num_key_value_heads
    cache: torch.Tensor = model.lm_head.weight.new_empty(*shape, config.head_dim)
    return cache


def step(model: Any, cache: torch.Tensor, batch: list[tuple[Request, int]]) -> torch.Tensor:
    """Runs so many more tokens of each request, and gives the logits of the token that follows."""

    def tensor(values: Any) -> torch.Tensor:
        return torch.tensor(values, dtype=torch.int32, device=cache.device)

    def project(x: torch.Tensor, layer: Any) -> torch.Tensor:
        return lockstep.linear(x, layer.weight, layer.bias)

    places = [(r, r.cached + i) for r, count in batch for i in range(count)]
    slots = tensor([r.pages[at // PAGE_SIZE] * PAGE_SIZE + at % PAGE_SIZE for r, at in places])
    counts, lengths = [count for _, count in batch], [r.cached + count for r, count in batch]
    cu_seqlens_q, seqused_k = tensor([0, *itertools.accumulate(counts)]), tensor(lengths)
    width = max(len(r.pages) for r, _ in batch)
    block_table = tensor([r.pages + [0] * (width - len(r.pages)) for r, _ in batch])

    x = model.model.embed_tokens(tensor([r.tokens[at] for r, at in places]))
    positions = tensor([[at for _, at in places]])
    cos, sin = (each[0, :, None] for each in model.model.rotary_emb(x, positions))
    for layer, (k_cache, v_cache) in zip(model.model.layers, cache, strict=True):
        attention, mlp, h = layer.self_attn, layer.mlp, layer.input_layernorm(x)
        q, k, v = (
            project(h, each).unflatten(1, (-1, attention.head_dim))
            for each in (attention.q_proj, attention.k_proj, attention.v_proj)
        )
        k_cache.flatten(0, 1)[slots], v_cache.flatten(0, 1)[slots] = rotate(k, cos, sin), v
        o = lockstep.unified_attention(
            q=rotate(q, cos, sin), k=k_cache, v=v_cache, out=torch.empty_like(q),
            cu_seqlens_q=cu_seqlens_q, max_seqlen_q=max(counts), seqused_k=seqused_k,
            max_seqlen_k=max(lengths), softmax_scale=attention.scaling, causal=True,
            window_size=None, block_table=block_table, softcap=0, q_descale=None, k_descale=None,
            v_descale=None,
        )  # fmt: skip
        x = x + project(o.flatten(1), attention.o_proj)
        h = layer.post_attention_layernorm(x)
        x = x + project(
            mlp.act_fn(project(h, mlp.gate_proj)) * project(h, mlp.up_proj), mlp.down_proj
        )
    last = model.model.norm(x[cu_seqlens_q[1:] - 1])
    logits: torch.Tensor = lockstep.linear(last, model.lm_head.weight, out_dtype=torch.float32)
    return logits


def serve(model: Any, waiting: list[Request], stop: int | None) -> Iterator[Request]:
    """Gives each request when it is done. One starts as soon as there is room for it."""
    # Others have the same layers' names, but further norms, windows or scales.
    if model.config.model_type != "llama":
        raise ValueError(f"the model is a {model.config.model_type}, but step() computes a llama")
    cache, free = empty_cache(model), list(range(PAGES))
    running: list[Request] = []
    while waiting or running:
        while waiting and len(running) < STEP_REQUESTS:
            pages = -(-waiting[0].most_tokens // PAGE_SIZE)
            if pages > PAGES:
                raise ValueError(f"a request needs {pages} pages, but the cache has {PAGES}")
            if pages > len(free):
                break
            running.append(waiting.pop(0))
            running[-1].pages = [free.pop() for _ in range(pages)]
        batch, room = [], STEP_TOKENS
        for request in running:
            if count := min(len(request.tokens) - request.cached, room):
                batch.append((request, count))
                room -= count
        tokens = step(model, cache, batch).argmax(-1).tolist()
        for (request, count), token in zip(batch, tokens, strict=True):
            request.cached += count
            if request.cached < len(request.tokens):
                continue
            request.tokens.append(token)
            if token == stop or len(request.tokens) >= request.most_tokens:
                running.remove(request)
                free += request.pages
                yield request


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    prompts = ["The capital of France is", "One, two, three, four,", "Roses are red, violets are"]
    parser.add_argument("prompts", nargs="*", default=prompts)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--tokens", type=int, default=2, help="to generate for each prompt")
    parser.add_argument("--simulate", metavar="ARCH", help="the default is gfx950 without a GPU")
    args = parser.parse_args()
    if args.tokens < 1 or not all(args.prompts):
        parser.error("--tokens must be positive, and no prompt empty")
    arch = args.simulate or (None if torch.cuda.is_available() else "gfx950")

    tokenizer = transformers.AutoTokenizer.from_pretrained(args.model)
    model = transformers.AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.bfloat16)
    model.to("cpu" if arch else "cuda")
    requests = [Request(x, len(x) + args.tokens) for x in tokenizer(args.prompts).input_ids]
    with torch.inference_mode(), lockstep.simulator(arch) if arch else contextlib.nullcontext():
        for request in serve(model, requests, tokenizer.eos_token_id):
            print(repr(tokenizer.decode(request.tokens)), flush=True)


if __name__ == "__main__":
    main()
