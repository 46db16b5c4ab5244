"""A laptop, a head and a worker on one machine: namespaces with their own processes, home and sshd."""

import os
import pwd
import re
import secrets
import shutil
import subprocess
import sys
import sysconfig
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import pytest
import yaml
from sklearn.datasets import make_classification

PROJECT = Path(__file__).resolve().parents[2]
HOME = "/run/home"  # the same path on every machine, and another folder on each
HEAD_IP, WORKER_IP = "10.77.0.1", "10.77.0.2"
SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
TOOLS = ("ssh", "ssh-keygen", "rsync", "unshare", "nsenter", "ip", "hostname")
PATIENCE = 600
ENVIRONMENT = {
    "RAY_TMPDIR": f"{HOME}/tmp",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    "PIP_NO_INDEX": "1",
    "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this backwards: 0 builds with the hatchling that is installed
}


def reason_to_skip():
    if sys.platform != "linux" or os.geteuid() != 0:
        return "needs root on Linux, to make namespaces"
    if missing := [tool for tool in TOOLS if not shutil.which(tool)] + ([] if SSHD else ["sshd"]):
        return f"needs {', '.join(missing)}"
    if others := [name for name, state in psutil.net_if_stats().items() if name != "lo" and state.isup]:
        return f"a cluster is started only where loopback is the one network, and this process sees {others}"
    if subprocess.run(["unshare", "--net", "--mount", "--pid", "--fork", "true"]).returncode:
        return "this system does not let root make namespaces"
    return None


class Machine:
    """Sees no other machine's files or processes, so `ray stop` on it ends only its own Ray."""

    def __init__(self, root, name, address, network_of=None):
        self.home = root / name
        self.home.mkdir()
        accounts = Path("/etc/passwd").read_text()
        account = f"{pwd.getpwuid(0).pw_name}:*:0:0::{HOME}:/bin/bash"
        (self.home / "passwd").write_text(re.sub(r"^[^:]+:[^:]*:0:.*", account, accounts, flags=re.M))
        (self.home / "hosts").write_text(f"127.0.0.1 localhost\n{address} {name}\n")
        boot = f"""
            mount -t tmpfs tmpfs /run && mkdir {HOME} /run/sshd && mount --bind {self.home} {HOME}
            mount -t tmpfs tmpfs {root}
            mount --bind {HOME}/passwd /etc/passwd && mount --bind {HOME}/hosts /etc/hosts
            hostname {name}
            ip link set lo up && echo ready
            while true; do sleep 3600; done"""
        network = ["unshare", "--net"] if network_of is None else ["nsenter", f"-t{network_of.pid}", "--net"]
        isolate = ["unshare", "--pid", "--mount-proc", "--uts", "--fork", "--kill-child"]
        self._process = psutil.Popen([*network, *isolate, "bash", "-ec", boot], stdout=subprocess.PIPE)
        with self._process.stdout as output:
            assert output.readline() == b"ready\n"
        self.pid = self._process.children()[0].pid

    def start(self, command):
        enter = ["nsenter", f"-t{self.pid}", "--net", "--pid", "--mount", "--uts"]
        path = f"{sysconfig.get_path('scripts')}:/usr/sbin:/usr/bin:/sbin:/bin"
        return subprocess.Popen(
            [*enter, "bash", "-ec", f"cd; {command}"],
            env={"HOME": HOME, "PATH": path, "LANG": "C.UTF-8", **ENVIRONMENT},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def run(self, command):
        return self.finish(self.start(command))

    @staticmethod
    def finish(process):
        output, _ = process.communicate(timeout=PATIENCE)
        assert process.returncode == 0, output
        return output

    def serve_ssh(self, address, public_key):
        (self.home / "authorized_keys").write_text(public_key)
        (self.home / "sshd_config").write_text(
            f"ListenAddress {address}\nHostKey {HOME}/host_key\nAuthorizedKeysFile {HOME}/authorized_keys\n"
            "PasswordAuthentication no\nKbdInteractiveAuthentication no\nStrictModes no\nPidFile none\n"
            f"SetEnv {' '.join(f'{name}={value}' for name, value in ENVIRONMENT.items())}\n"
        )
        self.run(
            f"ssh-keygen -q -t ed25519 -N '' -f host_key; {SSHD} -f {HOME}/sshd_config -E {HOME}/sshd.log"
        )

    def lend_dependencies(self):
        """With no package index, the node's environment starts with every dependency, but no raymeta."""
        self.run(f"{sys.executable} -m venv --without-pip raymeta-env")
        packages = next(self.home.glob("raymeta-env/lib/*/site-packages"))
        (packages / "lent.pth").write_text(str(Path(psutil.__file__).parents[1]))
        for tool in ("pip", "ray"):
            _, code = (Path(sysconfig.get_path("scripts")) / tool).read_text().split("\n", 1)
            script = self.home / "raymeta-env" / "bin" / tool
            script.write_text(f"#!{HOME}/raymeta-env/bin/python\n{code}")
            script.chmod(0o755)

    def pull_plug(self):
        if self._process.poll() is None:
            self._process.kill()
            self._process.wait()


class Cluster:
    def __init__(self, root, cleanup, with_worker):
        def machine(*arguments):
            made = Machine(root, *arguments)
            cleanup.callback(made.pull_plug)
            return made

        self.head = machine("head", HEAD_IP if with_worker else "127.0.0.1")
        self.laptop = machine("laptop", "127.0.0.1", self.head)
        self.laptop.run("mkdir .ssh; ssh-keygen -q -t ed25519 -N '' -f .ssh/raymeta_cluster")
        key = (self.laptop.home / ".ssh/raymeta_cluster.pub").read_text()
        self.head.serve_ssh("127.0.0.1", key)
        self.head.lend_dependencies()
        provider = {"head_ip": "127.0.0.1"}
        if with_worker:
            self.worker = machine("worker", WORKER_IP)
            self._connect_worker()
            self.worker.serve_ssh(WORKER_IP, key)
            self.worker.lend_dependencies()
            provider = {"head_ip": HEAD_IP, "external_head_ip": "127.0.0.1", "worker_ips": [WORKER_IP]}
        self.project = self.laptop.home / "project"
        self._copy_project(provider)

    def start(self, command):
        return self.laptop.start(f"cd project; {command}")

    def run(self, command):
        return Machine.finish(self.start(command))

    @staticmethod
    def wait_until(condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.2)

    def _connect_worker(self):
        link = f"ip link add wire netns {self.head.pid} type veth peer name wire netns {self.worker.pid}"
        subprocess.run(link.split(), check=True)
        for node, address in ((self.head, HEAD_IP), (self.worker, WORKER_IP)):
            node.run(f"ip address add {address}/24 dev wire; ip link set wire up")
        self.head.run(f"ip address add {HEAD_IP}/32 dev lo")  # the wire goes when the worker does

    def _copy_project(self, provider):
        for folder in ("raymeta", "jobs"):
            shutil.copytree(
                PROJECT / folder, self.project / folder, ignore=shutil.ignore_patterns("__pycache__")
            )
        for file in ("pyproject.toml", "constraints.txt", "README.md", "tests/engine/mine.py"):
            shutil.copy(PROJECT / file, self.project)
        tutorial = re.search(r"# train\.py\n.*?(?=```)", (PROJECT / "docs/scripts.md").read_text(), re.DOTALL)
        (self.project / "train.py").write_text(tutorial[0])
        config = yaml.safe_load((PROJECT / "cluster.yaml").read_text())
        config["cluster_name"] = f"test-{secrets.token_hex(4)}"
        config["provider"] |= provider
        config["auth"]["ssh_user"] = pwd.getpwuid(0).pw_name
        (self.project / "cluster.yaml").write_text(yaml.safe_dump(config))
        X, y = make_classification(60, 6, class_sep=2, random_state=0)
        rows = [",".join(map(str, [*row, "ab"[label]])) for row, label in zip(X, y, strict=True)]
        (self.project / "table.csv").write_text("\n".join(["a,b,c,d,e,f,label", *rows]))


@contextmanager
def running_cluster(root, with_worker):
    if reason := reason_to_skip():
        pytest.skip(reason)
    with ExitStack() as cleanup:
        cluster = Cluster(root, cleanup, with_worker)
        cluster.run("ray up cluster.yaml --yes --no-config-cache")
        yield cluster


@pytest.fixture(scope="module")
def one_machine(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("cluster"), with_worker=False) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def two_machines(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("cluster"), with_worker=True) as cluster:
        cluster.wait_until(lambda: len(re.findall(r"\bALIVE\b", cluster.head.run("ray list nodes"))) == 2)
        yield cluster
