"""A month's bill for 100 states of 100 resources, at list prices in us-east-1 on x86-64, with no free tier."""

from dataclasses import dataclass

GB_SECOND, DISK_GB_SECOND = 0.0000166667, 0.0000000309
MILLION = 1e6
STATES, RUNS, DAYS = 100, 4 * 30, 30
SCANNER_GB, EXTRA_DISK_GB = 2, 4
# Every 5 minutes, every 15 minutes, and 100 state writes of 3 events each.
DAILY_LOCK_RUNS, DAILY_SWEEPS, DAILY_WRITES, DAILY_EVENTS = 288, 96, 100, 100 * 3
# Both scanners are cold at each run.
COLD_STARTS = RUNS * 2
# A metric is paid for by the hours in which it is sent. Two are sent all day, and a scan's three for two hours a run.
METRICS, ALARMS = 2 + 3 * (RUNS * 2) / (DAYS * 24), 9


@dataclass
class Seconds:
    """What the functions are billed for each kind of work."""

    scan_of_a_state: float
    cold_start: float
    lock_run: float
    sweep: float
    event: float


def monthly(seconds: Seconds, calls_per_state: dict[str, float], log_bytes: float) -> dict[str, float]:
    """`log_bytes` is for one invocation."""

    def calls(*names: str) -> float:
        return sum(count for name, count in calls_per_state.items() if name.startswith(names)) * STATES * RUNS

    writes, reads = calls("dynamodb:Put", "dynamodb:Update", "dynamodb:Delete"), calls("dynamodb:Get", "dynamodb:Query")
    scan_seconds = seconds.scan_of_a_state * STATES * RUNS + seconds.cold_start * COLD_STARTS
    invocations = STATES * RUNS + (DAILY_LOCK_RUNS + DAILY_SWEEPS + DAILY_EVENTS) * DAYS
    return {
        "scans": scan_seconds * (SCANNER_GB * GB_SECOND + EXTRA_DISK_GB * DISK_GB_SECOND),
        # lock-reaper has half a gigabyte, and the others two. An audit follows each write, and takes 3 s.
        "other functions": (
            seconds.lock_run * DAILY_LOCK_RUNS / 2
            + (seconds.sweep * DAILY_SWEEPS + seconds.event * DAILY_EVENTS + 3 * DAILY_WRITES) * 2
        )
        * DAYS
        * GB_SECOND,
        # Each sweep reads every cursor, and Lambda polls the queue about 650,000 times a month.
        "requests": writes * 0.625 / MILLION
        + (reads + DAILY_SWEEPS * DAYS * 50) * 0.125 / MILLION
        + calls("s3:") * 2 / MILLION
        + invocations * 0.2 / MILLION
        + 0.65 * 0.4,
        # 100 versions of 200 kB for each state, one provider's zip, and 50 MB in the tables with their backups.
        "logs and storage": invocations * log_bytes / 1e9 * 0.53
        + (STATES * 100 * 200e3 / 1e9 + 0.2) * 0.023
        + 0.05 * 0.45,
        "metrics and alarms": METRICS * 0.30 + ALARMS * 0.10,
        "the key": 1.0,
    }
