"""What a recorded position means: shared by the captions, the strip, the tree and the chart."""

from __future__ import annotations

import math

from playground.core.scenario import Sampling, StageName
from playground.core.trace import Candidate, Position, Step
from playground.views.text import STAGE_LABELS


def is_trap(step: Step) -> bool:
    """The mask removed the model's favourite and most of its probability, where the text was still open."""
    wanted, chosen = step.candidates[0], step.chosen.data.decode(errors="replace")
    only_layout = wanted.data.isspace() and chosen.isascii() and not any(map(str.isalnum, chosen))
    return step.real_choice and not wanted.allowed and step.mask_mass < 0.5 and not only_layout


def telling_trap(steps: list[Step]) -> int | None:
    """The first severe trap, since later ones often follow from it; else the worst."""
    traps = [index for index, step in enumerate(steps) if is_trap(step)]
    return min(traps, key=lambda index: max(steps[index].mask_mass, 0.1), default=None)


def near_tie(step: Step) -> Candidate | None:
    """Greedy's runner-up, if it is within 0.1 in logits: less than bfloat16 moves them."""
    rivals = [c for c in step.candidates if c.token_id != step.token_id and not cut_by(c)]
    return next((c for c in rivals if step.chosen.after >= c.after > step.chosen.after * math.exp(-0.1)), None)


def cut_by(candidate: Candidate) -> StageName | None:
    """The stage that ruled a token out. Greedy only passes the others over, so it does not count."""
    if candidate.removed_by == "temperature":
        return None if candidate.allowed else "mask"
    return candidate.removed_by


def short_name(stage: StageName) -> str:
    return "grammar" if stage == "mask" else STAGE_LABELS[stage].lower()


def fatal_stage(position: Position) -> StageName | None:
    return next((stage.name for stage in position.stages if stage.kept == 0), None)


def after_name(settings: Sampling, masked: bool) -> str:
    """Where in the chain a candidate's `after` is measured."""
    order = settings.order[: settings.order.index("temperature")] if settings.temperature == 0 else settings.order
    active = [name for name in order if settings.is_on(name) or (name == "mask" and masked)]
    if not active:
        return "going into greedy" if settings.temperature == 0 else "after the chain"
    return "after the mask" if active[-1] == "mask" else f"after {short_name(active[-1])}"
