"""A request's query."""

from urllib.parse import parse_qsl, urlsplit

from lab.cloud import Request


def query_of(request: Request) -> dict[str, str]:
    return dict(parse_qsl(urlsplit(request.target).query, keep_blank_values=True))
