import re

import pytest

from tests import settings_tables

ROOT = settings_tables.PAGE.parents[1]


def test_the_references_settings_are_the_declared_ones():
    page = settings_tables.PAGE.read_text()
    assert settings_tables.with_tables(page) == page, "run python -m tests.settings_tables"


def anchors(page):
    return {
        re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
        for title in re.findall("(?m)^#+ (.+)", page.read_text())
    }


@pytest.mark.parametrize("page", sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]), ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    def is_there(path, anchor):
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text())
    assert [link for link in links if not is_there(*link)] == []
