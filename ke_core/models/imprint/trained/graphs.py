"""A graph as imprinting takes it: its nodes as a table, a plan for each role, and a token for each fact."""

import re
from collections.abc import Sequence

import polars as pl

from ke_core.kb.graph import Graph, reverse
from ke_core.kb.table import TABLE, Table
from ke_core.kb.tables import Tables
from ke_core.models.imprint.lessons.grammar import as_text
from ke_core.models.imprint.trained import stock
from ke_core.models.imprint.trained.blueprint import NAME, NEIGHBOURS, Blueprint, Column, Exchange, Meaning, Slot
from ke_core.models.imprint.trained.numbering import Numbering
from ke_core.models.imprint.trained.replies import Replies, Steps, say, when
from ke_core.models.imprint.trained.tokens import Tokens, code
from ke_core.templates import slots, wordings
from ke_core.templates.graph_wordings import PHRASINGS
from ke_core.templates.template import Template

DESCRIBED_ROLES = 2


def node_table(graph: Graph) -> Tables:
    """Each node with a description: its most telling facts."""
    ranks = {role: rank for rank, role in enumerate(graph.ranking)}
    leads = {column.name: _lead(column, "\0") for column in roles_of(graph)}
    facts = graph.facts.sort(
        pl.col("column").str.starts_with("~"), pl.col("column").replace_strict(ranks, default=-1), maintain_order=True
    )
    before, after = (
        pl.col("column").replace_strict({role: lead.split("\0")[side] for role, lead in leads.items()})
        for side in (0, 1)
    )
    sentences = facts.group_by("name").agg(
        neighbours=pl.concat_str(before, "name", after, pl.lit(" "), "value").head(DESCRIBED_ROLES).str.join(". ")
    )
    frame = graph.tables[0].frame.join(sentences, "name", "left", maintain_order="left")
    return Tables([Table(frame, "name", {"neighbours": "neighbours"}, kinds={"neighbours": "text"})])


def roles_of(graph: Graph) -> list[Column]:
    """A role's `kind` is how it is spoken of, such as `verb backward`."""
    roles = [Column(role, label, phrasing) for role in graph.roles for phrasing, label in [graph.phrasing(role)]]
    return [Column(role.name, role.label, role.kind, rules=_rules_for(role)) for role in roles]


def _lead(role: Column, name: str) -> str:
    return wordings.word_for(PHRASINGS[role.kind].lead, role.label, name)


def _rules_for(role: Column) -> dict[str, list[str]]:
    label, of_kind = as_text(role.label), stock.read("roles")[role.kind]
    verb, _, rest = label.partition(" ")
    stem = stock.read("roles")["irregular"].get(verb) or re.sub(r"(?<!s)s$|ed$", "", verb) + "(|e)" * verb.endswith(
        "ed"
    )
    things = [wordings.word_for(thing, label, "{name}") for thing in PHRASINGS[role.kind].things]
    asks = [frame.replace("THING", f"({'|'.join(things)})") for frame in stock.read("roles")["frames"]]
    asks += of_kind["asks"] + of_kind.get(f"asks_{rest.rpartition(' ')[2]}", [])
    if role.kind == "noun":
        asks += [
            line
            for line in stock.topic_of(Column("", role.label, "category")).get("asks", [])[:2]
            if "{value}" not in line
        ]
    parts = {"VERB": verb, "STEM": stem, "REST": rest}
    return {"label": [label]} | {
        name: [re.sub("|".join(parts), lambda found: parts[found[0]], line) for line in lines]
        for name, lines in {"asks": asks, "neighbour": of_kind["neighbour"]}.items()
    }


def add_graph_examples(templates: Sequence[Template], blueprint: Blueprint) -> list[str]:
    """Each request asks for the edges that lead from a known node to those that its reply names."""
    numbers, notices = {role.name: number for number, role in enumerate(blueprint.roles)}, []
    for template in (template for template in templates if template.kind in ("example", "written")):
        arcs = [(fact["name"], fact["column"], fact["value"]) for fact in template.facts]
        arcs = [arc for arc in arcs + [(end, reverse(role), start) for start, role, end in arcs] if arc[1] in numbers]
        exchanges: list[Exchange] = []
        known: list[str] = []
        for request, reply in zip(template.messages, template.messages[1:], strict=False):
            if (request["role"], reply["role"]) != ("user", "assistant"):
                continue
            pieces = [
                piece
                for literal, slot, _ in slots.parse(request["content"])
                for piece in [as_text(literal), *filter(None, [slot])]
            ]
            known = [*pieces[1::2], *known]
            new = [slot for _, slot, _ in slots.parse(reply["content"]) if slot and slot not in known]
            paths = [[arc] for node in known for arc in arcs if arc[0] == node and arc[2] not in known]
            onward = [[*path, arc] for path in paths for arc in arcs if arc[0] == path[0][2] and arc[2] not in known]
            if path := next((path for path in onward * blueprint.follows_paths + paths if path[-1][2] in new), None):
                first, *others = (numbers[role] for _, role, _ in path)
                meaning = Meaning(f"edge {first}", [f"then {role}" for role in others], {"name": path[0][0]})
                exchanges.append(
                    Exchange(pieces + [""] * (len(pieces) % 2 == 0), dict.fromkeys(pieces[1::2], NAME), meaning, TABLE)
                )
            known = [*new, *known]
        blueprint.examples += [exchanges] if exchanges else []
        if template.kind == "written":
            fate = "gets the built-in reply for its edges" if exchanges else "is left out"
            notices.append(f"The template {template.template_id} {fate} in an imprinted graph.")
    return notices


class GraphReplies(Replies):
    def _about_the_kb(self) -> dict[str, Steps]:
        roles, lacking = range(len(self._blueprint.roles)), self._declined["fact"]
        onward: Steps = []
        for role in roles if self._blueprint.follows_paths else []:
            onward += when(
                {f"then {role}": True},
                say(" ", self._edges(role, self._end, say("The rest is not on record.", self._end))),
            )
        rest = self._only_one_of(onward + self._end)
        plans = {"about": self._named(self._own_phrase([Slot("value", column=NEIGHBOURS), "."], self._end) + lacking)}
        for role in roles:
            of_the_other = self._row(["by name", "second name"], self._edges(role, rest, lacking), lacking)
            plans[f"edge {role}"] = self._named(self._edges(role, rest, when({"second": True}, of_the_other) + lacking))
        return plans

    def _edges(self, role: int, rest: Steps, otherwise: Steps) -> Steps:
        column = self._blueprint.roles[role]
        before, after = _lead(column, "\0").split("\0")
        sentence = self._phrase([before, Slot("value"), f"{after} ", Slot("value", column=NEIGHBOURS), "."], rest)
        return self._place(Slot("edges", column.name), ["last name"], sentence, otherwise)


def edge_tokens(graph: Graph, facts: pl.DataFrame, numbering: Numbering) -> Tokens:
    """One for each fact. It leads to the first of its neighbours."""
    blueprint = numbering.blueprint
    slot_of = {slot.table: number for number, slot in enumerate(blueprint.slots) if slot.what == "edges"}
    firsts = graph.arcs.unique(["node", "role"], keep="first").rename({"node": "name", "role": "column"})
    facts = facts.join(firsts, ["name", "column"], maintain_order="left")
    content = {
        "slot": code(facts["column"].replace_strict(slot_of), len(blueprint.slots)),
        f"own {NAME}": numbering.own_code(NAME, numbering.key(facts["name"])),
        "leads to": numbering.own_code(NAME, numbering.key(facts["other"])),
        f"cell {NAME}": numbering.cell_code(NAME, facts["name"]),
        f"cell {NEIGHBOURS}": numbering.cell_code(NEIGHBOURS, facts["value"]),
    }
    return Tokens([""] * len(facts), {**content, **dict.fromkeys(["row", "last named", "data", "written"], 1)})
