"""A file for each sampler: its settings, its maths, and its formula with one step's numbers.

Every one may assume that at least one token is still alive, and leaves the array that it is given as it was.
"""
