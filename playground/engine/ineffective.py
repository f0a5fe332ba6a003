"""Settings that are on but cannot change the choice, each with the reason."""

from itertools import takewhile

from playground.base.phrases import listing
from playground.formats.sampler_registry import SAMPLERS, Sampler, sampler_named
from playground.formats.sampling import Sampling
from playground.formats.scenario import Scenario

STOP_HAS_NO_EFFECT = "Stop texts have no effect under a constraint, which decides where a reply ends."


def ineffective_settings(scenario: Scenario, says_stop: bool = True) -> list[str]:
    """A sentence for each. The page leaves out the one on stop texts, which it shows beside their box."""
    strategy, chain, masked = scenario.strategy, scenario.chain(), scenario.constraint is not None
    reasons, sentences = ineffective_stages(scenario), []
    for reason in dict.fromkeys(reasons.values()):
        first, *rest = (stage for stage in reasons if reasons[stage] == reason)
        verb = "have" if rest or first.label.endswith("ies") else "has"  # "Penalties" is plural by itself
        sentences.append(f"{listing([first.label, *(stage.short_name for stage in rest)])} {verb} no effect {reason}.")
    if masked and scenario.stop and says_stop:
        sentences.append(STOP_HAS_NO_EFFECT)
    sentences += filter(None, (stage.remark(scenario) for stage in SAMPLERS.values() if strategy.uses(stage)))
    return sentences + _after_greedy_notes(chain) + strategy.remarks(chain, masked)


def ineffective_stages(scenario: Scenario) -> dict[Sampler, str]:
    """The stages that change nothing, each with the words that end the sentence "It has no effect …"."""
    strategy, chain, masked = scenario.strategy, scenario.chain(), scenario.constraint is not None
    on = [sampler_named(name) for name in scenario.sampling.order if scenario.sampling.is_on(name)]
    on = [stage for stage in on if masked or stage.role != "constraint"]
    reasons = {stage: strategy.unused for stage in on if not strategy.uses(stage)}
    replaced = chain.replaced()
    reasons |= {stage: replaced[stage.name].replaced_reason for stage in on if stage.name in replaced}
    reasons |= _around_a_single_token(chain, masked)
    return {stage: reason for stage, reason in reasons.items() if reason}


def _around_a_single_token(chain: Sampling, masked: bool) -> dict[Sampler, str]:
    running = chain.running(masked)
    leaving_one = [stage for stage in running if stage.leaves_one(chain)]
    if not leaving_one:
        return {}
    cause = next((stage for stage in leaving_one if stage.name == chain.greedy_stage()), leaving_one[0])
    index = running.index(cause)
    # A mask, a ban or a user's sampler can still remove the one token.
    idle = [stage for stage in running[index + 1 :] if stage.role not in ("constraint", "ban", "user")]
    if cause.role != "scale":
        # Neither scaling nor a cut of the tail changes which token is best.
        before = list(takewhile(lambda stage: stage.role in ("scale", "tail"), reversed(running[:index])))
        reason = f"{cause.short_name} 1, which leaves one token"
        return dict.fromkeys(reversed(before), f"before {reason}") | dict.fromkeys(idle, f"after {reason}")
    # A cut of the tail never removes the best token, so it matters only if a later stage changes which is best.
    harmless = list(takewhile(lambda stage: stage.role == "tail", reversed(running[:index])))
    return dict.fromkeys([*reversed(harmless), *idle], "under greedy decoding: raise the temperature above 0")


def _after_greedy_notes(chain: Sampling) -> list[str]:
    """A ban or a user's sampler after greedy can do nothing but end the reply."""
    return [
        f"{stage.label} comes after temperature 0, so it is given just one token. Move it above the temperature."
        for stage in chain.after_greedy()
        if stage.role in ("ban", "user")
    ]
