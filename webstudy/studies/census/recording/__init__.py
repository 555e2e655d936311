"""The WARC files in which `record=1` keeps a live census, and from which it can be repeated.

The records of one name stand together, and each has the header `Webstudy-Name`. The first is a
metadata record with the name's outcome and the ids of the responses that were counted. Each file
begins with a warcinfo record, whose header `Webstudy-Recording` says what the whole should hold.
"""

NAME_HEADER = "Webstudy-Name"
RECORDING_HEADER = "Webstudy-Recording"
FORMAT = "webstudy-survey"
VERSION = 2
FACTS = ("name", "outcome", "detail", "final_url", "title", "landing_site")
"""The fields of `SurveyedName` that the metadata record holds as they are."""
UNLABELLED = "unlabelled"
"""Stands for the id of a recording of version 1, which had none."""
HEADLESS = "headless"
"""Stands for the id in a file that has lost its warcinfo record."""
