"""The finished runs in MLflow that a report is made of."""

from collections import defaultdict

from ke_core.corpora.source import PUBLISHED
from ke_core.research.report import Run
from tasks import registry
from tasks.tracking import COMMAND_TAG, HARDWARE_TAG

MAX_RUNS = 10_000


def finished_runs(recipe: str, split: str) -> dict[str, list[Run]]:
    """By published corpus, the newest first. Those that scored only a sample of the split are left out."""
    client, runs = registry.connect(), defaultdict(list)
    wanted = {"recipe": recipe, "evaluate.split": split, "evaluate.max_dialogues": "None"}
    query = f"attributes.status = 'FINISHED' and tags.`{COMMAND_TAG}` LIKE 'ke run %'"
    for run in client.search_runs([registry.experiment_id(client)], query, max_results=MAX_RUNS):
        settings, tags = run.data.params, run.data.tags
        if wanted.items() <= settings.items():
            runs[settings["source"]].append(
                Run(settings["method"], tags[COMMAND_TAG], tags[HARDWARE_TAG], run.data.metrics)
            )
    return {corpus: runs[corpus] for corpus in PUBLISHED if corpus in runs}
