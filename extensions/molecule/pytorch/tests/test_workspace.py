def test_the_workspace_runs_the_pinned_image_on_its_own_gpu(host):
    assert host.check_output("pytorch/one/bin/run ls /dev/dri") == "renderD129"
    assert "/lab/pytorch@sha256:" in host.check_output("podman inspect -f {{.Config.CreateCommand}} pytorch-one")


def test_its_folder_is_the_same_inside_and_keeps_what_it_had(host):
    host.check_output("cd pytorch/one/bin && ./run touch made")
    assert host.file("pytorch/one/bin/made").user == "ops"
    assert host.run("pytorch/one/bin/run cat train.py").stdout == ("mine\n" if host.backend.hostname == "used" else "")
