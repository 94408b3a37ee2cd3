"""What a yes says of a row: the label "pool" becomes "has a pool", and "dogs allowed" becomes "allows dogs"."""

import re
from typing import NamedTuple

VERBS = """accepts admits allows caters charges collects comes contains covers delivers does fits folds gives goes
    handles holds includes makes needs offers permits plays provides reclines requires runs sells serves ships speaks
    suits supports takes teaches travels treats uses welcomes works""".split()
ADJECTIVES = """organic electric automatic alcoholic public private vegan vegetarian halal kosher local seasonal digital
    natural original online offline open new free friendly safe ready spicy hot sweet frozen fresh raw indoor outdoor
    remote popular resistant decaf handmade fairtrade valid current premium smart unisex rare native toxic compliant
    folding reclining rotating floating standing flowering climbing running ongoing only mild silent quiet hardy
    evergreen ergonomic hypoallergenic mobile manual hybrid vintage bespoke residential virtual bilingual lightweight
    compact secure modular acoustic magnetic official independent homemade made built grown hand dry sparkling duty
    coastal rural central ensuite en-suite eco urgent explicit live circular overnight multiplayer joint""".split()
ADJECTIVE = re.compile(
    r"(?:in|on|for|at|under|near|made|suitable|good|open|available|safe|ready|easy|close|compatible) .+"
    r"|\w+(?:ed|able)(?: (?:by|in|for|with|to|on|at) .+)?|fair trade|(?:self|low|high)[ -]\w+"
    rf"|(?:.*[ -])?(?:\w{{3,}}(?:able|ible|ous|ive|less|proof|ful|[^e]ed)|{'|'.join(ADJECTIVES)})",
    re.IGNORECASE,
)
OF_PARTICIPLES = {
    **dict.fromkeys(["allowed", "permitted", "welcome"], "allows"),
    **dict.fromkeys(["required", "needed"], "requires"),
    **dict.fromkeys(["provided", "supplied"], "provides"),
    **dict.fromkeys(["available", "offered"], "offers"),
    **{"accepted": "accepts", "included": "includes"},
}
PASSIVE = re.compile(rf"(?:has )?(.+?)(?: is| are)? ({'|'.join(OF_PARTICIPLES)})")
COUNTABLE = """adapter alarm app area bag balcony bar barbecue basket bath bathroom bbq bed bell bench blade board book
    box brake burner cable cafe café camera cap captain car card case cellar certificate chair charger class code
    consultation cot course creche deposit desk discount dishwasher display dock door drawer driver driveway drone dryer
    engine fan fee fence fire fireplace filter frame freezer fridge garage garden grill guarantee guide gym handle
    headrest heater hob hood hookup instructor interval jacuzzi kettle keyboard kit kitchen ladder lawn lid licence
    license lift lining link lock lounge machine membership microphone microwave mode motor option oven park patio
    permit pit playground plug pocket pool porch port prescription programme projector pub pump rack ramp referral
    restaurant roller roof room rudder sauna screen seat sensor shed shelf shop shower sink skipper sleeve spa space
    speaker stage stand stove strap studio subscription system table tank tap terrace thermostat timer toilet
    touchscreen trailer tray trial tub tv view wardrobe warranty washer window yard zip battery""".split()
"""Other nouns go without an article, since a missing one reads better than a wrong one."""


class Trait(NamedTuple):
    verb: str
    rest: str

    @property
    def denial(self) -> str:
        return {"is": "is not", "can": "cannot"}.get(self.verb) or f"does not {_stem_of(self.verb)}"

    def question(self, name: str) -> str:
        opening = f"{self.verb} {name}" if self.verb in ("is", "can") else f"does {name} {_stem_of(self.verb)}"
        return f"{opening} {self.rest}"


def _stem_of(verb: str) -> str:
    return "have" if verb == "has" else re.sub(r"(?<=ch|[dg]o)es$|s$", "", verb)


def trait_of(label: str) -> Trait:
    first, _, rest = label.partition(" ")
    if rest and first in ("is", "can", *VERBS):
        return Trait(first, rest)
    if label in VERBS:
        return Trait("can", _stem_of(label))
    if label.lower() in ("weekends", "evenings", "weekdays", "nights"):
        return Trait("is", f"available {label}")
    if passive := PASSIVE.fullmatch(label):
        return Trait(OF_PARTICIPLES[passive[2]], _with_article(passive[1]))
    if ADJECTIVE.fullmatch(label) and first != "has":
        return Trait("is", label)
    return Trait("has", _with_article(rest if rest and first == "has" else label))


def _with_article(noun: str) -> str:
    if re.split("[ -]", noun.lower())[-1] not in COUNTABLE or re.match(r"(an?|own) |\d", noun):
        return noun
    return f"{'an' if re.match('[aei]|o(?!ne)|u(?!ni|s[be]|ti)', noun.lower()) else 'a'} {noun}"
