"""Measuring and reporting for tests/bench. A benchmark is a script that calls compare() or report()."""

import os
import statistics


def rounds(default=5):
    return int(os.environ.get("MUSTER_BENCH_ROUNDS", default))


def report(title, samples, unit="s"):
    """Prints {label: [value]}. Ratios are to the last row."""
    baseline = statistics.median(list(samples.values())[-1])
    width = max(map(len, samples))
    print(f"\n{title}\n{'':{width}}  {'median':>12}  {'least':>9}  {'most':>9}  {'ratio':>6}  runs")
    for label, values in samples.items():
        median = statistics.median(values)
        print(f"{label:{width}}  {median:8.2f} {unit:3}  {min(values):9.2f}  {max(values):9.2f}  "
              f"{median / baseline:6.2f}  {len(values):4}", flush=True)


def compare(title, contenders, unit="s"):
    """Runs {label: function that returns one measurement} turn about, so that drift falls on all alike."""
    samples = {label: [] for label in contenders}
    for _ in range(rounds()):
        for label, measure in contenders.items():
            samples[label].append(measure())
    report(title, samples, unit)
