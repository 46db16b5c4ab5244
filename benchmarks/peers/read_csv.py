"""Read a CSV file with the raymeta in `checkout`, or without one with pandas."""

import json
import sys
import time
from pathlib import Path

import pandas as pd

arguments = json.loads(sys.argv[1])
if arguments["checkout"]:
    sys.path.insert(0, arguments["checkout"])
    from raymeta.data import DataOptions, load_dataset

start = time.process_time()
if arguments["checkout"]:
    load_dataset(arguments["path"], DataOptions(target="label"))
else:
    pd.read_csv(arguments["path"])
seconds = time.process_time() - start
# getrusage would count the memory of the parent process too.
status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
print(json.dumps({"seconds": seconds, "memory": int(status["VmHWM"].split()[0]) * 1024 / 1e9}))
