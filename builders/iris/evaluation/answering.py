"""A model's answers, asked for here or read from a file: a row for each question and input."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from builders.core.errors import InputError
from builders.core.user_table import UserTable, read_table
from builders.iris.evaluation.client import ANSWERED, CUT, EMPTY, FAILED, REFUSED, Client
from builders.iris.evaluation.inputs import INPUTS, WINDOWS, Scenes
from builders.iris.evaluation.replies import ask_all
from builders.iris.evaluation.workspace import Workspace
from builders.iris.sheets import one_of, prose, require_new

STATUSES = (ANSWERED, CUT, EMPTY, REFUSED, FAILED)
_ANSWERS = pl.Schema(dict.fromkeys(["trial_id", "input", "status", "answer", "detail"], pl.String))


def ask(
    client: Client, scenes: Scenes, questions: pl.DataFrame, inputs: Sequence[str], folder: Path
) -> pl.DataFrame:
    """As in the paper, windows are swept for ambiguous questions only."""
    asked = [
        (question, name)
        for question in questions.iter_rows(named=True)
        for name in inputs
        if name not in WINDOWS or question["condition"] == "ambiguous"
    ]
    replies = ask_all(client, [scenes.asking(*pair) for pair in asked], folder)
    rows = [
        (question["trial_id"], name, reply.status, reply.text, reply.detail)
        for (question, name), reply in zip(asked, replies, strict=True)
    ]
    return pl.DataFrame(rows, _ANSWERS, orient="row")


def read_answers(path: Path, work: Workspace) -> pl.DataFrame:
    table = read_table(path, _ANSWERS.names())
    table.require("trial_id", "input", "answer")
    table.refuse_near("status")
    ids, inputs = trial_ids(table, work), one_of(table, "input", [*INPUTS, *WINDOWS])
    keys = list(zip(ids, inputs, strict=True))
    require_new(table, keys, set(), "this question and input have an answer already")
    given = [one_of(table, "status", STATUSES, False), prose(table, "answer")]
    status, answer = pl.col("status").fill_null(ANSWERED), pl.col("answer")
    is_answer = status.is_in([ANSWERED, CUT])
    return pl.DataFrame([ids, inputs, *given, prose(table, "detail")]).with_columns(
        status=pl.when(is_answer, answer.is_null()).then(pl.lit(EMPTY)).otherwise(status),
        answer=pl.when(is_answer).then(answer),
    )


def trial_ids(table: UserTable, work: Workspace) -> pl.Series:
    ids = table.text("trial_id").str.to_lowercase()
    if ids.is_empty():
        raise InputError(f"{table.path} has no rows under its header.")
    known = {id_.lower(): id_ for id_ in work.release["questions"]["trial_id"]}
    for at, id_ in enumerate(ids):
        if id_ not in known:
            problem = "is no question of this release. Mend it or, after a withdrawal, delete it"
            raise table.error(at, f"'{id_}' {problem}.")
    return ids.replace_strict(known)


def unanswered(answers: pl.DataFrame, where: str) -> list[str]:
    """Notes on the replies that are not whole answers."""
    counts = dict(answers["status"].value_counts().iter_rows())
    fates = {
        CUT: "are scored as they stand",
        EMPTY: "are not scored",
        REFUSED: "are not scored",
        FAILED: "are not scored, and the next run asks again",
    }
    return [
        f"Replies marked '{status}': {counts[status]}. They {fate}. {where}"
        for status, fate in fates.items()
        if status in counts
    ]
