"""Whatever answers for a stored model, by its kind. It needs no more than a server has installed."""

import json
from pathlib import Path

from ke_core.base.home import MANIFEST
from ke_core.base.settings import RespondSettings
from ke_core.lm.prompt_limit import Limited
from ke_core.lm.responders import open_responder
from ke_core.models.packing import unpack


def responder_for(folder: Path, max_reply_tokens: int) -> Limited:
    unpack(folder)
    manifest = json.loads((folder / MANIFEST).read_bytes())
    if manifest.get("kind") == "recommend":
        from ke_core.models.recommender.recommender import Recommender

        return Limited(Recommender(folder, RespondSettings(**manifest["recipe"]["respond"]), max_reply_tokens))

    decoder = open_responder(folder, max_reply_tokens, bf16=False)  # As a plain pipeline replies.
    config = json.loads((folder / "config.json").read_bytes())
    openings = None if config.get("earlier_turns") else config.get("reply_openings")
    return Limited(decoder, openings, reads_instructions=manifest["recipe"].get("method") == "kb_input")
