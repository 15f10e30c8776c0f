"""Cuts a run of text without spaces where the COCO scorer's Penn Treebank tokenizer cuts it.

That tokenizer is a Java program, and nltk's differs from it on ordinary captions (a full stop
inside the caption, `&`, abbreviations), so its behaviour is restated here and the tests compare the
two. It departs on purpose where the original loses text or cannot score it: emoji and joiners are
kept, and scripts written without spaces are cut into characters.
"""

from collections.abc import Iterator
from functools import cache

import regex

_UNSPACED = (
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Bopomofo}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
    r"\u30fc\uff70]"
)
UNSPACED = regex.compile(rf"{_UNSPACED}[\p{{M}}\u200c\u200d\uff9e\uff9f]*")

_LETTER = rf"[[\p{{L}}\p{{M}}\u200c\u200d]--{_UNSPACED}--[\ufe0f\u20e3]]"
_ALNUM = rf"[{_LETTER}[\d--{_UNSPACED}]]"
_ACCENTED = r"&[aeiouAEIOU](?:acute|grave|uml);"  # HTML's entities count as letters
_SPELT = rf"(?:{_ACCENTED}|{_LETTER})(?:{_ACCENTED}|{_ALNUM})*"
_WORD = rf"{_SPELT}(?:[.!?]{_SPELT})*"
_PART = rf"(?:[dDoOlL]['`]{_ALNUM})?{_ALNUM}+"
_COMPOUND = rf"{_PART}(?:[-_\u058a\u2010\u2011]{_PART})*"
_INITIALS = r"[A-Za-z](?:\.[A-Za-z])+"
_MEASURE = rf"[A-Za-z0-9][A-Za-z0-9.,]*(?:-(?:{_INITIALS}\.|[A-Za-z0-9]+))+"
_ALTERNATIVE = r"[A-Za-z0-9]+(?:-[A-Za-z]+){0,2}"
_FIRM = r"[A-Z]+(?:[+&][A-Z]+)+"
_EYE = r"[-^x=~<>']"  # of a face such as ^_^
_CLITIC = r"'(?i:[smd]|re|ve|ll)"
# The words that keep their full stop, found by giving the official tokenizer short words in turn.
_ABBREVIATIONS = """
    adj adm adv al ala alex apr ariz assn assoc asst attys? aug ave bancorp bhd bldg blvd brig bros
    calif capt cf cie co?mdr col colo conn corp cos? cpl ct dak dec dept det drs? elec ens esq est
    etc ext feb fla fri ft ga gen govs? hon inc ind insp intl invt jan jos jr jul jun kans? ky lieut
    lt ltd maj mar md messrs mfg mich minn mlle mme mo mon mont mrs? ms msgr mt mtg natl neb nev nov
    oct okla penn pfc ph plc pp?t[ey]s? pres profs? pvt rd reps? rev rt sens? sept? seq sfc sgt spc
    sq sr st ste supts? sys tel tenn thu thurs treas tues? univ va vs vt wed wis wisc wm wyo
""".split()  # noqa: SIM905
_ABBREVIATION = rf"(?i:(?:ph|ed)\.d|{'|'.join(_ABBREVIATIONS)})"
_STATE = "Az|Ark|Del|Ill|La|Mass|Miss|Ore|Pa|Tex|Wash"  # ordinary words when in lower case

# The longest match wins, then the earliest rule. Where a rule has a group, that is the token, and
# the rest of the match only counts towards its length.
_RULES = (
    r"(?i)(?|(can)not|(gon|wan)na|(got)ta|(lem|gim)me|('t)(?:is|was))",
    r"</?[A-Za-z][A-Za-z0-9_:.-]*/?>",
    rf"({_WORD}){_CLITIC}",
    r"(?i)([a-z]*[a-mo-z])n't",
    _WORD,
    r"(?i)'(?:n'|n$|em|till?|cause|[2-9]0s|\d\d$)|[ldj]'|(?:ol|somethin|dunkin)'",
    r"(?i)c'mon|e'er|s'mores|ev'ry|li'l|nat'l|c'est|cont'd\.?|c\+\+|[cf]#",
    r"(?i)(y')\p{L}",
    rf"[A-HJ-XZn]['`]{_LETTER}{{2,}}",
    rf"{_LETTER}+[aeiouyAEIOUY]['`][aeiouA-Z]{_LETTER}*",
    r"""(?i)https?://[^"<>|()]+[^"<>|.!?(){},-]""",
    r"""(?i)(?:www\.(?:[\w-]+\.)+[a-z]{2,4}|(?:[a-z]+\.)+(?:com|net|org|edu))"""
    r"""(?:/[^"<>|()]+[^"<>|.!?(){},-])?""",
    r"""[A-Za-z0-9][^"<>|(){}]*@(?:[^"<>|(){}.]+\.)*[^"<>|(){}\[\].,;:]+""",
    rf"@[A-Za-z_][A-Za-z0-9_]*|#{_LETTER}+",
    rf"(?:{_CLITIC}|(?i:n't))(?![A-Za-z])",
    r"[-+]?(?:\d*(?:[.:,\u066b\u066c]\d+)+|\d+)",
    r"(?:\d{1,4}-)?\d{1,4}/\d{1,4}",
    r"\(\d{2,3}\)\d{3,4}-?\d{3,5}",
    r"(?i)((?:ca|figs?|prop|nos?|art|pp|op)\.)\d",
    r"(?i)(?:anti|pro)-",
    r"&#\d+;",
    r"(?i)-[lr][rsc]b-",
    rf"{_ALTERNATIVE}(?:/{_ALTERNATIVE}){{1,2}}",
    r"[A-Z]*\$",
    rf"(?:{_INITIALS}|{_ABBREVIATION}|{_STATE}|{_STATE.upper()}|[A-Za-z])\.",
    rf"((?:{_WORD}|{_COMPOUND}|{_MEASURE}|{_FIRM})\.)[,;:]",
    _COMPOUND,
    _MEASURE,
    _FIRM,
    r"[<>]?[:;=][-o*']?[()DPdpO\\{@|\[\]](?![A-Za-z])",
    rf"{_EYE}_{_EYE}|\({_EYE}[_.]?{_EYE}\)",
    r"\.{3,}|-+|[?!]+|\*+|_+|@+|<<|>>|''",
    r"(?=[^\x00-\x7f]|.\ufe0f)\X|.",
)


@cache
def _compiled() -> list[regex.Pattern]:
    return [regex.compile(rule, regex.VERSION1) for rule in _RULES]


def cut(run: str) -> Iterator[tuple[int, int]]:
    """The start and end of each token of `run`, punctuation included."""
    start = 0
    while start < len(run):
        match = UNSPACED.match(run, start) or max(
            filter(None, (rule.match(run, start) for rule in _compiled())),
            key=lambda match: match.end(),
        )
        end = match.end(match.lastindex or 0)
        yield start, end
        start = end
