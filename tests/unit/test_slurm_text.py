"""Slurm's output and files. The forms of newer releases follow 24.11's node_info.c and job_info.c."""

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base import hostlist
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._base.hostlist import fold_hosts
from ansible_collections.gpuops.rocm.plugins.module_utils._node.probe.take import take
from ansible_collections.gpuops.rocm.plugins.module_utils._scheduler import scontrol
from ansible_collections.gpuops.rocm.plugins.module_utils._slurm import conf, gres
from ansible_collections.gpuops.rocm.plugins.plugin_utils._run.srun import Step
from hypothesis import given
from hypothesis import strategies as st

from tests.sim import files, model, write_node
from tests.support.captures import unpack

NODES = """NodeName=a1 Arch=x86_64 CoresPerSocket=48
   ActiveFeatures=ib,mi300x
   Gres=gpu:mi300x:8(S:0-1),nic:2
   NodeAddr=10.1.0.1 NodeHostName=host-a Version=24.11.5
   State=MIXED+DYNAMIC_NORM+DRAIN+BLOCKED ThreadsPerCore=2 TmpDisk=0 Weight=1 Owner=N/A MCS_label=N/A
   NextState=RESUME
   Partitions=gpu,long-jobs
   Reason=gpuops: gpu.ras: State=IDLE [umc] [root@2026-01-05T10:15:00]
   Comment=Gres=gpu:1

NodeName=c1 CoresPerSocket=1
   ActiveFeatures=(null)
   Gres=(null)
   State=DOWN* ThreadsPerCore=1
"""
JOBS = """JobId=12 ArrayJobId=11 ArrayTaskId=1 JobName=other
   JobState=PENDING Reason=Resources
JobId=11 ArrayJobId=11 ArrayTaskId=2 JobName=mine
   JobState=RUNNING Reason=None
   JOB_GRES=gpu:mi300x:5
     Nodes=a[1-2] CPU_IDs=0-3,8-11 Mem=4096 GRES=nic:1(IDX:0),gpu:mi300x:2(IDX:0,3)
     Nodes=a9 CPU_IDs=0 Mem=0 GRES=gpu:(null):1(IDX:7)
     Nodes=c1 CPU_IDs=0 Mem=0 GRES=
"""
NODE = scontrol.parse_nodes(NODES)["a1"]
EIGHT = gres.Devices(8, [f"/dev/dri/renderD{minor}" for minor in range(128, 192, 8)], None)
CHECK = "/usr/local/sbin/gpuops-node-check"


def test_nodes_are_read_from_scontrol():
    states, reason = ["mixed", "dynamic_norm", "drain", "blocked"], "gpuops: gpu.ras: State=IDLE [umc]"
    assert list(scontrol.parse_nodes(NODES).values()) == [
        ("a1", "10.1.0.1", "host-a", states, reason, ["gpu", "long-jobs"], ["ib", "mi300x"], {"mi300x": 8}),
        ("c1", "c1", "c1", ["down", "not_responding"], None, [], [], {}),
    ]


def test_a_jobs_gpus_are_counted_on_each_node():
    assert scontrol.parse_job(JOBS, "11") == {"a1": 2, "a2": 2, "a9": 1, "c1": 0}
    with pytest.raises(InputError, match="12 is pending"):
        scontrol.parse_job(JOBS, "12")


def test_a_job_without_details_is_read_only_if_it_asked_for_gpus_per_node():
    brief = "JobId=5 JobName=x\n   JobState=RUNNING\n   ReqNodeList=a9 ExcNodeList=(null)\n   NodeList=a[1-2]\n"
    assert scontrol.parse_job(f"{brief}   TresPerNode=gres:gpu:mi300x:4\n", "5") == {"a1": 4, "a2": 4}
    with pytest.raises(InputError, match="--gpus-per-node"):
        scontrol.parse_job(f"{brief}   TresPerTask=gres:gpu:1\n", "5")


def test_host_lists_expand_and_malformed_or_huge_ones_are_refused():
    assert hostlist.expand("r[1-2]n[09:10], login") == ["r1n09", "r1n10", "r2n09", "r2n10", "login"]
    for text in ("n[1-", "n[3-1]", "n[a]", "n]", "n[1-99999999999]", "a[1-999]b[1-999]"):
        with pytest.raises(InputError, match="Write up to"):
            hostlist.expand(text)


@given(st.sets(st.builds("{}{}".format, st.sampled_from(["a", "a0", "b"]), st.integers(0, 120)), max_size=12))
def test_a_folded_list_expands_to_its_hosts(names):
    assert set(hostlist.expand(fold_hosts(names))) == names


def devices(root):
    return gres.survey(take(str(root), gres.survey))


@pytest.mark.slow
def test_gres_lists_partitions_of_a_real_node(tmp_path):
    found = devices(unpack("kfd-mi300x-cpx", tmp_path))
    assert (found.physical, len(found.files), found.files[8]) == (8, 63, "/dev/dri/renderD136")


def test_gres_is_in_the_runtimes_order_and_not_in_bus_order(tmp_path):
    node = model.instinct(0x74A1, 90402, 304, 192, count=2)
    node.gpus.reverse()
    assert devices(files.write(node, tmp_path)).files == ["/dev/dri/renderD128", "/dev/dri/renderD129"]


def test_a_gpu_that_the_driver_lacks_keeps_gres_as_it_is(tmp_path):
    found = devices(write_node(tmp_path, faults="probe_failed"))
    assert "does not offer" in gres.obstacle("", NODE._replace(gpus={}), found)


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("AutoDetect=rsmi", True),
        ("name=GPU File=/dev/dri/card[0-7]", True),
        ("NodeName=a[1-4] Name=gpu File=/dev/x", True),
        ("Include /etc/slurm/more.conf", True),
        ("NodeName=a[2-4] Name=gpu File=/dev/x\nName=nic Count=2\n# Name=gpu\nAutoDetect=off", False),
    ],
)
def test_the_administrators_own_gpu_lines_stay(text, left):
    assert bool(gres.obstacle(text, NODE, EIGHT)) == left


def test_nodes_that_share_gres_conf_each_keep_a_line():
    other = gres.merge("Name=nic Count=2", NODE._replace(name="a10"), ["/dev/x"])
    text = gres.merge(gres.merge(other, NODE, ["/dev/old"]), NODE, ["/dev/a", "/dev/b"])
    assert text == f"{other}NodeName=a1 Name=gpu Type=mi300x File=/dev/a,/dev/b Flags=amd_gpu_env # gpuops.rocm\n"


@pytest.mark.parametrize(
    ("text", "lines", "advice"),
    [
        ("#HealthCheckProgram=x", ["HealthCheckProgram", "HealthCheckInterval", "PropagateResourceLimitsExcept"], []),
        ("\ufeffinclude site.conf\r\nPropagateResourceLimits=NONE\r\n", [], ["HealthCheckProgram is"]),
        (f"Prolog=/x\nProlog={CHECK}\nInclude site.conf\nPropagateResourceLimitsExcept=CORE,MEMLOCK", [], []),
        (f"healthcheckprogram={CHECK} HealthCheckInterval=0\nPropagateResourceLimits=ALL", [], ["is 0", "Jobs get"]),
    ],
)
def test_missing_slurm_conf_lines_are_listed_and_conflicting_ones_get_advice(tmp_path, text, lines, advice):
    (tmp_path / "slurm.conf").write_bytes(text.encode())
    (tmp_path / "site.conf").write_text("HealthCheckProgram=/usr/sbin/site-check\nHealthCheckInterval=60\n")
    added, said = conf.lacking(conf.settings(str(tmp_path / "slurm.conf")), CHECK, 300)
    assert [line.partition("=")[0] for line in added] == lines
    assert len(said) == len(advice)
    assert all(words in sentence for words, sentence in zip(advice, said))


def test_a_step_excludes_every_other_node_in_slurms_hostlist_syntax():
    gpus = dict.fromkeys(["r1n01", "r2n01", "r3n01", "r3n02", "r3n03", "big"], 8)
    assert "--exclude=r2n01,r3n[01-03],big" in Step("7", "r1n01", gpus, 60).argv()
