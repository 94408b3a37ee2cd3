"""The `ke` command line. It imports nothing heavy until a command runs."""

import argparse
import io
import json
import logging
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from flows.cli.session import expect_a_flow
from ke_core.base.errors import KEError, Refusal
from ke_core.corpora.names import CORPORA
from tasks.runtime.environment import quieten_libraries

PUBLISHED = ", ".join(name for name in CORPORA if not name.endswith("demo"))
MODEL_HELP = "a model folder, a models:/ URI, or a registered name (its champion)"
QUESTIONS_HELP = "your own questions and answers (CSV or JSON Lines), which later versions are asked too"

AddCommand = Callable[[str, str], argparse.ArgumentParser]
MoreCommands = Callable[[AddCommand], None]
"""Adds the commands of a higher layer. Each has a `handler` among its defaults."""


def build_parser(more: MoreCommands | None = None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="ke", description="Put a knowledge base (KB) into a small language model.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        added.add_argument("--verbose", action="store_true", help="show the libraries' logs, and every result")
        return added

    run = command("run", "put a KB into a model, audit it and register it")
    _add_source(run)
    add_run_options(run)

    generate = command("generate", "write templates.parquet and dialogues.parquet, without training")
    _add_source(generate)
    generate.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder to write to")

    chat = command("chat", "talk to a model; with piped input, one reply for each line")
    chat.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    chat.add_argument("--candidates", action="store_true", help="show a recommender's trigger and its best ten")

    explain = command("explain", "print a model's reply to each turn, with its query as SQL")
    explain.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    explain.add_argument(
        "texts", nargs="*", metavar="TEXT", help="the turns of a conversation (default: typed or piped)"
    )

    serve = command("serve", "answer over HTTP as OpenAI's API does, with a chat page, and follow the champion")
    serve.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    serve.add_argument(
        "--host", default="127.0.0.1", help="another needs KE_API_KEY or --public (default: %(default)s)"
    )
    serve.add_argument("--port", type=port, default=8000, help="default: %(default)s")
    serve.add_argument("--public", action="store_true", help="let anyone who reaches it ask, without a key")
    serve.add_argument(
        "--allow-origin",
        type=_origin,
        action="append",
        default=[],
        metavar="SITE",
        help="may embed or call it; repeatable",
    )
    serve.add_argument("--watch", metavar="KB", help="take in this file, folder or database whenever it has changed")
    serve.add_argument("--no-history", action="store_true", help="keep no conversations for ke review")

    export = command("export", "write a copy to hand on, without the example dialogues and the templates")
    export.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    export.add_argument("--to", type=Path, required=True, metavar="DIR", help="a new folder")
    export.add_argument("--format", choices=["hf", "gguf"], default="hf", help="for transformers, or for llama.cpp")

    audit = command("audit", "ask a model for the KB's facts and as customers would, and list its misses")
    audit.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    audit.add_argument("--kb", metavar="FILE", help="audit against this KB instead of the model's own")
    audit.add_argument("--questions", type=Path, metavar="FILE", help=QUESTIONS_HELP)

    update = command("update", "teach a model the difference between its KB and this one, and register the result")
    update.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    update.add_argument(
        "--kb", metavar="FILE", help="the whole KB, as it is now (default: only take new fixes and words)"
    )
    update.add_argument("--name", help="register the result as NAME (default: the model's own name)")
    update.add_argument("--dry-run", action="store_true", help="only list the difference")
    _add_questions(update)

    rollback = command("rollback", "give the champion alias back to the version that had it before")
    rollback.add_argument("name", metavar="NAME", help="a registered name")
    rollback.add_argument("--to", type=int, metavar="VERSION", help="give it to this version instead")

    clean = command("clean", "remove old caches and checkpoints")
    clean.add_argument("--keep-versions", type=int, metavar="N", help="also remove the files of older model versions")
    clean.add_argument("--older-than", type=float, metavar="DAYS", help="since a run last used them (default: 14)")
    clean.add_argument("--dry-run", action="store_true", help="only list what there is to remove")

    for takes_settings in (run, generate, update):
        add_settings(takes_settings)
    for reports in (run, generate, audit, update, export, rollback, clean):
        add_json(reports)
    _add_research(command)
    if more:
        more(command)
    return parser


def _add_research(command: AddCommand) -> None:
    score = command("score", "score any system's predictions on a published corpus")
    _add_split(score)
    score.add_argument("predictions", type=Path, metavar="PREDICTIONS", help="JSON Lines of dialogue, turn, response")

    sweep = command("sweep", "train and score over methods, numbers of templates and seeds, and plot the scores")
    _add_source(sweep)
    sweep.add_argument("--methods", default="", metavar="LIST", help="such as ke,no_ke,kb_input")
    sweep.add_argument("--template-counts", default="", metavar="LIST", help="for each table, such as 0,10,50,all")
    sweep.add_argument("--seeds", default="0", metavar="LIST", help="such as 0,1,2")
    add_settings(sweep)

    reader = command("reader", "train the reader that all tables share")
    reader.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder to write to")
    reader.add_argument("--tokens", type=int, metavar="N", help="another budget than the default one")

    report = command("report", "build the results tables from the runs in MLflow")
    report.add_argument("--recipe", help="of the runs to show (default: gpu if there is one, else cpu)")
    report.add_argument("--split", choices=["dev", "test"], default="test", help="default: %(default)s")
    report.add_argument("--into", type=Path, metavar="FILE", help="a Markdown page whose tables to add or replace")

    sheets = command("sheets", "export blinded sheets on which people rate systems' replies")
    _add_split(sheets)
    sheets.add_argument("systems", nargs="+", metavar="NAME=PREDICTIONS", help="a system's name, and its file")
    sheets.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder to write to")
    sheets.add_argument("--turns", type=int, default=50, help="how many each system answers (default: %(default)s)")
    sheets.add_argument("--raters", type=int, default=3, help="of humanness (default: %(default)s)")
    sheets.add_argument("--seed", type=int, default=0, help="of the sample and its order (default: %(default)s)")

    ratings = command("ratings", "read filled sheets into means, agreement and significance")
    ratings.add_argument("folder", type=Path, metavar="DIR", help="the folder that ke sheets wrote")

    for reports in (score, sweep, sheets, ratings):
        add_json(reports)


def _add_split(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus", metavar="CORPUS", help=PUBLISHED)
    parser.add_argument("--split", default="test", help="dev, test (the default), or babi5's oov")
    _add_data(parser)


def _add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, metavar="DIR", help="the folder that holds the corpus's files")


def _add_source(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "corpus",
        nargs="?",
        metavar="CORPUS",
        help=f"demo, graph-demo, {PUBLISHED}; leave out with --kb",
    )
    add_own_files(parser)
    _add_data(parser)


def add_own_files(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--kb",
        metavar="FILE",
        help="your table (CSV, JSON, Parquet, xlsx), a folder of them, a SQLite file or a postgresql:// address",
    )
    parser.add_argument(
        "--graph",
        action="append_const",
        dest="set",
        const=("kb.graph", "true"),
        default=[],
        help="the file holds subject, relation, object triples",
    )
    parser.add_argument("--dialogues", type=Path, metavar="FILE", help="your example dialogues (JSON Lines, JSON, CSV)")
    parser.add_argument(
        "--templates", type=Path, metavar="FILE", help="your own templates with SQL or Cypher, as JSON Lines"
    )
    parser.add_argument("--recipe", help="tiny, cpu, gpu or paper (default: gpu if there is one, else cpu)")


def add_run_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--held-out", type=Path, metavar="FILE", help="dialogues on which the gate compares models")
    parser.add_argument("--name", help="register the model as NAME (default: the corpus's or the KB file's name)")
    _add_questions(parser)


def _add_questions(parser: argparse.ArgumentParser) -> None:
    def setting(path: str) -> tuple[str, str]:
        return "evaluate.questions", str(Path(path).absolute())

    parser.add_argument(
        "--questions", type=setting, action="append", dest="set", default=[], metavar="FILE", help=QUESTIONS_HELP
    )


def add_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--set", type=_setting, action="append", default=[], metavar="KEY=VALUE", help="change a setting; repeatable"
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")


def port(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) < 2**16):
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 1 to 65535")
    return int(text)


def _origin(text: str) -> str:
    if not (found := re.fullmatch(r"(https?://(?:[a-z0-9.-]+|\[[0-9a-f:]+\])(?::\d+)?)/?", text.lower())):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a site's address without a path, such as https://shop.example"
        )
    return found[1]


def _setting(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE")
    return key.strip(), value


def _dispatch(arguments: argparse.Namespace) -> Any:
    if arguments.command in ("chat", "explain"):
        from flows.cli import chat

        return getattr(chat, arguments.command)(arguments)
    if arguments.command in ("run", "update", "sweep", "reader"):
        expect_a_flow()
    from flows.cli import commands, research_commands

    handlers = vars(commands) | vars(research_commands)
    with commands.opened_kb(arguments):
        return (getattr(arguments, "handler", None) or handlers[arguments.command])(arguments)


def main(argv: Sequence[str] | None = None, more: MoreCommands | None = None) -> int:
    arguments = build_parser(more).parse_args(argv)
    if not arguments.verbose and arguments.command != "up":  # Its servers log to files.
        quieten_libraries()
    if isinstance(sys.stdout, io.TextIOWrapper):  # A pipe's encoding may lack the letters of a KB's names.
        sys.stdout.reconfigure(errors="backslashreplace")
    notices = logging.getLogger("ke_core")
    notices.handlers, notices.propagate = [logging.StreamHandler()], False
    notices.setLevel(logging.INFO)
    status = 0
    try:
        result = _dispatch(arguments)
    except KEError as error:
        print(f"ke: {error}", file=sys.stderr)
        result, status = error.result if isinstance(error, Refusal) else None, error.exit_status
    except KeyboardInterrupt:
        return 130
    if result is not None:
        from flows.cli import commands

        print(json.dumps(result) if arguments.json else commands.in_words(result, arguments))
    return status
