"""The Prefect flows and the `ke` command line."""

from tasks.environment import configure

configure()  # Prefect reads its settings when it is first imported.
