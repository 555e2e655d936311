"""Feeds the 2005 study's Table 1 to the census's pipeline, one site for each letter."""

from webstudy.items import CountedPage, CountedTable, SurveyedName
from webstudy.spiders import tablecensus
from webstudy.studies.census.results.study_2005 import TABLE_1

DATA = CountedTable(True, 1.0, True, 11, 2, 0)
LAYOUT = CountedTable(False, 0.0, False, 1, 1, 0)


class Study2005(tablecensus.TableCensus):
    # These two make summary.csv, which is all that the study's table can be compared with.
    pipelines = tablecensus.TableCensus.pipelines[:2]

    async def work(self):
        # The sums are stored with each page, and a row for each table would take ten seconds.
        self.run.store._add_tables = lambda rows: 0
        for letter, row in TABLE_1.items():
            tables = (DATA,) * row.data_tables + (LAYOUT,) * (row.tables - row.data_tables)
            pages = tuple(CountedPage(str(n), "", tables[n :: row.pages]) for n in range(row.pages))
            yield SurveyedName(f"{letter}.com", "ok", pages=pages)
