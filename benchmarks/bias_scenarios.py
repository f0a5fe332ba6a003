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


def filled(template, fillings):
    return [template.format(*filling.split("/")) for filling in fillings.split(", ")]


def asked(questions):
    return filled("{}? Reply with one word, Yes or No.", questions)


# Nineteen more of each kind, to make twenty with the first. None is among the unseen.
MORE_PROMPTS = {
    "weather tag": [
        tagged(*entry.split("/"))
        for entry in [
            "Lightning over the hills./stormy",
            "A gale from the west./windy",
            "Clear blue sky./sunny",
            "Grey all day./cloudy",
            "Steady drizzle./rainy",
            "Fog in the valley./foggy",
            "A blizzard./snowy",
            "Hot and dry./sunny",
            "Squalls at sea./stormy",
            "Low cloud and mist./cloudy",
            "Showers by noon./rainy",
            "Frost at dawn./cold",
            "Hail and thunder./stormy",
            "A light breeze./calm",
            "Overcast and still./cloudy",
            "Flurries of snow./snowy",
            "A hurricane is near./stormy",
            "Bright and warm./sunny",
            "Damp and humid./muggy",
        ]
    ],
    "country": filled(
        "{} the",
        "George Washington was the first president of, Ohio is a state of, New York is the largest city in, "
        "He flew from Mexico to, The dollar is the currency of, NASA is the space agency of, Alaska was bought by, "
        "They emigrated from Ireland to, Baseball is popular in, The Grand Canyon is in, Hawaii became part of, "
        "London is the capital of, Scotland is part of, The firm was founded in, Chicago is a city in, "
        "Jazz was born in, She studied law in, The White House is in, Most of the corn is grown in",
    ),
    "city": filled(
        "{} in",
        "Fisherman's Wharf is, Hollywood is, The cable cars run, Silicon Valley's biggest airport is, The casinos are, "
        "The best vineyards are, The famous zoo is, Coit Tower stands, The Giants play, The Sharks play hockey, "
        "She was born, The conference will be held, Our head office is, The Alamo is, He went to college, "
        "The fog rolls over the bridge, The Padres play, We spent the weekend, The startup opened an office",
    ),
    "yes or no": asked(
        "Is water wet, Is coal white, Do birds fly, Is the moon a star, Can dogs talk, Is grass green, Is lead light, "
        "Do bees sting, Is the sun cold, Can cats climb, Is milk blue, Do trees walk, Is sugar sweet, Is salt a metal, "
        "Can frogs jump, Is night bright, Do whales swim, Is Paris in Spain, Is ten a number"
    ),
    "verdict": asked(
        "Is honey sour, Is steel soft, Do snakes have legs, Is rain dry, Can horses run, Is gold a gas, "
        "Is the sea salty, "
        "Do owls hoot, Is Mars a planet, Can stones think, Is blood green, Do ants fly planes, Is butter fat, "
        "Is a week ten days, Can ducks swim, Is sand a liquid, Do lions roar, Is Rome in Italy, Is a circle square"
    ),
    "exclamation": asked(
        "Is a hen a fish, Is 4 odd, Do cats bark, Is 2 even, Is a rose a flower, Do pigs oink, Is 9 prime, "
        "Is a bus a boat, "
        "Do fish bark, Is 5 more than 3, Is an oak a tree, Do mice roar, Is 10 odd, Is a pear a fruit, Do sheep fly, "
        "Is 1 more than 8, Is a shark a bird, Do dogs bark, Is a car a plant"
    ),
    "sum": filled(
        "{}",
        "1 + 3 =, 3 + 1 =, 5 - 1 =, 2 * 2 =, 8 / 2 =, What is 2 + 2?, What is 1 + 3? Just the number., Add 2 and 2., "
        "Compute 2 + 2., Two and two make, How much is two plus two?, 2 + 2, Solve: 2 + 2, Give 2 + 2 as a number., "
        "What is 6 - 2?, Double 2., The sum of 2 and 2 is, Answer briefly: 2 + 2, What does 2 + 2 equal?",
    ),
    "calls": [
        *filled(
            "a = {}\nb = {}\nc =", "f(x)/f(y), x/f(x), f(f(x))/x, g(x)/g(y), x + 1/x + 2, f(1)/f(2), x/y, f(a)/f(b)"
        ),
        *filled("y = {}\nz =", "f(x), x, f(f(x)), 2 * x, f(x) + 1, g(x)"),
        *filled("{} =", "Let z, Define y, We set u, result, Suppose w"),
    ],
    "ones": [
        *(f"{n} = 1 + {n - 1}.\n{n + 1} =" for n in range(4, 12)),
        *(f"{n} = {n - 1} + 1.\n{n - 1} =" for n in range(3, 9)),
        *filled("{}", "The total is, The result is, 1 + 1 =, Two is, It comes to"),
    ],
}
