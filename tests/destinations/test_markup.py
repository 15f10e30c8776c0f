"""In these pages, @ stands where alt text must go: between brackets, or after <img."""

import re
from html.parser import HTMLParser

import jinja2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from kerascap.destinations.markup import TEMPLATE, spliced, survey

IMAGES = [
    "![@](a.png)",
    '![@](<a.png> "a title")',
    "[![@](a.png)](big.png)",
    "![@][Ref]\n\n[ref]: a.png",
    "# Title ![@](a.png) #",
    "> - quoted\n>\t![@](a.png)",
    "1. item\n\n    ![@](a.png)",
    "| a | b |\n| - | - |\n| x \\| `![](a.png)` | ![@](a.png) <img@ src=a.png> |",
    "`![](a.png)` ![@](a.png) ![kept](a.png) \\![](a.png)",
    "\\\\![@](a.png)",
    "é\u2028\f😀 *![@](a.png)*",
    "<div>\n  <IMG@\n   SRC='a.png'/>\n</div>",
    '> text <img@\n> src="a.png">',
    '<img@ title="<img src=b.png> alt=x" data-alt="x" src="a.png" src="b.png">',
    "<pre><code>x</pre>\n\n![@](a.png)",
    "<div><![what]><img@ src=a.png></div>",
    '<img@ src="blank.gif" data-src="a.png">',
    '<img@ srcset="a.png, b.png 2x">',
    "!!! note\n\n    ![@](a.png)",
    '=== "Tab"\n\n    ??? tip "Title"\n        <img@ src="a.png">',
    "[^1]: ![@](a.png)",
    '<figure markdown="span">\n    ![@](a.png){ width=30 }\n</figure>',
    "{% if x %}\n![@](a.png)\n{% endif %}",
    "{% raw %}```\n![](a.png)\n```{% endraw %}\n![@](a.png)",
    "`{{` ![@](a.png) `}}`",
]
CODE = [
    "```md\n![](a.png)\n```",
    "~~~\n\n<img src=a.png>\n~~~",
    "text\n\n    ![](a.png)",
    "- item\n\n  ```\n  ![](a.png)\n  ```",
    "!!! note\n\n    ```\n    ![](a.png)\n    ```",
    "``a ` ![](a.png)``",
    "<!--\n\n![](a.png)\n\n-->",
    "<div>\n<!--\n\n<img src=a.png>\n\n</div>\n<p>--></p>",
    "<code>![](a.png)</code>",
    "<pre>\n\n<img src=a.png>\n</pre>",
    "<script>x = '<img src=a.png>'</script>",
    "<textarea><img src=a.png></textarea>",
    "{% highlight html %}\n\n<img src=a.png>\n{% endhighlight %}",
    "{%- comment -%}\n![](a.png)\n{%- endcomment -%}",
    "{{< highlight md >}}\n![](a.png)\n{{< /highlight >}}",
    """{% assign x = "<img src='a.png'>" %}""",
    "{# <img src=a.png> #}",
    """<?php echo "<b><img src='a.png'>" ?>""",
]
SIGNS = [
    *"[]()<>&\"'`*_|\\{}%#!$~^ \n\t",
    "{{ 7*7 }}",
    "{% x %}",
    "&amp;",
    "-->",
    "](b.png)",
    "é犬",
]
CAPTIONS = st.lists(st.sampled_from([*SIGNS, "dog"]), max_size=12).map("".join).filter(str.strip)


def filled(text, caption, markdown=True):
    gaps = survey(text, markdown).gaps
    return spliced(text, {(gap.start, gap.end): gap.filling(caption) for gap in gaps})


def expected(page):
    return page.replace("[@]", "[dog]").replace("@", ' alt="dog"')


@pytest.mark.parametrize("page", IMAGES)
def test_an_image_is_found_where_it_stands(page):
    text = page.replace("@", "")
    assert {gap.source for gap in survey(text, True).gaps} == {"a.png"}
    assert filled(text, "dog") == expected(page)


@pytest.mark.parametrize(
    "page", [*CODE, "---\nx: ![](a.png)\n---", "\ufeff+++\r\nx = '<img src=a.png>'\r\n+++\r\n"]
)
def test_code_is_counted_and_left(page):
    assert survey(page, True)[:2] == ([], 1)


@pytest.mark.parametrize(
    "attribute",
    [
        *('alt=""', "alt", "ALT=' '", ':alt="x"', '[alt]="x"', 'aria-label="x"'),
        *('role="presentation"', 'aria-hidden="true"', '{% if a %}alt="b"{% endif %}'),
    ],
)
@pytest.mark.parametrize("markdown", [False, True])
def test_decoration_and_what_may_have_alt_text_stay(attribute, markdown):
    assert survey(f'<p><img src="a.png" {attribute}></p>', markdown)[:2] == ([], 0)


def test_only_in_markdown_are_brackets_an_image_and_indents_code():
    text = "![ ](a.png)\n\n    <img src=a.png>"
    assert filled(text, "dog") == "![dog](a.png)\n\n    <img src=a.png>"
    assert filled(text, "dog", False) == '![ ](a.png)\n\n    <img alt="dog" src=a.png>'


@pytest.mark.parametrize(
    ("page", "source"),
    [
        ("![]({{ site.url }}{{site.baseurl}}/a.png)", "/a.png"),
        ("""<img src="{{ "/a b.png" | relative_url }}">""", "/a%20b.png"),
        ("![]({% link img/a.png %})", "/img/a.png"),
        pytest.param("![]({{ page.folder }}/a.png)", f"{TEMPLATE}/a.png", id="a template"),
        ('<img src="a&amp;b.png">', "a&b.png"),
        ("![](data:image/svg+xml,x)", "data:image/svg+xml,x"),
        ("![](a b.png)", None),
        ("![][undefined]", None),
        ("<center>![](a.png)</center>", None),
    ],
)
def test_an_images_address(page, source):
    assert [gap.source for gap in survey(page, True).gaps] == [source]


def test_a_caption_is_one_line_without_control_characters():
    assert filled("![](a)", ' a\r\n\n"b"\x1b\x85\ud800c\0') == '![a "b" c](a)'


@settings(max_examples=100)
@given(st.lists(st.sampled_from(IMAGES + CODE), max_size=6), st.sampled_from(["\n", "\r\n", "\r"]))
def test_in_any_page_only_alt_text_changes_and_only_once(parts, newline):
    page = "\n\nSome words.\n\n".join(parts).replace("\n", newline)
    assert filled(page.replace("@", ""), "dog") == expected(page)
    assert survey(expected(page), True).gaps == []


class Shown(HTMLParser):
    """What a browser is given: the alt texts, and all the rest."""

    def __init__(self, html):
        super().__init__()
        self.alts, self.rest = [], []
        self.feed(html)
        self.close()

    def handle_starttag(self, tag, attrs):
        self.alts += [value for name, value in attrs if name == "alt" and value]
        self.rest.append((tag, [pair for pair in attrs if pair[0] != "alt"]))

    def handle_data(self, data):
        self.rest.append(data)


@settings(max_examples=150)
@given(CAPTIONS)
def test_a_caption_stays_text_through_a_template_and_markdown(caption):
    text = "` *a [b ![](a.png) <img src=a.png>\n\n|a|b|\n|-|-|\n|[![](a.png)](b)|<img src=a.png>|"
    render = MarkdownIt().enable("table").render
    before = Shown(render(text))
    after = Shown(render(jinja2.Template(filled(text, caption)).render()))
    assert after.alts == [re.sub(r"\s+", " ", caption).strip()] * 4
    assert after.rest == before.rest


@settings(max_examples=200)
@given(
    st.lists(
        st.sampled_from(
            ["![](a.png)", "<img src=a.png>", "\n", "\n\n", "    ", "> ", "- ", "```", "\t", "x"]
            + ["`", "[", "](b)", "\\", "<div>", "|", "\n-|-\n", "*", "# ", "\n===\n"]
        ),
        max_size=14,
    ).map("".join)
)
def test_in_a_jumble_every_image_that_is_shown_gets_its_text_and_nothing_else_moves(text):
    render = MarkdownIt().enable("table").render
    gaps = [gap for gap in survey(text, True).gaps if gap.source]
    new = spliced(text, {(gap.start, gap.end): gap.filling("dog") for gap in gaps})
    before, after = Shown(render(text)), Shown(render(new))
    assert after.rest == before.rest
    assert after.alts == ["dog"] * sum(part[0] == "img" for part in before.rest)
