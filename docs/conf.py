"""The manual as a site. Its source is the whole repository, so links read the same in both."""

project = "Multi-agent reinforcement learning"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "index"
include_patterns = ["*.md", "index.rst", "docs/*", "packages/*/*.md", "packages/*/docs/*.md"]
myst_heading_anchors = 3
default_role = "literal"  # what backticks mean in docstrings
maximum_signature_line_length = 120
autodoc_member_order = "bysource"
html_theme, html_title, html_show_copyright = "furo", project, False
autodoc_inherit_docstrings = False
