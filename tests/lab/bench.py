"""Measuring and reporting for tests/bench. A benchmark is a script that calls compare() or report()."""

import json
import os
import statistics


def rounds(default=5):
    return int(os.environ.get("MUSTER_BENCH_ROUNDS", default))


def report(title, samples, unit="s"):
    """Prints {label: [value]} as a table, or as one line of JSON. Ratios are to the last row."""
    baseline = statistics.median(list(samples.values())[-1])
    rows = [{"label": label, "median": statistics.median(values), "least": min(values), "most": max(values),
             "ratio": statistics.median(values) / baseline if baseline else None, "runs": len(values)}
            for label, values in samples.items()]
    if os.environ.get("MUSTER_BENCH_JSON"):
        print(json.dumps({"title": title, "unit": unit, "load": os.getloadavg()[0], "rows": rows}), flush=True)
        return

    width = max(map(len, samples))
    print(f"\n{title}\n{'':{width}}  {'median':>12}  {'least':>9}  {'most':>9}  {'ratio':>6}  runs")
    for row in rows:
        ratio = "" if row["ratio"] is None else f"{row['ratio']:.2f}"
        print(f"{row['label']:{width}}  {row['median']:8.2f} {unit:3}  {row['least']:9.2f}  {row['most']:9.2f}  "
              f"{ratio:>6}  {row['runs']:4}", flush=True)


def measure(contenders):
    """Runs {label: function that returns one measurement} turn about, so that drift falls on all alike."""
    samples = {label: [] for label in contenders}
    for _ in range(rounds()):
        for label, run in contenders.items():
            samples[label].append(run())
    return samples


def compare(title, contenders, unit="s"):
    report(title, measure(contenders), unit)
