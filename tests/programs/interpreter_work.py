"""Keeps a Python interpreter busy with everyday work. The argument is the number of rounds."""

import json
import re
import sys


def fibonacci(n: int) -> int:
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def one_round() -> None:
    records = [{"id": n, "name": f"item {n * 7919 % 10007}", "tags": [n % 7]} for n in range(10000)]
    text = json.dumps(records)
    sorted(json.loads(text), key=lambda record: str(record["name"]))
    re.findall(r"item (\d+)", text)
    fibonacci(25)


for _ in range(int(sys.argv[1])):
    one_round()
