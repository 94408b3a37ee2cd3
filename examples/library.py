"""The whole method as a library: python examples/library.py FOLDER [RECIPE]"""

import sys
from pathlib import Path

from ke_core import api

folder = Path(sys.argv[1])
# For your own files: api.Setup(kb="products.csv", dialogues="examples.jsonl")
setup = api.Setup("demo", recipe=sys.argv[2] if len(sys.argv) > 2 else None)

print("KE dialogues:", api.generate(setup, folder / "generated")["ke_dialogues"])
model = api.train(setup, folder / "model")

audit = api.audit(model)
print("Customers' questions answered right:", audit.scores["answer_accuracy"])
print("Facts recalled:", audit.scores["kb_recall"])
print(audit.misses.select("question", "reply", "value").head())

chat = api.Chat(model)
print("Reply:", chat.say("How much does the Quiet Pond cost?"))
