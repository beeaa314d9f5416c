"""`shiftlab figures`: executing the book's chapters with papermill, and the form in which they are stored."""

import atexit
import logging
import os
import re
import runpy
import shutil
import sys
from argparse import Namespace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

from shiftlab._utils import GraphUnavailable, ShiftlabError, refuse_unknown, replacing
from shiftlab._utils.options import figure_width
from shiftlab.cli.output import typed
from shiftlab.course.notebooks import fold, notebook_folders, tags

try:
    import ipykernel  # noqa: F401  (papermill does not depend on it)
    import nbformat
    import papermill
    import pypdf  # noqa: F401  (the kernel scales figures with it)
    from nbclient.exceptions import DeadKernelError
except ModuleNotFoundError as missing:
    raise ShiftlabError(f"figures needs {missing.name}. Run: pip install papermill ipykernel pypdf") from None

FINGERPRINT = "shiftlab"  # the key in a notebook's metadata that says what its outputs came from
_loaded = cache(runpy.run_path)


def tidy(notebook: nbformat.NotebookNode, parameters: dict[str, Any]) -> None:
    """Remove what belongs to this run and this machine: timings, paths and warnings. Then fold it for Colab."""
    kept = {key: value for key, value in notebook.metadata.items() if key in ("kernelspec", FINGERPRINT)}
    notebook.metadata = kept | {"language_info": {"name": "python"}}
    for cell in list(notebook.cells):
        if "injected-parameters" in tags(cell):
            cell.source = "\n".join(f"{name} = {value!r}" for name, value in parameters.items())
            if not parameters:
                notebook.cells.remove(cell)
    fold(notebook)
    notebook.cells = nbformat.from_dict(notebook.cells)
    for count, cell in enumerate((cell for cell in notebook.cells if cell.cell_type == "code"), start=1):
        cell.outputs = _printed_together([output for output in cell.outputs if output.get("name") != "stderr"])
        for part in (cell, *cell.outputs):
            if "execution_count" in part:
                part.execution_count = count


def _printed_together(outputs: list[nbformat.NotebookNode]) -> list[nbformat.NotebookNode]:
    """Join neighbouring pieces of printed text, which the kernel splits by their timing."""
    joined: list[nbformat.NotebookNode] = []
    for output in outputs:
        if joined and joined[-1].output_type == output.output_type == "stream":
            joined[-1].text += output.text
        else:
            joined.append(output)
    return joined


def printed_warnings(notebook: nbformat.NotebookNode) -> list[str]:
    """The warnings in an executed notebook, which whoever runs it will see too."""
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    stderr = "".join(output.text for output in outputs if output.get("name") == "stderr")
    return sorted(set(re.findall(r"\w*Warning: .*", stderr)))


def _chapters_in(folder: Path) -> list[Path]:
    """The package holds its chapters in an archive, which is unpacked for as long as this process lasts."""
    if (archive := folder / "chapters.zip").exists():
        folder = Path(mkdtemp(), "_notebooks")
        atexit.register(shutil.rmtree, folder.parent, ignore_errors=True)
        shutil.unpack_archive(archive, folder)
    return sorted(folder.glob("[0-9][0-9]*-*.ipynb"))


def find_chapters(wanted: list[str]) -> list[Path]:
    """The chapters named by number, file or part of a name: those of the current checkout, or the package's own."""
    chapters = next(filter(None, map(_chapters_in, notebook_folders())), None)
    if chapters is None:
        raise ShiftlabError("This copy of shiftlab has no chapters. Install it again with pip, or use a checkout.")
    chosen = []
    for name in wanted:
        part = f"{int(name):02d}-" if name.isdecimal() else Path(name).stem.lower()
        words = re.sub(r"^\d\w*-(?=.)", "", part)  # they decide, if the number before them is wrong
        matches = [path for path in chapters if part in path.stem] or [path for path in chapters if words in path.stem]
        if not matches:
            refuse_unknown("chapter", (path.stem for path in chapters), name)
        chosen += matches
    return list(dict.fromkeys(chosen)) or chapters


def share_parameters(chapters: list[Path], parameters: dict[str, Any]) -> list[dict[str, Any]]:
    """For each chapter, the parameters that it declares. One that none declares is an error."""
    declared = [set(papermill.inspect_notebook(path)) - {"out"} for path in chapters]
    refuse_unknown("parameter", set().union(*declared), *parameters)
    return [{name: value for name, value in parameters.items() if name in names} for names in declared]


def execute(source: Path, parameters: dict[str, Any], out: Path, target: Path) -> None:
    """Run a chapter, which saves its figures in `out`, and write it with its new outputs to `target`."""
    if target.parent.name == "_notebooks":
        raise ShiftlabError("--update stores outputs in a checkout of the book, and this is none. Drop it.")
    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    try:
        notebook = papermill.execute_notebook(
            source,
            None,
            {**parameters, "out": str(out)},
            kernel_name="python3",
            progress_bar=sys.stderr.isatty(),
            cwd=source.parent,
            extra_arguments=["--IPKernelApp.log_level=CRITICAL"],
        )
    except papermill.PapermillExecutionError as error:
        if error.ename == GraphUnavailable.__name__:
            raise GraphUnavailable(error.evalue) from None
        raise ShiftlabError(f"{source.stem} failed in cell {error.exec_count}: {error.ename}: {error.evalue}") from None
    except DeadKernelError:
        raise ShiftlabError(f"The kernel died in {source.stem}. The usual cause is too little memory.") from None
    warnings = printed_warnings(notebook)
    for warning in warnings:
        print(f"      {warning}")
    tidy(notebook, parameters)
    notebook.metadata.pop(FINGERPRINT, None)
    if target == source and (tool := source.parents[1] / "book/_tools/freshness.py").exists():
        notebook.metadata[FINGERPRINT] = _loaded(str(tool))["fingerprint"](notebook) | {"warnings": warnings}
    with replacing(target) as scratch:
        nbformat.write(notebook, scratch)


ON_ANY_GRAPH = ("sparse-gradient", "epsilon-robustness", "per-hop-gradients", "feature-correlation", "over-smoothing")
_GRAPH_FLAGS = ("graph_file", "nodes", "edges", "features", "encoding", "split")


def _store_graph(args: Namespace, path: str) -> None:
    from shiftlab.cli.inputs import load_graph, tell  # these import torch, which only the kernel needs otherwise
    from shiftlab.own_graph.for_chapters import store

    data = load_graph(args)
    if data.edge_weight is not None:
        tell("The chapters do not use edge weights.")
    store(data, args.split, path)


def _parameters(args: Namespace) -> dict[str, Any]:
    parameters = {name: typed(value) for name, value in args.p}
    if args.update and parameters:
        raise ShiftlabError("--update stores the book's default results, so it takes no -p. Drop one of them.")
    if file := parameters.get("model_file"):  # the kernel works in the notebook's folder
        if not Path(str(file)).is_file():
            raise ShiftlabError(f"model_file: there is no file {file}. Name the Python file that registers your model.")
        parameters["model_file"] = str(Path(str(file)).resolve())
    return parameters


def _execute_all(chapters: list[Path], shares: list[dict[str, Any]], args: Namespace) -> None:
    kept = []
    for number, (path, share) in enumerate(zip(chapters, shares, strict=True), start=1):
        print(f"[{number}/{len(chapters)}] {path.stem}", flush=True)
        folder = Path(args.out).resolve() / path.stem
        try:
            execute(path, share, folder, path if args.update else folder / path.name)
        except GraphUnavailable as error:
            if not args.update:
                raise
            kept.append(path.stem)
            print(f"      keeps its committed outputs. {error}")
    print(f"Executed {len(chapters) - len(kept)} of {len(chapters)} chapters; figures and data are in {args.out}.")
    if kept:
        print(f"Kept their committed outputs, for want of a download: {', '.join(kept)}.")


def figures(args: Namespace) -> None:
    parameters = _parameters(args)
    if figure_width(args.width):
        if args.update:
            raise ShiftlabError("--update stores the book's own figures, so it takes no --width. Drop one of them.")
        os.environ["SHIFTLAB_FIGURE_WIDTH"] = args.width  # the kernels inherit it
    given = [name for name, value in vars(args).items() if value is not None]
    if not any(name in _GRAPH_FLAGS or name.endswith("_column") for name in given):
        chapters = find_chapters(args.chapters)
        _execute_all(chapters, share_parameters(chapters, parameters), args)
        return

    if args.update or "dataset" in parameters:
        raise ShiftlabError("Your own graph takes the place of -p dataset, and cannot --update the book. Drop one.")
    chapters = find_chapters(args.chapters or list(ON_ANY_GRAPH))
    if others := [path.stem for path in chapters if not path.stem.endswith(ON_ANY_GRAPH)]:
        raise ShiftlabError(f"{others[0]} is about the book's own graphs. Choose from: {', '.join(ON_ANY_GRAPH)}.")
    with TemporaryDirectory() as private:  # the output folder gets passed on, and must not hold the graph
        parameters["dataset"] = str(Path(private, "graph.pt"))
        shares = share_parameters(chapters, parameters)
        _store_graph(args, parameters["dataset"])
        _execute_all(chapters, shares, args)
