"""The daemon under a seccomp filter that refuses the NUMA calls, as containers' profiles do."""

import errno
import os
import sys
from pathlib import Path

import pytest

from support import PROGRAM, assert_mentions, pipeline, served_batches, synthetic

WRAPPER = """#!{python}
import ctypes, os, sys
seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
ALLOW, ERRNO = 0x7FFF0000, 0x50000
rules = ctypes.c_void_p(seccomp.seccomp_init(ALLOW))
for call in (b"set_mempolicy", b"get_mempolicy", b"mbind"):
    assert seccomp.seccomp_rule_add(rules, ERRNO | {code}, seccomp.seccomp_syscall_resolve_name(call), 0) == 0
assert seccomp.seccomp_load(rules) == 0
os.execv({program!r}, ["infeedd", *sys.argv[1:]])
"""


@pytest.mark.parametrize("code", [errno.EPERM, errno.ENOSYS])
def test_numa_nodes_warns_and_serves_where_a_memory_policy_is_forbidden(tmp_path, monkeypatch, capfd, code):
    if not Path("/sys/devices/system/node/node0").exists():
        pytest.skip("this kernel has no NUMA")
    wrapper = tmp_path / "infeedd"
    wrapper.write_text(WRAPPER.format(python=sys.executable, code=code, program=PROGRAM))
    wrapper.chmod(0o755)
    monkeypatch.setenv("INFEEDD_BIN", str(wrapper))
    assert [
        i
        for batch in served_batches(pipeline(synthetic(16), batch_size=8), overrides={"numa_nodes": 0})
        for i in batch["_id"]
    ] == list(range(16))
    assert_mentions(capfd.readouterr().err, "numa_nodes", "set_mempolicy", os.strerror(code))
