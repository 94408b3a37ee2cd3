"""What the model of a corpus reads: the earlier turns whole, and then the request as any compiled model reads it.

To the reader, an earlier turn opens as a reading of the request does. So one lesson holds all turns of a dialogue.
"""

from ke_core.models.imprint.english import chat_template as usual
from ke_core.models.imprint.english.alphabet import LAST, MAX_CHARACTERS, USER
from ke_core.models.imprint.recorded import quoting

EARLIER_TURNS = 48
MARKS = {"<|heard|>": USER, "<|said|>": LAST}
"""Each with the token that it looks like."""
RESULT = "result "
"""It opens a system message."""


def chat_template(quotes: bool) -> str:
    """The last turn stands in the request's place. Between two replies lies an empty request."""
    heard, said = MARKS
    on_a_turn = (
        "{% if turn.role == 'assistant' %}{% set said.request = '' %}"
        f"{{% elif turn.role == 'system' %}}{{% set said.result = text %}}{{% set said.request = '{RESULT}' ~ text %}}"
        f"{{% endif %}}{{% set earlier = (said.request or text)[-{MAX_CHARACTERS}:] %}}"
        f"{{% if loop.revindex0 > {EARLIER_TURNS} or (loop.first and turn.role == 'system') %}}"
        f"{{% elif turn.role != 'assistant' %}}{{% if not loop.last %}}{heard}{usual.words_of('earlier')}{{% endif %}}"
        "{% elif loop.last or loop.nextitem.role != 'system' %}"
        f"{{% if not loop.first and loop.previtem.role == 'assistant' %}}{heard}{{% endif %}}"
        f"{said}{usual.words_of('earlier')}{{% endif %}}"
    )
    return usual.chat_template(on_a_turn, quoting.TEMPLATE if quotes else "")
