"""Where alt text is missing in Markdown or HTML, and how a caption is spelt there.

Markdown's parser gives no columns. So each place that could take alt text gets a numbered mark, in
a copy that is rendered and then parsed as HTML. The marks that end up on an image are the gaps.
"""

import re
import uuid
from html.parser import HTMLParser
from typing import NamedTuple

from markdown_it import MarkdownIt

_MARK = f"m{uuid.uuid4().hex}"
TEMPLATE = f"t{uuid.uuid4().hex}"  # stands for whatever a template puts in

_IMG = r"<img(?=[\s/>])(?P<tag>)"
_EMPTY_LABEL = r"!\[(?P<label>[ \t]*)\](?=[(\[])"
_FRONT_MATTER = re.compile(r"\A\ufeff?(?:(---|\+\+\+)[ \t]*\r?\n(?:.*\n)*?\1[ \t]*\r?$)?", re.M)
# A stray {{ must not swallow the next paragraph, or the end of some code.
_INSIDE = r"(?:(?!\n\s*\n|`|~~~)[\s\S]){0,2000}?"
_TEMPLATE_TAG = re.compile(
    rf"\{{\{{{_INSIDE}\}}\}}|\{{%{_INSIDE}%\}}|\{{#\s{_INSIDE}#\}}|<%{_INSIDE}%>|<\?{_INSIDE}\?>"
)
_TEMPLATE_CODE = re.compile(
    r"\{%-?\s*(highlight|comment|codeblock)\b.*?\{%-?\s*end\1\b"
    r"|\{\{[<%]\s*highlight\b.*?\{\{[<%]\s*/highlight\b",
    re.DOTALL,
)
# Jekyll's ways to name the site's root, or a file from there; and tags that leave nothing.
_KNOWN_TAG = re.compile(
    r"""\{[{%]-?\s*(?:site\.(?:base)?url|(?:end)?raw|link\s+/?(?P<link>\S+)"""
    r"""|["']/?(?P<path>[^"':]+)["']\s*\|\s*(?:(?:relative|absolute)_url|prepend:\s*site\.baseurl))"""
    r"\s*-?[}%]\}"
)
# MkDocs' admonitions and tabs, and footnotes, hold indented text just as a list's item does.
_LIKE_AN_ITEM = re.compile(r'^([ \t]*)(?:(?:!!!|\?{3}\+?) |===[+!]* (?=")|\[\^[^\]\s]+\]:) *', re.M)
_HOLDS_MARKDOWN = re.compile(r"""^([ \t]*)(<\w[^<>\n]*\smarkdown\b(?!=["']?0)[^<>\n]*>)\s*""", re.M)
_CODE = {"pre", "code", "script", "style", "textarea", "xmp"}
_NAMES_AN_IMAGE = re.compile(r"(?:.*[:.\[])?alt\]?|aria-label(?:ledby)?")  # also :alt and [alt]
# References are the one escape that all kinds of Markdown, HTML and templates agree on.
_SYNTAX = r"&<>\[\]{}|\\`*_~^$"
_NAMED = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"}


class Gap(NamedTuple):
    """An image without alt text, which goes at `start:end` of the page's text.

    `source` is its address. It is None for `![](...)` that a reader sees as text, not as an image.
    """

    start: int
    end: int
    in_tag: bool
    source: str | None

    def filling(self, caption: str) -> str:
        words = " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", caption).split())
        syntax = f'[{_SYNTAX}"]' if self.in_tag else f"[{_SYNTAX}]"
        text = re.sub(syntax, lambda sign: _NAMED.get(sign[0], f"&#{ord(sign[0])};"), words)
        return f' alt="{text}"' if self.in_tag else text


class Survey(NamedTuple):
    """`in_code` counts the images in code, comments and templates' tags. `base` is <base href>."""

    gaps: list[Gap]
    in_code: int
    base: str


def survey(text: str, markdown: bool) -> Survey:
    places = list(re.finditer(f"{_IMG}|{_EMPTY_LABEL}" if markdown else _IMG, text, re.IGNORECASE))
    if not places:
        return Survey([], 0, "")
    spans = [place.span(place.lastgroup or 0) for place in places]
    in_tag = [place.lastgroup == "tag" for place in places]
    marks = [f" {_MARK}{n} " if tag else f"{_MARK}{n}" for n, tag in enumerate(in_tag)]
    marked = _without_templates(spliced(text, dict(zip(spans, marks, strict=True))))
    reader = _Reader()
    # Browsers read <![...> as a comment, where older versions of the parser raise an error.
    reader.feed((_rendered(marked) if markdown else marked).replace("<![", "<! ["))
    reader.close()
    gaps = [Gap(*spans[n], in_tag[n], source) for n, source in sorted(reader.sources.items())]
    return Survey(gaps, len(places) - len(gaps) - reader.described, reader.base)


def spliced(text: str, changes: dict[tuple[int, int], str]) -> str:
    pieces, done = [], 0
    for (start, end), new in sorted(changes.items()):
        pieces += [text[done:start], new]
        done = end
    return "".join([*pieces, text[done:]])


def _without_templates(text: str) -> str:
    def value(tag: re.Match[str]) -> str:
        if not (known := _KNOWN_TAG.fullmatch(tag[0])):
            return TEMPLATE
        return f"/{known[known.lastgroup]}".replace(" ", "%20") if known.lastgroup else ""

    text = _FRONT_MATTER.sub("", re.sub(r"\r\n?", "\n", text))
    text = _TEMPLATE_CODE.sub(lambda code: code[0].replace(_MARK, ""), text)
    return _TEMPLATE_TAG.sub(value, text)


def _rendered(markdown: str) -> str:
    parser = MarkdownIt("js-default", {"html": True})
    parser.validateLink = lambda url: True  # type: ignore[method-assign]
    markdown = _LIKE_AN_ITEM.sub(r"\1-   ", _HOLDS_MARKDOWN.sub(r"\1\2\n\n\1", markdown))
    return parser.render(markdown)


class _Reader(HTMLParser):
    """Gives the address of each marked image that lacks alt text, by the number of its mark."""

    def __init__(self) -> None:
        super().__init__()
        self.sources: dict[int, str | None] = {}
        self.described, self.base = 0, ""
        self._code: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: (value or "").strip() for name, value in reversed(attrs)}  # the first counts
        if tag in _CODE:
            self._code.append(tag)
        elif tag == "base":
            self.base = self.base or given.get("href", "")
        elif tag == "img" and attrs and not self._code:
            mark = given.pop("alt") if given.get("alt", "").startswith(_MARK) else attrs[0][0]
            if not (number := re.fullmatch(rf"{_MARK}(\d+)", mark)):
                return
            if _needs_no_alt(given):
                self.described += 1
            else:
                self.sources[int(number[1])] = _source(given)

    def handle_endtag(self, tag: str) -> None:
        if tag in self._code:
            del self._code[self._code.index(tag) :]

    def handle_data(self, data: str) -> None:
        if not self._code:
            self.sources |= dict.fromkeys(map(int, re.findall(rf"!\[{_MARK}(\d+)\]", data)))


def _needs_no_alt(attributes: dict[str, str]) -> bool:
    """It has alt text, may get it from a template, or is marked as decoration."""
    return (
        any(TEMPLATE in name or _NAMES_AN_IMAGE.fullmatch(name) for name in attributes)
        or attributes.get("role") in ("none", "presentation")
        or attributes.get("aria-hidden") == "true"
    )


def _source(attributes: dict[str, str]) -> str:
    """Where a script loads the image later, `src` is only a placeholder."""
    first_of_set = "".join(attributes.get("srcset", "").split()[:1]).rstrip(",")
    return attributes.get("data-src") or attributes.get("src") or first_of_set
