"""Tells data tables from layout tables. docs/classifier.md describes it for users.

It is a cascade, in which each stage is dearer than the last and sees fewer tables:

1. `decision` settles the obvious cases by rule, and asks `layout_patterns` and `data_patterns`
   whether the table is of a known kind.
2. `model` scores the rest with a few boosted trees over `quick_features`.
3. If that score is close, `model` uses many more trees over the full `features`.
"""
