"""A helper for the explanations of samplers that cut at a threshold."""

from typing import Any

from playground.engine.chain import StageResult
from playground.engine.scores import Scores


def edge(result: StageResult, heights: Scores, spec: str) -> tuple[str, dict[str, Any]]:
    """A sentence about the tokens on each side of the cut, and its values. `heights` are what it compares, by rank."""
    if not 0 < result.output_count < result.input_count:
        return "", {}
    values = {"last_kept": heights[result.kept][-1], "first_removed": heights[~result.kept][0]}
    return f" The last kept has {{last_kept:{spec}}}, and the first removed {{first_removed:{spec}}}.", values
