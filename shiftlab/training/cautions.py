"""What `fit` refuses, or says, when a score would mislead."""

from shiftlab.data.names import class_names
from shiftlab.nn import Model
from shiftlab.own_model.adapters import UserModel
from shiftlab.training.prepared import Prepared
from shiftlab.training.recipe import Recipe
from shiftlab.training.run import Run

_ENOUGH_NODES = 5


def numbering(prepared: Prepared) -> None:
    if prepared.values is not None:
        values = prepared.class_values
        listed = ", ".join(map(str, values[:6])) + (f" and {len(values) - 6:,} more" if len(values) > 6 else "")
        prepared.warn(
            f"The labels are {listed}, so the model has {prepared.classes} outputs, "
            "one for each of run.classes. run.predict() answers in your numbers."
        )


def unread(recipe: Recipe, model: Model, prepared: Prepared) -> None:
    """`edge_attr` may hold weights, distances or kinds of edge, and only the user knows which."""
    asks = model.asks if isinstance(model, UserModel) else {}
    ignored = prepared.data.edge_attr is not None and "edge_attr" not in asks
    if ignored and recipe.schedule.weighted is None and prepared.data.edge_weight is None:
        prepared.warn(
            "edge_attr is ignored: only a module of your own can ask for it. If it holds weights, call it edge_weight. "
            "weighted=False ignores it without this warning."
        )


def one_answer(run: Run) -> None:
    """Say if the model has learned nothing. Under a tenth of the answers due to the other classes counts as none."""
    outcome, prepared = run._outcome, run._outcome.prepared
    answers = outcome.calibration.standings(outcome.test_logits).argmax(dim=1)
    top = int(answers.bincount(minlength=1).argmax())
    given, due = int((answers != top).sum()), int((prepared.y[run.split.test] != top).sum())
    if len(answers) < _ENOUGH_NODES or 10 * given > due:
        return
    remedy = "Try more epochs, fewer layers or less weight_decay."
    if run.metric == "accuracy" and prepared.has_rare_class(run.split):
        remedy = "With a rare class, accuracy rewards that. Choose the metric macro-f1."
    name = class_names(prepared.data, prepared.class_values)[top]
    prepared.warn(f"{run.kept} predicts one class, {name!r}, for all or nearly all test nodes. {remedy}")
