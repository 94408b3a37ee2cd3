"""A graph's goal query: a pattern of edges. It is stored as Cypher, and only ever parsed, never run as typed."""

import json
import re
from dataclasses import dataclass, field
from typing import NoReturn

from ke_core.base.errors import InputError
from ke_core.kb.graph import Triple, as_triple, reverse
from ke_core.kb.table import identifier
from ke_core.templates.template import FactSlots

MAX_EDGES = 16
TOKEN = re.compile(r"""`(?:[^`]|``)+`|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\w+|<>|->|<-|\S""")
FORM = 'A pattern looks like MATCH (writer)<-[:written_by]-(book)-[:genre]->({name: "Poetry"}) RETURN book, writer.'


@dataclass(frozen=True)
class Pattern:
    """Its variables stand for distinct nodes."""

    edges: list[Triple]
    """Variable, relation, variable."""
    returned: list[str]
    types: dict[str, str] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)
    """The variables that stand for one node alone."""

    @property
    def variables(self) -> list[str]:
        return list(dict.fromkeys(end for subject, _, target in self.edges for end in (subject, target)))

    def arcs_to(self, variable: str) -> list[tuple[str, str]]:
        """Each neighbouring variable, and its role toward this one."""
        incoming = [(subject, relation) for subject, relation, target in self.edges if target == variable]
        return incoming + [(target, reverse(role)) for subject, role, target in self.edges if subject == variable]

    def reached_from(self, variable: str) -> set[str]:
        reached = [variable]
        for one in reached:
            reached += dict.fromkeys(other for other, _ in self.arcs_to(one) if other not in reached)
        return set(reached)

    def cypher(self) -> str:
        described: set[str] = set()

        def node(variable: str) -> str:
            if variable in described:
                return f"({variable})"
            described.add(variable)
            kind = f":{quoted(self.types[variable])}" if variable in self.types else ""
            name = (
                f" {{name: {json.dumps(self.names[variable], ensure_ascii=False)}}}" if variable in self.names else ""
            )
            return f"({variable}{kind}{name})"

        paths = [f"{node(subject)}-[:{quoted(relation)}]->{node(target)}" for subject, relation, target in self.edges]
        return "MATCH " + ",\n      ".join(paths) + f"\nRETURN {', '.join(self.returned)}"


def quoted(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z]\w*", name) else "`" + name.replace("`", "``") + "`"


def parse(query: str) -> Pattern:
    pattern = _Parser(query).pattern()
    if not pattern.edges:
        raise InputError(f"the pattern has no edge. {FORM}")
    joined = pattern.reached_from(pattern.variables[0])
    for variable in [*pattern.variables, *pattern.returned, *pattern.types, *pattern.names]:
        if variable not in joined:
            raise InputError(f"no edge joins {variable} to {pattern.variables[0]}.")
    if any(subject == target for subject, _, target in pattern.edges):
        raise InputError("an edge must join two different variables.")
    return pattern


class _Parser:
    """Reads the paper's shorter notation too: n1-[ActorsIn]->n2."""

    def __init__(self, query: str) -> None:
        self._tokens = TOKEN.findall(query.replace("→", "->").replace("←", "<-"))[::-1]
        self._pattern, self._unnamed = Pattern([], []), 0
        self._taken = {identifier(token) for token in self._tokens if token.isidentifier()}

    def pattern(self) -> Pattern:
        self._expect("MATCH")
        self._path()
        while self._takes(",") or self._takes("MATCH"):
            self._path()
        while self._takes("WHERE") or self._takes("AND"):
            self._condition()
        self._expect("RETURN")
        self._takes("DISTINCT")
        while not self._pattern.returned or self._takes(","):
            self._pattern.returned.append(self._variable())
        self._takes(";")
        if self._tokens:
            self._refuse("the end")
        return self._pattern

    def _path(self) -> None:
        left = self._node()
        while (backward := self._takes("<-")) or self._takes("-"):
            self._expect("[")
            if self._tokens[-2:-1] == [":"]:  # The edge's own variable is of no use.
                self._name()
            self._takes(":")
            relation = self._name()
            self._expect("]", "-" if backward else "->")
            right = self._node()
            self._pattern.edges.append(as_triple(left, reverse(relation) if backward else relation, right))
            if len(self._pattern.edges) > MAX_EDGES:
                raise InputError(f"the pattern has more than the limit of {MAX_EDGES} edges.")
            left = right

    def _node(self) -> str:
        if not self._takes("("):
            return self._variable()
        variable = self._fresh_variable() if self._tokens[-1:] in ([":"], ["{"], [")"]) else self._variable()
        if self._takes(":"):
            self._pattern.types[variable] = self._name()
        if self._takes("{"):
            self._expect("name", ":")
            self._fix(variable)
            self._expect("}")
        self._expect(")")
        return variable

    def _condition(self) -> None:
        variable = self._variable()
        if self._takes("<>"):  # It holds already.
            self._variable()
        else:
            self._expect("=")
            self._fix(variable)

    def _fix(self, variable: str) -> None:
        if not re.fullmatch(r"""(?s)["'].+""", self._tokens[-1] if self._tokens else ""):
            self._refuse("a name in quotation marks")
        name = re.sub(r"\\(.)", r"\1", self._tokens.pop()[1:-1])
        if self._pattern.names.setdefault(variable, name) != name:
            raise InputError(f"{variable} is given two names.")

    def _variable(self) -> str:
        variable = identifier(self._name())
        if self._takes("."):
            self._expect("name")
        return variable

    def _fresh_variable(self) -> str:
        self._unnamed += 1
        return self._fresh_variable() if (variable := f"node_{self._unnamed}") in self._taken else variable

    def _name(self) -> str:
        if not re.fullmatch(r"(?s)\w+|`.+", self._tokens[-1] if self._tokens else ""):
            self._refuse("a name")
        token = self._tokens.pop()
        return token[1:-1].replace("``", "`") if token.startswith("`") else token

    def _takes(self, text: str) -> bool:
        return bool(self._tokens and self._tokens[-1].lower() == text.lower() and self._tokens.pop())

    def _expect(self, *texts: str) -> None:
        for text in texts:
            if not self._takes(text):
                self._refuse(text)

    def _refuse(self, expected: str) -> NoReturn:
        found = repr(self._tokens[-1]) if self._tokens else "nothing more"
        raise InputError(f"the query has {found} where {expected} belongs. {FORM}")


def pattern_facts(pattern: Pattern) -> list[FactSlots]:
    return [FactSlots(name=subject, column=relation, value=target) for subject, relation, target in pattern.edges]
