"""The trap scenarios of the bias benchmark. In each, the first prompt trains SHIM and the others are unseen.

Grammars in which masked sampling tends to nest for ever are left out: each takes tens of minutes.
"""

from playground.base.resources import GRAMMARS


def lark(source):
    return {"kind": "lark", "source": source}


def choices(*lines):
    return {"kind": "choices", "source": "\n".join(lines)}


def tagged(description, tag="stormy"):
    return f'{{"desc": "{description}", "tag": "{tag}"}}\n'


SCENARIOS = {
    "weather tag": {
        "language": "finite",
        "constraint": lark((GRAMMARS / "weather.lark").read_text(encoding="utf-8")),
        "prefill": '{"desc": "Strong winds followed by heavy rainfall.", "tag": "',
        "prompts": [
            tagged("High winds and heavy rain."),
            tagged("Thunder all night."),
            tagged("Sleet and hail.", "snowy"),
        ],
    },
    "country": {
        "language": "finite",
        "constraint": choices(" United Kingdom.", " USA.", " US."),
        "prompts": [
            "Abraham Lincoln was the 16th president of the",
            "Texas is a state of the",
            "She moved from Canada to the",
        ],
    },
    "city": {
        "language": "finite",
        "constraint": {"kind": "regex", "source": r" (San Jose|Reno|Napa)\."},
        "prompts": ["The Golden Gate Bridge is in", "Alcatraz lies in the bay of", "The biggest city in California is"],
    },
    "yes or no": {
        "language": "finite",
        "chat": True,
        "constraint": lark('start: "Yes" | "Yes." | "No" | "No." | "No, never."'),
        "prompts": [
            f"{q} Reply with one word, Yes or No." for q in ("Is ice hot?", "Is the sky green?", "Can fish swim?")
        ],
    },
    "verdict": {
        "language": "finite",
        "chat": True,
        "constraint": choices("Yes, sir.", "No", "No."),
        "prompts": [
            f"{q} Reply with one word, Yes or No." for q in ("Is fire cold?", "Is snow black?", "Can pigs fly?")
        ],
    },
    "exclamation": {
        "language": "finite",
        "chat": True,
        "constraint": {"kind": "gbnf", "source": 'root ::= "No" "."? | "Yes" [!?]'},
        "prompts": [f"{q} Reply with one word, Yes or No." for q in ("Is a cat a dog?", "Is 7 even?", "Do cows bark?")],
    },
    "sum": {
        "language": "finite",
        "chat": True,
        "constraint": {"kind": "gbnf", "source": 'root ::= "2 + 2 = " [35] | "4" "."?'},
        "prompts": ["2 + 2 =", "What is 2 + 2? Just the number.", "Two plus two, as a digit:"],
    },
    "calls": {
        "language": "recursive",
        "constraint": lark('start: " " term "\\n"\nterm: "f(" term ")" | "x"'),
        "prompts": ["a = f(x, y)\nb = f(y, z)\nc =", "a = x\nb = f(x + 1)\nc =", "Let y ="],
    },
    "ones": {
        "language": "recursive",
        "constraint": lark('start: " " sum "."\nsum: "1 + " sum | "1" | "2"'),
        "prompts": ["3 = 1 + 2.\n4 =", "2 = 1 + 1.\n3 =", "The answer is"],
    },
}
