"""The `fields` and `filter` parameters of Google's APIs."""

import re

from .model import Refusal


def _parse_mask(words):
    """Consumes up to a closing bracket, and gives a tree of names. An empty one selects everything."""
    tree = {}
    while words and (word := words.pop(0)) != ")":
        if word != ",":
            node = tree
            for name in word.split("/"):
                node = node.setdefault(name, {})
            if words and words[0] == "(":
                words.pop(0)
                node.update(_parse_mask(words))
    return tree


def _project(value, tree):
    if isinstance(value, list):
        return [_project(item, tree) for item in value]
    if not tree or not isinstance(value, dict):
        return value
    return {key: _project(item, tree.get(key, tree.get("*"))) for key, item in value.items()
            if key in tree or "*" in tree}


def select_fields(document, mask):
    return _project(document, _parse_mask(re.findall(r"[(),]|[^(),]+", mask or "")))


def passes_filter(record, text):
    """Knows one comparison, or several in brackets with OR between them."""
    def holds(term):
        match = re.fullmatch(r'([\w.-]+) = (?:"([^"\\]*)"|(\d+))', term)
        if not match:
            raise Refusal(400, "invalid", f"Invalid value for field 'filter': '{text}'.")
        value = record
        for name in match[1].split("."):
            value = (value or {}).get(name)
        return value == (match[3] or match[2])

    return any([holds(term) for term in (text[1:-1].split(") OR (") if text.startswith("(") else [text])])


def page_of(items, query, most):
    """The items of the page that the query asks for, and what the reply must say of the next one."""
    start = int(query.get("pageToken", "at+0=").removeprefix("at+").removesuffix("="))
    end = start + min(int(query.get("maxResults", most)), most)
    return items[start:end], {"nextPageToken": f"at+{end}="} if end < len(items) else {}
