"""The library's operators with all their options, in the names of lockstep_c.h.

The package's other functions give these the arguments of the libraries that they stand in for.
"""

from ._attention import ATTENTION
from ._copies import PRESHUFFLE, TILE_COPY
from ._entry import entry
from ._gdn import GATED_DELTA_RULE
from ._gdn_scan import GATED_DELTA_SCAN
from ._gemm import GEMM, LINEAR
from ._merge import MERGE_ATTENTION

attention = entry(ATTENTION)
merge_attention = entry(MERGE_ATTENTION)
gemm = entry(GEMM)
linear = entry(LINEAR)
preshuffle = entry(PRESHUFFLE)
gated_delta_rule = entry(GATED_DELTA_RULE)
gated_delta_scan = entry(GATED_DELTA_SCAN)
tile_copy = entry(TILE_COPY)
