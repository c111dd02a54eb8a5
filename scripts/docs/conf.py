"""Sphinx's settings. make_site.py gathers the pages that it reads."""

from pathlib import Path

project = "Kiln"
extensions = ["myst_parser"]
exclude_patterns = ["extra"]
myst_heading_anchors = 4
highlight_language = "none"
smartquotes = False

# Furo uses the system's fonts and carries its own scripts, so the site needs no network.
html_theme = "furo"
html_title = "Kiln"
html_static_path = ["static"]
html_css_files = ["kiln.css"]
html_search_scorer = str(Path(__file__).with_name("scorer.js"))
html_copy_source = False
html_show_copyright = False
html_theme_options = {
    "light_css_variables": {"color-brand-primary": "#a63c0c", "color-brand-content": "#a63c0c"},
    "dark_css_variables": {"color-brand-primary": "#ff9d66", "color-brand-content": "#ff9d66"},
}
