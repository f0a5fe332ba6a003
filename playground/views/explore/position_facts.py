"""What a recorded position means: shared by the captions, the strip, the tree and the chart."""

from itertools import takewhile

from playground.formats.sampler_registry import MASK, sampler_named
from playground.formats.sampling import Sampling
from playground.formats.trace import Candidate, Position, Step
from playground.views.text import shorten

_LONGEST_NAME = 13  # that fits a column of the chart


def main_trap(steps: list[Step]) -> int | None:
    """The first severe trap, since later ones often follow from it; else the worst."""
    traps = [index for index, step in enumerate(steps) if step.trap]
    return min(traps, key=lambda index: max(steps[index].mask_mass, 0.1), default=None)


def near_tie(step: Step) -> Candidate | None:
    """Greedy's runner-up, if it is within 0.1 in logits: less than bfloat16 moves them."""
    rivals = [c for c in step.candidates if c.token_id != step.token_id and not cut_by(c)]
    return next((c for c in rivals if step.chosen.after >= c.after > 0 and step.lead_over(c) < 0.1), None)


def cut_by(candidate: Candidate) -> str | None:
    """The stage that ruled a token out. Greedy only passes the others over, so it does not count."""
    if candidate.removed_by and is_greedy(candidate.removed_by):
        return None if candidate.allowed else MASK
    return candidate.removed_by


def is_greedy(remover: str) -> bool:
    """Whether a token was removed by temperature 0, the one case in which a scaling stage removes any."""
    return sampler_named(remover).role == "scale"


def short_name(stage: str) -> str:
    return shorten(sampler_named(stage).short_name, _LONGEST_NAME)


def fatal_stage(position: Position) -> str | None:
    return next((stage.name for stage in position.stages if stage.kept == 0), None)


def after_name(settings: Sampling, masked: bool) -> str:
    """Where in the chain a candidate's `after` is measured."""
    greedy = settings.greedy_stage()
    earlier = list(takewhile(lambda stage: stage.name != greedy, settings.running(masked)))
    if not earlier or len(earlier[-1].short_name) >= _LONGEST_NAME:
        return "greedy picks from" if greedy else "after the chain"
    return "after the mask" if earlier[-1].role == "constraint" else f"after {earlier[-1].short_name}"
