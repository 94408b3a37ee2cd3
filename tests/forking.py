"""Stands in for `subprocess` in the launcher: the same trainer, forked from a process that has imported it.

Starting Python takes longer than a tiny model trains. test_launch and the tests of whole commands start it anew.
"""

import multiprocessing
import os
import runpy
import subprocess
import sys

from ke_core.lm.launch import RUN_ALONE

PIPE = subprocess.PIPE
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["ke_core.lm.train", "transformers.models.gpt2.modeling_gpt2"])


def Popen(command, **options):
    return (Forked if RUN_ALONE in command else subprocess.Popen)(command, **options)


class Forked:
    def __init__(self, command, env, stderr, **_):
        reading, writing = CONTEXT.Pipe(duplex=False)
        self._process = CONTEXT.Process(target=_run, args=[command[-2:], env, writing, stderr.name])
        with reading, writing:
            self._process.start()
            self.stdout = os.fdopen(os.dup(reading.fileno()))
        self.wait, self.terminate = self._process.join, self._process.terminate

    @property
    def returncode(self):
        return self._process.exitcode


def _run(arguments, variables, output, log):
    os.environ.clear()
    os.environ.update(variables)
    os.dup2(output.fileno(), 1)
    os.dup2(os.open(log, os.O_WRONLY), 2)
    sys.argv = arguments
    runpy.run_module(arguments[0], run_name="__main__", alter_sys=True)
