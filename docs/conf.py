"""Build the site from the repository's root, so that links work alike here and in Markdown.

sphinx-build -W -c docs . build/site
"""

import re
import shutil
from pathlib import Path

from docutils import nodes
from sphinx.addnodes import pending_xref

import polysym

project, release = "polysym", polysym.__version__
extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc", "sphinx.ext.autosummary"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**", "examples/README.md"]
exclude_patterns = [".*", "build", "docs/templates"]
templates_path = [str(Path(__file__).parent / "templates")]  # autosummary needs it in full

myst_enable_extensions = ["html_image"]
myst_heading_anchors = 3
default_role = "code"
autodoc_typehints = "none"  # the docstrings give them in words
smartquotes = False  # a choice such as "warn" must be fit to copy
numpydoc_show_class_members = False
# Only results have members for users. Those of an option, such as `Ridge`, are the package's own.
RESULTS = [n for n in polysym.__all__ if ".model." in getattr(polysym, n).__module__]
autosummary_context = {"results": RESULTS}
# `Fit` and `fit` would be one file on macOS and Windows.
autosummary_filename_map = {f"polysym.{n}": f"{n}-class" for n in RESULTS if n[0].isupper()}
toc_object_entries_show_parents = "hide"
add_module_names = False

html_theme = "pydata_sphinx_theme"
html_static_path, html_css_files = ["static"], ["site.css"]
html_title = "polysym"
html_show_sourcelink = html_show_copyright = False
html_sidebars = {page: [] for page in ("README", "CHANGELOG", "docs/tutorial", "docs/gallery")}

TOP = ["docs/tutorial", "docs/guide", "docs/gallery", "docs/reference", "CHANGELOG"]


def toctree(pages, caption=""):
    options = f":caption: {caption}\n" * bool(caption)
    return "\n```{toctree}\n:hidden:\n" + options + "\n" + "\n".join(pages) + "\n```\n"


def add_navigation(app, page, source):
    """The guide's own lists give the sidebar, so no page holds markup that only Sphinx reads."""
    if page == root_doc:
        source[0] += toctree(f"{Path(name).name.title()} <{name}>" for name in TOP)
    elif page == "docs/gallery":
        source[0] += toctree(["../examples/README"])
    elif page == "docs/guide":
        for caption, text in re.findall(r"^## (.+)\n((?s:.*?))(?=^## |\Z)", source[0], re.M):
            source[0] += toctree(re.findall(r"^- \[.+?\]\(([\w-]+)\.md\)", text, re.M), caption)


def link_calls(app, tree):
    """Link code such as `fit.plot()`, `cov=ps.HAC()` or `Curve.slope` to the reference."""
    for code in list(tree.findall(nodes.literal)):
        call = re.fullmatch(r"(?:\w+=)?(\w+)\.(\w+)(\([^()]*\))?", code.astext())
        if call and isinstance(code.parent, nodes.paragraph):
            owner = "" if call[1] == "ps" else f"{call[1][0].upper()}{call[1][1:]}."
            target = f"polysym.{owner}{call[2]}"
            link = pending_xref(
                "", code.deepcopy(), refdomain="py", reftype="obj", reftarget=target
            )
            code.parent.replace(code, link)


def hide_constructor(app, what, name, item, options, signature, returns):
    """Results come from calls such as `ps.fit`, and nobody builds one by hand."""
    return ("", None) if what == "class" and "Parameters\n" not in (item.__doc__ or "") else None


def add_index(app, error):
    if not error:
        shutil.copy(Path(app.outdir, f"{root_doc}.html"), Path(app.outdir, "index.html"))


def setup(app):
    app.connect("source-read", add_navigation)
    app.connect("doctree-read", link_calls)
    app.connect("autodoc-process-signature", hide_constructor)
    app.connect("build-finished", add_index)
