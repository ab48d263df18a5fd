"""`make docs` builds the site from the repository's root, so that the README is a page of it."""

project = "slate-env"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "docs/index"
include_patterns = ["*.md", "docs/*.md", "docs/*.rst"]
myst_heading_anchors = 3
default_role = "literal"  # docstrings mark code as Markdown does
napoleon_custom_sections = ["Spaces", "Reward", "Episode end"]
napoleon_use_ivar = True
autodoc_default_options = {"members": True, "undoc-members": True, "member-order": "bysource"}
autodoc_typehints = "none"
html_theme = "furo"
html_title = project
