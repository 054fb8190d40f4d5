"""Sphinx's settings for `make docs`.

The source folder is the repository's root, so the links between the Markdown files work unchanged.
"""

from typing import Any

# The sidebar. Sphinx warns of a page that is not listed.
CONTENTS = {
    "Start here": "docs/tutorial docs/your-plant docs/environments docs/real-rig "
    "docs/troubleshooting",
    "How it works": "docs/method docs/mechanism docs/structure docs/algorithms",
    "Research": "docs/sweeps-and-figures docs/extending docs/results docs/speed figures/README",
    "Discrete methods": "docs/discrete docs/discrete-*",
    "Reference": "docs/api/* docs/run-format docs/architecture docs/papers CHANGELOG",
}

project = html_title = "PILCO"
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "figures/README.md", "docs/**"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = False

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3

default_role = "literal"  # Docstrings put code in single backticks, as Markdown does.
autodoc_default_options = {"members": True, "undoc-members": True}
autodoc_inherit_docstrings = False
autodoc_member_order = "bysource"
autodoc_typehints = "none"
autodoc_preserve_defaults = True
toc_object_entries_show_parents = "hide"


def add_contents(app: Any, page: str, source: list[str]) -> None:
    """Give the README its table of contents here, so that the file needs no Sphinx markup."""
    if page == root_doc:
        for caption, pages in CONTENTS.items():
            lines = "```{toctree}", ":hidden:", ":glob:", f":caption: {caption}", *pages.split()
            source[0] += "\n".join(["", *lines, "```", ""])


def setup(app: Any) -> None:
    app.connect("source-read", add_contents)
