"""A Modelfile. Ollama does not run a GGUF file's chat template, so this says the same in Go's template language."""

import string
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path

SETTINGS = "PARAMETER temperature 0\nPARAMETER repeat_penalty 1\n"
LONGER_SIGNS = {"£": "a", "€": "b", "¥": "c", "°": "d", "“": "e", "”": "f"}
"""Both engines go through text by bytes, so a small letter stands in for each of these."""


def modelfile(file: str, template: str, reply_tokens: int) -> str:
    return f'FROM ./{file}\n{SETTINGS}PARAMETER num_predict {reply_tokens}\nTEMPLATE """{template}"""\n'


def finetuned_template(end: str, lowers_replies: bool) -> str:
    respellings = {"<|": "< |", end: f"{end[0]} {end[1:]}"}
    request = _tidied(string.ascii_lowercase * 2, respellings)
    reply = request if lowers_replies else _tidied(string.ascii_letters, respellings)
    return (
        f'{end}{{{{ range .Messages }}}}{{{{ if eq .Role "assistant" }}}}{reply}\n {{{{ $text }}}}{end}'
        f"{{{{ else }}}}{request} {{{{ $text }}}}{{{{ end }}}}{{{{ end }}}}{{{{ {_literal(chr(10))} }}}}"
    )


def imprinted_template(respellings: Mapping[str, str], turns: int, characters: int) -> str:
    return _filled("last_turns.tmpl", TURNS=str(turns), SPELT=_spelt(respellings, characters))


def compiled_template(
    respellings: Mapping[str, str], openings: Mapping[str, Sequence[str]], characters: int, turns: int
) -> str:
    """A corpus's model reads so many earlier `turns` whole."""

    def begins(kind: str) -> str:
        tests = (
            f"(and (ge (len .Content) {len(text)}) (eq (slice .Content 0 {len(text)}) {_literal(text)}))"
            for text in openings[kind]
        )
        return f"(or {' '.join(tests)})"

    parts = {"EARLIER": _filled("earlier_turns.tmpl", TURNS=str(turns + 1)) if turns else ""}
    parts |= {"SEARCH": begins("search"), "DECLINE": begins("decline"), "SPELT": _spelt(respellings, characters)}
    return _filled("last_search.tmpl", **parts)


def _spelt(respellings: Mapping[str, str], characters: int) -> str:
    signs = {*f" {string.punctuation}", *LONGER_SIGNS.values()}
    kinds = "".join("s" if chr(byte) in signs else "d" if chr(byte) in string.digits else "l" for byte in range(256))
    restored = (
        f'{{{{ if eq $sign "{small}" }}}}{{{{ $said = {_literal(sign)} }}}}{{{{ end }}}}'
        for sign, small in LONGER_SIGNS.items()
    )
    return _filled(
        "spelling.tmpl",
        KINDS=f'"{kinds}"',
        RESTORED="".join(restored),
        TIDIED=_tidied(string.ascii_uppercase * 2, {**respellings, **LONGER_SIGNS}, characters),
    )


def _tidied(letters: str, respellings: Mapping[str, str], characters: int = 100_000) -> str:
    """Sets $text to the message's end, in single spaces, with these in place of the small and the capital letters."""
    cases = str.maketrans(string.ascii_letters + string.whitespace, letters + " " * len(string.whitespace))
    tests = []
    for byte, signs in groupby(sorted(respellings), lambda sign: sign.encode()[0]):
        tests.append(f"{{{{ if eq $byte {byte} }}}}")
        for sign in signs:
            size = len(sign.encode())
            tests.append(
                f"{{{{ if and (ge (len $rest) {size}) (eq (slice $rest 0 {size}) {_literal(sign)}) }}}}"
                f"{{{{ $sign = {_literal(respellings[sign])} }}}}{{{{ $size = {size} }}}}{{{{ end }}}}"
            )
        tests.append("{{ end }}")
    ascii_signs = "".join(map(chr, range(128))).translate(cases)
    return _filled("tidying.tmpl", BYTES=str(characters), CASES=_literal(ascii_signs), RESPELLINGS="".join(tests))


def _filled(file: str, **parts: str) -> str:
    lines = Path(__file__).with_name(file).read_text(encoding="utf-8").splitlines()
    text = "".join(map(str.strip, lines))
    for name, part in parts.items():
        text = text.replace(f"@{name}", part)
    return text


def _literal(text: str) -> str:
    return '"' + "".join(f"\\x{byte:02x}" for byte in text.encode()) + '"'
