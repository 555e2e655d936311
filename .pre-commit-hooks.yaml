- id: webstudy-links
  name: Check links
  description: Checks the links of Markdown and HTML files. It makes no request by default.
  entry: webstudy links
  args: [--offline]
  language: python
  types_or: [markdown, mdx, html]
  require_serial: true
