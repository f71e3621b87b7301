"""How long a probe takes beside a check, on 200 real-sized conversations.

python tests/benchmarks/probing.py CHATS.jsonl
"""

import sys
from pathlib import Path

from projects import GOLDEN, offline, run
from real_chats import record_real_chats

if __name__ == "__main__":
    log = Path(sys.argv[1]).resolve()
    with offline():
        record_real_chats(log, 200)
        check, _ = run(*GOLDEN, "check")
        probe, megabytes = run(*GOLDEN, "probe", codes=(0, 1))
        print(f"check {check:.1f} s; probe {probe:.1f} s, {probe / check:.1f} times as long, in {megabytes:.0f} MB")
        print(run.output.splitlines()[-1])
