"""Recognises layout tables that have the regular rows of data: code listings, navigation, notes.

The model would take these for data. Each is known by its structure and by everyday words, so that
it does not matter which generator made the page.
"""

import re
from itertools import pairwise

from turbohtml import Element

from webstudy.tables.structure import Row, TableNode
from webstudy.tables.text import is_hidden

MAX_TEXT = 2000
MAX_BAR_ROWS = 4
MAX_LISTING_COLUMNS = 4
MIN_INDEX_ROWS = 4
MAX_WRAPPERS = 8

_PAGER_TEXT = re.compile(
    r"\W*(prev(?:ious)?|next|up|home|back|forward|top|contents|index|older|newer)"
    r"(?: (?:page|chapter|section|topic|capture|post|class|package))?\W*|([<«‹←◀]+|[>»›→▶]+)",
    re.IGNORECASE,
)
_PAGER_LINK = "a[rel=prev], a[rel=next], a[accesskey=p], a[accesskey=n]"
_MENU_WORD = re.compile(
    r"(?:(?:main|site|quick|related|useful|other|our|latest) )?"
    r"(?:menu|navigation|links|sections|categories|pages|map)|(?:table of )?contents|see also"
    r"|home(?: ?page)?|(?:about|contact)(?: us| me)?|news|blog|faqs?|help|search|sitemap|careers"
    r"|(?:log|sign) ?(?:in|up)|privacy(?: policy)?|terms(?: of \w+)?|archives",
    re.IGNORECASE,
)
_NOTE_WORD = re.compile(
    r"\W*(?:note|tip|hint|warning|caution|important|danger|attention)\W*", re.IGNORECASE
)
_NAVIGATION_NAME = re.compile(r"(?<![a-z])(?:nav(?!y|al)|(?:menu|toc|toolbar|breadcrumbs?)\b)")
_CODE_NAME = re.compile(
    r"(?<![a-z])(?:line[-_]?n[ou]|gutter|(?:source|src|diff|highlight)\b)|-code\b"
)
_SOURCE_LINE = re.compile(
    r"[A-Za-z_]\w+\((?!s\))|\w ?[-+:]?= ?\S|[{}]|\S;$|^(?:#!|#include|//|/\*|</?\w|\$ )"
    r"|^(?:import|from|def|class|return|if|else|for|end|let|var|const|echo|use|package)\b"
    r"|^(?:SELECT|FROM|WHERE|INSERT|UPDATE|CREATE|RUN|COPY) |^[a-z_][\w-]*:(?: \S+)?$"
)
_FOOTNOTE_MARK = re.compile(r"\[\w{1,12}\]|[*†‡§]{1,3}|[①-⑳❶-❿]")
_BULLETS = tuple("•·*»›▸►")


def short_text(element: Element) -> str:
    """Returns the start of an element's text, with single spaces."""
    return " ".join(element.text[:MAX_TEXT].split())


def link_density(cell: Element) -> float:
    """Returns the share of a cell's letters and digits that lie in links."""
    links = cell.select("a[href]")
    if not links:
        return 0
    linked = "".join(link.text[:MAX_TEXT] for link in links[:MAX_TEXT])
    return min(1, _count_alphanumerics(linked) / (_count_alphanumerics(cell.text) or 1))


def _count_alphanumerics(text: str) -> int:
    return sum(map(str.isalnum, text[: 10 * MAX_TEXT]))


def is_menu_word(text: str) -> bool:
    """True if a text is a usual entry or title of a site's menu, such as "Contact us"."""
    return bool(_MENU_WORD.fullmatch(text))


def is_note_word(text: str) -> bool:
    """True if a text is the title of an admonition, such as "Note" or "Warning"."""
    return bool(_NOTE_WORD.fullmatch(text))


def is_pager_link(cell: Element) -> bool:
    """True if a cell is a link such as "Next" or "Up", in words or as a picture."""
    link = cell.select_one("a[href]")
    if link is None:
        return False
    text = short_text(link)
    if not text:
        picture = link.select_one("img[alt]")
        text = (picture and picture.attr("alt")) or link.attr("title") or ""
    return bool(_PAGER_TEXT.fullmatch(text[:40])) and not cell.select_one("code, tt")


def matches_layout_pattern(table: TableNode, rows: list[Row]) -> bool:
    """True if a table without column headers is of one of the kinds in this module."""
    first_texts = [row[0].text[:MAX_TEXT].strip() for row in rows if len(row) > 1]
    if not first_texts:
        return False
    is_narrow = table.longest_row <= MAX_LISTING_COLUMNS
    if is_narrow and _is_code_listing(table, rows, first_texts):
        return True
    if is_narrow and _is_footnotes(rows, first_texts):
        return True
    if _is_function_declaration(table, rows) or _is_replay_date_picker(rows):
        return True
    if not table.element.select_one("a[href]"):
        return False
    return _is_navigation_bar(table, rows) or _is_link_box(table, rows, first_texts)


def is_alphabetical_index(table: TableNode, rows: list[Row], *, has_headers: bool) -> bool:
    """True if the table is an A-Z index: links in runs, each run under its initial."""
    if len(rows) < MIN_INDEX_ROWS or not table.element.select_one("a[href]"):
        return False
    for above, below in pairwise(rows):
        # Most rows are told from an initial by their first cell alone.
        if len(above[0].text.strip()) > 1:
            continue
        initial = "".join([cell.text for cell in above]).strip()
        if len(initial) != 1 or initial.isdigit():
            continue
        entry = [cell for cell in below if cell.text.strip()]
        if not entry or not entry[0].select_one("a[href]"):
            continue
        if above[0].tag == "th" or short_text(entry[0]).upper().startswith(initial.upper()):
            # Records with values of their own may be grouped by initial too.
            values = [short_text(cell) for cell in entry[1:] if not cell.select_one("a[href]")]
            return not values or (not has_headers and len(values) == 1 and " " in values[0])
    return False


def _is_code_listing(table: TableNode, rows: list[Row], first_texts: list[str]) -> bool:
    """Finds lines of code beside their numbers. A diff has two columns of numbers, with gaps."""
    if 5 * sum(not text or text.isdecimal() for text in first_texts) < 3 * len(first_texts):
        return False
    lines = [row for row in rows if len(row) > 1]
    gutters = [[short_text(cell).strip("+-.:") for cell in row[:-1]] for row in lines]
    numbers = [
        [int(text) for text in gutter if text]
        for gutter in gutters
        if all(not text or (text.isdecimal() and len(text) < 8) for text in gutter)
    ]
    consecutive = sum(any(n + 1 in below for n in above) for above, below in pairwise(numbers))
    if len(numbers) < 0.7 * len(lines) or not consecutive or 2 * consecutive < len(numbers) - 2:
        return False
    if table.element.closest("pre, code") or all(row[-1].select_one("pre") for row in lines):
        return True
    names = [element.attr("class") or "" for element in (table.element, *lines[-1])]
    if _CODE_NAME.search(" ".join(names).lower()):
        return True
    texts = [text for row in lines if (text := short_text(row[-1]))]
    return 3 * sum(bool(_SOURCE_LINE.search(text)) for text in texts) > len(texts)


def _is_function_declaration(table: TableNode, rows: list[Row]) -> bool:
    """Finds the declaration of a function, which has a row for each parameter to line them up."""
    if len(rows[0]) < 3 or rows[0][1].text.strip() != "(":
        return False
    return any(cell.text.strip().startswith(")") for cell in table.cells[-MAX_LISTING_COLUMNS:])


def _is_footnotes(rows: list[Row], first_texts: list[str]) -> bool:
    if not all(map(_FOOTNOTE_MARK.fullmatch, first_texts)) or any(len(row) != 2 for row in rows):
        return False
    return not any(row[0].select_one("code, tt") for row in rows)


def _is_replay_date_picker(rows: list[Row]) -> bool:
    """Finds the date picker in a web archive's toolbar: a day between two arrows, and years."""
    if len(rows) > 3 or any(len(row) != 3 for row in rows):
        return False
    texts = [[short_text(cell) for cell in row] for row in rows]
    if any(len(text) > 10 for row in texts for text in row):
        return False
    days = [
        row for row in texts if row[1].isdecimal() and not _count_alphanumerics(row[0] + row[2])
    ]
    years = [row for row in texts if re.fullmatch(r"(?:(?:19|20)\d\d){3}", "".join(row))]
    return bool(days and years) and texts[0] not in years


def _is_navigation_bar(table: TableNode, rows: list[Row]) -> bool:
    """Finds a header, footer or toolbar with links to the previous and the next page."""
    if len(rows) > MAX_BAR_ROWS:
        return False
    if table.element.select_one(_PAGER_LINK):
        return True
    pager_links = [sum(map(is_pager_link, row)) for row in rows]
    if max(pager_links) > 1 or (len(rows) == 2 and sum(pager_links) > 1):
        return True
    if len(rows) == 2 and any(pager_links) and len(table.element.select("a[href]")) <= 2:
        return True  # the first page has no previous one, and the last no next
    # Data may be hidden too, as in a tab, but does not then consist of buttons and short labels.
    cells = [cell for row in rows for cell in row]
    buttons = [cell for cell in cells if not cell.text.strip() and cell.select_one("a[href]")]
    if len(buttons) < 2 or any(len(short_text(cell)) > 30 for cell in cells):
        return False
    wrapper: Element | None = table.element
    for _ in range(MAX_WRAPPERS):
        if wrapper is None or is_hidden(wrapper):
            return wrapper is not None
        parent = wrapper.parent
        wrapper = None if parent is None else parent.closest("[style], [hidden]")
    return False


def _is_link_box(table: TableNode, rows: list[Row], first_texts: list[str]) -> bool:
    """Finds a menu of links with their summaries, or a box of links in labelled groups."""
    element = table.element
    if _is_named_navigation(element):
        return 2 * sum(any(map(link_density, row)) for row in rows) >= len(rows)
    pairs = [row for row in rows if len(row) > 1]
    if all(len(text) > 1 and text.startswith(_BULLETS) for text in first_texts):
        return all(link_density(row[0]) > 0.9 for row in pairs)
    if not table.marked_cells or rows[0][0].tag != "th" or any(len(row) > 3 for row in pairs):
        return False
    groups = [row[1] for row in pairs if row[1].tag == "td"]
    links = sum(len(cell.select("a[href]")) for cell in groups)
    return links >= 2 * len(groups) > 0 and all(link_density(cell) > 0.6 for cell in groups)


def _is_named_navigation(table: Element) -> bool:
    if table.closest("nav, [role=navigation], [role=toolbar], [role=menubar]"):
        return True
    names = [table.attr(name) or "" for name in ("class", "id", "summary")]
    return bool(_NAVIGATION_NAME.search(" ".join(names).lower()))
