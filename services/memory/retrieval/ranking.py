"""Messages in the order of how well they answer a question.

The index brings the best few matches. They and their neighbours are then read, and judged.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from heapq import nlargest
from operator import mul
from typing import NamedTuple

from ....db import search
from ....db.keys import Span
from ....db.lines import Line, Lines
from ....db.postings import Posting, Scope, keys_with, look_up, scores_of
from ....db.query import Finder
from ....db.terms import folded
from ..vectors.nearness import Nearness
from .meaning import MATCH_SHARE, MEANING, NEAR, meanings_of
from .question import Question
from .shown import Shown
from .signs import MANNER, MATCH, WORDING, Judge, Manner, Match, told_in

MATCHES = 40
NEIGHBOURS = [12] * 4 + [4] * 12 + [2] * 24  # On each side of a match, from the best one on.
NEAR_MATCHES = 30  # By their vectors.
NEAR_NEIGHBOURS = [4] * 4 + [2] * 12
MOST_TRIED = 2000  # Matches may lie behind a reset, or be in the context already.
OF_THE_DATE = 60
OF_A_SPEAKER = 600
SPEAKER_WEIGHT = 3
READ_CLOSELY = 100
# A word is ignored if it is in a third of all messages, and in several that the model sees.
EVERYWHERE, SEVERAL = 1 / 3, 5


class Ranked(NamedTuple):
    score: float
    line: Line
    is_match: bool  # If not, it is a neighbour, or has the speaker or the date that was asked for.
    answers_match: bool  # It replies to a question that matches.
    is_near: bool = False  # By its vector.


class Weights(dict[int, float]):
    """The weight of any set of words, which is given by a bit for each."""

    def __init__(self, postings: Sequence[Posting]) -> None:
        self._postings = postings

    def __missing__(self, bits: int) -> float:
        self[bits] = sum(p.weight for bit, p in enumerate(self._postings) if bits >> bit & 1)
        return self[bits]


@dataclass(frozen=True)
class Ranking:
    lines: Lines
    question: Question
    shown: Shown | None = None
    nearness: Nearness | None = None

    def best(self, at_least: int = 0) -> list[Ranked]:
        """Best first, with `at_least` matches if that many exist."""
        nearness = self.nearness
        return self._by_both(nearness, at_least) if nearness else self._by_words(at_least)

    def _by_words(self, at_least: int) -> list[Ranked]:
        judge, lines = self.candidates(at_least)
        ranked = [
            ranked_of(dot(match, MATCH) + dot(manner, MANNER), line, match)
            for line, match, manner in judge.signs(lines)
            if self._is_new(line) and has_bearing(match, manner)
        ]
        return in_order(ranked, judge)

    def _by_both(self, nearness: Nearness, at_least: int) -> list[Ranked]:
        connection = self.lines.connection
        scores = nearness.among(connection, self.lines.wanted)
        near = self._matches({k: s for k, s in scores.known().items() if s >= NEAR}, NEAR_MATCHES)
        judge, lines = self.candidates(at_least, [*near, *self.lines.around(near, NEAR_NEIGHBOURS)])
        meanings = meanings_of(lines, scores.including(connection, [line.key for line in lines]))
        near_keys, ranked = {line.key for line in near}, []
        for line, match, manner in judge.signs(lines):
            meaning = meanings[line.key]
            if self._is_new(line) and (has_bearing(match, manner) or meaning.sitting >= NEAR):
                score = (
                    MATCH_SHARE * dot(match, MATCH) + dot(manner, MANNER) + dot(meaning, MEANING)
                )
                ranked.append(ranked_of(score, line, match, line.key in near_keys))
        return in_order(ranked, judge)

    def candidates(self, at_least: int, more: Sequence[Line] = ()) -> tuple[Judge, list[Line]]:
        lines, question = self.lines, self.question
        dated = lines.during(list(map(told_in, question.spans)), OF_THE_DATE)
        postings = self._postings(dated[0].at if dated else None)
        if not (postings or dated or question.speakers or more):
            return Judge(question, {}, {}), []
        matches = self._matches(self._rough_scores(postings), max(at_least, MATCHES))
        found = [*matches, *lines.around(matches, NEIGHBOURS), *dated, *more]
        found = list({line.key: line for line in found}.values())
        return Judge(question, words_by_key(found, postings), Weights(postings)), found

    def _postings(self, at: int | None) -> list[Posting]:
        connection, scope = self.lines.connection, self.lines.scope
        postings = look_up(connection, scope, self.question.words(is_date_of_talk=bool(at)))
        postings = [posting for posting in postings if self._leads_somewhere(posting)]
        # A common word has brought only its newest messages.
        for span in (s for s in map(told_in, self.question.spans) if at and s.start <= at <= s.end):
            then = within(scope, span)
            for posting in (posting for posting in postings if not posting.is_whole):
                posting.keys.update(keys_with(connection, then, [posting.word.terms], MATCHES * 4))
        return postings

    def _leads_somewhere(self, posting: Posting) -> bool:
        if (shown := self.shown) is None:
            return True
        if posting.count < self.lines.scope.size * EVERYWHERE:
            return posting.keys != {shown.asking_key}
        return len(posting.keys) < SEVERAL or sorted(posting.keys)[-SEVERAL] < shown.first_key

    def _rough_scores(self, postings: Sequence[Posting]) -> dict[int, float]:
        scores, question, lines = scores_of(postings), self.question, self.lines
        if speakers := [search.user_term(key) for key in question.speakers]:
            for key in keys_with(lines.connection, lines.scope, [speakers], OF_A_SPEAKER):
                if key in scores or len(scores) < MATCHES:
                    scores[key] = scores.get(key, 0) + SPEAKER_WEIGHT
        for span in map(told_in, question.spans):
            first, last = span.first_key, span.last_key
            scores |= {key: score * 2 for key, score in scores.items() if first <= key <= last}
        return scores

    def _matches(self, scores: dict[int, float], count: int) -> list[Line]:
        found, tried, end = list[Line](), 0, count * 5 // 4
        while tried < min(len(scores), MOST_TRIED) and len(found) < count:
            ranked = nlargest(end, zip(scores.values(), scores, strict=True))
            found += filter(self._is_new, self.lines.with_keys([key for _, key in ranked[tried:]]))
            tried, end = end, min(end * 4, MOST_TRIED)
        return nlargest(count, found, key=lambda line: (scores[line.key], line.key))

    def _is_new(self, line: Line) -> bool:
        return self.shown is None or not self.shown.has(line)


def in_order(ranked: list[Ranked], judge: Judge) -> list[Ranked]:
    ranked.sort(reverse=True)
    closer = [
        one._replace(score=one.score + dot(judge.wording(one.line), WORDING))
        for one in ranked[:READ_CLOSELY]
    ]
    return [*sorted(closer, reverse=True), *ranked[READ_CLOSELY:]]


def has_bearing(match: Match, manner: Manner) -> bool:
    return bool(match.sitting or manner.near_the_date or manner.by_one_named)


def ranked_of(score: float, line: Line, match: Match, is_near: bool = False) -> Ranked:
    return Ranked(score, line, bool(match.own), bool(match.asked_before), is_near)


def words_by_key(lines: Sequence[Line], postings: Sequence[Posting]) -> dict[int, int]:
    """The question's words in each message, one bit for each word.

    The text is searched where the index can't tell: it returns only some of a common word's
    messages, and for a rewritten message it also has the original's words.
    """
    bits = {posting.word: 1 << bit for bit, posting in enumerate(postings)}
    common = [posting.word for posting in postings if not posting.is_whole]
    found = dict.fromkeys((line.key for line in lines), 0)
    for posting in postings:
        for key in posting.keys.intersection(found):
            found[key] |= bits[posting.word]
    of_all, of_common = Finder(bits), Finder(common)
    for line in lines:
        if line.is_rewritten:
            found[line.key] = sum(map(bits.__getitem__, of_all.words_in(folded(line.text))))
        elif common:
            found[line.key] |= sum(map(bits.__getitem__, of_common.words_in(folded(line.text))))
    return {key: words for key, words in found.items() if words}


def within(scope: Scope, span: Span) -> Scope:
    first, last = max(scope.first_key, span.first_key), min(scope.last_key, span.last_key)
    return replace(scope, first_key=first, last_key=last)


def dot(signs: Iterable[float], weights: Iterable[float]) -> float:
    return float(sum(map(mul, signs, weights)))
