MODELS = "import urllib.request as web; print(web.urlopen('http://127.0.0.1:8000/v1/models').read())"


def test_it_lists_the_model_on_loopback_alone(host):
    assert "/srv/model" in host.check_output("python3 -c %s", MODELS)
    assert host.check_output("ss -Hltn sport = :8000").split()[3::5] == ["127.0.0.1:8000"]


def test_it_starts_at_boot_from_the_pinned_image_and_was_started_once(host):
    unit = host.file("/etc/systemd/system/multi-user.target.wants/vllm-default.service").content_string
    assert "/lab/vllm@sha256:" in unit and "--volume=/srv/model:/srv/model:ro" in unit
    assert host.file("/run/services/calls").content_string.count("restart") == 1


def test_the_cache_is_on_the_data_drive_and_keeps_what_it_had(host):
    assert host.file("/data/hf").is_directory
    assert host.file("/data/hf/hub/owners").exists == (host.backend.hostname == "used")
