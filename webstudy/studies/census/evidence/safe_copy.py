"""Makes a copy of a counted page that is safe to open, with one of its tables marked.

Only what the lists below name is kept, so a copy has no script, no form and no address to fetch or
follow. Its Content-Security-Policy says the same again, and holds on disk too.
"""

from turbohtml import Element
from turbohtml.clean import OnDisallowed, Policy, sanitize_node

from webstudy.pages.parsing import parse_html
from webstudy.runs.writers import report_template
from webstudy.studies.census.evidence.places import TablePlace

TARGET = "webstudy-table"
"""The id of the marked table."""

_TAGS = """
    html head body style table caption colgroup col thead tbody tfoot tr td th
    div p pre blockquote center address hr br h1 h2 h3 h4 h5 h6 ul ol li dl dt dd menu dir
    main header footer nav aside section article figure figcaption details summary
    a span font b i u s strike strong em big small sub sup tt code kbd samp var cite q abbr
    del ins mark time bdi bdo nobr wbr ruby rt rp img
    fieldset legend label input button select optgroup option textarea
"""
_ATTRIBUTES = """
    id class style lang dir title hidden open align valign width height border cellpadding
    cellspacing bgcolor color text link size face nowrap colspan rowspan span scope start
    alt type value placeholder checked selected multiple rows cols
"""
# Nothing that places, clips or fades an element is here, so nothing can cover or hide the table.
_STYLES = """
    display float clear width max-width min-width color background background-color
    font font-family font-size font-style font-weight line-height text-align text-decoration
    text-transform vertical-align white-space direction list-style list-style-type
    padding padding-top padding-right padding-bottom padding-left
    border border-top border-right border-bottom border-left border-color border-style border-width
    border-collapse border-spacing flex flex-direction flex-wrap gap
"""
_NEVER_SHOWN = frozenset({"script", "title", "iframe", "noframes", "noembed", "datalist", "dialog"})
_POLICY = Policy(
    tags=frozenset(_TAGS.split()),
    attributes={
        "*": frozenset(_ATTRIBUTES.split()),
        "a": frozenset({"href"}),
        "img": frozenset({"src"}),
        "style": frozenset({"media"}),
    },
    url_schemes=frozenset({"data"}),
    allow_relative_urls=False,
    allow_fragment_urls=True,
    css_properties=frozenset(_STYLES.split()),
    on_disallowed_tag=OnDisallowed.STRIP,
    remove_with_content=_NEVER_SHOWN,
)


def safe_copy(html: str | bytes, table_index: int, place: TablePlace | None = None) -> str:
    """Returns the page with that table marked, and with a bar that describes any `place`.

    It raises `IndexError` if the page has no such table.
    """
    document = parse_html(html).remove("template")
    table = document.select("table")[table_index]
    _bring_into_view(table)
    for namesake in document.select(f"#{TARGET}"):
        del namesake.attrs["id"]
    table.attrs["id"] = TARGET
    document.remove("input[type=hidden i]")  # they may hold a session's token
    for link in document.select("a[href]"):
        link.attrs["href"] = f"#{TARGET}"
    for picture in document.select("img[src]:not([src^='data:'])"):
        del picture.attrs["src"]
    page = sanitize_node(document, _POLICY).html
    return report_template(__package__, "copy.html").render(page=page, place=place, target=TARGET)


def _bring_into_view(table: Element) -> None:
    """Undoes whatever would hide the table, or have it removed with an element around it."""
    around = [each for each in table.ancestors if isinstance(each, Element)]
    for element in (table, *around):
        if element.tag not in _POLICY.tags or element.namespace != table.namespace:
            element.unwrap()
            continue
        element.attrs.pop("hidden", None)
        element.attrs["style"] = "display: revert !important"
        if element.tag == "details":
            element.attrs["open"] = ""
