"""The forms a document can take. Each loads its libraries only when it is asked for."""

import os
from typing import TYPE_CHECKING

from relkit.model.errors import UsageError

if TYPE_CHECKING:
    from relkit.report.document import Document

FORMS = {".html": "html", ".htm": "html", ".pdf": "pdf", ".md": "markdown", ".xlsx": "xlsx", ".txt": "text"}
PAPERS = {"a4": "a4", "letter": "us-letter"}


def form_of(path: str | os.PathLike[str]) -> str:
    """The form that a file's suffix names. A name with none, such as /dev/stdout, gets plain text."""
    _, dot, suffix = os.path.basename(path).lower().rpartition(".")
    if dot and dot + suffix not in FORMS:
        raise UsageError(
            f"Cannot tell what form {path} should take.", "End its name in .html, .pdf, .md, .xlsx or .txt."
        )
    return FORMS[dot + suffix] if dot else "text"


def render(document: "Document", path: str | os.PathLike[str], *, paper: str = "a4") -> bytes:
    """The bytes of a document in the form that `path`'s suffix names. Nothing is written."""
    if paper.lower() not in PAPERS:
        raise UsageError(f"{paper!r} is not a paper size.", f"Choose from {', '.join(PAPERS)}.")
    match form_of(path):
        case "html":
            from relkit.report.forms import html

            return html.render(document).encode()
        case "pdf":
            from relkit.report.forms import pdf

            return pdf.render(document, PAPERS[paper.lower()])
        case "markdown":
            from relkit.report.forms import markdown

            return markdown.render(document).encode()
        case "xlsx":
            from relkit.report.forms import xlsx

            return xlsx.render(document)
    from relkit.report.forms import terminal

    return terminal.render(document).encode()
