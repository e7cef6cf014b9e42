"""Arguments: the file for the stamps, [each task's parents, copies of the graph], luigid's port."""

import json
import os
import sys
import time

import luigi

out, (parents, copies), port = sys.argv[1], json.loads(sys.argv[2]), int(sys.argv[3])


class Step(luigi.Task):
    copy = luigi.IntParameter()
    number = luigi.IntParameter()

    def requires(self):
        return [Step(self.copy, parent) for parent in parents[self.number]]

    def complete(self):
        return os.path.exists(f"{out}.{self.copy}.{self.number}")

    def run(self):
        with open(out, "a") as file:
            file.write(f"{time.time()}\n")
        open(f"{out}.{self.copy}.{self.number}", "w").close()


where = {"scheduler_url": f"http://127.0.0.1:{port}"} if port else {"local_scheduler": True}
last = [Step(copy, len(parents) - 1) for copy in range(copies)]
sys.exit(not luigi.build(last, workers=8, log_level="WARNING", **where))
