def test_the_job_is_left_running(host):
    assert host.file("/sys/class/kfd/kfd/proc/1").exists == (host.backend.hostname == "used")
