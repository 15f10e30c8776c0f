"""The tokens that a model knows, and captions as their ids."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import astuple
from itertools import takewhile
from pathlib import Path
from typing import Self

from kerascap._support.storage import write_text
from kerascap.errors import InputError
from kerascap.text.cased import spell_cased
from kerascap.text.special import SpecialIds
from kerascap.text.tokenizer import JOINER, piece, spell
from kerascap.text.wordpiece import learn_pieces, split_word

SPECIALS = ("<pad>", "<start>", "<end>", "<unk>")
CASED = "cased"
TOKENIZERS = (CASED, "word", "wordpiece")
PRETRAINED = "pretrained"  # in a tokenizer's place: the decoder brings its own

_USUAL_MIN_COUNT = 5
_UNKNOWN_SHARE = 0.03


def suitable_min_count(counts: Counter[str]) -> int:
    """The literature's 5, or less where that would make over 3% of the running words unknown."""
    allowed = _UNKNOWN_SHARE * counts.total()
    for min_count in range(_USUAL_MIN_COUNT, 1, -1):
        if sum(count for count in counts.values() if count < min_count) <= allowed:
            return min_count
    return 1


def joined(pieces: Iterable[str], byte_level: bool = False) -> str:
    """A caption from its pieces. With `byte_level`, their characters are the bytes of UTF-8."""
    text = "".join(pieces)
    return (text.encode("latin-1").decode(errors="ignore") if byte_level else text).strip()


class Vocabulary:
    """`tokens[n]` is token n, and `pieces[n]` is what it prints as.

    `special` has the ids of the SPECIALS, wherever they stand.
    """

    byte_level = False

    def __init__(self, tokens: Sequence[str], tokenizer: str = "word") -> None:
        if tokenizer not in TOKENIZERS:
            raise InputError(f"Unknown tokenizer {tokenizer!r}: choose {' or '.join(TOKENIZERS)}.")
        self.tokens = tuple(tokens)
        self.tokenizer = tokenizer
        if not set(SPECIALS) <= set(self.tokens):
            raise InputError(f"A vocabulary must have the tokens {', '.join(SPECIALS)}.")
        self.special = SpecialIds(*map(self.tokens.index, SPECIALS))
        silent = astuple(self.special)
        self.pieces = tuple("" if n in silent else piece(t) for n, t in enumerate(self.tokens))
        self._ids = {word: n for n, word in enumerate(self.tokens) if n not in silent}

    def __len__(self) -> int:
        return len(self.tokens)

    @property
    def whole_words(self) -> bool:
        """Whether a word is never split into tokens."""
        return self.tokenizer not in ("wordpiece", PRETRAINED)

    @property
    def keeps_case(self) -> bool:
        """And punctuation; so its tokens are not the words that the scorer counts."""
        return self.tokenizer in (CASED, PRETRAINED)

    @property
    def piece_bytes(self) -> list[bytes]:
        """`pieces` as UTF-8, for a graph."""
        return [piece.encode("latin-1" if self.byte_level else "utf-8") for piece in self.pieces]

    @classmethod
    def learn(
        cls, captions: Iterable[str], tokenizer: str = "word", min_count: int | None = None
    ) -> Self:
        """The tokens seen `min_count` times or more; None picks a count that suits the captions."""
        vocabulary = cls(SPECIALS, tokenizer).grown(captions, min_count)
        if len(vocabulary) == len(SPECIALS):
            raise InputError(
                f"No word occurs {min_count} times in the captions: lower the minimum count."
                if min_count and min_count > 1
                else "The training captions have no words: check that the right column is read."
            )
        return vocabulary

    def grown(self, captions: Iterable[str], min_count: int | None = None) -> Self:
        """This vocabulary with every id kept, and the new tokens of `captions` after them."""
        counts = Counter(word for caption in captions for word in self._spell(caption))
        if min_count is None:
            min_count = suitable_min_count(counts)
        if self.tokenizer == "wordpiece" and counts:
            tokens = learn_pieces(counts, min_count)
        else:
            frequent = (word for word, count in counts.items() if count >= min_count)
            tokens = sorted(frequent, key=lambda word: (-counts[word], word))
        new = [token for token in tokens if token not in self._ids and token not in SPECIALS]
        return type(self)([*self.tokens, *new], self.tokenizer)

    def encode(self, text: str, rare: dict[str, int] | None = None) -> list[int]:
        """The ids of a caption, without the start and end tokens.

        A word that is not known gives the unknown id or, given `rare`, an id of its own past the
        vocabulary, recorded there, so that a reward does not take two rare words for the same one.
        """
        ids = []
        for word in self._spell(text):
            if word in self._ids:
                ids.append(self._ids[word])
            elif self.tokenizer == "wordpiece" and (parts := split_word(word, self._ids)):
                ids += [self._ids[part] for part in parts]
            elif (spaced := word.removeprefix(JOINER)) in self._ids:
                ids.append(self._ids[spaced])  # a space too many is better than a lost word
            elif rare is None:
                ids.append(self.special.unknown)
            else:
                ids.append(rare.setdefault(word, len(self) + len(rare)))
        return ids

    def _spell(self, text: str) -> list[str]:
        """A caption's tokens. A literal "<end>" is in two parts, so that it stays ordinary text."""
        if self.tokenizer == CASED:
            return spell_cased(text)
        words = spell(text)
        if "<" not in text and "&" not in text:
            return words
        return [
            part
            for word in words
            for part in (["<", JOINER + word[1:]] if word in SPECIALS else [word])
        ]

    def decode(self, ids: Iterable[int], rare: Sequence[str] = ()) -> str:
        """The caption up to the first end token. `rare` lists the words that `encode` recorded."""
        size, words = len(self), takewhile(lambda i: i != self.special.end, ids)
        pieces = (self.pieces[i] if i < size else piece(rare[i - size]) for i in words)
        return joined(pieces, self.byte_level)

    def as_text(self) -> str:
        """The contents of vocab.txt: line n is token n."""
        return "".join(f"{token}\n" for token in self.tokens)

    def save(self, path: str | Path) -> None:
        write_text(Path(path), self.as_text())

    @classmethod
    def load(cls, path: str | Path, tokenizer: str = "word") -> Self:
        way_out = "The model is damaged: copy it again."
        try:
            tokens = Path(path).read_text(encoding="utf-8-sig").splitlines()
        except UnicodeDecodeError as error:
            raise InputError(f"{path} is not UTF-8 text. {way_out}") from error
        if missing := [token for token in SPECIALS if token not in tokens]:
            raise InputError(f"{path} lacks {', '.join(missing)}. {way_out}")
        seen = {""}
        for line, token in enumerate(tokens, 1):
            if token in seen:
                raise InputError(f"{path}, line {line}: an empty or repeated token. {way_out}")
            seen.add(token)
        return cls(tokens, tokenizer)
