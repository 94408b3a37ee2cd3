"""`ke review`: the owner's page, on loopback and behind the owner's key."""

import json
import os
import subprocess
import sys
import webbrowser
from functools import partial

from deployments.owner_only import KEY, OwnerOnly, link_key
from ke_core.base.errors import KEError
from ke_core.base.home import ke_home
from ke_core.models import model_folder
from ke_core.pipeline.target import registered_name, served_name
from ke_core.pipeline.telling import closing_sentences
from ke_core.web.review.app import Review, review_app
from ke_core.web.server import listen, server_of
from tasks.tracking.models import locate_model

HOST = "127.0.0.1"


def review(model: str, port: int) -> None:
    model_folder.read_manifest(locate_model(model))
    own = Review(served_name(model), partial(locate_model, model), None)
    if name := registered_name(model):
        from tasks.tracking.champions import numbers_of_versions

        own = Review(name, partial(locate_model, name), partial(_update, name), partial(numbers_of_versions, name))
    with listen(HOST, port) as listener:
        link = f"http://{HOST}:{port}/?{KEY}={link_key()}"
        print(f"Review  {link}\nCtrl-C stops.", flush=True)
        if sys.stdout.isatty():
            _open(link)
        server_of(OwnerOnly(review_app(own))).run([listener])


def _open(link: str) -> None:
    """Every account can read a browser's command line, so that names a private file which leads on to the link."""
    (file := ke_home() / "review.html").touch(0o600)
    file.write_text(f'<meta http-equiv="refresh" content="0; url={link}">')
    if os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY") or sys.platform != "linux":
        webbrowser.open(file.as_uri())


def _update(name: str) -> str:
    """In a process of its own, as `ke update` is run by hand."""
    command = [
        sys.executable,
        "-P",
        "-c",
        "import sys, deployments.cli as ke; sys.exit(ke.main())",
        "update",
        "--json",
        "--",
        name,
    ]
    finished = subprocess.run(command, capture_output=True, text=True)
    if finished.returncode:
        raise KEError(finished.stderr.rpartition("\nke: ")[2].removeprefix("ke: ").strip()[-2000:])
    return " ".join(closing_sentences(json.loads(finished.stdout)))
