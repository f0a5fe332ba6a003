"""All of the page's events, by name."""

from playground.algorithms.corrections.common.registry import corrections
from playground.analysis.compare.metrics import METRICS
from playground.server.events import (
    audit,
    chain,
    compare,
    editor,
    exchange,
    explore,
    import_request,
    remedies,
    trap_lab,
)
from playground.server.events.dispatch import Handler
from playground.server.events.drawings import WIDTHS, with_drawings


def every_event() -> dict[str, Handler]:
    return {
        "opening": explore.opening,
        "paint": explore.paint,
        "grow": explore.grow,
        "whole_reply": explore.whole_reply,
        "reply_text": explore.reply_text,
        "prompt_tokens": explore.tokenised_prompt,
        "compare_jump": explore.compare_jump,
        "detect": explore.detect_in_text,
        "into_prompt": explore.into_prompt,
        "time_speculation": explore.time_speculation,
        "generate_call": explore.show_generate_call,
        "validate": editor.validate_constraint,
        "try_text": editor.try_text,
        "explain": editor.explain,
        "parse": editor.parse,
        "read_text": editor.read_text,
        "place": chain.place,
        "preset": chain.preset,
        "tokens": chain.tokens,
        "match_tokens": chain.match_tokens,
        "open_file": exchange.open_file,
        "open_link": exchange.open_link,
        "export": exchange.export,
        "read_reply": import_request.read_reply,
        "forbid_extra_keys": import_request.forbid_extra_keys,
        "export_request": import_request.export_request,
        "differences": compare.differences,
        "compare": with_drawings(compare.compare, {"width": WIDTHS[1:], "metric": list(METRICS)}),
        "surprisal": with_drawings(compare.surprisal, {"width": WIDTHS[1:]}),
        "precision": compare.precision,
        "measure": with_drawings(trap_lab.measure, {"width": WIDTHS}),
        "race": with_drawings(trap_lab.run_race, {"width": WIDTHS[1:], "watch": list(corrections())}),
        "scan": trap_lab.scan,
        "train": trap_lab.train,
        "read_corrector": trap_lab.read_corrector,
        "gammas": trap_lab.gammas,
        "try_fixes": remedies.try_fixes,
        "try_beam": remedies.try_beam,
        "cases": audit.show_cases,
        "questions": compare.show_questions,
        "read_table": audit.read_table,
        "audit": audit.audit,
        "export_audit": audit.export_audit,
    }
