<?xml version="1.0" encoding="utf-8"?>
{% set incomplete = 1 if summary.faults else 0 %}
{% set totals %}tests="{{ targets | length + passed | length + incomplete }}" failures="{{ summary.targets.broken }}" errors="{{ incomplete }}" skipped="{{ summary.targets.unverified }}"{% endset %}
<testsuites {{ totals }}>
<testsuite name="links" {{ totals }} timestamp="{{ summary.times.started[:19] }}">
{% if incomplete %}
<testcase classname="links" name="the whole check"><error message="the check is incomplete"/></testcase>
{% endif %}
{% for target, group in targets %}
{% set first = group.rows[0] %}
{% set tag = {"broken": "failure", "unverified": "skipped", "warning": "system-out"}[first.severity] %}
<testcase classname="links" name="{{ target }}"><{{ tag }}{% if first.severity != "warning" %} message="{{ first.kind }}: {{ first.detail }}"{% endif %}>{{ first.kind }}: {{ first.detail }}
{% for row in group.rows %}
{{ row.source }}{{ ", line %d" % row.line if row.line }}
{% endfor %}
</{{ tag }}></testcase>
{% endfor %}
{% for target in passed %}
<testcase classname="links" name="{{ target }}"/>
{% endfor %}
</testsuite>
</testsuites>
