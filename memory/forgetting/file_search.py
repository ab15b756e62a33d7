"""Searches a file for a text, whatever its encoding, also inside Office documents, archives and PDFs."""

import gzip
import html
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from memonaut.core.files import TEXT_ENCODINGS
from memonaut.memory.storage.blocklist import Blocklist

CHUNK_BYTES = 2**22
OVERLAP_CHARACTERS = 8000  # so that a match may cross the end of a chunk
MAX_UNPACKED_BYTES = 256 * 10**6  # of one file, over all its members
MAX_ARCHIVE_DEPTH = 3
# A letter that is a word by itself. In place of NUL, it stops UTF-16 from matching as letters with gaps between them.
MATCH_BREAKER = "\u3400"
MARKUP_TAG = re.compile(r"<[^<>]{0,2000}>")
JSON_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|[nrt])")


class UnsearchableError(Exception):
    """The file is unreadable, encrypted, or unpacks past the limits."""


def contains_text(path: Path, matcher: Blocklist) -> bool:
    """Return whether the name or the content of `path` has a match of `matcher`. Raises `UnsearchableError`."""
    if matcher.find_spans(path.name):
        return True
    try:
        with path.open("rb") as file:
            return any(map(matcher.find_spans, _Extractor().extract_texts(file, 0)))
    except (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise UnsearchableError from error


class _Extractor:
    def __init__(self) -> None:
        self._remaining_bytes = MAX_UNPACKED_BYTES

    def extract_texts(self, file: IO[bytes], depth: int) -> Iterator[str]:
        """Yield the texts in `file`, which is nested in `depth` archives, and the names of its members."""
        signature = file.read(4)
        file.seek(0)
        if depth > MAX_ARCHIVE_DEPTH:
            raise UnsearchableError
        if signature == b"PK\x03\x04":
            with zipfile.ZipFile(file) as archive:
                for member in archive.infolist():
                    yield member.filename
                    with archive.open(member) as content:
                        yield from self.extract_texts(self._decompress_member(content), depth + 1)
        elif signature.startswith(b"\x1f\x8b"):
            with gzip.GzipFile(fileobj=file) as decompressed:
                yield from self.extract_texts(self._decompress_member(decompressed), depth + 1)
        else:
            yield from _decode_chunks(file)
        if signature == b"%PDF":
            yield from _extract_pdf_pages(file)

    def _decompress_member(self, member: IO[bytes] | gzip.GzipFile) -> io.BytesIO:
        content = member.read(self._remaining_bytes + 1)
        self._remaining_bytes -= len(content)
        if self._remaining_bytes < 0:
            raise UnsearchableError
        return io.BytesIO(content)


def _extract_pdf_pages(file: IO[bytes]) -> Iterator[str]:
    import pypdf

    try:
        yield from (page.extract_text() for page in pypdf.PdfReader(file).pages)
    except Exception as error:  # a malformed PDF raises nearly any type
        raise UnsearchableError from error


def _decode_chunks(file: IO[bytes]) -> Iterator[str]:
    """Yield each chunk in its likeliest encodings, both as it is and without markup and escapes."""
    import chardet

    previous_tails: dict[str, str] = {}
    while chunk := file.read(CHUNK_BYTES) + file.readline(CHUNK_BYTES):
        detections = (
            chardet.detect(chunk, max_bytes=len(chunk), include_encodings=TEXT_ENCODINGS),
            chardet.detect(chunk),
        )
        encodings = {detection["encoding"] or "" for detection in detections} - {""}
        for encoding in encodings or ("utf-8", "cp1252", "utf-16-le", "utf-16-be"):  # a binary format such as .xls
            decoded = chunk.decode(encoding, errors="replace").replace("\0", MATCH_BREAKER)
            text = previous_tails.get(encoding, "") + decoded
            previous_tails[encoding] = text[-OVERLAP_CHARACTERS:]
            unescaped = JSON_ESCAPE.sub(lambda match: chr(int(match[1], 16)) if match[1] else " ", text)
            yield from {text, html.unescape(MARKUP_TAG.sub(" ", unescaped))}
