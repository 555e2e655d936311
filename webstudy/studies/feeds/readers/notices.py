"""Finds the embargoes and kills that an agency gives in words, and its notes within a text.

News uses the same words: "Storms kill five", "UN extends arms embargo". So in a headline or a lead
a word counts only if it is set off as a notice is. An editor's note is no news, and there it counts
unless something speaks against it.
"""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime, time, timedelta
from typing import NamedTuple

from webstudy.studies.feeds.dates import parse_datetime
from webstudy.studies.feeds.story import CANCELED, WITHHELD

_MAX_SEARCHED = 10_000
_MAX_NOTICES = 10


def _any_of(words: str) -> str:
    """Makes a pattern of alternatives that are written with commas, on any number of lines."""
    return f"(?:{'|'.join(' '.join(each.split()) for each in words.split(','))})"


_TO_EDITORS = _any_of(
    r"""eds?, editors, editor['’]?s['’]? notes?, notes? to editors, att(?:entio)?n\.? editors,
    attention, achtung, atención(?: editores)?, attenzione, atenção, obs, advisory, urgent, note"""
)
# Where a notice may begin: with its line, a sentence or a bracket, or after a colon or a dash.
_START = rf"(?:^\W*|[(\[|*+] ?|[.!:;] | [-–—/]+ |--|—)(?:(?i:{_TO_EDITORS})\W+)?"
_END = r"(?= ?(?:$|[:!|*+/)\]–—]|\.(?: |$)|-[- ]))"

_UNTIL = _any_of(
    r"""until, till?, to, before, for (?:release|publication|use), bis, vor, frei ab, ab,
    jusqu['’](?:au|à|a), avant, hasta, antes de, fino (?:al|alle|a), até, tot, fram til, indtil, do,
    до, حتى"""
)
_CLOCK = r"(?:\b\d\d?[:h]\d\d|\b\d\d? ?[ap]\.?m\b|\b\d{4} ?(?:GMT|UTC|[A-Z]{1,3}T)\b|\d Uhr)"
_DAY = _any_of(
    r"""(?:mon|tues|wednes|thurs|fri|satur|sun|to)day, tomorrow, tonight, noon, midday, midnight,
    further notice, auf weiteres, nouvel ordre, nuevo aviso,
    (?:mon|diens|donners|frei|sams|sonn)tag, mittwoch, (?:lun|mar|mercre|jeu|vendre|same)di,
    dimanche, lunes, martes, miércoles, jueves, viernes, sábado, domingo,
    (?:lune|marte|mercole|giove|vener)dì, sabato, domenica,
    (?:maan|dins|woens|donder|vrij|zater|zon|m[aå]n|tir?s|ons|tors|fre|l[øö]r|s[øö]n)dag"""
)
_EMBARGO = _any_of(
    r"""embargo(?:ed)?, embargad[oa], embargat[oa], sperre?frist, sperrvermerk, gesperrt(?= bis),
    spärrtid, klausul(?:ert|eret), julkaisuvapaa, эмбарго"""
)
_NOT_YET = _any_of(
    r"""hold for release, hfr, (?<![a-z]: )(?<!\w )for release (?:at|on|after)(?= ),
    (?:not for|not to be|do not(?! use before [a-z]+ing)|must not be)
    (?:public )?(?:releas|publi|us|broadcast|distribut)\w*
    (?:or \w+ )?(?:before|until|prior to),
    frei (?:zur veröffentlichung )?ab(?= ), nicht vor(?= [^;]+ veröffentlichen),
    ne pas (?:publier|diffuser) avant, no (?:publicar|difundir) (?:antes del?|hasta),
    non (?:pubblicare|diffondere) prima, não (?:publicar|divulgar) antes,
    niet publiceren voor, (?:får )?(?:ej|inte) publiceras före, (?:må )?ikke publiseres før"""
)
_BEFORE_EMBARGO = _any_of(
    r"""strict(?:ly)?, under, sous, bajo, con, sotto, sob, com, onder, mit, press, media, news,
    release, story, please note(?: that)?, subject to an?,
    (?:this|the following) (?:\w+ )?(?:\w+ )?(?:is|are|remains)"""
)
_EMBARGO_NOTICE = re.compile(
    rf"{_START}(?P<word>(?:{_BEFORE_EMBARGO} ){{0,4}}{_EMBARGO})"
    # "Embargo until 2030" and "Embargo to end" are news.
    rf"(?:{_END}|(?=,? {_UNTIL} (?!20\d\d(?:$|,| [a-z]{{4}}))"
    rf"(?:(?<!to )(?:\S+ ){{1,3}}?)?(?:\d|{_DAY}))"
    rf"|(?=,? (?:\S+ ){{0,3}}?{_CLOCK})"
    rf"|(?=,? (?:{_DAY}|for release|[01]\d\d\d\b|\d+[./-]\d|\d\d?\.? \w+ \d)))",
    re.I,
)
_OTHER_NOTICES = (
    re.compile(rf"{_START}(?P<word>{_NOT_YET})\b", re.I),
    re.compile(rf"{_START}(?P<word>(?:{_BEFORE_EMBARGO} )*embargoed)(?= (?:until|till)\b)", re.I),
    re.compile(rf"\b(?P<word>embargoed|sperre?frist)(?= (?:\S+ ){{0,3}}?{_CLOCK})", re.I),
    re.compile(rf"\b(?P<word>embargoed)(?= until (?:\w+ )?(?:\d\d?\b|{_DAY}))", re.I),
    re.compile(r"^\W*(?P<word>(?:STRICTLY )?EMBARGOED|(?:EMBARGO|SPERRE?FRIST)(?=\W+\w[a-z]))\b"),
    re.compile(r"(?P<word>EMBARGOED)(?= UNTIL|\W*$)"),
    re.compile(r"[【\[(（](?P<word>[^】\])）]{0,30}(?:\d[^】\])）]{0,9}解禁|엠바고))"),
)
_EMBARGO_MENTION = re.compile(rf"(?P<word>\b(?:{_EMBARGO}|{_NOT_YET})\b|解禁|엠바고)", re.I)
_ONLY_OF_NEWS = re.compile(rf"embargoed|sperre?frist|{_NOT_YET}", re.I)
_LIFTED = _any_of(
    r"""lifted, removed, ended, expired, over, broken, off, cancell?ed, aufgehoben, entfällt,
    abgelaufen, levée?, levantado, revocato, tolto, opgeheven, opphevet, ophævet, hävt, hävd"""
)
_WITHOUT = _any_of(
    """no, not, non, not under, without, was, previously, originally, lifts, lifting, removes, sin,
    sans, pas d, levée de l, senza, sem, ohne, keine?, geen, ingen"""
)
_NO_EMBARGO = re.compile(
    _any_of(
        rf"""\b{_WITHOUT}(?: the| an)?[ '’-]{_EMBARGO},
        {_EMBARGO}:? (?:(?:is|has|been|was|now|ist|wurde|est|er) )*{_LIFTED}\b(?![^.;]*\d),
        {_EMBARGO}: ?(?:none|no|n/a|keine|nein|non|(?:for )?immediate(?:ly| release)?)(?=\W*$|\.),
        \b(?:arms|weapons|oil|gas|grain|trade|economic|fuel|öl|waffen)[ -]embargo,
        ^(?-i:Embargo: (?:what|why|how|who))\b(?!.*\d),
        embargoed (?:arms|weapons|oil|goods|countr),
        embargo (?:against|gegen|contre|contra|contro|pétrolier|petrolero|comercial|de armas)\b,
        embargo (?:on|sur les|sulle) (?:arm[sei]s?|oil|weapons)\b"""
    ),
    re.I,
)
_END_OF_CLAUSE = re.compile(
    r"[;)\]|*+]{2}|[;\]|*]|(?<![\w(])\)|\)$|: | [-–—]+ |(?:(?<=\d{4})|(?<=[A-Z]{3})|(?<=\w{6}))\. "
)
_EXTENSION = re.compile(
    r"(?:extended|moved|changed|postponed)(?= (?:to|until) \d)|verlängert", re.I
)
_BEFORE_THE_TIME = re.compile(rf"\W*(?:(?:{_UNTIL}|{_EXTENSION.pattern})\b\W*)*", re.I)
_FILLERS = re.compile(
    r"(?<!\S)(?:on|at|the|hrs|hours|am(?= \d)(?<!\d am)|um|den|dem|zum|le|à|el|las|a|del|alle|ore"
    r"|kl\.?|uur|om)(?![^\s,])|[()]",
    re.I,
)


class WordedEmbargo(NamedTuple):
    """An embargo that is given in words."""

    words: str
    end: datetime | None
    """It has no zone if the words name none, and is None if they give no certain date."""
    names_a_time: bool
    """False for a bare `EMBARGOED`, which another notice may complete."""


def embargoes_in(notes: Sequence[str], lines: Sequence[str], language: str) -> list[WordedEmbargo]:
    """Finds the embargoes in a story's notes, and in the `lines` at its top that are published."""
    mentions = list(filter(_EMBARGO_MENTION.search, lines))
    notices = [match for line in mentions for match in _notices(_without_false_friends(line))]
    is_about_one = mentions and not notices
    for note in map(_without_false_friends, notes):
        notices += _notices(note)
        for match in _EMBARGO_MENTION.finditer(note):
            if not is_about_one or _ONLY_OF_NEWS.match(match[0]):
                notices.append(match)
    notices = list({(match.string, match.end()): match for match in notices}.values())
    embargoes = [_read_embargo(notice, language) for notice in notices[:_MAX_NOTICES]]
    if len(notices) > _MAX_NOTICES:  # dates are slow to read, and an unread one may be the latest
        embargoes.append(WordedEmbargo(embargoes[0].words, None, True))
    return embargoes


def _without_false_friends(text: str) -> str:
    return _NO_EMBARGO.sub("…x", text[:_MAX_SEARCHED])


def _notices(text: str) -> Iterator[re.Match[str]]:
    for pattern in (_EMBARGO_NOTICE, *_OTHER_NOTICES):
        yield from pattern.finditer(text)


def _read_embargo(notice: re.Match[str], language: str) -> WordedEmbargo:
    rest = notice.string[notice.end() :]
    words = notice.string[notice.start("word") :]
    if _EXTENSION.search(rest) and not _EXTENSION.match(rest.lstrip()):
        return WordedEmbargo(words, None, True)  # the first time that it names no longer holds
    if rest.startswith("."):
        return WordedEmbargo(words, None, False)
    lead_in = _BEFORE_THE_TIME.match(rest)
    assert lead_in
    clause = _END_OF_CLAUSE.split(rest[lead_in.end() :])[0]
    names_a_time = re.search(rf"\d|\b{_DAY}\b", clause, re.I) or re.search(r"\w", lead_in[0])
    return WordedEmbargo(words, _read_time(clause, language), bool(names_a_time))


def _read_time(clause: str, language: str) -> datetime | None:
    """Reads a time of release. A day without a time of day lasts to its end."""
    text = re.sub(r"(?i)(?:12 ?)?(?:noon|midday)\b", "12:00", _FILLERS.sub(" ", clause))
    text = re.sub(r"(?i)\b(?:mon|tues|wednes|thurs|fri|satur|sun)day\b,?", " ", text)
    text = re.sub(r"\b(\d\d?)h(\d\d)\b", r"\1:\2", text)
    moment = parse_datetime(text.strip(" .,!"), language)
    if moment and moment.time() == time() and not re.search(r"0:00|24:00|0000", text):
        return moment + timedelta(days=1)
    return moment


_KILL = _any_of(
    r"""(?:MANDATORY |STORY |BULLETIN )?KILL(?:\W+KILL)*(?: ADVISORY| NOTICE| BULLETIN)?,
    (?:STORY )?(?:WITHDRAWAL|WITHDRAWN|WITHHOLD), STORY KILLED, ELIMINATION, TAKEDOWN,
    ZURÜCKZIEHUNG, ZURÜCKGEZOGEN, RÜCKRUF MELDUNG, ANNULATION, ANULACI[ÓO]N, ANULAÇÃO,
    ANNULLAMENTO, NOTIZIA ANNULLATA, INTREKKING, ANNULLERING, TREKKES(?: TILBAKE)?, АННУЛИРОВАНИЕ,
    (?i:mandatory kill|kill(?:\W+kill)+|kill advisory|kill notice)"""
)
_KILL_LABELS = (
    re.compile(
        r"^\W*(?:MANDATORY KILL|KILL\W+KILL)\b(?:\W+(?:KILL|ADVISORY|NOTICE)\b)*[\s:.!*+–—-]*"
    ),
    re.compile(rf"^\W*(?:(?i:{_TO_EDITORS})\W+)?{_KILL}(?:{_END}|-(?=[A-Z].*[a-z]))[^\w\"'“«„]*"),
    re.compile(rf" ?[(\[]{_KILL}[)\]]"),
    # Among capitals, the word is not set off: "AIM, SHOOT, KILL".
    re.compile(rf"(?<=[a-z\d])(?:, ?| ?[-–—:]+ ){_KILL}\W*$"),
)
_STORY = r"(?:story|article|item|report|alert|bulletin)"
_KILL_SENTENCE = re.compile(
    _START
    + _any_of(
        rf"""(?:please )?(?:kill|withdraw|disregard) (?:this|the above) {_STORY}(?!\x2c),
        this {_STORY} (?:is|has been) (?:\w+ and (?:is |has been )?)?(?:killed|withdrawn|retracted),
        a kill is mandatory,
        diese meldung (?:wird|ist|wurde) zurückgezogen, bitte verwenden sie diese meldung nicht,
        (?:merci|prière) d['’]annuler cette dépêche, cette dépêche est annulée,
        esta noticia (?:queda|ha sido) anulada,
        (?:denne )?(?:saken|meldingen) (?:er trukket|trekkes)"""
    ),
    re.I,
)
_KILL_IN_A_NOTE = re.compile(
    rf"{_START}(?:{_KILL}|(?i:kill|{_STORY} (?:killed|withdrawn))){_END}"
    rf"|^\W*(?i:(?:{_TO_EDITORS}\W+)?{_KILL}){_END}|^\W*{_KILL},"
)
_KILL_SET_OFF = re.compile(rf"{_START}{_KILL}{_END}", re.I)
# The other labels also head news: "WITHDRAWAL: Troops leave", "WITHDRAWN: Red Rum".
_NEVER_NEWS = re.compile(r"KILL|STORY|WITHHOLD|MELDUNG|NOTIZIA|(?i:mandatory kill)")
_MOSTLY_NEWS = re.compile(r"ELIMINATION|TAKEDOWN")
_OTHERS_DOCUMENT = re.compile(r"report|alert", re.I)
_QUOTATION = re.compile(r"""["“„«][^"“”„«»]*["”“»]|(?<!\w)['‘][^'‘’]*['’](?!\w)""")
_KILL_OF_A_STORY = re.compile(
    _any_of(
        rf"""\b(?:kill|killing|withdraw|withdrawing|withdrawn|retract) (?:the|our|that|this)
        (?:\S+ )?{_STORY}\b,
        \b{_STORY} (?:headlined|slugged|titled)\b.* (?:killed|withdrawn)\b,
        ^\W*(?:the|our) .*\b{_STORY}\b.* (?:is|has been) (?:killed|withdrawn)\b,
        (?:meldung|bericht)\b.* zurückgezogen, annuler (?:la|notre) dépêche"""
    ),
    re.I,
)
_KILL_IN_CAPITALS = re.compile(rf"\b{_KILL}\b")
_KILL_AS_AN_ORDER = re.compile(rf"{_START}(?:(?i:please|photo|picture) )?(?i:kill|withdraw)\b")
_FAINT_KILL = re.compile(
    rf"^\W*(?:(?:kill|withdrawn|withdrawal|(?-i:RETRACTION)) ?:|not for publication\W*$)"
    rf"|{_START}(?:this {_STORY} (?:must|should) not be (?:used|published)"
    rf"|story (?:killed|withdrawn)"
    rf"|do not (?:use|publish) this {_STORY}){_END}"
    rf"|^\W*advisory\b.*\b{_STORY}\b.*\b(?:withdrawn|killed)\b",
    re.I,
)
_ENDED_IN_A_NOTE = re.compile(r"\W*(?:KILLED|CANCELL?ED|RETRACTED)\b")
_REPLACEMENT = re.compile(r"\b(?:replaces|replacing|substitutes|use this\b.* instead)\b", re.I)


class WordedKill(NamedTuple):
    """A kill that is given in words."""

    words: str
    status: str
    """It is empty if the words may mean another story, a part of this one, or no kill at all."""
    may_be_news: bool = False
    """True for a label that is a kill only if the rest is the headline of an earlier story."""


def kill_in(notes: Sequence[str], lines: Sequence[str], headline: str) -> WordedKill | None:
    """Finds a kill in a story's notes, or in the `lines` at its top that are published."""
    notes = [note[:_MAX_SEARCHED] for note in notes]
    lines = [line[:_MAX_SEARCHED] for line in lines]
    for note in notes:
        if _kill_labels(note) or _KILL_SENTENCE.search(note) or _KILL_IN_A_NOTE.search(note):
            return WordedKill(note, "" if _REPLACEMENT.search(note) else _status_in(note))
    kills = list(filter(None, (_kill_in_a_line(line, line == headline) for line in lines)))
    if kills:
        return max(kills, key=lambda kill: (bool(kill.status), not kill.may_be_news))
    for note in notes:
        stands_out = not note.isupper() and _KILL_IN_CAPITALS.search(note)
        is_an_order = stands_out or _KILL_AS_AN_ORDER.search(note) or _KILL_OF_A_STORY.search(note)
        is_faint = _FAINT_KILL.search(note) or _ENDED_IN_A_NOTE.match(note)
        is_faint = is_faint or _KILL_SET_OFF.search(note)
        if (is_an_order or is_faint) and not _REPLACEMENT.match(note):
            return WordedKill(note, "")
    for line in lines:
        stands_out = re.match(rf"{_KILL} [A-Z][a-z]", line)
        is_an_advisory = re.match(rf"(?i)\W*{_TO_EDITORS}\b|.*\b(?:headlined|slugged)\b", line)
        if stands_out or _FAINT_KILL.search(line):
            return WordedKill(line, "")
        if is_an_advisory and _KILL_OF_A_STORY.search(line):
            return WordedKill(line, "")
    return None


def _kill_in_a_line(line: str, is_the_headline: bool) -> WordedKill | None:
    """A kill cannot be undone, so published words that could be news only hold their story."""
    unquoted = _QUOTATION.sub("…x", line)
    labels = _kill_labels(unquoted)
    sentence = _KILL_SENTENCE.search(unquoted)
    if _NEVER_NEWS.search(labels) or (sentence and not _OTHERS_DOCUMENT.search(sentence[0])):
        return WordedKill(line, _status_in(line))
    if labels and is_the_headline and not _MOSTLY_NEWS.search(labels):
        return WordedKill(line, CANCELED, may_be_news=True)
    return WordedKill(line, "") if labels or sentence else None


def _kill_labels(text: str) -> str:
    return " ".join(match[0] for label in _KILL_LABELS for match in label.finditer(text))


def _status_in(kill: str) -> str:
    return WITHHELD if "WITHHOLD" in kill.upper() else CANCELED


def without_kill_label(headline: str) -> str:
    """Returns the headline of the story that `KILL: …` or `… (WITHDRAWN)` means."""
    for label in _KILL_LABELS:
        headline = label.sub("", headline)
    return headline


_PRIVATE = r"private?|internal|intern|confidential|non-?public|off the record"
_PRIVATE_ROLE = re.compile(_PRIVATE, re.I)
_PRIVATE_NOTE = re.compile(rf"\W*(?:{_PRIVATE}|vertraulich)(?: note| use(?: only)?)?{_END}", re.I)
_NOTE_IN_A_TEXT = re.compile(
    r"\W*(?:eds|(?-i:EDITORS)|att(?:entio)?n\.? editors|note to editors|not for publication"
    r"|(?:private|internal) note|redaktionelle hinweise?) ?(?::| [-–—]+) *\w",
    re.I,
)


def is_private(note: str, role: str) -> bool:
    """True if a note's role or its first word says that it is for the agency's own staff."""
    return bool(_PRIVATE_ROLE.search(role) or _PRIVATE_NOTE.match(note))


def is_a_note(paragraph: str) -> bool:
    """True for a paragraph such as `Eds: Adds quotes.` An "Editor's note" is meant for readers."""
    return bool(_NOTE_IN_A_TEXT.match(paragraph))
