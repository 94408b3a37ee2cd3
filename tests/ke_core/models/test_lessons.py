"""The reader's lessons, and the stored reader as the compiler sees it."""

import json
import random
import re
from collections import Counter

import numpy as np
import pytest

from ke_core.audit import customers, visitors
from ke_core.models.imprint.english.alphabet import LAST, USER
from ke_core.models.imprint.english.column_words import STOCK_WORDS
from ke_core.models.imprint.english.meanings import MEANINGS
from ke_core.models.imprint.lessons import lines
from ke_core.models.imprint.lessons.faqs import faqs
from ke_core.models.imprint.lessons.refilling import FORMS, IS_HIGH
from ke_core.models.imprint.lessons.tagging import ROLES, Tagger
from ke_core.models.imprint.lessons.teacher import Teacher
from ke_core.models.imprint.program.roles import Plan, Role
from ke_core.models.imprint.reader import weights


def test_the_written_lines_are_many_and_have_only_known_marks():
    domains = lines.domains()
    written = [line for domain in domains for line in domain.lines]
    assert (len(domains) >= 60, len(written) >= 10_000) == (True, True)
    assert {span.mark for line in written for span in line.spans} <= {*ROLES, "", "noun", "old"}
    assert {line.plan for line in written} == set(Plan)
    assert set(lines.HELD_OUT) < {domain.name for domain in domains}


def test_no_lesson_has_a_wording_of_the_audit():
    def words(text):
        return " ".join(re.findall(r"[a-z']+", text.lower()))

    written = (span.text for domain in lines.domains() for line in domain.lines for span in line.spans)
    taught = "|".join(map(words, [*written, *re.split(r"[|(){}<>\[\]]", json.dumps(FORMS))]))
    runs = {words(run) for run in re.split(r'{[^}]*}|"', json.dumps([customers.WORDINGS, visitors.WORDINGS]))}
    long_runs = [run for run in runs if len(run.split()) > 5]
    assert len(long_runs) > 10
    assert [run for run in long_runs if run in taught] == []


def test_lessons_are_seeded_read_a_request_twice_and_teach_every_role():
    tokenizer = weights.load().tokenizer
    lessons, again = (
        [teacher.lesson() for _ in range(4000)]
        for teacher in (Teacher(lines.domains(), tokenizer, 0) for _ in range(2))
    )
    assert all(np.array_equal(one.pieces, other.pieces) for one, other in zip(lessons, again, strict=True))
    for lesson in lessons:
        first = lesson.pieces[:, 0].tolist()
        start, end = first.index(USER) + 1, first.index(LAST)
        assert first[start:end] == first[end + 1 : 2 * end + 1 - start]
    assert set(Role) <= set(Counter(np.concatenate([lesson.roles for lesson in lessons]).tolist()))


@pytest.mark.parametrize(
    ("text", "roles"),
    [
        ("under [$1,250.50|<]", "UNDER PART PART PART PART POINT PART PART"),
        ("from [2|>=] to [4 kg|<=]", "AT_LEAST THROUGH AT_MOST PART"),
        ("the [3rd|nth]", "NTH PART"),
    ],
)
def test_a_number_is_tagged_part_by_part(text, roles):
    tagger = Tagger(weights.load().tokenizer, ["word"], random.Random(1))
    _, tokens = tagger.request(lines.parse(f"offer {text}").spans)
    assert [Role(token.role).name for token in tokens if token.role] == roles.split()


def test_the_shipped_reader_is_small():
    files = [
        weights.SHIPPED / weights.TENSORS,
        weights.SHIPPED / weights.TOKENIZER,
        *weights.SHIPPED.parent.rglob(MEANINGS),
    ]
    assert 10e6 < sum(file.stat().st_size for file in files) < 15e6


def test_each_written_faq_has_topics_with_messages():
    assert len(faqs()) >= 40
    assert min(len(topic.messages) for faq in faqs() for topic in faq) >= 10


def test_the_lessons_know_the_direction_of_every_superlative_of_a_column():
    superlatives = {word for word in STOCK_WORDS if word.endswith("est") and " " not in word}
    assert superlatives - set(IS_HIGH) == {"best"}
