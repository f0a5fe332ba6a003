"""The stage orders of three engines, and starting points for four kinds of task."""

from __future__ import annotations

from playground.core.scenario import STAGES, StageName

ORDERS: dict[str, tuple[tuple[StageName, ...], str]] = {
    "transformers": (STAGES, "transformers applies temperature before it cuts anything."),
    "vLLM": (
        ("mask", "penalties", "temperature", "min_p", "top_k", "top_p", "typical"),
        "vLLM applies min-p before top-k and top-p. It has no typical sampling.",
    ),
    "llama.cpp": (
        ("mask", "penalties", "top_k", "typical", "top_p", "min_p", "temperature"),
        "llama.cpp applies temperature last, so it never changes which tokens are kept. The mask stands first here.",
    ),
}

TASKS: dict[str, tuple[dict[str, float], str]] = {
    "extraction": ({"temperature": 0}, "There is one right answer, so take the likeliest token and draw nothing."),
    "code": (
        {"temperature": 0.2, "top_p": 0.95},
        "One wrong token breaks a program, so stay near the top. No penalties: code must repeat its names.",
    ),
    "prose inside JSON": (
        {"temperature": 0.7, "min_p": 0.1},
        "Min-p leaves one token where the model is sure (the syntax) and several where it is not (the prose). "
        "No penalties: they fall on quotes and commas.",
    ),
    "creative writing": (
        {"temperature": 1.1, "min_p": 0.03, "presence_penalty": 0.3},
        "A flatter distribution gives variety, min-p drops the nonsense in the tail, and a mild penalty resists loops.",
    ),
}
