def test_only_the_azure_machine_loads_its_driver_as_azure_asks(host):
    conf, script = host.file("/etc/modprobe.d/gpuops-rocm-amdgpu.conf"), host.file("/usr/local/sbin/gpuops-load-amdgpu")
    assert conf.exists == script.exists == (host.backend.hostname == "used")
    if conf.exists:
        assert conf.content_string.splitlines()[1:] == ["blacklist amdgpu", "options amdgpu ip_block_mask=0x7f"]
        host.check_output("mkdir -p bin && printf '#!/bin/sh\\necho $*\\n' > bin/modprobe && chmod +x bin/modprobe")
        calls = host.check_output("PATH=$PWD/bin:$PATH timeout 60 %s", script.path)
        assert calls.splitlines() == ["-r hyperv_drm", "--ignore-install amdgpu"]
