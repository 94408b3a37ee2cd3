"""What a compiled model reads of a conversation.

It is the request twice, so that each word is read with all the others known, and then the replies that it may lean on.
"""

from ke_core.lm.prompt_limit import MAX_OF_A_REPLY
from ke_core.models.imprint.english.alphabet import MAX_CHARACTERS
from ke_core.models.imprint.english.phrases import FIRST_WISH, NO_WISH, OPENS_A_DECLINE

MAX_OF_A_SEARCH = 2000


def words_of(text: str) -> str:
    return f" {{{{ {text}.split() | join(' ') | replace('<|', '< |') }}}}"


def chat_template(on_a_turn: str = "", before_the_prompt: str = "") -> str:
    """What `on_a_turn` writes of each `turn` and its `text` comes before the request."""
    return (
        "<|start|>{% set said = namespace(request='', reply='', search='', text='', result='') %}"
        "{% for turn in messages %}"
        "{% if turn.content is string %}{% set said.text = turn.content %}{% else %}{% set said.text = '' %}"
        "{% for part in turn.content or [] %}{% set said.text = said.text ~ ' ' ~ (part.text or '') %}{% endfor %}"
        "{% endif %}{% set text = said.text | trim %}"
        f"{{% if turn.role == 'user' %}}{{% set said.request = text[-{MAX_CHARACTERS}:] %}}"
        f"{{% elif turn.role != 'assistant' or text.startswith('{OPENS_A_DECLINE}') %}}"
        f"{{% elif text.startswith('{FIRST_WISH}') or text.startswith('{NO_WISH}') %}}"
        f"{{% set said.search = text[:{MAX_OF_A_SEARCH}] %}}{{% set said.reply = '' %}}"
        f"{{% else %}}{{% set said.reply = text[:{MAX_OF_A_REPLY}] %}}{{% endif %}}{on_a_turn}{{% endfor %}}"
        f"<|user|>{words_of('said.request')}<|last|>{words_of('said.request')}"
        f"{{% if said.reply %}}<|reply|>{words_of('said.reply')}{{% endif %}}"
        f"{{% if said.search %}}<|reply|>{words_of('said.search')}{{% endif %}}"
        f"{before_the_prompt}{{% if add_generation_prompt %}}<|prompt|>{{% endif %}}"
    )
