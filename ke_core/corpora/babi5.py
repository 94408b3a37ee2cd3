"""Dialog bAbI, task 5 (Bordes, Boureau and Weston, 2017), with the turns that the KE paper keeps."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from ke_core.base.dialogue import Dialogue, assistant, user
from ke_core.base.errors import InputError
from ke_core.base.settings import KBSettings
from ke_core.base.user_files import read_text
from ke_core.corpora.spec import CorpusSpec, RemoteFile
from ke_core.kb.corpus import Corpus, Replies
from ke_core.kb.files import table_of_records
from ke_core.kb.tables import Tables
from ke_core.metrics.score import Score, bootstrap

PUBLISHER = "http://parl.ai/downloads/dialog_babi/dialog_babi.tar.gz"
COPY = "https://raw.githubusercontent.com/{}/data/dialog-bAbI-tasks/{}"
KB_COPY = "HLTCHKUST/Mem2Seq/4224ccf9e14956115cfdc98814d340d9bd7b953e"
DIALOGUES_COPY = "andreamad8/FSB/a81593590189fa5ad1cc37c5857f974effd9750a"
KB_FILE = "dialog-babi-kb-all.txt"
SPLIT_FILES = {
    split: f"dialog-babi-task5-full-dialogs-{ending}.txt"
    for split, ending in {"train": "trn", "dev": "dev", "test": "tst", "oov": "tst-OOV"}.items()
}
CHECKSUMS = {
    KB_FILE: "26eac3e259b4c84e8babaed71deefc960637989963d789feafeb30112f5f53b2",
    SPLIT_FILES["train"]: "4200d60e301a94ba5a3f0675179d0f5f51ea1ac52d8cc855cd62a2e7e2a6b2d9",
    SPLIT_FILES["dev"]: "1b5c95aee4b3120872af02840537508f9c585daea95e893c1ee7bc85c320d0e3",
    SPLIT_FILES["test"]: "584d16f1931de4793a983fbf0bfbfc3adb5f2feff974005eaddf7459debce8af",
    SPLIT_FILES["oov"]: "e009111ff20308c0abdb3356d2449f140939ded022623578b2e1e4263b1a8350",
}
FILES = [
    RemoteFile(name, COPY.format(KB_COPY if name == KB_FILE else DIALOGUES_COPY, name), checksum, PUBLISHER)
    for name, checksum in CHECKSUMS.items()
]

KB_LINE = re.compile(r"^\d+ (\S+) R_(\w+)\s(\S+)$", re.MULTILINE)
EXCHANGE = re.compile(r"\d+ (.+)\t(.+)")
SILENCE = "<SILENCE>"
UNSCORED = ("api_call", "i'm on it", "ok let me look into some options for you")
QUERY_COLUMNS = ("cuisine", "location", "number", "price")

Rows = dict[str, dict[str, str]]
SIGNATURE = "ke-paper|match:exact|skip:api-calls-and-waiting"


def read(files: Mapping[str, Path], settings: KBSettings) -> Corpus:
    rows = _rows(files[KB_FILE])
    if settings.test_rows:
        rows = _replaced(rows, _rows(files[SPLIT_FILES["oov"]]))
    prefixes = {"oov": "oov_" if settings.test_rows else "public_kb_oov_"}
    splits = {split: _dialogues(files[name], prefixes.get(split, "")) for split, name in SPLIT_FILES.items()}
    return Corpus(Tables([table_of_records(list(rows.values()), settings, files[KB_FILE])]), splits)


def _rows(path: Path) -> Rows:
    rows: Rows = {}
    for name, column, value in KB_LINE.findall(read_text(path)):
        rows.setdefault(name, {"name": name})[column] = value
    if not rows:
        raise InputError(f"{path}: holds no KB lines.")
    return rows


def _replaced(public: Rows, shown: Rows) -> Rows:
    """The OOV dialogues were made from a KB with other party sizes. Their rows replace those of the same query."""
    queries = {tuple(map(row.get, QUERY_COLUMNS)) for row in shown.values()}
    return {name: row for name, row in public.items() if tuple(map(row.get, QUERY_COLUMNS)) not in queries} | shown


def _dialogues(path: Path, score_prefix: str) -> list[Dialogue]:
    dialogues = [Dialogue("0", [], {"score_prefix": score_prefix})]
    for number, line in enumerate(read_text(path).strip().split("\n"), start=1):
        if exchange := EXCHANGE.fullmatch(line):
            request, reply = exchange.groups()
            dialogues[-1].messages.extend([] if request == SILENCE else [user(request)])
            dialogues[-1].messages.extend([] if reply.startswith(UNSCORED) else [assistant(reply)])
        elif not line:
            dialogues.append(Dialogue(str(len(dialogues)), [], dialogues[0].annotation))
        elif not KB_LINE.fullmatch(line):
            raise InputError(f"{path}, line {number}: neither an exchange nor a KB line.")
    return dialogues


def score(corpus: Corpus, split: str, replies: Replies) -> list[Score]:
    dialogues = corpus.splits[split]
    return accuracies(replies, [dialogue.replies() for dialogue in dialogues], dialogues[0].annotation["score_prefix"])


TUNED = {
    "generate.dialogues_per_row": 80,
    "generate.variants": 4,
    "generate.drills_per_fact": 1,
    "model.base": "scratch-llama",
    "train.real_share": 0.05,
    "train.max_real_passes": 15,  # Without KE. With it, the share above comes to fewer.
    "train.steering_rounds": 0,
    "train.learning_rate": 2e-3,
    "train.momentum": 0.9,
    "imprint.tokens": 1_200_000,
}

PAPER = {"model.base": "scratch-gpt2", "generate.templates": 100, "generate.dialogues": 55_800}

SPEC = CorpusSpec(
    read,
    score,
    files=FILES,
    settings={
        # Half the KB is in no training dialogue, and is tested as much as the other half.
        "generate.familiar_share": 0,
        "generate.searches_per_fact": 0,
        "generate.refusals_per_row": 0,
        "evaluate.max_reply_tokens": 32,
    },
    recipes={"cpu": TUNED, "gpu": TUNED, "paper": PAPER},
    caveat="With `kb.test_rows`, as in the paper, the KB includes the rows that the OOV file shows.",
    fits_as_input=False,
    headline=["dialogue_accuracy", "oov_dialogue_accuracy", "response_accuracy", "oov_response_accuracy"],
    published={"ke": [99.9, 94.9, 99.99, 99.01], "no_ke": [31.0, 0.0, 90.74, 70.14]},
    further_tests=["oov"],
)


def accuracies(replies: Sequence[Sequence[str]], references: Sequence[Sequence[str]], prefix: str = "") -> list[Score]:
    """The share of replies that are right, and of dialogues in which all are."""
    marks = [
        [reply.strip() == reference.strip() for reply, reference in zip(*pair, strict=True)]
        for pair in zip(replies, references, strict=True)
    ]
    return [
        bootstrap(f"{prefix}response_accuracy", [(sum(right), len(right)) for right in marks], SIGNATURE),
        bootstrap(f"{prefix}dialogue_accuracy", [(all(right), 1) for right in marks], SIGNATURE),
    ]
