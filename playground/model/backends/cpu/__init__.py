"""The CPU's kernels, which numba compiles for this processor. They run without the GIL, and all sums are in float32."""
