"""Say what to do with a source that could not be read because it is written in another language."""

import re
from textwrap import dedent

_PYDANTIC = re.compile(r"^class +\w+\s*\([^)]*\bBaseModel\b[^)]*\)\s*:", re.MULTILINE)
_CLASS = re.compile(r"^class +(\w+)\s*\((?![^)]*Enum\b)", re.MULTILINE)
_KINDS = {
    "lark": ("a Lark grammar", "Lark", re.compile(r"^[?!]?start[ \t]*:", re.MULTILINE)),
    "gbnf": ("a GBNF grammar", "GBNF", re.compile(r"^root[ \t]*::=", re.MULTILINE)),
}


def is_pydantic(source: str) -> bool:
    return bool(_PYDANTIC.search(dedent(source)))


def advice(kind: str, source: str) -> str | None:
    source = dedent(source)
    if is_pydantic(source) and (classes := _CLASS.findall(source)):
        return (
            "This is a Pydantic class, and Python is not run here. Run "
            f"print(json.dumps({classes[-1]}.model_json_schema())) and paste what it prints, as a JSON Schema."
        )
    if kind == "lark" or (kind in _KINDS and _KINDS[kind][2].search(source)):  # Lark's reader knows the others
        return None
    for other, (name, label, start) in _KINDS.items():
        if start.search(source):
            return f'This looks like {name}. Change the kind of constraint to {label} ("kind": "{other}").'
    return None
