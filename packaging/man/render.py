#!/usr/bin/env python3
"""Usage: render.py DOCS VERSION DOCUMENT-DIRECTORY OUTPUT DEPFILE

Makes muster.8 or muster.conf.5 from the manual's Markdown. Tables become lists, which fit any terminal."""

import re
import sys
from pathlib import Path
from typing import Iterator

SUMMARIES = {
    "muster.8": "mount data volumes, join a cluster exactly once, and tell the cloud",
    "muster.conf.5": "the configuration of muster",
}
SYNOPSES = {
    "muster.8": ["`muster` COMMAND [OPTIONS]"],
    "muster.conf.5": ["/etc/muster/muster.conf", "/etc/muster/muster.conf.d/*.conf"],
}
LINK = re.compile(r"\[((?:[^\[\]]|\[[^\]]*\])+)\]\(([^)#\s]*)(?:#[^)]*)?\)")
ITEM = re.compile(r"\s*(-|\d+\.) +(.*)")
DRAWING = str.maketrans("─│└├┌┐┘┬┴►◄▼▲", "-|+++++++><v^")


def pages_of(name: str, docs: Path) -> list[Path]:
    """muster.conf.5 takes in every page that the last section of configuration.md links to."""
    if name == "muster.8":
        return [docs / "reference/commands.md", docs / "runbooks/stuck-boot.md"]
    first = docs / "reference/configuration.md"
    last_section = first.read_text("utf-8").rpartition("\n## ")[2]
    return [first, *dict.fromkeys(first.parent / page for _, page in LINK.findall(last_section))]


def escape(text: str) -> str:
    for plain, escaped in {"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", '"': r"\(dq", "~": r"\(ti"}.items():
        text = text.replace(plain, escaped)
    text = re.sub(r"[^\x00-\x7f]", lambda match: rf"\[u{ord(match[0]):04X}]", text)
    return rf"\&{text}" if text.startswith(".") else text


def spell_link(match: re.Match[str]) -> str:
    text, page = match.groups()
    return text if page in ("", text) else f"{text} ({page})"


def inline(text: str) -> str:
    """Code and emphasis are both bold. Long words may break after a slash."""
    out, bold = [], False
    for piece in re.split(r"(`[^`]+`|\*\*)", LINK.sub(spell_link, text)):
        if piece == "**":
            bold = not bold
        elif piece:
            words = re.sub(r"(?<=\w)/(?=\w)", r"/\\:", escape(piece.strip("`")))
            out.append(rf"\fB{words}\fR" if bold or piece.startswith("`") else words)
    return "".join(out)


def cells(row: str) -> list[str]:
    return [cell.strip().replace(r"\|", "|") for cell in re.split(r"(?<!\\)\|", row.strip())[1:-1]]


def table(rows: list[str]) -> Iterator[str]:
    """The first column is the term. The others keep their heads, unless those say nothing."""
    heads = cells(rows[0])
    if heads[0]:
        yield from (".PP", inline(heads[0]) + ":")
    for term, *rest in map(cells, rows[2:]):
        yield from (".TP", inline(term) or r"\&")
        parts = [cell if head in ("", "Meaning", "Does") else f"{head}: {cell}"
                 for head, cell in zip(heads[1:], rest) if cell]
        yield "\n.br\n".join(map(inline, parts)) or r"\&"


def blocks(text: str) -> Iterator[list[str]]:
    """Headings, fenced examples, tables, list items and paragraphs."""
    block: list[str] = []
    fenced = False
    for line in text.splitlines():
        fence = line.lstrip().startswith("```")
        if block and not fenced and (fence or not line or ITEM.match(line) or block[0].startswith("#")):
            yield block
            block = []
        if line or fenced:
            block.append(line)
        fenced ^= fence
        if fence and not fenced:
            yield block
            block = []
    if block:
        yield block


def roff(block: list[str]) -> Iterator[str]:
    first, joined = block[0], " ".join(line.strip() for line in block)
    if first.lstrip().startswith("```"):
        yield from (".IP", ".EX", *(escape(line.translate(DRAWING)) for line in block[1:-1]), ".EE")
    elif first.startswith("# "):
        yield f'.SH "{escape(first[2:].upper())}"'
    elif first.startswith("#"):
        yield f'.SS "{escape(first.lstrip("# ").replace("`", ""))}"'
    elif first.lstrip().startswith("|"):
        yield from table(block)
    elif item := ITEM.match(joined):
        yield from (r".IP \(bu 3" if item[1] == "-" else f".IP {item[1]} 3", inline(item[2]))
    else:
        yield from (".PP", inline(joined))


def render(name: str, pages: list[Path], version: str, installed: str) -> str:
    title, _, section = name.rpartition(".")
    other = next(each for each in SUMMARIES if each != name).rpartition(".")
    lines = [f'.TH {title.upper()} {section} "" "muster {version}"', ".nh", ".ad l",
             ".SH NAME", rf"{title} \- {SUMMARIES[name]}",
             ".SH SYNOPSIS", "\n.br\n".join(map(inline, SYNOPSES[name]))]
    for page in pages:
        lines += [line for block in blocks(page.read_text("utf-8")) for line in roff(block)]
    lines += ['.SH "SEE ALSO"', inline(f"`{other[0]}`({other[2]}), and the pages named *.md in `{installed}`")]
    return re.sub(r"(?m)^(\.S[HS] .*\n)\.PP\n", r"\1", "\n".join(lines)) + "\n"


def main(docs: str, version: str, installed: str, output: str, depfile: str) -> None:
    name = Path(output).name
    pages = pages_of(name, Path(docs))
    Path(output).write_text(render(name, pages, version, installed), "ascii")
    Path(depfile).write_text(f"{output}: " + " ".join(str(page).replace(" ", r"\ ") for page in pages) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
