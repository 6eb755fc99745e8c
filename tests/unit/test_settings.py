"""Any value of a variable is accepted or refused with a clear message, in our playbooks and in the user's."""

import contextlib

import pytest
import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.plugin_utils._run.inventory import ignored
from ansible_collections.gpuops.rocm.plugins.plugin_utils._settings.load import ROLES, load, prepare, role_spec, table

from tests.generate_docs import borrowed
from tests.support.ansible import CHECKOUT

INFINITY = float("inf")
ODD = [
    *(None, "", " ", True, 0, -1, 10**400, 1.5, INFINITY, -INFINITY, float("nan"), "inf", "nan", "1e999", "a\0b"),
    *([], [None], [1], [[1]], [{}], [{1: 2}], {}, {1: 2}, {None: None}, {"a": [INFINITY]}, "{1: 2}", "[", "{a}"),
]


def settings(roles, **variables):
    return load(roles, variables, lambda value: value)


def argument_spec(role):
    specs = yaml.safe_load((CHECKOUT / f"roles/{role}/meta/argument_specs.yml").read_text())
    return specs["argument_specs"]["main"]["options"]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("role", ROLES)
def test_a_roles_variables_load_without_other_roles(role):
    assert {
        name for name in role_spec(role) if not name.endswith(("token", "key", "proxy", "logins", "secrets", "notify"))
    } <= set(settings([role]))


@pytest.mark.parametrize("role", ROLES)
def test_an_odd_value_raises_only_input_error(role):
    crashes = []
    for name in [*role_spec(role), *(table()["shared"] if role == "validate" else ())]:
        for value in ODD:
            try:
                with contextlib.suppress(InputError):
                    settings([role], **{name: value})
            except Exception as error:
                crashes.append(f"{name}={str(value)[:20]!r}: {error!r}")
    assert crashes == []


@pytest.mark.parametrize("value", [INFINITY, "inf", "nan", 10**30, -1])
def test_every_numeric_variable_has_bounds(value):
    for role in ROLES:
        for name in (name for name, option in role_spec(role).items() if option["type"] in ("int", "float")):
            with pytest.raises(InputError, match=name):
                settings([role], **{name: value})


def test_a_number_as_a_key_of_validate_severity_is_refused():
    with pytest.raises(InputError, match="validate_severity"):
        settings(["validate"], validate_severity={1: 2})


@pytest.mark.parametrize("role", ROLES)
def test_the_argument_spec_refuses_unknown_names_and_no_value_that_the_role_accepts(role):
    options = argument_spec(role)
    check = ArgumentSpecValidator(options)
    for value in [*ODD, "true # a comment", "8 ; a comment", "{gpus: 8}", "[a, b]", "Burn-In", {"a": "b"}]:
        for error in check.validate(dict.fromkeys(options, value)).error_messages:
            name = error.split("'")[1]
            with pytest.raises(InputError, match=name):
                settings([role, *borrowed(role)], **{name: value})
    assert "rocm_user" in check.validate({"rocm_user": "ops"}).error_messages[0]


def test_the_argument_spec_describes_and_types_a_variable_of_another_role():
    assert argument_spec("train")["validate_skip"] == argument_spec("validate")["validate_skip"]
    assert argument_spec("train")["validate_skip"]["type"] == "list"
    assert argument_spec("train")["validate_image"]["type"] == "str"


def test_a_mapping_is_not_taken_for_a_list_of_names():
    with pytest.raises(InputError, match="rocm_users is a mapping"):
        settings([], rocm_users={"ann": "ops"})


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("ROCM_EXPECT", "Did you mean rocm_expect?"),
        ("rocm_expects", "Did you mean rocm_expect?"),
        ("rocm_sdk_state", "the role rocm_sdk cannot undo"),
        ("upgrade_batchs", "Did you mean upgrade_batches?"),
    ],
)
def test_a_variable_that_has_no_effect_gets_a_warning(name, words):
    (warning,) = ignored([name], prepare(), ROLES)
    assert words in warning


def test_known_and_unrelated_variables_get_no_warning():
    assert list(ignored([*prepare(), "validate_certs", "nginx_state", "ROCM_PATH", "rocm"], prepare(), ROLES)) == []
