"""What EC2 and Auto Scaling have in common: numbered parameters, filters and paging."""

import base64
import re
from typing import Callable, Iterable, Optional, TypeVar

from .errors import ApiError

T = TypeVar("T")


def numbered(form: dict[str, str], prefix: str) -> list[str]:
    """The values of prefix.1, prefix.2 and so on."""
    values: list[str] = []
    while f"{prefix}.{len(values) + 1}" in form:
        values.append(form[f"{prefix}.{len(values) + 1}"])
    return values


def only_parameters(form: dict[str, str], pattern: str) -> None:
    for key in form:
        if not re.fullmatch(f"Action|Version|{pattern}", key):
            raise ApiError(400, "UnknownParameter", f"The parameter {key} is not recognized")


def _wildcard(value: str) -> str:
    special = {"*": ".*", "?": "."}
    return "".join(special.get(part) or re.escape(part[-1]) for part in re.findall(r"\\.|.", value))


def passes_filters(form: dict[str, str], attribute: Callable[[str], Iterable[str]]) -> bool:
    """`attribute` gives an item's values for a filter's name."""
    number = 1
    while name := form.get(f"Filter.{number}.Name"):
        pattern = "|".join(map(_wildcard, numbered(form, f"Filter.{number}.Value")))
        if not any(re.fullmatch(pattern, value) for value in attribute(name)):
            return False
        number += 1
    return True


def page(items: list[T], token: Optional[str], size: int) -> tuple[list[T], Optional[str]]:
    """One page, and the token for the next. Like real ones, tokens need encoding."""
    try:
        start = int(base64.b64decode(token, validate=True)[3:]) if token else 0
    except ValueError:
        raise ApiError(400, "InvalidNextToken", "The token is not valid.") from None
    end = start + size
    return items[start:end], base64.b64encode(b"\xfb\xff\xbe%d" % end).decode() if end < len(items) else None
