"""The simulation, with short words for the tests that script it."""

from orchestrator.actions.explain import explain
from orchestrator.model.schedule import Cron, Once
from orchestrator.model.spec import DagSpec, TaskSpec
from tests.scheduler.simulation import START, Simulation

HOURLY = Cron(("@hourly",), "UTC")


class Stage(Simulation):
    def load(self, *tasks, dag_id="d", schedule=Once(), start_date=START, **more):  # noqa: B008
        more = {"is_paused_upon_creation": False, **more}
        self.save(DagSpec(dag_id, schedule=schedule, start_date=start_date, tasks=tasks, **more))
        self.start_scheduler()
        self.settle()

    def running(self):
        return {name(instance): token for token, (_, instance) in self.alive.items()}

    def end(self, task, how="success", **more):
        self.end_attempt(self.running()[task], how, **more)
        self.settle()

    def run_all(self):
        while self.alive:
            self.end(next(iter(self.running())))

    def states(self, run=None):
        return {name(each): each.state for each in self.instances(run or self.runs()[0])}

    def why(self, *args, dag_id="d"):
        return [each for each in explain(self.db, dag_id, *args) if each.subject != "scheduler"]


def name(instance):
    return instance.task_id + (f"[{instance.map_index}]" if instance.map_index >= 0 else "")


def task(task_id, *upstream, **more):
    return TaskSpec(task_id, "Fake", upstream, **more)
