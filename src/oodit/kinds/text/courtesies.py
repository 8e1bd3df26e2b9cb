"""A message without its greeting and its sign-off, which say nothing of what it is about.

A clause at either end is a courtesy if it has a word that marks one, and no word that is foreign
to one. So "thanks for the refund" stays, and "thanks for your help" goes.
"""

import re
from collections.abc import Iterator

#: A name may follow one of these.
_GREETINGS = """hi hello hey hiya heya howdy greetings dear dearest morning afternoon evening
bonjour bonsoir salut cher chère chers hallo guten liebe lieber geehrte geehrter geehrtes hola
buenos buenas estimado estimada estimados ciao buongiorno buonasera salve gentile olá oi prezado
prezada hoi beste geachte goedemorgen goedemiddag"""
_CLOSINGS = """thanks thank thx ty tia cheers regards rgds br sincerely faithfully yours best wishes
warmly cordially respectfully bye goodbye gratefully gratitude appreciation care
merci cordialement salutations amicalement danke dank grüße grüßen gruß grüsse gruss mfg gracias
saludos saludo atentamente grazie saluti obrigado obrigada atenciosamente cumprimentos bedankt groet
groeten"""
#: These mark a pleasantry, such as "I hope that you are well".
_PLEASANTRIES = """hope hoping trust sorry apologies apologize apologise excuse pardon appreciate
appreciated grateful obliged forward concern question soon"""
_PLAIN_WORDS = """a able about advance advice advise afternoon again ahead all already also always
am amazing an and any anyone are as ask assist assistance attention awesome back be been blessed
bother bothering bunch but by can concern consideration convenience could customer customers day
days desk do doing earliest easy else email enjoying everybody everyone everything evening
fantastic find finds fine folks for friend friends from gentlemen get getting give going good got
great greatly guidance guys had happy has have having health hear hearing help helpdesk helping
hope how i i'd i'll i'm if in into is it it's just kind kindest kindly know ladies let lot lots
look looking looks lovely madam many matter may me message million more much my need next nice
night note of offer on once one patience please possible prompt provide quick reading really reply
response rest safe see service sir sirs so someone speak staff stay support take taking talk team
that the there things this time to today ton too trouble truly understanding us very warm warmest
we week weekend well whom will wish wishing with wonderful would you you're you've your y'all ya
or monday tuesday wednesday thursday friday holidays
à avance beaucoup bien bonne d'avance journée madame messieurs monsieur par tous votre vous aide
damen freundlichen freundliche herren herzliche im mit morgen tag sehr und vielen viele voraus
zusammen antemano cordial cordiales de días muchas noches señores tardes todos un cordiali distinti
mille tutti anticipo bom dia muito alvast met vriendelijke"""
GREETINGS, CLOSINGS = frozenset(_GREETINGS.split()), frozenset(_CLOSINGS.split())
_MARKS = GREETINGS | CLOSINGS | frozenset(_PLEASANTRIES.split())
_WORDS = _MARKS | frozenset(_PLAIN_WORDS.split())
_TITLE = r"(?<!\bmr)(?<!\bmrs)(?<!\bms)(?<!\bdr)(?<!\b[a-z])"
#: These start a clause even with no punctuation before them.
_SIGNING = (
    r"(?<!many)(?<!best)(?<!kind)(?<!warm) "
    r"(?=(?:(?:many|best|kind|warm) )?(?:thank|thx|cheers|regards|wishes))"
)
_BREAK = re.compile(
    rf"(?:(?:[,;:!?]|{_TITLE}\.)(?!\w)|[\n\u2013\u2014]|\s-+\s|\s-(?=\D))\s*|{_SIGNING}", re.I
)
_WORD = re.compile(r"\w+(?:['\u2019]\w+)*")
_PHRASES = re.compile(
    r"how are you|how's it going|let me know|wishing you|have an? \w+ \w+|please (help|advise)"
    r"|happy \w+days?",
    re.I,
)
_DEVICE = re.compile(r"sent from my \w+( \w+)?\W*", re.I)
_RUN_IN = re.compile(
    r"^(?:hi|hello|hey|good (?:morning|afternoon|evening))(?: (?:there|team|all|everyone))? +", re.I
)
#: A name has at most this many words, and a signature this many clauses, such as a name and a post.
_NAME_WORDS, _SIGNATURE_CLAUSES = 3, 3
#: No more than this many characters go from either end.
_REACH = 400


def _words(clause: str) -> list[str]:
    return [word.replace("\u2019", "'") for word in _WORD.findall(clause)]


def _is_name(words: list[str]) -> bool:
    return len(words) <= _NAME_WORDS and all(word[0].isupper() or word == "of" for word in words)


def _is_courtesy(clause: str) -> bool:
    if _DEVICE.fullmatch(clause):
        return True
    words = _words(clause)
    known = {word.lower() for word in words} & _WORDS
    others = [word for word in words if word.lower() not in known]
    if not others:
        return not words or bool(known & _MARKS or _PHRASES.search(clause))
    # A name ends the clause, and no request comes before it.
    is_address = words[-len(others) :] == others and len(words) - len(others) <= _NAME_WORDS
    is_named = _is_name(others) or (len(words) == 2 and words[0].lower() in GREETINGS)
    return is_address and is_named and bool(known & (GREETINGS | CLOSINGS) - {"best", "care"})


def _clauses(text: str, start: int, stop: int) -> Iterator[tuple[int, int]]:
    """Where each whole one starts and ends, with the punctuation after it."""
    ends = [found.end() for found in _BREAK.finditer(text, start, stop)]
    ends += [stop] * (stop == len(text))
    starts = [0, *ends] if start == 0 else ends
    return ((a, b) for a, b in zip(starts, ends[start > 0 :], strict=False) if a < b)


def without_courtesies(text: str) -> str:
    """A text that holds little else keeps them. Its last punctuation goes in any case, since a
    sign-off often brings some along."""
    start, stop = 0, len(text)
    for first, last in _clauses(text, 0, min(_REACH, stop)):
        if not _is_courtesy(text[first:last]):
            break
        start = last
    signed = 0
    for first, last in reversed([*_clauses(text, max(0, stop - _REACH), stop)]):
        words = _words(clause := text[first:last])
        # What seems a name is a signature only if a closing comes before it.
        is_closing = any(word.lower() in CLOSINGS for word in words)
        if _is_courtesy(clause) and (is_closing or not signed):
            stop, signed = first, 0
        elif (_is_name(words) or len(words) == 1) and signed < _SIGNATURE_CLAUSES:
            signed += 1
        else:
            break
    bare = _RUN_IN.sub("", text[start:stop].strip())
    if bare == text or len(_words(bare[:_REACH])) < 2 or _is_courtesy(bare[:_REACH]):
        bare = text
    return bare.rstrip(".?!,;:-\u2013\u2014 ") or text
