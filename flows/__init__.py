"""The Prefect flows and the `ke` command line."""

from tasks.runtime.environment import configure

configure()  # Prefect reads its settings when it is first imported.
