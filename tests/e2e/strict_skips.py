"""A pytest plugin that fails a file without tests, and any skip that tools/skip refuses."""

import subprocess
from pathlib import Path

import pytest

SKIP = Path(__file__).resolve().parents[2] / "tools/skip"


def fail_if_unexpected(report):
    if report.skipped:
        # pytest reports an expected failure as a skip, and it shows as little.
        reason = report.wasxfail if hasattr(report, "wasxfail") else report.longrepr[2]
        command = [SKIP, reason.removeprefix("Skipped: ")]
        answer = subprocess.run(command, capture_output=True, text=True, check=False)
        if answer.returncode:
            report.outcome, report.longrepr = "failed", answer.stderr
            vars(report).pop("wasxfail", None)
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return fail_if_unexpected((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report(collector):
    report = yield
    if report.passed and isinstance(collector, pytest.Module) and not report.result:
        report.outcome, report.longrepr = "failed", "This file has no tests."
    return fail_if_unexpected(report)
