"""Words what the page and the terminal show of a comparison of two censuses."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

from webstudy.runs.comparison import Figures
from webstudy.runs.formatting import counted, number
from webstudy.studies.census.results.figures import FigureKey
from webstudy.studies.census.results.intervals import MIN_SITES
from webstudy.studies.census.results.pairing import PairedSample, PairedSites, ShareChange

FOOTNOTE = (
    "Of figures that have not really changed, up to one in twenty will still seem to have risen or "
    "fallen."
)

_VERDICTS = {"rose": "rose", "fell": "fell", "chance": "may be chance"}
_MAX_NAMED = 10


class ChangeRow(NamedTuple):
    """One group's sites in both censuses, and the change that they show."""

    label: str
    sample: PairedSample
    change: ShareChange

    @classmethod
    def of(cls, label: str, paired: PairedSites, figure: FigureKey, is_site_mean: bool) -> Self:
        sample = paired.sample(figure, is_site_mean=is_site_mean)
        return cls(label, sample, sample.change())

    @property
    def verdict(self) -> str:
        """The verdict, or the reason why there is none."""
        if self.change.verdict in _VERDICTS:
            return _VERDICTS[self.change.verdict]
        if not self.sample.is_comparable:
            return "no verdict"
        sites = min(self.sample.old.sites, self.sample.new.sites)
        if sites >= MIN_SITES:
            return "cannot tell: not a share"
        return f"cannot tell: only {counted(sites, 'site')}" if sites else "cannot tell: 0 sites"

    def cells(self) -> list[str]:
        old, new, _ = self.change
        return [
            *(self.label, self.verdict, self.change.change_text, self.change.interval_text),
            *(old.text, old.interval_text, new.text, new.interval_text),
            *(number(self.sample.old.sites), number(self.sample.new.sites)),
        ]


def table_of_changes(
    caption: str, rows: Sequence[ChangeRow], whole: str, *, is_detail: bool, of: str = "group"
) -> Figures:
    """Puts the verdict first, where a phone shows it. `whole` is what the percentages are of."""
    columns = (
        *(of, "verdict", "change", "its interval"),
        *("old %", "old interval", "new %", "new interval"),
        *(f"old sites with {whole}", f"new sites with {whole}"),
    )
    return Figures(caption, columns, [row.cells() for row in rows], is_detail)


def note_on_small_groups(file: str) -> str:
    return (
        f"A verdict takes {MIN_SITES} sites in each census that have what the percentage is of. "
        f"Groups with fewer are gathered into one row, and {file} has each."
    )


def overall_answer(totals: Mapping[str, ShareChange]) -> str:
    """Says in a few words which of the figures, each given by its title, have changed."""
    judged = {title: x for title, x in totals.items() if x.verdict != "unknown"}
    if not judged:
        return f"No change can be judged, as no share rests on {MIN_SITES} sites in both censuses."
    changed = [
        f"{title} {x.verdict} from {x.old.text}% to {x.new.text}%"
        for title, x in judged.items()
        if x.verdict != "chance"
    ]
    figures = counted(len(judged), "figure")
    if len(judged) < len(totals):
        figures += " that can be judged"
    if not changed:
        return f"Of {figures}, none has changed by more than chance."
    more = f"; and {len(changed) - _MAX_NAMED} more" if len(changed) > _MAX_NAMED else ""
    named = "; ".join(changed[:_MAX_NAMED])
    return f"Of {figures}, {len(changed)} changed by more than chance. {named}{more}."
