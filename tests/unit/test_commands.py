"""Printed commands: what they carry over from the user's own, what they keep secret, and how they are laid out."""

import shlex

import pytest
from ansible import context
from ansible.cli.playbook import PlaybookCLI
from ansible_collections.gpuops.rocm.plugins.module_utils._base.findings import (
    UnavailableError,
    by_hand,
    by_role,
    failure,
    warn,
)
from ansible_collections.gpuops.rocm.plugins.module_utils._node.probe.redact import is_secret
from ansible_collections.gpuops.rocm.plugins.plugin_utils._report import fixes
from ansible_collections.gpuops.rocm.plugins.plugin_utils._run import command_line, commands
from ansible_collections.gpuops.rocm.plugins.plugin_utils._settings.load import prepare

from tests.support.ansible import CHECKOUT

SECRET = "hunter2hunter2"
SITE = "ansible-playbook site.yml -i cluster"


@pytest.fixture
def typed(monkeypatch):
    """Have Ansible's own parser read a command line, and return the variables of a task in that run."""
    monkeypatch.chdir(CHECKOUT)

    def parse(options, **variables):
        cli = PlaybookCLI(["ansible-playbook"])
        cli.init_parser()
        given = cli.post_process_args(cli.parser.parse_args(["mine.yml", "-i", "cluster", *shlex.split(options)]))
        monkeypatch.setattr(context, "CLIARGS", context.CLIArgs.from_options(given))
        groups = {"all": ["n1", "db1"], "gpu_nodes": ["n1"]}
        return {"groups": groups, "ansible_inventory_sources": given.inventory, **variables}

    return parse


@pytest.mark.parametrize(
    "options",
    [
        "",
        "-i a,b, -i 'my hosts'",
        "--become -K -k --ask-vault-pass -u ops -c local -T 7 -f 3 --become-method su --become-user admin",
        "'--ssh-common-args=-J jump -o PasswordAuthentication=no' --vault-id prod@prompt --private-key keys/lab",
        "--vault-password-file one --vault-password-file /etc/two --become-password-file three",
        "-e rocm_users=carol -e '@my vars.yml' -e 'rocm_level=quick train_nodes=2'",
        "-e ansible_ssh_private_key_file=/k -e 'ansible_user=ops ansible_port=22' -e ansible_python_interpreter=/p",
        """-e '{"rocm_expect": {"gpus": 8}}' -e 'train_args="$(id) !"'""",
    ],
)
def test_these_options_are_carried_over_as_typed(typed, options):
    assert str(commands.starter(typed(options), ["n1"])("site")) == f"{SITE} {options}".strip()


def test_only_a_rerun_command_keeps_the_limit_tags_and_check_mode(typed):
    variables = typed("-l 'n*:!n2' -t rdma --skip-tags reboot --check -vv")
    assert str(commands.starter(variables, ["n1"])("site")) == SITE
    scope = "-l 'n*:!n2' -t rdma --skip-tags reboot --check"
    assert commands.again(variables, "-e", "a=1") == f"ansible-playbook mine.yml -i cluster {scope} -e a=1"


def test_a_limit_from_a_file_is_repeated_as_the_hosts_that_it_gave(typed):
    variables = typed("-l @reports/latest/limit.txt", ansible_play_hosts_all=["n1", "n3"])
    assert commands.again(variables) == "ansible-playbook mine.yml -i cluster -l n1,n3"


@pytest.mark.parametrize(
    ("options", "named", "kept"),
    [
        ("-e 'rocm_users=carol vllm_api_key=SECRET'", "-e vllm_api_key", " -e rocm_users=carol"),
        ("""-e '{"train_secrets": {"A": "SECRET"}, "train_nodes": 2}'""", "-e train_secrets",
         """ -e '{"train_nodes": 2}'"""),
        ("-e '{train_env: {MY_TOKEN: SECRET}}'", "-e train_env", ""),
        ("""-e 'mine="{password: SECRET}"'""", "-e mine", ""),
        ("-e pytorch_index_url=https://ann:SECRET@example.com/", "-e pytorch_index_url", ""),
        ("""-e 'train_args="--api-key SECRET"'""", "-e train_args", ""),
        ("-e db_pw=SECRET", "-e db_pw", ""),
        ("-e word=SECRET", "-e word", ""),
        ("-e 'x=SECRET rocm_level=quick' -e '{y: [SECRET]}'", "-e x, -e y", " -e rocm_level=quick"),
        ("-e rocm_site_login=SECRET -e ansible_private_key=SECRET", "-e rocm_site_login, -e ansible_private_key", ""),
        ("-e 'rocm_level=quick SECRET'", "-e", " -e rocm_level=quick"),
        ("-e '{a: !unsafe SECRET}'", "-e", ""),
        ("-e @/dev/fd/63", "-e", ""),
        ("--ssh-common-args '-o ProxyCommand=\"sshpass -p SECRET ssh jump\"'", "--ssh-common-args", ""),
    ],
)  # fmt: skip
def test_a_secret_is_named_and_not_shown(typed, options, named, kept):
    variables = typed(options.replace("SECRET", SECRET))
    assert str(commands.starter(variables, ["n1"])("site")) == f"with your {named} added (not shown here): {SITE}{kept}"


@pytest.mark.parametrize(
    ("options", "prompt"),
    [
        (f"-e ansible_become_password={SECRET}", "-K"),
        (f"-K -e ansible_become_pass={SECRET}", "-K"),
        (f"-e ansible_ssh_pass={SECRET}", "-k"),
        ("--vault-password-file -", "--ask-vault-pass"),
    ],
)
def test_a_password_is_asked_for_instead(typed, options, prompt):
    assert str(commands.starter(typed(options), ["n1"])("site")) == f"{SITE} {prompt}"


def test_only_the_secret_ones_among_our_variables_are_withheld(typed):
    assert command_line.own_variables() == prepare()
    names = prepare() - {"diagnose_text", "diagnose_paths", "validate_mended", "ledger_action", "ledger_reason"}
    command = str(commands.starter(typed(" ".join(f"-e {name}=1" for name in names)), ["n1"])("site"))
    assert {name for name in names if f" {name}=1" not in command} == set(filter(is_secret, names))


def test_variables_for_one_run_only_are_neither_repeated_nor_named(typed):
    variables = typed("-e 'validate_mended=cable rocm_level=quick' -e ledger_action=clear -e '{ledger_reason: a b}'")
    assert str(commands.starter(variables, ["n1"])("site")) == f"{SITE} -e rocm_level=quick"
    assert commands.again(variables) == "ansible-playbook mine.yml -i cluster -e rocm_level=quick"


def test_a_variable_that_the_caller_sets_is_not_repeated():
    command = commands.Command("ansible-playbook x -e rocm_level=quick -e rocm_users=ops -e 'a=b rocm_level=quick'")
    assert str(command.without(["rocm_level"])) == "ansible-playbook x -e rocm_users=ops -e 'a=b rocm_level=quick'"


def test_a_multiline_variable_is_printed_on_one_line(typed):
    command = str(
        commands.starter(typed("-e '{rocm_users: [ann,\n  bob]}' -e 'diagnose_text=\"a\nb\"'"), ["n1"])("site")
    )
    assert command == f"""{SITE} -e '{{"rocm_users": ["ann", "bob"]}}'"""


def test_the_command_for_a_host_outside_gpu_nodes_sets_rocm_hosts(typed):
    variables = typed("", inventory_hostname="db1")
    fix, command = by_role("setup", "rdma"), f"{SITE} -e rocm_hosts=all -l db1 -t rdma"
    result = {**failure(UnavailableError("It is low.", fix)), "findings": [warn(None, "It is low.", fix=fix)]}
    result = commands.with_commands(result, variables)
    assert (result["msg"], result["findings"][0]["fix"]) == (f"It is low. Fix: {command}", command)


def test_outside_the_checkout_a_playbook_is_named_by_its_full_path(typed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert shlex.split(commands.playbook("diagnose", typed("")))[1] == str(CHECKOUT / "playbooks/diagnose.yml")


def test_a_note_on_secrets_is_no_part_of_the_command(typed):
    fix = by_role("node", "rdma", "Then:").fields("n1", *commands.starter(typed("-e vllm_api_key=1"), ["n1"])("site"))
    assert fixes.split_fix(fix) == ("Then: with your -e vllm_api_key added (not shown here):", f"{SITE} -l n1 -t rdma")


def test_advice_wraps_and_commands_do_not():
    def lines(advice, command="", width=24):
        return fixes.lay_out(by_hand("node", advice, command).fields(), width)

    command = "sudo apt install  one two three four five six"
    assert lines("It is not there, so install it:", command) == [
        "Fix: It is not there, so",
        "install it:",
        f"     {command}",
    ]
    assert lines("", command) == [f"Fix: {command}"]
    assert lines("Load it:", "modprobe amdgpu", 40) == ["Fix: Load it: modprobe amdgpu"]
    assert lines("See what `lspci -d 1002:` lists.") == ["Fix: See what", "`lspci -d 1002:` lists."]
