"""What a daemon meets on a real host: late data, early signals, an unread log and old certificates."""

import datetime
import fcntl
import grp
import json
import os
import signal
import socket
import ssl
import stat
import subprocess

import grpc
import pytest
import trustme

import infeedd
from support import (
    PATIENCE_S,
    PROGRAM,
    accepts,
    assert_mentions,
    digest,
    encoded,
    folder,
    free_port,
    http_get,
    metric,
    picture,
    pipeline,
    run,
    run_check,
    serving_by_hand,
    synthetic,
    tfrecord,
    wait_until,
    write_config,
    write_files,
    write_tfrecord,
)

PIPELINES = {"p": pipeline(synthetic())}


def serve(config, socket_path, metrics="off", **options):
    return serving_by_hand(
        "-c", config, "--listen", f"unix:{socket_path}", "--metrics", metrics, ready_at=socket_path, **options
    )


def status(socket_path):
    return run("status", "--address", f"unix:{socket_path}").stdout


def read(socket_path, name, timeout=0):
    with infeedd.Iterator(name, f"unix:{socket_path}", timeout=timeout) as batches:
        return digest(batches)


def test_a_pipeline_waits_for_its_data_while_the_others_serve(tmp_path, socket_path):
    late, log, metrics = tmp_path / "late", tmp_path / "log", free_port()
    pipelines = {"late": pipeline(folder(late), ["decode_image", {"resize": [8, 8]}]), **PIPELINES}
    assert run_check(tmp_path, pipelines).returncode == 2
    config = write_config(tmp_path, pipelines, on_missing_data="wait")
    assert [run("check", "-c", config, *more).returncode for more in ([], ["--data"], ["late"])] == [0, 1, 2]
    with log.open("w") as file, serve(config, socket_path, metrics, stderr=file) as process:
        before = read(socket_path, "p")
        with pytest.raises(infeedd.UnavailableError) as refusal:
            read(socket_path, "late")
        for message in (refusal.value, status(socket_path), log.read_text(), http_get(metrics, "/")):
            assert_mentions(message, "late is waiting for its data", late)
        assert metric(metrics, "infeedd_waiting_for_data", pipeline="late") == 1
        config.write_text("a retry does not read the file")
        write_files(tmp_path / "new", {"cat/0.jpg": encoded(picture(0, 8, 8))}).rename(late)
        arrived = read(socket_path, "late", timeout=PATIENCE_S)
        assert read(socket_path, "p") == before
        assert metric(metrics, "infeedd_waiting_for_data") == metric(metrics, "infeedd_reloads_total") == 0
        write_config(tmp_path, {"late": pipeline(folder(tmp_path / "typo"))}, on_missing_data="wait")
        process.send_signal(signal.SIGHUP)
        wait_until(lambda: "nothing has changed" in log.read_text())
        assert read(socket_path, "late") == arrived


def test_a_mistake_does_not_wait(tmp_path):
    config = write_config(
        tmp_path, {"p": pipeline(folder(tmp_path / "late"), ["decod"])}, on_missing_data="wait"
    )
    assert run("check", "-c", config).returncode == 2


def test_sighup_during_start_up_reloads(tmp_path, socket_path):
    config, log = write_config(tmp_path, PIPELINES), tmp_path / "log"
    command = [PROGRAM, "serve", "-c", config, "--listen", f"unix:{socket_path}", "--metrics", "off"]
    # A lease holds the daemon in its open() of the file.
    signal.signal(signal.SIGIO, signal.SIG_IGN)
    with log.open("w") as file, config.open() as leased:
        fcntl.fcntl(leased, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        with subprocess.Popen(command, stderr=file) as process:
            try:
                wait_until(lambda: fcntl.fcntl(leased, fcntl.F_GETLEASE) != fcntl.F_WRLCK)
                process.send_signal(signal.SIGHUP)
                leased.close()
                wait_until(lambda: "reloaded" in log.read_text())
                assert accepts(socket_path)
            finally:
                process.kill()


def test_an_unread_log_stops_nothing(tmp_path, socket_path):
    reader, writer = os.pipe()
    os.write(writer, b"\n" * fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096))
    with open(reader) as log, serve(write_config(tmp_path, PIPELINES), socket_path, stderr=writer):
        os.close(writer)
        assert "pipelines: p" in status(socket_path)
        read(socket_path, "p")
        assert any("ready on" in line for line in log)


def issue(tmp_path, **dates):
    authority = trustme.CA()
    issued = authority.issue_cert("127.0.0.1", **dates)
    issued.cert_chain_pems[0].write_to_path(tmp_path / "server.pem")
    issued.private_key_pem.write_to_path(tmp_path / "server.key")
    context = ssl.create_default_context()
    context.set_alpn_protocols(["h2", "http/1.1"])
    authority.configure_trust(context)
    return context


def trusts(context, address):
    try:
        with socket.create_connection(("127.0.0.1", address.partition(":")[2])) as plain:
            context.wrap_socket(plain, server_hostname="127.0.0.1").close()
    except OSError:
        return False
    return True


TLS = {"certificate": "server.pem", "key": "server.key"}
EXPIRY = datetime.datetime(2020, 2, 3, tzinfo=datetime.timezone.utc)


def test_an_expired_certificate_fails_check(tmp_path):
    issue(tmp_path, not_after=EXPIRY)
    result = run_check(tmp_path, PIPELINES, tls=TLS)
    assert result.returncode == 2
    assert_mentions(result.stderr, "server.pem", "expired on 2020-02-03")


def test_certificates_reload_and_grpc_logs_in_our_format(tmp_path, socket_path):
    old, log, ports = issue(tmp_path), tmp_path / "log", [free_port() for _ in range(3)]
    config = write_config(tmp_path, PIPELINES, tls=TLS, log_format="json")
    # The daemon does not know this spelling for loopback, so the metrics use TLS.
    metrics = ports[2].replace("127.0.0.1", "127.1")
    arguments = [
        "-c",
        config,
        "--metrics",
        metrics,
        *(f"--listen={a}" for a in (*ports[:2], f"unix:{socket_path}")),
    ]
    with log.open("w") as file, serving_by_hand(*arguments, ready_at=socket_path, stderr=file) as process:
        assert all(trusts(old, port) for port in ports)
        new = issue(tmp_path)
        process.send_signal(signal.SIGHUP)
        wait_until(lambda: all(trusts(new, port) for port in ports))
        assert not any(trusts(old, port) for port in ports)
        issue(tmp_path, not_after=EXPIRY)
        process.send_signal(signal.SIGHUP)
        wait_until(lambda: "nothing has changed" in log.read_text())
        assert all(trusts(new, port) for port in ports)
    assert any(
        [json.loads(line)["message"].startswith("gRPC: ") for line in log.read_text().splitlines()][1:]
    )


def test_socket_group_can_enter_a_folder_made_under_a_strict_umask(tmp_path, socket_path):
    inner = socket_path.parent / "new" / "s"
    config = write_config(tmp_path, PIPELINES, socket_group=grp.getgrgid(os.getgid()).gr_name)
    with serve(config, inner, umask=0o077):
        assert status(inner)
        assert [stat.S_IMODE(path.stat().st_mode) for path in (inner.parent, inner)] == [0o755, 0o660]


def test_status_answers_at_the_limit_on_calls(tmp_path, socket_path):
    with (
        serve(write_config(tmp_path, PIPELINES), socket_path),
        grpc.insecure_channel(f"unix:{socket_path}", [("grpc.enable_retries", 0)]) as channel,
    ):
        watch = channel.unary_stream("/grpc.health.v1.Health/Watch")
        calls = [watch(b"") for _ in range(2048)]
        with pytest.raises(grpc.RpcError, match="too many calls"):
            list(map(next, calls))
        assert "pipelines: p" in status(socket_path)


def test_setting_an_anchor_is_refused(tmp_path):
    result = run_check(tmp_path, PIPELINES, "--set", "x-size=4", **{"x-size": 8})
    assert result.returncode == 2
    assert_mentions(result.stderr, "--set x-size", "no effect")


def test_a_read_only_cache_folder_is_not_called_missing(tmp_path, own_mounts):
    write_tfrecord(tmp_path / "data", [{"label": 1}])
    write_config(tmp_path, {"p": pipeline(tfrecord("data"), feature="label")}, cache_folder="disk/cache")
    script = 'mkdir disk; mount -t tmpfs -o ro disk disk; "$0" check -c config.yaml'
    result = subprocess.run(
        [*own_mounts, "sh", "-ec", script, PROGRAM], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert_mentions(result.stderr, "disk/cache", "Read-only file system")
