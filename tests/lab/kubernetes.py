"""A real Kubernetes control plane on one lab host: etcd, the API server, the Job controller and the scheduler.

No kubelet runs, so pods are made and placed but never started. Nodes are only their objects.
"""

import json
import secrets

from tests.support import tools

from .waiting import await_on

VERSION = "1.34.3"
FOLDER = "/root/kubernetes"
START = """set -e; cd {folder}
echo {token},admin,admin,system:masters > tokens
ssh-keygen -q -t ecdsa -m PEM -N '' -f accounts
kubectl config set-cluster lab --server=https://127.0.0.1:6443 --insecure-skip-tls-verify
kubectl config set-credentials admin --token={token}
kubectl config set-context lab --cluster=lab --user=admin
kubectl config use-context lab
etcd > etcd.log 2>&1 &
kube-apiserver --etcd-servers=http://127.0.0.1:2379 --cert-dir=. --token-auth-file=tokens --bind-address=127.0.0.1 \
    --advertise-address={address} --service-cluster-ip-range=10.96.0.0/24 --service-account-issuer=https://lab \
    --service-account-key-file=accounts --service-account-signing-key-file=accounts \
    --disable-admission-plugins=ServiceAccount,TaintNodesByCondition > api.log 2>&1 &
"""
CONTROLLERS = """cd {folder}; flags='--kubeconfig=/root/.kube/config --leader-elect=false --secure-port=0'
kube-controller-manager $flags --controllers=job-controller,garbage-collector-controller > controller.log 2>&1 &
kube-scheduler $flags > scheduler.log 2>&1 &
"""


class Kubernetes:
    def __init__(self, lab):
        packages = [f"kubernetes-server={VERSION}", f"kubernetes-client={VERSION}", "etcd=3.4.16"]
        programs = tools.conda(f"kubernetes-{VERSION}", *packages)
        self.host = host = lab.add("kubernetes", profile=None, mounts={programs: "/opt/kubernetes"})
        host.run(f"mkdir {FOLDER}; ln -s /opt/kubernetes/bin/* /usr/local/bin")
        host.run(START.format(folder=FOLDER, token=secrets.token_hex(), address=host.address))
        self.wait(lambda: not host.run("kubectl get --raw /readyz", check=False).returncode, "the API server")
        host.run(CONTROLLERS.format(folder=FOLDER))

    def add_nodes(self, gpus):
        """``gpus`` maps each node's name to its number of GPUs."""
        nodes = [
            {
                "apiVersion": "v1",
                "kind": "Node",
                "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}},
                "spec": {"taints": [{"key": "amd.com/gpu", "effect": "NoSchedule"}]},
                "status": {"allocatable": {"cpu": "64", "memory": "1Ti", "pods": "99", "amd.com/gpu": str(count)}},
            }
            for name, count in gpus.items()
        ]
        self.host.run("kubectl create -f -", stdin="".join(map(json.dumps, nodes)))

    def get(self, what):
        return json.loads(self.host.run(f"kubectl get {what} -o json").stdout)

    def wait(self, condition, what, timeout=300):
        return await_on([self.host], FOLDER, condition, what, timeout)
