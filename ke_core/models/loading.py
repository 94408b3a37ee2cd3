"""Whatever answers for a stored model, by its kind. It needs no more than a server has installed."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from ke_core.base.home import MANIFEST
from ke_core.base.settings import RespondSettings
from ke_core.lm.responders import open_responder

if TYPE_CHECKING:
    from ke_core.lm.decoding import Responder
    from ke_core.lm.sparse_decoding import SparseResponder
    from ke_core.models.recommender.recommender import Recommender


def responder_for(folder: Path, max_reply_tokens: int) -> "Responder | SparseResponder | Recommender":
    manifest = json.loads((folder / MANIFEST).read_bytes())
    if manifest.get("kind") == "recommend":
        from ke_core.models.recommender.recommender import Recommender

        return Recommender(folder, RespondSettings(**manifest["recipe"]["respond"]), max_reply_tokens)

    return open_responder(folder, max_reply_tokens, bf16=False)  # As a plain pipeline replies.
