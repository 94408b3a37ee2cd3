"""The corpora by name, for the command line and the forms, which must not import their readers."""

from typing import Literal, get_args

CorpusName = Literal["demo", "graph-demo", "babi5", "camrest", "durecdial", "multiwoz", "opendialkg", "redial", "smd"]
CORPORA = list(get_args(CorpusName))
