"""Model-written FAQs, each question with messages that it answers. docs/reader.md has the format of `faqs_*.txt`."""

from pathlib import Path
from typing import NamedTuple


class Topic(NamedTuple):
    question: str
    answer: str
    messages: list[str]


Faq = list[Topic]


def faqs() -> list[Faq]:
    files = sorted(Path(__file__).parent.glob("faqs_*.txt"))
    sections = (one for file in files for one in f"\n{file.read_text(encoding='utf-8')}".split("\n# ")[1:])
    return [list(map(_topic, section.split("\n? ")[1:])) for section in sections]


def _topic(text: str) -> Topic:
    heading, *messages = filter(None, text.splitlines())
    question, answer = heading.split(" | ", 1)
    return Topic(question, answer, messages)
