"""Hugging Face's ZeroGPU, which leases a GPU to a forked worker for one call at a time, out of the visitor's quota.

A call does nothing but turn paths into logits, over a socket, for as long as one request has work for it. Masks, jobs
and errors stay in the server, just as they are without ZeroGPU.
"""
