"""SHIM: a small model, trained offline, predicts gamma; its log is added to the masked logits.

After "The Parser Already Knows" (arXiv 2608.10137). `sampler` is the correction itself, `states` says
what the small model sees, `training` fits it, and `corrector` is its file.
"""

from playground.algorithms.corrections.shim.sampler import shim

__all__ = ["shim"]
