"""How long the command takes when it has nothing to do."""

import os
import tempfile

from tests.benchmarks.timing import ROUNDS, ke, medians


def measure():
    with tempfile.TemporaryDirectory() as home:
        environment = os.environ | {"KE_HOME": home}
        commands = {
            "help_seconds": ["--help"],
            "cached_run_seconds": ["run", "demo", "--recipe=cpu", "--set=train.tokens=2000"],
        }
        rounds = [
            {key: ke(*command, env=environment)[0] for key, command in commands.items()} for _ in range(1 + ROUNDS)
        ]
    return medians(rounds[1:])
