"""Write the book's address, from _config.yml, into every notebook: its install cell and its links.

With the arguments URL and BRANCH, first write those into _config.yml.
"""

import copy
import json
import re
import sys
from pathlib import Path

import nbformat
import yaml
from addresses import absolute_links, pages_address, relative_links, web_address

from shiftlab._utils.files import replacing
from shiftlab.course.notebooks import split_title, tags

ROOT = Path(__file__).parents[2]
UNPUBLISHED = """\
from importlib import import_module
from importlib.util import find_spec

if find_spec("shiftlab") is None:
    raise ModuleNotFoundError("Run 'pip install .' in a checkout of shiftlab.")"""
PUBLISHED = """\
import subprocess
import sys
from importlib import import_module, invalidate_caches
from importlib.util import find_spec

source = {source}
if find_spec("shiftlab") is None:  # as on Colab, whose own torch is kept
    pip = [sys.executable, "-m", "pip"]
    subprocess.check_call([*pip, "install", "--quiet", source])
    invalidate_caches()"""
IMPORT = '\n_ = import_module("shiftlab")  # first, as it quietens the import of PyG'


def set_address(root: Path, url: str, branch: str) -> None:
    setting = f"repository:\n  url: {json.dumps(web_address(url))}\n  branch: {json.dumps(branch)}\n"
    path = root / "_config.yml"
    text = re.sub(r"^repository:\n(  .*\n)+", lambda _: setting, path.read_text(encoding="utf-8"), flags=re.MULTILINE)
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def stamp(root: Path) -> None:
    config = yaml.safe_load((root / "_config.yml").read_bytes())
    url, branch = web_address(config["repository"]["url"]), config["repository"]["branch"]
    install = (PUBLISHED.format(source=json.dumps(f"git+{url}@{branch}")) if url else UNPUBLISHED) + IMPORT
    site = config.get("html", {}).get("baseurl") or pages_address(url)

    if (reading := root / "shiftlab/diagnosis/book.json").exists():  # the chapters that a report of `why` links to
        address = f'"site": {json.dumps(site.rstrip("/"))}'
        text = re.sub(r'"site": ".*"', lambda _: address, reading.read_text(encoding="utf-8"))
        with replacing(reading) as scratch:
            scratch.write_text(text, encoding="utf-8")

    def linked(text: str, folder: Path) -> str:
        text = relative_links(text, folder, root)
        return absolute_links(text, folder, root, site) if site else text

    for path in [*root.glob("notebooks/*.ipynb"), *root.glob("notebooks/assignments/*.ipynb")]:
        before = copy.deepcopy(notebook := nbformat.read(path, as_version=4))
        for cell in notebook.cells:
            if "install" in tags(cell):
                cell.source = cell.source.removesuffix(split_title(cell)[1]) + install
            elif cell.cell_type == "markdown":
                cell.source = linked(cell.source, path.parent)
            for output in cell.get("outputs", []):
                if "text/markdown" in output.get("data", {}):
                    output.data["text/markdown"] = linked(output.data["text/markdown"], path.parent)
        if notebook != before:
            with replacing(path) as scratch:
                nbformat.write(notebook, scratch)


if __name__ == "__main__":
    if len(sys.argv) not in (1, 3):
        sys.exit("Give the repository's URL and a branch, or nothing.")
    try:
        if len(sys.argv) == 3:
            set_address(ROOT, *sys.argv[1:])
        stamp(ROOT)
    except ValueError as error:
        sys.exit(str(error))
