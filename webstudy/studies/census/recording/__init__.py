"""The WARC files in which `record=1` keeps a live census, and from which it can be repeated.

The records of one name stand together, and each has the header `Webstudy-Name`. The first is a
metadata record with the name's outcome and the ids of the responses that were counted.
"""

NAME_HEADER = "Webstudy-Name"
FORMAT = "webstudy-survey"
VERSION = 1
FACTS = ("name", "outcome", "detail", "final_url", "title", "landing_site")
"""The fields of `SurveyedName` that the metadata record holds as they are."""
