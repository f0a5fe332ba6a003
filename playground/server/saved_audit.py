"""An audit's result as the browser holds it. Any server can filter, open and export it without running it again."""

import base64
import json
import zlib
from collections.abc import Iterable, Sequence
from typing import ClassVar, Self

from playground.analysis.audit.auditor import Auditor
from playground.analysis.audit.report import Audit
from playground.base import limits
from playground.base.errors import InputError
from playground.base.validation import Record, Version
from playground.formats.scenario import Scenario


class CaseTokens(Record):
    template: int  # its place in `templates`
    tokens: list[int]
    round_ends: list[int]
    positions: dict[str, int]  # by field: the token that decided it
    at_endpoint: bool = False  # so it has no tokens, and is asked for again


class SavedAudit(Record):
    holds_a_past_run: ClassVar[bool] = True

    version: Version = 1
    report: Audit
    done: bool
    total: int  # cases, of which a stopped audit's report has only some
    templates: list[Scenario]
    replies: dict[str, dict[int, CaseTokens]]  # by fix, with "" for the scenario itself; then by case

    @classmethod
    def of(cls, auditor: Auditor, fixes: Iterable[str], fields: Sequence[str], places: Sequence[int]) -> Self:
        """With the replies of only those fixes, fields and cases."""
        templates, replies = dict[Scenario, int](), {}
        for fix in fixes:
            replies[fix] = {
                place: CaseTokens(
                    template=templates.setdefault(reply.template, len(templates)),
                    tokens=list(reply.seen.tokens),
                    round_ends=list(reply.seen.round_ends),
                    positions=reply.positions,
                    at_endpoint=bool(reply.seen.requests),
                )
                for place, reply in auditor.replies(places, fix, fields).items()
            }
        total, report = len(auditor.cases), auditor.report()
        return cls(report=report, done=auditor.done, total=total, templates=list(templates), replies=replies)

    @classmethod
    def whole(cls, auditor: Auditor) -> Self:
        report = auditor.report()
        return cls.of(auditor, ["", *(fix.name for fix in report.fixes)], list(report.fields), range(len(report.cases)))

    def packed(self) -> str:
        """Deflated JSON in base64. Empty if no request could bring it back."""
        plain = self.model_dump_json().encode()
        text = base64.b64encode(zlib.compress(plain)).decode()
        return text if len(plain) <= limits.SAVED_AUDIT_BYTES and len(text) <= limits.FILE_BYTES else ""

    @classmethod
    def unpacked(cls, text: str) -> Self:
        try:
            plain = zlib.decompressobj().decompress(base64.b64decode(text), limits.SAVED_AUDIT_BYTES)
            return cls.read(json.loads(plain))
        except (ValueError, RecursionError, zlib.error, InputError):
            raise InputError("The audit that this browser stored is damaged. Press Audit to run it again.") from None
