"""Bringing other people's operators under a contract."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, ClassVar

from dq.airflow import assets, compat
from dq.airflow.contracts.bound_contract import GUARD_DECORATORS, Guard
from dq.airflow.operator import DqOperator, adopt, class_of, data_in, guards_of
from dq.core.file import File
from dq.core.table import Table

# What these return, like any operator that can skip others, steers the DAG or is a command's output; it is not data.
_RETURNS_NO_DATA = ("@task.bash", "@task.branch", "@task.short_circuit", "@task.sensor")


class _Wrapper(DqOperator):
    """Goes before another operator class, whose `execute` does the work and whose `on_kill` ends it."""

    output_fields = ("output_table",)
    stops_when_killed: ClassVar[bool] = False
    _resume: Callable[[Any], Any] | None = None
    _ending: BaseException | None = None

    def execute(self, context: compat.Context, **resumed_with: Any) -> Any:
        if self._resume:
            # The resumed method has called this, and `resume_execution` checks what comes of it.
            return super(DqOperator, self).execute(context, **resumed_with)
        return self._checked(context)

    def resume_execution(self, next_method: str, next_kwargs: dict[str, Any] | None, context: compat.Context) -> Any:
        """A deferred task ends here, not in `execute`."""
        self._resume = partial(super().resume_execution, next_method, next_kwargs)
        return self._checked(context)

    def run(self, context: compat.Context) -> Any:
        try:
            return (self._resume or super().run)(context)
        except BaseException as ending:
            if not compat.may_end_well(ending):
                raise
            self._ending = ending
            return None

    def _checked(self, context: compat.Context) -> Any:
        result = super().execute(context)
        if self._ending:
            raise self._ending
        return result

    def _checked_against_contracts(self, result: Any, context: compat.Context) -> Any:
        if not (self.operator_name.startswith(_RETURNS_NO_DATA) or hasattr(self, "skip_all_except")):
            self._returned = list(data_in(result))
            return super()._checked_against_contracts(result, context)
        super()._checked_against_contracts(None, context)
        return result

    def get_python_source(self) -> str:
        """What a virtualenv task runs: the function without `@dq.contract`, which is applied outside it."""
        module = ast.parse(super().get_python_source())  # type: ignore[misc]
        function: Any = module.body[0]
        names = compat.task_argument(self, "python_callable").__globals__
        function.decorator_list = [node for node in function.decorator_list if not _is_contract(node, names)]
        return ast.unparse(module) + "\n"


def _is_contract(decorator: ast.expr, names: dict[str, Any]) -> bool:
    first, *rest = ast.unparse(getattr(decorator, "func", decorator)).split(".")
    found = reduce(lambda owner, name: getattr(owner, name, None), rest, names.get(first))
    return any(found is known for known in GUARD_DECORATORS)


def guarded_class(base: Any, *guards: Guard) -> Any:
    """A subclass of any operator class, whose result is also checked against these contracts."""
    is_ours = issubclass(base, DqOperator)
    # OpenLineage has an extractor for the name PythonOperator, which would hide the checks.
    name = "GuardedPythonOperator" if base.__name__ == "PythonOperator" else base.__name__
    namespace = {"guards": (*base.guards, *guards) if is_ours else guards, "__module__": base.__module__}
    return type(base)(name, (base,) if is_ours else (_Wrapper, base), namespace)


def apply_contracts(task: Any) -> None:
    """Bring a finished task, of any class and mapped or not, under its contracts, and declare its Assets."""
    if guards_of(task) and not issubclass(class_of(task), DqOperator):
        if isinstance(task, compat.MappedOperator):
            task.operator_class = guarded_class(task.operator_class)
        else:
            task.__class__ = guarded_class(type(task))
    if issubclass(class_of(task), DqOperator):
        adopt(task)
    elif any(isinstance(item, Table | File) for item in (*task.inlets, *task.outlets)):
        assets.declare(task)
