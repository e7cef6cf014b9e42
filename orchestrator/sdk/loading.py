"""A file's DAGs with their specs, or else one message that says what is wrong and where."""

import traceback
from typing import NamedTuple

from orchestrator.config.dag_folder import may_hold_dags
from orchestrator.model.errors import OrchestratorError
from orchestrator.model.spec import DagSpec
from orchestrator.sdk import bytecode, importing, masking, runtime
from orchestrator.sdk.dag import DAG
from orchestrator.sdk.exceptions import AirflowException
from orchestrator.sdk.to_spec import describe

_LONGEST_ERROR = 20_000


class Contents(NamedTuple):
    dags: dict[str, DAG]
    specs: tuple[DagSpec, ...]
    error: str | None = None


def read(file: str, safe_mode: bool | None = None) -> Contents:
    path, line = importing.full_path(file), 0
    if safe_mode is None:
        safe_mode = runtime.config().dag_discovery_safe_mode
    dag = None
    try:
        if safe_mode and not path.endswith(".zip"):
            with open(path, "rb") as source:
                if not may_hold_dags(source.read()):
                    return Contents({}, ())
        dags, specs = importing.import_dags(file), []
        for dag in dags.values():
            path, line = dag.fileloc, dag.line
            specs.append(describe(dag))
        return Contents(dags, tuple(specs))
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        text = _explain(error, path, line, dag)
    text = masking.mask(text).encode(errors="backslashreplace").decode()
    if len(text) > _LONGEST_ERROR:
        text = f"{text[: _LONGEST_ERROR // 2]}\n[...]\n{text[-_LONGEST_ERROR // 2 :]}"
    return Contents({}, (), text)


def _explain(error: BaseException, path: str, line: int, dag: DAG | None) -> str:
    if isinstance(error, SystemExit):
        error.add_note("A DAG file must not exit. Put that under `if __name__ == '__main__':`.")
    report = traceback.TracebackException.from_exception(error)
    _keep_users_frames(report)
    text = "".join(report.format()).rstrip()
    if isinstance(error, AirflowException | OrchestratorError) or type(error).__module__.startswith(
        "orchestrator."
    ):
        text = text.replace(f"{type(error).__module__}.", "")
    if report.stack or isinstance(error, SyntaxError):
        return text
    where = f'File "{path}"' + (f", line {line}" if line else "")
    return f"{where}{f', in DAG {dag.dag_id!r}' if dag else ''}\n{text}"


def _keep_users_frames(report: traceback.TracebackException) -> None:
    report.stack[:] = [
        frame
        for frame in report.stack
        if bytecode.is_users(frame.filename) and not frame.filename.startswith("<frozen ")
    ]
    for other in (report.__cause__, report.__context__):
        if other:
            _keep_users_frames(other)
