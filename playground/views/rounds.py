"""The views of best-of-N and of speculative sampling."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape

from playground.core.trace import Hypothesis, Speculation, SpeculativeRound
from playground.views.captions import Caption
from playground.views.text import button, card, code, count, percent, table


def ranking_caption(ranking: Sequence[Hypothesis], by: str, final: bool) -> Caption:
    best, title = ranking[0], f"Best of {len(ranking)}."
    if not final:
        return Caption("plain", title, f"The replies grow as one batch, ranked so far by {by}.")
    passed = sum(bool(hypothesis.passed) for hypothesis in ranking)
    score = f"{by}, {best.score:.2f}"
    if best.passed is False:
        body = (
            "A validator only picks among samples; unlike a mask, it cannot steer them. The reply shown fails "
            f"it, and merely has the best {score}."
        )
        return Caption("warning", f"None of the {len(ranking)} passes.", body)
    different = len({hypothesis.text for hypothesis in ranking})
    among = f"{passed} passed the validator. Among those, the" if passed else "The"
    return Caption("plain", title, f"{count(different, 'different text')}. {among} winner has the best {score}.")


def ranking_panel(ranking: Sequence[Hypothesis], by: str, final: bool) -> str:
    judged = ranking[0].passed is not None
    verdicts = {None: "", True: '<span class="good">✓ passes</span>', False: '<span class="bad">✕ fails</span>'}
    rows = [
        [
            f"<b>{rank}.</b> {code(h.text)}"
            + {"dead_end": " (dead end)", "length": " (cut off)" * final}.get(h.finish, ""),
            str(len(h.token_ids)),
            f"{h.total:.2f}",
            f"<b>{h.score:.2f}</b>",
            *[verdicts[h.passed]] * judged,
            button("Explore", "adopt", "small", tokens=h.token_ids),
        ]
        for rank, h in enumerate(ranking, 1)
    ]
    headings = ["reply", "tokens", "total", "score", *["validator"] * judged, "open"]
    return card("The samples, ranked", f"score: the model's own {by}", table(headings, rows, "wrap"))


def round_caption(round_: SpeculativeRound, number: int) -> Caption:
    accepted = sum(drafted.accepted for drafted in round_.drafted)
    body = f"The draft proposed {count(len(round_.drafted), 'token')}, and one call to the target accepted {accepted}."
    extra = next((code(token) for token in round_.residual if token.token_id == round_.extra), "")
    if round_.dead_end:
        return Caption("warning", "Dead end.", f"{body} Then the target's chain left no token.")
    if accepted < len(round_.drafted):
        body += f" It rejected {code(round_.drafted[accepted])}, and drew {extra} from the residual instead."
    elif extra:
        body += f" The same call gave a bonus token, {extra}."
    return Caption("plain", f"Round {number}.", body)


def round_panel(rounds: Sequence[SpeculativeRound], current: int) -> str:
    round_ = rounds[current]
    tests = []
    for drafted in round_.drafted:
        verdict = '<span class="good">✓ accepted</span>' if drafted.accepted else '<span class="bad">✕ rejected</span>'
        test = ["–", '<span class="hint">dropped</span>'] if drafted.draw is None else [f"{drafted.draw:.3f}", verdict]
        shares = [escape(percent(share)) for share in (drafted.q, drafted.p)]
        tests.append([code(drafted), *shares, f"{min(1, drafted.p / drafted.q):.3f}", *test])
    leftovers = [
        [
            code(r),
            *(escape(percent(min(1, x))) for x in (r.p, r.q, r.share)),
            "<b>◀ drawn</b>" * (r.token_id == round_.extra),
        ]
        for r in round_.residual
    ]
    if not round_.residual:
        second = card("No further token", "", "<p>The reply stopped within the draft.</p>")
    elif all(drafted.accepted for drafted in round_.drafted):
        second = card(
            "The bonus token",
            "drawn from the target alone",
            table(["token", "target p", "result"], [[r[0], r[1], r[4]] for r in leftovers]),
        )
    else:
        headings = ["token", "target p", "draft q", "residual", "result"]
        second = card(
            "The residual", "max(0, p − q), scaled to 100%: what the draft left short", table(headings, leftovers)
        )
    headings = ["drafted", "draft q", "target p", "min(1, p ÷ q)", "random draw", "verdict"]
    first = card(
        "The accept test", "accepted if the draw is below p ÷ q; both are after the chain", table(headings, tests)
    )

    totals = Speculation.of(rounds)
    summary = (
        f"<p>In {count(totals.target_calls, 'round')} the draft proposed {count(totals.drafted, 'token')}. The target "
        f"tested {totals.checked} and accepted <b>{escape(percent(totals.acceptance_rate))}</b> of those. That is "
        f"<b>{totals.tokens_per_target_call:.2f}</b> tokens of reply for each call to the target.</p>"
    )
    return f'<div class="pair">{first}{second}</div>{card("All the rounds together", "", summary)}'


def timing(speculative: tuple[float, int], alone: tuple[float, int], description: str) -> str:
    """Each argument is seconds and tokens."""
    with_draft, without = (1000 * seconds / max(1, tokens) for seconds, tokens in (speculative, alone))
    ratio = without / with_draft
    verdict = (
        f"{ratio:.2f} times as fast"
        if ratio > 1.05
        else "no faster"
        if ratio > 0.95
        else f"{1 / ratio:.2f} times as slow"
    )
    why = " The draft's own passes cost more than the target calls that they save." * (ratio <= 0.95)
    return (
        f"<p>Measured once, on {escape(description)}: <b>{with_draft:.0f} ms</b> a token with the draft, and "
        f"<b>{without:.0f} ms</b> with the target alone. Here speculation is <b>{verdict}</b>.{why}</p>"
    )
