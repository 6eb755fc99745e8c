def test_a_job_or_the_lack_of_leave_holds_the_reboot_back(host):
    why = "The GPUs are in use by bash (pid 1," if host.backend.hostname == "used" else "rocm_allow_reboot=true"
    assert why in host.file("/tmp/held").content_string
