"""The metrics, the alert rules and the dashboard, against a real Prometheus."""

import contextlib
import json
import re
import shutil
import subprocess
import urllib.parse
from types import SimpleNamespace

import pytest
import yaml

import support
from machine import output

MONITORING = support.ROOT / "config" / "monitoring"
RULES = yaml.safe_load((MONITORING / "alerts.yaml").read_text())["groups"][0]["rules"]
DASHBOARD = json.loads((MONITORING / "dashboard.json").read_text())
# For each alert, series as promtool writes them: name, values that are healthy, and values that are not.
SYMPTOMS = {
    "InfeeddDown": [("up", "1x30", "0x30")],
    "InfeeddRestarting": [
        ("process_start_time_seconds", "1x20 2x9", "1+1x30"),
        ("infeedd_threads", "2x30", "2x30"),
    ],
    "InfeeddHoldsBackTraining": [('infeedd_streams_bound{by="cpu"}', "0x26 1 1 0 0", "1x24 0 1x4")],
    "InfeeddStorageHangs": [("infeedd_stalled_read_seconds", "0x29 30", "0x25 60+60x4")],
    "InfeeddStreamsFail": [("infeedd_stream_errors_total", "1x30", "0x25 1x4")],
    "InfeeddRefusesStreams": [("infeedd_refused_streams_total", "1x30", "0x25 1x4")],
    "InfeeddBadSamples": [
        ("infeedd_bad_samples_total", "0+1x30", "0+50x30"),
        ("infeedd_samples_total", "0+9000x30", "0+9000x30"),
    ],
    "InfeeddMemoryNearLimit": [
        ("infeedd_memory_used_bytes", "50x30", "95x30"),
        ("infeedd_memory_limit_bytes", "100x30", "100x30"),
    ],
    "InfeeddReloadFailed": [("infeedd_last_reload_successful", "1x30", "0x30")],
}

pytestmark = pytest.mark.skipif(not shutil.which("promtool"), reason="Prometheus is not on the PATH")


@pytest.fixture(scope="module")
def scraped(tmp_path_factory):
    directory = tmp_path_factory.mktemp("prometheus")
    files = {f"a/{i}.jpg": support.encoded(support.picture(i, 40, 30)) for i in range(8)}
    source = support.folder(support.write_files(directory / "photos", files))
    pipelines = {
        "train": support.pipeline(source, ["decode_image", {"random_resized_crop": 16}], epochs="forever")
    }
    metrics, address = support.free_port(), support.free_port()
    job = {"job_name": "infeedd", "scrape_interval": "250ms", "static_configs": [{"targets": [metrics]}]}
    (directory / "prometheus.yaml").write_text(yaml.safe_dump({"scrape_configs": [job]}))
    command = [
        "prometheus",
        "--config.file=prometheus.yaml",
        "--storage.tsdb.path=data",
        f"--web.listen-address={address}",
    ]

    with (
        support.serving(pipelines, metrics=metrics) as daemon,
        support.connect(daemon, "train") as batches,
        subprocess.Popen(command, cwd=directory) as prometheus,
    ):

        def query(expression):
            """The values that are numbers. A batch is taken first, so that the counters keep moving."""
            next(batches)
            reply = support.http_get(
                address, "/api/v1/query?" + urllib.parse.urlencode({"query": expression})
            )
            return [
                row["value"][1] for row in json.loads(reply)["data"]["result"] if row["value"][1] != "NaN"
            ]

        def has_rates():
            assert prometheus.poll() is None
            with contextlib.suppress(OSError):
                return query("rate(infeedd_batches_total[1m]) > 0")

        try:
            support.wait_until(has_rates)
            yield SimpleNamespace(metrics=metrics, query=query)
        finally:
            prometheus.kill()


def test_promtool_accepts_the_metrics_and_the_rules(scraped):
    assert output("promtool", "check", "metrics", input=support.http_get(scraped.metrics, "/metrics")) == ""
    assert f"{len(RULES)} rules found" in output("promtool", "check", "rules", MONITORING / "alerts.yaml")


@pytest.mark.parametrize("panel", DASHBOARD["panels"], ids=lambda panel: panel["title"])
def test_every_dashboard_query_returns_data(scraped, panel):
    variables = {"$instance": scraped.metrics, "$pipeline": "train", "$__rate_interval": "5m"}
    assert panel["targets"]
    for target in panel["targets"]:
        expression = re.sub(r"\$\w+", lambda name: variables[name[0]], target["expr"])
        assert scraped.query(expression), expression


def test_the_dashboards_menus_have_entries(scraped):
    menus = DASHBOARD["templating"]["list"][1:]
    assert menus
    for menu in menus:
        metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", menu["query"]).groups()
        assert scraped.query(f'{metric}{{{label}!=""}}')


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule["alert"])
def test_each_alert_fires_on_its_symptom_alone(scraped, rule, tmp_path):
    symptoms = SYMPTOMS[rule["alert"]]
    for name, *_ in symptoms:
        assert scraped.query(name), f"the daemon has no {name}"

    def case(is_ill):
        series = [{"series": with_job(name), "values": values[is_ill]} for name, *values in symptoms]
        firing = f'count(ALERTS{{alertname="{rule["alert"]}", alertstate="firing"}}) or vector(0)'
        check = {"expr": firing, "eval_time": "30m", "exp_samples": [{"labels": "{}", "value": int(is_ill)}]}
        return {"interval": "1m", "input_series": series, "promql_expr_test": [check]}

    suite = {"rule_files": [str(MONITORING / "alerts.yaml")], "tests": [case(False), case(True)]}
    (tmp_path / "suite.yaml").write_text(yaml.safe_dump(suite))
    assert "SUCCESS" in output("promtool", "test", "rules", tmp_path / "suite.yaml")


def with_job(series):
    name, _, labels = series.partition("{")
    return f'{name}{{job="infeedd", {labels or "}"}'
