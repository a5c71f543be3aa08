import tomllib
from pathlib import Path

project = "xsmooth"
release = tomllib.loads(Path("../pyproject.toml").read_text())["project"]["version"]

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3

autodoc_typehints = "none"  # The docstrings give the types in words.
autodoc_preserve_defaults = True
default_role = "py:obj"
napoleon_use_rtype = False

html_theme = "furo"
html_title = f"xsmooth {release}"
html_show_copyright = False
