#!/usr/bin/env python3
"""Usage: render.py SOURCE DOCS VERSION DOCUMENT-DIRECTORY OUTPUT DEPFILE

Turns a man page's Markdown into roff. Tables become lists, which fit any terminal.
So that each command and key is described in one place, these lines draw on the manual in DOCS:

    @tables PAGE HEAD     the tables whose first column has this head
    @text PAGE HEADING    the text under this heading
    @sections PAGE        a section for each section of the configuration, with its keys"""

import os
import re
import sys
from pathlib import Path
from typing import Iterator

LINK = re.compile(r"\[((?:[^\[\]]|\[[^\]]*\])+)\]\(([^)#\s]*)(?:#[^)]*)?\)")
ITEM = re.compile(r"\s*(-|\d+\.) +(.*)")
KEY_TABLE = r"(`\[\w+\]` key|Key( [^|]+)?)"


def escape(text: str) -> str:
    for plain, escaped in {"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", '"': r"\(dq", "~": r"\(ti"}.items():
        text = text.replace(plain, escaped)
    text = re.sub(r"[^\x00-\x7f]", lambda match: rf"\[u{ord(match[0]):04X}]", text)
    return rf"\&{text}" if text.startswith(".") else text


def spell_link(match: re.Match[str]) -> str:
    text, page = match.groups()
    return f"{text} ({page})" if page and not page.endswith(text) else text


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
    """The first column is the term, and the last says what it means. Those between follow, with their heads."""
    heads = cells(rows[0])
    for term, *between, meaning in map(cells, rows[2:]):
        notes = ["Required." if cell == "required" else f"{head}: {cell}."
                 for head, cell in zip(heads[1:], between) if cell]
        yield from (".TP", inline(term), "\n.br\n".join(map(inline, filter(None, [meaning, *notes]))))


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
        yield from (".IP", ".EX", *(escape(line) for line in block[1:-1]), ".EE")
    elif first.startswith("# "):
        section, bracket, rest = first[2:].rpartition("]")
        yield f'.SH "{escape(section + bracket + rest.upper())}"'
    elif first.startswith("#"):
        yield f'.SS "{escape(first.lstrip("# ").replace("`", ""))}"'
    elif first.lstrip().startswith("|"):
        yield from table(block)
    elif item := ITEM.match(joined):
        yield from (r".IP \(bu 3" if item[1] == "-" else f".IP {item[1]} 3", inline(item[2]))
    else:
        yield from (".PP", inline(joined))


class Manual:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.pages_read: set[Path] = set()

    def read(self, page: str) -> str:
        """With links that start from the manual's directory."""
        def from_top(match: re.Match[str]) -> str:
            target = os.path.normpath(Path(page).parent / match[2]) if match[2] else page
            return f"[{match[1]}]({match[2] if '://' in match[2] else target})"

        self.pages_read.add(self.directory / page)
        return LINK.sub(from_top, (self.directory / page).read_text("utf-8"))

    def text(self, page: str, heading: str) -> str:
        return self.read(page).split(f"\n## {heading}\n")[1].partition("\n## ")[0]

    def tables(self, page: str, head: str) -> str:
        return tables_in(self.read(page), head)

    def sections(self, page: str) -> Iterator[str]:
        for name in re.findall(r"^## (\[\w+\])$", self.read(page), re.M):
            yield f"# {name} section\n\n{self.text(page, name)}"
        for names, links in map(cells, self.tables(page, "Section").splitlines()[2:]):
            others = [other for _, other in LINK.findall(links)]
            yield f"# {names.split('`')[1]} section\n\nThese keys are explained in {', '.join(others)}."
            yield from (self.tables(other, KEY_TABLE) for other in others)

    def expand(self, match: re.Match[str]) -> str:
        directive, page, name = match.groups()
        if directive == "sections":
            return "\n\n".join(self.sections(page))
        return self.text(page, name) if directive == "text" else self.tables(page, name)


def tables_in(text: str, head: str) -> str:
    return "\n\n".join("\n".join(block) for block in blocks(text) if re.match(rf"\| {head} \|", block[0]))


def render(name: str, text: str, version: str) -> str:
    title, _, section = name.rpartition(".")
    lines = [f'.TH {title.upper()} {section} "" "muster {version}"', ".nh", ".ad l"]
    lines += [line for block in blocks(text) for line in roff(block)]
    return re.sub(r"(?m)^(\.S[HS] .*\n)\.PP\n", r"\1", "\n".join(lines)) + "\n"


def main(source: str, docs: str, version: str, installed: str, output: str, depfile: str) -> None:
    manual = Manual(Path(docs))
    text = Path(source).read_text("utf-8").replace("@DOCS@", installed)
    text = re.sub(r"(?m)^@(tables|text|sections) (\S+) ?(.*)", manual.expand, text)
    Path(output).write_text(render(Path(output).name, text, version), "ascii")
    pages = (str(page).replace(" ", r"\ ") for page in sorted(manual.pages_read))
    Path(depfile).write_text(f"{output}: {' '.join(pages)}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
