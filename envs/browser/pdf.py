"""Replacing the browser's PDF viewer with the document's text, so that it can be read, scrolled and searched."""

import asyncio
import base64
import io

from playwright.async_api import Error, Frame

from memonaut.core.errors import ActionError
from memonaut.envs.browser.bridge import call_page_function
from memonaut.envs.tasks import SURROGATE

MAX_PDF_BYTES = 20_000_000
MAX_PDF_PAGES = 100


def extract_lines(data: bytes) -> list[str]:
    """Return the text lines of the PDF in `data`, with a heading for each page. Raises `ActionError` if it has none."""
    from pypdf import PdfReader

    try:
        pages = PdfReader(io.BytesIO(data)).pages
        texts = [page.extract_text() for page in pages[:MAX_PDF_PAGES]]
    except Exception as error:  # a malformed file can raise nearly any type
        raise ActionError(f"it can't be parsed ({type(error).__name__})") from error
    if not any(text.strip() for text in texts):
        raise ActionError("it has no text layer")
    lines = []
    for page_number, text in enumerate(texts, start=1):
        lines.append(f"Page {page_number} of {len(pages)}")
        lines.extend(SURROGATE.sub("\ufffd", text).splitlines())
    if len(pages) > MAX_PDF_PAGES:
        lines.append(f"The pages after page {MAX_PDF_PAGES} are left out.")
    return lines


async def show_pdf_text(frame: Frame) -> str | None:
    """Show the text of the PDF in `frame`. Return None, or a note that says why the viewer was kept."""
    try:
        data = base64.b64decode(await call_page_function(frame, "fetchPdf", MAX_PDF_BYTES))
        lines = await asyncio.to_thread(extract_lines, data)
    except ActionError as error:
        return f"the text of a PDF, because {error}"
    except Error:
        return "the text of a PDF, because it could not be fetched again"
    await call_page_function(frame, "showPdfText", lines)
    return None
