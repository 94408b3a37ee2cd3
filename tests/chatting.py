"""Conversations with a model."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from ke_core import api
from ke_core.base.dialogue import user


def last_reply(say, requests):
    messages = []
    for request in requests:
        messages += [user(request), {"role": "assistant", "content": say([*messages, user(request)])}]
    return messages[-1]["content"].strip()


def last_replies(say, conversations):
    """Side by side, since a server then reads its weights once for several."""
    with ThreadPoolExecutor(4) as threads:
        return dict(zip(conversations, threads.map(partial(last_reply, say), conversations), strict=True))


def chatting(model):
    chat = api.Chat(model)

    def say(history):
        chat.messages = history[:-1]
        return chat.say(history[-1]["content"])

    return say
