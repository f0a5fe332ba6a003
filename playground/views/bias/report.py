"""The bias report: how far masking is from the truth, and why."""

from markupsafe import Markup

from playground.analysis.bias.corrected import CORRECTED
from playground.analysis.bias.letters import Letter
from playground.analysis.bias.report import BiasReport, Deciding, Outcome
from playground.analysis.bias.summaries import clearly_biased, lists_next_to_nothing, most_favoured
from playground.analysis.bias.trap_finder import Finding
from playground.base.sequences import shared_length
from playground.formats.sampler_registry import MASK
from playground.formats.trace import Candidate
from playground.views.bias.closed_fields import biased_field, remedy_name, sway_sentence
from playground.views.explore.tree import Node, Tree, draw_tree
from playground.views.figures import HATCHED, Figure, axis, make_figure, plotly_text
from playground.views.inline import block, bold
from playground.views.markup import NOTHING, Caption, button, code, joined, macro, paragraph, say, table
from playground.views.text import count, percent, round_number, shorten, visible

_bar = macro("inline.html", "bar")
_SHOWN = 6
_DOTTED = {
    "color": "var(--good)",
    "pattern": {"shape": ".", "size": 5, "fillmode": "overlay", "fgcolor": "var(--card)"},
}
_PRECISION_MARKS = {"exact": "", "bounded": "≥ ", "estimated": "≈ "}


def roughly(figure: str, exact: bool) -> str:
    return figure if exact else f"≈ {figure}"


def _about(figure: str, exact: bool) -> str:
    """The same, inside a sentence."""
    return figure if exact else f"about {figure}"


def figure(outcome: Outcome, key: str) -> str:
    """Plain text for a probability that says what it is: exact, between bounds, or an estimate with its interval."""
    value, limits = percent(outcome.probability[key]), outcome.range(key)
    if not limits:
        return value
    low, high = map(percent, limits)
    if low == high:
        return roughly(value, exact=False)
    if key in (outcome.interval or {}):
        return f"≈ {value} ({low} to {high})"
    return f"{low} to {high}"


def summary(report: BiasReport) -> Markup:
    how = {
        "exact": say("<b>Exact:</b> all {count:,} token prefixes were explored.", count=report.prefixes),
        "bounded": say(
            "<b>Bounded:</b> the likeliest {count:,} token prefixes were explored, and the rest could move no share "
            "by more than 1%. Where the bounds agree to the digits shown, ≈ stands for them.",
            count=report.prefixes,
        ),
        "estimated": say(
            "<b>Estimated:</b> the likeliest {count:,} token prefixes were explored and the rest sampled; brackets "
            "hold 95% intervals.",
            count=report.prefixes,
        ),
    }[report.precision]
    valid = _about(percent(report.valid_mass), report.exact)
    sentences: list[str] = [how, say("Left alone, the model's chance of a valid reply is {chance}.", chance=valid)]
    if report.kl is not None and report.total_variation is not None and not lists_next_to_nothing(report):
        kl, moved = _about(f"{report.kl:.3f}", report.exact), _about(percent(report.total_variation), report.exact)
        sentences.append(
            f"KL(masked ‖ true) is {kl} nats (0 is no bias); total variation, the share of replies that masking "
            f"moves, is {moved}."
        )
    if (own := report.corrected) and own.kl is not None and not lists_next_to_nothing(report):
        kl = _about(f"{own.kl:.3f}", report.exact and own.precision == "exact")
        sentences.append(say("With {remedy}, KL is {kl} nats.", remedy=remedy_name(own.by), kl=kl))
    if report.dead_end_mass:
        share = _about(percent(report.dead_end_mass), report.exact)
        sentences.append(say("Masked sampling hits a dead end {share} of the time.", share=share))
    if not report.end_token:
        sentences.append(say("The end token is left out: a reply counts once its text is complete."))
    if report.positions:
        sentences.append(say("Measuring asked the model for {count:,} positions.", count=report.positions))
    return paragraph(*sentences)


def summary_panel(report: BiasReport) -> Markup:
    return block(summary(report)) + joined(block(note, "warn") for note in report.notes)


def short_names(report: BiasReport, most: int = 34) -> list[tuple[str, Outcome]]:
    """The leading outcomes, without the start that they all share. Those that begin alike show their ends too."""
    listed = report.groups[: 2 * _SHOWN] or report.outcomes[:_SHOWN]
    texts = [outcome.text for outcome in listed]
    shared = shared_length(*texts) if max(map(len, texts), default=0) > most and len(texts) > 1 else 0
    while shared and texts[0][shared - 1].isalnum():
        shared -= 1
    cut = "…" if shared else ""
    names = [shorten(text[shared:], most) for text in texts]
    if len(set(names)) < len(names):
        end = most // 2 - 1
        names = [
            name if name == text[shared:] else f"{name[: most - end - 1]}…{text[-end:]}"
            for name, text in zip(names, texts, strict=True)
        ]
    return [(cut + name or "(empty)", outcome) for name, outcome in zip(names, listed, strict=True)]


def headline(report: BiasReport, is_live: bool = True) -> Markup:
    """The main finding. A closed field's is preferred where whole replies could only be estimated."""
    caption, field = _of_outcomes(report), biased_field(report)
    is_estimated = report.precision == "estimated" and not report.group_by
    captions = (
        field if field and ((field.tone == "trap" and caption.tone != "trap") or is_estimated) else caption
    ).html()
    if not report.sway:
        return captions
    leave_out = button("Leave it out", "leaveOutEnd") if is_live and report.sway.cause == "end_token" else NOTHING
    return captions + Caption("warning", NOTHING, sway_sentence(report.sway)).html(leave_out)


def _of_outcomes(report: BiasReport) -> Caption:
    names = short_names(report)
    if not names:
        return Caption("warning", "No valid reply was found.", summary(report))
    if report.exact and len(report.outcomes) == 1 and not report.dead_end_mass:
        only_one = say("Only one reply is possible from this token. Move to an earlier one.")
        return Caption("plain", "Nothing to measure here.", only_one)
    outcomes = [outcome for _, outcome in names]
    biased = clearly_biased(outcomes)
    worst = biased or most_favoured(outcomes)
    if report.corrected:
        left = clearly_biased(outcomes, CORRECTED)
        name, shown = next(entry for entry in names if entry[1] is (left or worst))
        figures = {key: figure(shown, key) for key in (CORRECTED, "masked", "true")}
        body = say(
            "The reply {reply} comes {corrected} of the time, and {masked} under masking alone. Among the model's "
            "own valid replies, its share is {true}.",
            reply=code(name),
            **figures,
        )
        remedy = remedy_name(report.corrected.by)
        if left:
            return Caption("trap", say("With {remedy}, some bias is left.", remedy=remedy), body)
        return Caption("plain", say("With {remedy}, no clear bias is left.", remedy=remedy), body)
    body = say(
        "Masking gives {reply} {masked} of the time. Among the model's own valid replies, its share is {true}.",
        reply=code(next(name for name, outcome in names if outcome is worst)),
        masked=figure(worst, "masked"),
        true=figure(worst, "true"),
    )
    if biased:
        return Caption("trap", "The mask bends the answer.", body)
    return Caption("plain", "No clear bias at this precision." if worst.interval else "Little bias here.", body)


def paired_bars(report: BiasReport, width: int) -> Figure:
    names = short_names(report, 34 if width > 450 else 14)
    rows = list(range(len(names)))
    series = [("masked", "under masking", HATCHED)]
    if report.corrected:
        series.append((CORRECTED, say("with {remedy}", remedy=remedy_name(report.corrected.by)), _DOTTED))
    series.append(("true", "true: the model's own, given validity", {"color": "var(--kept)"}))
    bars = [
        {
            "type": "bar",
            "orientation": "h",
            "name": title,
            "y": rows,
            "x": [outcome.probability[key] for _, outcome in names],
            "text": [plotly_text(figure(outcome, key)) for _, outcome in names],
            "textposition": "outside",
            "textfont": {"size": 14},
            "constraintext": "none",
            "cliponaxis": False,
            "marker": marker,
        }
        for key, title, marker in series
    ]
    longest = max((o.probability[key] for _, o in names for key, _, _ in series), default=1) or 1
    labels = [plotly_text(visible(name)) for name, _ in names]
    precisions = {report.precision, report.corrected.precision if report.corrected else report.precision}
    label_room = 1.35 if precisions == {"exact"} and width > 450 else 2.8 if "estimated" in precisions else 1.9
    return make_figure(
        bars,
        70 + 28 * len(series) * max(2, len(names)),
        width=width,
        xaxis={"range": [0, longest * label_room], "visible": False},
        yaxis=axis(
            tickvals=rows,
            ticktext=labels,
            autorange="reversed",
            showgrid=False,
            tickfont={"family": "var(--mono)"},
            ticklabelstandoff=6,
        ),
    )


def shares_table(report: BiasReport) -> Markup:
    """The paired bars, where plotly is not at hand."""
    columns = {"masked": "under masking"}
    if report.corrected:
        columns[CORRECTED] = say("with {remedy}", remedy=remedy_name(report.corrected.by))
    columns["true"] = "true: the model's own, given validity"
    rows = [
        [code(name), *(paragraph(_bar(outcome.probability[key]), figure(outcome, key)) for key in columns)]
        for name, outcome in short_names(report, 60)
    ]
    others = len(report.groups or report.outcomes) - len(rows)
    listed = table([report.group_by or "reply", *columns.values()], rows, "wrap options") if rows else NOTHING
    return listed + block(f"And {others:,} more." if others else "", "hint")


def deciding_table(deciding: Deciding | None) -> Markup:
    if deciding is None:
        return block("The constraint leaves no choice of text from here.", "hint")
    rows, all_exact = [], all(share.precision == "exact" for share in deciding.shares)
    for share in deciding.shares:
        mark = _PRECISION_MARKS[share.precision]
        rows.append(
            [
                code(share),
                percent(share.probability),
                f"{mark}{percent(share.reach)}",
                roughly(percent(share.end), not mark),
                f"{mark or '= '}{percent(share.gamma)}",
                bold(roughly(percent(share.rightful), all_exact)),
                percent(share.masked),
            ]
        )
    headings = [
        "token",
        "model's probability",
        "completes the text",
        "× then ends",
        "= gamma",
        "rightful share (probability × gamma)",
        "masked share",
    ]
    values = {"text": code(shorten(deciding.text, 24, keep_end=True)), "kept": percent(deciding.kept_mass)}
    where = (
        say("After {text}, the mask keeps {kept} and shares it out by probability alone.", **values)
        if deciding.text
        else say("At the start, the mask keeps {kept} and shares it out by probability alone.", **values)
    )
    rightful = say(
        "A token's rightful share is its probability × <b>gamma</b>, the chance that the model goes on from it "
        "to a valid finish, scaled to add up to 100%."
    )
    return block(paragraph(where, rightful)) + table(headings, rows)


def letters_tree(letters: list[Letter], context: str) -> Markup:
    def node(letter: Letter, path: tuple[int, ...]) -> Node:
        candidate = Candidate(
            token_id=letter.byte,
            hex=f"{letter.byte:02x}",
            role="text",
            rank=0,
            probability=min(letter.mass, 1),
            after=0,
            removed_by=None if letter.allowed else MASK,
            allowed=letter.allowed,
        )
        path = (*path, letter.byte)
        children = [node(child, path) for child in letter.children]
        return Node(candidate, path, "kept" if letter.allowed else "masked", children, leads_to=bytes(path))

    if not letters:
        return NOTHING
    return draw_tree(Tree(context.encode(), (), [node(letter, ()) for letter in letters]), None, clickable=False)


def cause(finding: Finding) -> Markup:
    """Why masking chose wrongly here."""
    if finding.distortion < 0.02:
        return say("No distortion was found here.")
    top, kept, over = finding.step.candidates[0], percent(finding.step.mask_mass), finding.favoured
    if finding.delayed:
        mask = say("<b>Delayed trap.</b> The mask keeps {kept} here and looks harmless.", kept=kept)
    elif top.allowed:
        mask = say("The mask keeps {kept}.", kept=kept)
    else:
        removed = {"token": code(top), "chance": percent(top.probability)}
        mask = say("The mask removes {token} ({chance}) and keeps {kept}.", kept=kept, **removed)
    times = "far"
    if (ratio := finding.gamma_ratio) <= 1e12:
        times = _about(round_number(ratio) if ratio >= 10 else f"{ratio:.1f}", finding.exact) + " times"
    why = say(
        "{token} gets {masked} but deserves {rightful}: a valid finish is {times} likelier after {other}.",
        token=code(finding.tokens[over]),
        masked=percent(finding.masked[over]),
        rightful=_about(percent(finding.rightful[over]), finding.exact),
        times=times,
        other=code(finding.tokens[finding.disfavoured]),
    )
    return paragraph(mask, why)


def findings_table(findings: list[Finding], total: int, remedies: list[str]) -> Markup:
    rows = [
        [
            cause(finding),
            paragraph(f"{finding.position + 1}:", code(finding.step.chosen)),
            roughly(percent(round(finding.distortion, 4)), finding.exact),
            button("Measure here", "measureAt", "small", position=finding.position),
        ]
        for finding in sorted(findings, key=lambda finding: -finding.distortion)[:8]
    ]
    scanned = paragraph(
        f"{len(findings)} of {count(total, 'real choice')} scanned.",
        "A figure marked ≈ counts only what a few sampled endings all agree on, so it errs low.",
        f"These are the traps of masking alone. Measure shows what {remedy_name(remedies)} does." if remedies else None,
    )
    ranked = table(["cause", "token", "choice moved", "go"], rows, "wrap") if rows else NOTHING
    return ranked + block(scanned, "hint")


def beam_remedy(report: BiasReport, width: int, found: str | None, greedy: str) -> Markup:
    """`found` and `greedy` are each a reply, or its group's name."""

    def described(name: str) -> Markup:
        text = code(shorten(name, 30, keep_end=True))
        if known := next((outcome for outcome in report.groups or report.outcomes if outcome.text == name), None):
            return say("{text} (true share {share})", text=text, share=figure(known, "true"))
        return say("{text} (not among the replies measured)", text=text)

    beam = say("<b>With beam search</b> of width {width}, no reply is found.", width=width)
    if found is not None:
        beam = say(
            "<b>With beam search</b> of width {width}, which does not renormalise after the mask, the reply is "
            "{reply}.",
            width=width,
            reply=described(found),
        )
    return block(paragraph(beam, say("Greedy gives {reply}.", reply=described(greedy))))
