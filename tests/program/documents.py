"""Small PDFs and notebooks."""

PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk"
    "+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


def pdf(*pages):
    """The text of a PDF with one line on each page."""
    kids = " ".join(f"{4 + 2 * index} 0 R" for index in range(len(pages)))
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    for line in pages:
        drawing = f"BT /F1 12 Tf 10 20 Td ({line}) Tj ET"
        page = "/Type/Page/Parent 2 0 R/MediaBox[0 0 400 40]/Resources<</Font<</F1 3 0 R>>>>"
        objects.append(f"<<{page}/Contents {len(objects) + 2} 0 R>>")
        objects.append(f"<</Length {len(drawing)}>>\nstream\n{drawing}\nendstream")
    text, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, each in enumerate(objects, 1):
        table += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{each}\nendobj\n"
    trailer = f"trailer<</Size {len(objects) + 1}/Root 1 0 R>>\nstartxref\n{len(text)}\n%%EOF\n"
    return text + table + trailer


def notebook():
    outputs = [
        {"name": "stdout", "output_type": "stream", "text": ["printed\n"]},
        {
            "data": {"image/png": PIXEL + "\n", "text/plain": ["a figure"]},
            "metadata": {},
            "output_type": "display_data",
        },
        {"ename": "E", "evalue": "v", "output_type": "error", "traceback": ["\x1b[31mat\x1b[0m"]},
    ]
    code = {"cell_type": "code", "execution_count": 2, "id": "b", "metadata": {"tags": ["x"]}}
    return {
        "cells": [
            {"cell_type": "markdown", "id": "a", "metadata": {}, "source": ["# Café\n", "text"]},
            {**code, "outputs": outputs, "source": ["print(1)"]},
        ],
        "metadata": {"language_info": {"name": "python"}},
        "nbformat": 4,
        "nbformat_minor": 5,
    }
