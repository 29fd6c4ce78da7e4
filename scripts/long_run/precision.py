"""The precision in which a run computes."""

from functools import cache

from kzoo.engine.compiled_graph import low_precisions
from kzoo.engine.gpu import keras_can_use_gpu


@cache
def training_policy() -> str:
    """Mixed bfloat16 where the hardware has it. Elsewhere it would be emulated, and slower than float32."""
    return "mixed_bfloat16" if keras_can_use_gpu() or "bfloat16" in low_precisions() else "float32"
