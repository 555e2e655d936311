"""The figures that a census leads with, for the terminal, the report and a comparison alike."""

from typing import NamedTuple

from webstudy.items import SiteCounts

RatioTerms = tuple[float, float]
"""A site's numerator and denominator."""


class Headline(NamedTuple):
    """One figure: how it is worked out from the sites, and the question that it answers."""

    column: str
    """Its column in summary.csv. Those of its interval end in `_low` and `_high`."""
    part: str
    whole: str
    """The fields of `SiteCounts` that are its numerator and its denominator."""
    is_site_mean: bool
    """True if each site counts once, and False if the sites' counts are pooled."""
    heading: str
    """A few words for the head of a column."""
    question: str

    def terms(self, site: SiteCounts) -> RatioTerms:
        """Returns what a site adds to this figure."""
        return getattr(site, self.part), getattr(site, self.whole)


DATA_SHARE = Headline(
    column="data_percent",
    part="data_tables",
    whole="tables",
    is_site_mean=False,
    heading="Data tables, % of all tables",
    question="What share of all tables hold data, rather than lay out the page?",
)
"""The figure of the 2005 study. A site weighs as much as it has tables."""

TABLE_PAGES = Headline(
    column="table_pages_percent",
    part="pages_with_table",
    whole="pages",
    is_site_mean=True,
    heading="Pages with a table, % on the average site",
    question="On the average site, what share of the pages have a table?",
)

HEADLINES = (
    DATA_SHARE,
    Headline(
        column="data_percent_site_mean",
        part="data_tables",
        whole="tables",
        is_site_mean=True,
        heading="Data tables, % on the average site",
        question="On the average site with tables, what share of them hold data?",
    ),
    TABLE_PAGES,
    Headline(
        column="data_pages_percent",
        part="pages_with_data_table",
        whole="pages",
        is_site_mean=True,
        heading="Pages with a data table, % on the average site",
        question="On the average site, what share of the pages have a data table?",
    ),
    Headline(
        column="layout_pages_percent",
        part="pages_with_layout_table",
        whole="pages",
        is_site_mean=True,
        heading="Pages with a layout table, % on the average site",
        question="On the average site, what share of the pages have a layout table?",
    ),
)

HOW_SITES_WEIGH = (
    "Among all tables, a few large sites can decide the share. "
    "For the average site, each site counts once."
)


class Answer(NamedTuple):
    """What a census says to a question, in sentences."""

    question: str
    text: str

    def __str__(self) -> str:
        return f"{self.question} {self.text}"
