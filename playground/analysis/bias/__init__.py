"""Measure what masking does to the answer, and correct it.

Two distributions over valid replies are compared throughout. The *true* one is the model's own, given
that the reply is valid. The *masked* one is what masked sampling at temperature 1 gives. They differ
because the mask shares out what it removes without asking *gamma*: the chance that the model would go
on from a token to a valid finish.
"""
