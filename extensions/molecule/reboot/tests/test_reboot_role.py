def test_no_reboot_under_a_job_or_without_rocm_allow_reboot(host):
    why = "The GPUs are in use by bash (pid 1," if host.backend.hostname == "used" else "rocm_allow_reboot=true"
    assert why in host.file("/tmp/held").content_string
