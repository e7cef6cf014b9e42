"""Operators that fail when data is not as expected."""

import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

from orchestrator.sdk.exceptions import AirflowException, AirflowFailException
from orchestrator.sdk.integrations.sql import BaseSQLOperator, cells

_RATIOS: dict[str, Callable[[float, float], float]] = {
    "max_over_min": lambda now, past: max(now, past) / min(now, past),
    "relative_diff": lambda now, past: abs(now - past) / past,
}
_COLUMN_MEASURES = {
    "null_check": "SUM(CASE WHEN {0} IS NULL THEN 1 ELSE 0 END)",
    "distinct_check": "COUNT(DISTINCT({0}))",
    "unique_check": "COUNT({0}) - COUNT(DISTINCT({0}))",
    "min": "MIN({0})",
    "max": "MAX({0})",
}
# Each comparison, and the side to which a tolerance moves its bound.
_BOUNDS = {
    "greater_than": [(operator.gt, -1)],
    "geq_to": [(operator.ge, -1)],
    "less_than": [(operator.lt, 1)],
    "leq_to": [(operator.le, 1)],
    "equal_to": [(operator.ge, -1), (operator.le, 1)],
}


def _number(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError):
        return None


def _meets(value: Any, conditions: dict[str, Any]) -> bool:
    tolerance = conditions.get("tolerance")
    return value is not None and all(
        compare(value, bound + side * abs(bound) * tolerance if tolerance else bound)
        for name, bound in conditions.items()
        for compare, side in _BOUNDS.get(name, ())
    )


class _Check(BaseSQLOperator):
    template_ext: Sequence[str] = (".hql", ".sql")
    ui_color = "#fff7e6"

    def faults(self) -> Iterator[str]:
        raise NotImplementedError

    def execute(self, context: Any) -> None:
        if faults := list(self.faults()):
            self._raise_exception("\n".join(["Test failed.", *faults]))
        self.log.info("The check passed.")

    def _row(self, sql: str, parameters: Any = None) -> list[Any]:
        row = self.get_db_hook().get_first(sql, parameters)
        if not row:
            self._raise_exception(f"The query gave no rows: {sql}")
        self.log.info("Result: %s", row)
        return cells(row)

    def _raise_exception(self, message: str) -> NoReturn:
        raise (AirflowException if self.retry_on_failure else AirflowFailException)(message)


class SQLCheckOperator(_Check):
    """Every value of the first row must be true."""

    template_fields: Sequence[str] = ("sql", *BaseSQLOperator.template_fields)

    def __init__(self, *, sql: str, parameters: Any = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.sql = sql
        self.parameters = parameters

    def faults(self) -> Iterator[str]:
        if not all(row := self._row(self.sql, self.parameters)):
            yield f"Not all of {row} are true."


class SQLValueCheckOperator(SQLCheckOperator):
    """Every value of the first row must be `pass_value`, give or take the share `tolerance`."""

    template_fields: Sequence[str] = ("pass_value", *SQLCheckOperator.template_fields)

    def __init__(self, *, pass_value: Any, tolerance: Any = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.pass_value = str(pass_value)
        self.tol = _number(tolerance)

    def faults(self) -> Iterator[str]:
        expected = _number(self.pass_value)
        for value in self._row(self.sql, self.parameters):
            if expected is None:
                passed = str(value) == self.pass_value
            else:
                passed = _meets(_number(value), {"equal_to": expected, "tolerance": self.tol})
            if not passed:
                yield f"{value!r} is not {self.pass_value} (tolerance: {self.tol})."


class SQLThresholdCheckOperator(SQLCheckOperator):
    """The first value must lie between two bounds, each a number or a query."""

    template_fields: Sequence[str] = (
        "min_threshold",
        "max_threshold",
        *SQLCheckOperator.template_fields,
    )

    def __init__(self, *, min_threshold: Any, max_threshold: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.min_threshold = min_threshold
        self.max_threshold = max_threshold

    def faults(self) -> Iterator[str]:
        value = self._row(self.sql, self.parameters)[0]
        low, high = (
            self._row(bound)[0] if _number(bound) is None else _number(bound)
            for bound in (self.min_threshold, self.max_threshold)
        )
        if not _meets(value, {"geq_to": low, "leq_to": high}):
            yield f"{value} is not between {low} and {high}."


class SQLIntervalCheckOperator(_Check):
    """Each metric's ratio to its value `days_back` days earlier must be below its threshold."""

    template_fields: Sequence[str] = ("sql1", "sql2", *BaseSQLOperator.template_fields)

    def __init__(
        self,
        *,
        table: str,
        metrics_thresholds: dict[str, float],
        date_filter_column: str = "ds",
        days_back: int = -7,
        ratio_formula: str = "max_over_min",
        ignore_zero: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if ratio_formula not in _RATIOS:
            raise ValueError(f"ratio_formula is {ratio_formula!r}. Use {' or '.join(_RATIOS)}.")
        self.metrics_thresholds = metrics_thresholds
        self.ratio_formula = ratio_formula
        self.ignore_zero = ignore_zero
        select = f"SELECT {', '.join(metrics_thresholds)} FROM {table} WHERE {date_filter_column}="
        self.sql1 = select + "'{{ ds }}'"
        self.sql2 = select + f"'{{{{ macros.ds_add(ds, {-abs(days_back)}) }}}}'"

    def faults(self) -> Iterator[str]:
        for (metric, threshold), now, past in zip(
            self.metrics_thresholds.items(), self._row(self.sql1), self._row(self.sql2), strict=True
        ):
            if now is None or past is None:
                passed = False
            elif now == 0 or past == 0:
                passed = self.ignore_zero
            else:
                passed = _RATIOS[self.ratio_formula](now, past) < threshold
            if not passed:
                yield f"{metric} went from {past} to {now}; its threshold is {threshold}."


class _TableCheck(_Check):
    template_fields: Sequence[str] = ("table", "partition_clause", *BaseSQLOperator.template_fields)

    def __init__(self, *, table: str, partition_clause: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.table = table
        self.partition_clause = partition_clause

    def _source(self, check: dict[str, Any]) -> str:
        clauses = filter(None, (self.partition_clause, check.get("partition_clause")))
        where = " AND ".join(clauses)
        return f"{self.table} WHERE {where}" if where else self.table


class SQLColumnCheckOperator(_TableCheck):
    """Measures of columns, such as `{"price": {"min": {"greater_than": 0}}}`, must be in bounds."""

    template_fields: Sequence[str] = ("column_mapping", *_TableCheck.template_fields)

    def __init__(
        self, *, column_mapping: dict[str, dict[str, Any]], accept_none: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.column_mapping = column_mapping
        self.accept_none = accept_none
        for column, checks in column_mapping.items():
            for measure, conditions in checks.items():
                if measure not in _COLUMN_MEASURES or not _BOUNDS.keys() & conditions:
                    raise ValueError(
                        f"The check {measure!r} of column {column!r} must be one of "
                        f"{', '.join(_COLUMN_MEASURES)}, with one of {', '.join(_BOUNDS)}."
                    )

    def faults(self) -> Iterator[str]:
        for column, checks in self.column_mapping.items():
            for measure, conditions in checks.items():
                expression = _COLUMN_MEASURES[measure].format(column)
                [value] = self._row(f"SELECT {expression} FROM {self._source(conditions)}")
                if not _meets(0 if value is None and self.accept_none else value, conditions):
                    yield f"{measure} of {column} is {value}, against {conditions}."


class SQLTableCheckOperator(_TableCheck):
    """Each `check_statement` must hold for every row, or for the table if it aggregates."""

    template_fields: Sequence[str] = ("checks", *_TableCheck.template_fields)

    def __init__(
        self, *, checks: dict[str, dict[str, Any]], accept_none: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.checks = checks
        self.accept_none = accept_none

    def faults(self) -> Iterator[str]:
        for name, check in self.checks.items():
            [held] = self._row(
                f"SELECT MIN(held) FROM (SELECT CASE WHEN {check['check_statement']} "
                f"THEN 1 ELSE 0 END AS held FROM {self._source(check)}) AS checked"
            )
            if held is None and not self.accept_none:
                yield f"{name} found no rows to check."
            elif held == 0:
                yield f"{name} does not hold: {check['check_statement']}"
