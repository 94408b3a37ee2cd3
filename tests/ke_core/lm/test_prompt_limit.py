"""No request costs much more than an ordinary one."""

import json
import os
import subprocess
import sys

import pytest

from ke_core import api
from ke_core.base.dialogue import user
from ke_core.lm.prompt_limit import MAX_PROMPT_TOKENS, TOO_LONG
from ke_core.models.loading import responder_for
from ke_core.serving import ChatService
from tests.helpers import turns

MEASURING = """
import json, resource, sys, time
from pathlib import Path
from ke_core.serving import ChatService

service = ChatService(Path(sys.argv[1]), 150)
resource.setrlimit(resource.RLIMIT_AS, (3 * 2**30, 3 * 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

def seconds(messages):
    start = time.process_time()
    service.complete({"messages": messages})
    return time.process_time() - start

print(json.dumps([min(seconds(messages) for _ in range(5)) for messages in json.load(sys.stdin)]))
"""


@pytest.mark.slow
@pytest.mark.parametrize("model", ["imprinted_release", "shop_model"])
def test_the_costliest_request_takes_at_most_ten_times_an_ordinary_one(request, model):
    folder, most = request.getfixturevalue(model), MAX_PROMPT_TOKENS
    count = responder_for(folder, 150).decoder.count_tokens
    asked = "List all the teas "
    longest = max((asked + "x " * size for size in range(400)), key=lambda text: count(text) * (count(text) < most))
    hostile = ["茶" * 1000, "ﷺ" * 210, "ﷺ" * 80_000, "x " * 120_000, longest]
    histories = [[user(text)] for text in ["How much is Amber Lantern?", *hostile]]
    histories += [turns(*[text] * 499) for text in ("茶" * 14, "ﷺ" * 150, "a")]
    printed = subprocess.check_output(
        [sys.executable, "-c", MEASURING, folder],
        input=json.dumps(histories).encode(),
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "RAYON_NUM_THREADS": "1"},
    )
    ordinary, *others = json.loads(printed)
    assert max(others) <= 10 * ordinary, (ordinary, others)


@pytest.mark.parametrize("fixture", ["imprinted_release", "first_version"])
def test_a_request_past_the_limit_is_declined_and_the_conversation_goes_on(request, fixture):
    folder = request.getfixturevalue(fixture)
    chat, asked = api.Chat(folder), "How much is Jade Sparrow?"
    assert [chat.say("茶" * 1000), chat.say(asked)] == [TOO_LONG, "Jade Sparrow costs $8.40."]
    completed = ChatService(folder, 20).complete({"messages": [user("ﷺ" * 1000)]})
    assert completed["choices"][0]["message"]["content"] == TOO_LONG
