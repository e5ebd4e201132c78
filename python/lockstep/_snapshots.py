"""One state from within each prompt, as the engines keep for their prefix caches."""

from ._arrays import Array, namespace
from ._checks import INTEGERS, check
from ._conventions import shape
from ._gdn_sequences import CHUNK_TOKENS


def snapshot_table(name: str, chunks: Array, states: Array, k: Array) -> Array:
    """The checkpoint_indices that put sequence n's state after `chunks[n]` chunks in slot n."""
    if states is None or chunks is None:
        raise ValueError(f"{name} and the states that it selects go together")
    sequences = shape("the states of " + name, states, 4)[0]
    check(name, chunks, (sequences,), *INTEGERS)
    xp = namespace(chunks)
    width = shape("k", k, 4)[1] // CHUNK_TOKENS + 1
    ends = xp.arange(1, width + 1, dtype=xp.int32, device=chunks.device)
    slots = xp.arange(sequences, dtype=xp.int32, device=chunks.device)
    return xp.where(chunks[:, None] == ends, slots[:, None], -1)
