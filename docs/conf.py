"""The settings of the site that `make docs` builds."""

from importlib.metadata import version as installed

project = html_title = "equiclust"
release = installed("equiclust")

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 3

# Docstrings mark code with single backticks, and describe their types in words.
default_role = "code"
autodoc_typehints = "none"
napoleon_use_ivar = True
napoleon_use_rtype = False
# Without this, an attribute such as labels_ loses its underscore.
strip_signature_backslash = True

html_theme = "furo"
html_show_copyright = html_show_sourcelink = False
toc_object_entries_show_parents = "hide"
