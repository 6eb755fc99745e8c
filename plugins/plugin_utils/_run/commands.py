"""Commands for the user to paste, in the folder and the environment of this run."""

import functools
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Callable, NamedTuple

from ansible import constants, context

from ...module_utils._base import findings
from ...module_utils._base.findings import Finding, for_host, playbook_of
from .command_line import carried
from .paths import shown

COLLECTION = Path(__file__).parents[3]


class Command(NamedTuple):
    line: str
    note: str = ""  # what the user must add, since it is secret

    def __str__(self) -> str:
        return f"{self.note} {self.line}".lstrip()

    def without(self, variables: Iterable[str]) -> "Command":
        """Drop each ``-e NAME=VALUE`` of these variables, for a caller that sets them itself."""
        line = self.line
        for name in variables:
            line = re.sub(rf" -e {re.escape(name)}=\S+", "", line)
        return self._replace(line=line)


Start = Callable[[str], Command]  # by the playbook's name


def playbook(name: str, variables: Mapping[str, Any], *more: str) -> str:
    """One of our playbooks, with this run's inventory, logins and variables."""
    return str(_command([_playbook(name)], variables, more, _environment()))


def again(variables: Mapping[str, Any], *more: str, hosts: Sequence[str] = ()) -> str:
    """This very run, or the same for these ``hosts``. An ``-e`` in ``more`` overrides the user's."""
    given, scope = context.CLIARGS, []
    limit = given.get("subset") or ""
    if "@" in limit:  # a file such as reports/latest/limit.txt will list other hosts by then
        hosts = hosts or variables["ansible_play_hosts_all"]
    if hosts or limit:
        scope += ["-l", ",".join(hosts) or limit]
    for flag, key, usual in (("-t", "tags", ["all"]), ("--skip-tags", "skip_tags", [])):
        if (tags := sorted(given.get(key) or usual)) != usual:
            scope += [flag, ",".join(tags)]
    scope += [f"--{key}" for key in ("check", "diff") if given.get(key)]
    return str(_command(given.get("args") or (), variables, [*scope, *more]))


def starter(variables: Mapping[str, Any], hosts: Iterable[str]) -> Start:
    """What starts each playbook so that ``-l`` finds these hosts, which a user's own play may have chosen."""
    members = variables["groups"].get("gpu_nodes")
    wider = [] if members is None or set(hosts) <= set(members) else ["-e", "rocm_hosts=all"]
    return functools.cache(lambda name: _command([_playbook(name)], variables, wider, _environment()))


def any_inventory(name: str) -> Command:
    """A ``Start`` for where there is no run to take the options from."""
    return Command(findings.any_inventory(name))


def is_running(name: str) -> bool:
    """Whether the user started this playbook of ours and no other."""
    ours = {Path(__file__).resolve().parents[3] / path for path in (f"playbooks/{name}.yml", f"{name}.yml")}
    books = list(context.CLIARGS.get("args") or ())
    return len(books) == 1 and (
        books[0].removesuffix(".yml") == f"gpuops.rocm.{name}" or Path(books[0]).resolve() in ours
    )


def _for_this_host(finding: Finding, variables: Mapping[str, Any]) -> Finding:
    host = variables["inventory_hostname"]
    if "role" not in finding:
        return finding
    return for_host(finding, host, *starter(variables, [host])(playbook_of(finding["role"])))


def message(problem: dict[str, Any], variables: Mapping[str, Any]) -> str:
    """A module's error, with a fix that can be pasted."""
    return f"{problem['summary']} Fix: {_for_this_host(problem, variables)['fix']}"


def with_commands(result: dict[str, Any], variables: Mapping[str, Any]) -> dict[str, Any]:
    """A module's result, with the user's own command in each fix: a node knows no inventory."""
    if "problem" in result:
        result["msg"] = message(result.pop("problem"), variables)
    if "findings" in result:
        result["findings"] = [_for_this_host(finding, variables) for finding in result["findings"]]
    return result


def in_words(finding: Finding) -> Finding:
    """For a host that no inventory of this run has, no command would work."""
    if "role" not in finding:
        return finding
    options = "".join(f" -e {name}={value}" for name, value in finding["role_variables"].items())
    book = _playbook(playbook_of(finding["role"]))
    words = f"{finding['advice']} Run {book} on that node, with -t {finding['role']}{options}."
    return {**{key: value for key, value in finding.items() if key != "command"}, "fix": words.strip()}


def _command(playbooks: Iterable[str], variables: Mapping[str, Any], more: Iterable[str], env: str = "") -> Command:
    options = carried(variables)
    note = f"with your {', '.join(dict.fromkeys(options.withheld))} added (not shown here):" if options.withheld else ""
    return Command(env + shlex.join(["ansible-playbook", *playbooks, *options.words, *more]), note)


def _checkout() -> Path | None:
    root = Path(__file__).resolve().parents[3]
    return root if (root / "playbooks/collections").exists() else None


def _playbook(name: str) -> str:
    root = _checkout()
    return shown(root / ("site.yml" if name == "site" else f"playbooks/{name}.yml")) if root else f"gpuops.rocm.{name}"


def _environment() -> str:
    """A collection that lies beside the user's playbook is found for that playbook alone."""
    folder = COLLECTION.parents[2]
    if _checkout() or not any(folder == Path(book).absolute().with_name("collections") for book in _books()):
        return ""
    paths = [str(Path(path).expanduser()) for path in constants.COLLECTIONS_PATHS]
    return "" if str(folder) in paths else f"env ANSIBLE_COLLECTIONS_PATH={shlex.quote(shown(folder))} "


def _books() -> list[str]:
    return [book for book in context.CLIARGS.get("args") or () if Path(book).is_file()]
