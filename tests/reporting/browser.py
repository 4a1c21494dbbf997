"""A report as a parser reads it, and as Chromium lays it out."""

import base64
import io
import os
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.elements, self.tables, self._words, self._rows = [], {}, [], None
        self.feed(path.read_text("utf-8"))
        self.text = " ".join(" ".join(self._words).split())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        if tag == "table":
            self._rows = self.tables.setdefault(dict(attributes)["id"], [])
        elif tag == "tr":
            self._rows.append([])
        elif tag in ("th", "td"):
            self._rows[-1].append("")

    def handle_endtag(self, tag):
        if tag == "table":
            self._rows = None

    def handle_data(self, data):
        if self.lasttag != "style":
            self._words.append(data)
        if self._rows and self._rows[-1]:
            self._rows[-1][-1] += data.strip()

    def pictures(self, description):
        """The JPEG images whose descriptions start with this, as RGB arrays."""
        return [
            np.array(Image.open(io.BytesIO(base64.b64decode(image["src"].partition(",")[2]))))
            for tag, image in self.elements
            if tag == "img" and image["alt"].startswith(description)
        ]


def printed(path):
    """The page as a PDF's bytes."""
    chromium = shutil.which("chromium") or pytest.skip("Chromium is not installed")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    pdf = path.with_suffix(".pdf")
    flags += [f"--user-data-dir={path.with_suffix('.profile')}", f"--print-to-pdf={pdf}"]
    subprocess.run([chromium, *flags, path.as_uri()], check=True, capture_output=True)
    return pdf.read_bytes()
