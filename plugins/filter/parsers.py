# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The filters. Each is documented in the YAML file of its name."""

from __future__ import annotations

from functools import wraps
from typing import Any, Callable

from ansible.errors import AnsibleFilterError
from jinja2 import Undefined

from ..module_utils._base.errors import InputError
from ..module_utils._parse.amd_smi import parse_amd_smi
from ..module_utils._parse.kernel_log import parse_kernel_log
from ..module_utils._parse.perftest import parse_perftest
from ..module_utils._parse.rccl_tests import parse_rccl_tests
from ..module_utils._parse.rocm_smi import parse_rocm_smi
from ..module_utils._parse.rocminfo import parse_rocminfo
from ..module_utils._parse.rvs import parse_rvs
from ..module_utils._parse.training_log import parse_training_log
from ..module_utils._parse.transferbench import parse_transferbench
from ..plugin_utils._diagnose.explain import explain


def as_filter(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a parser, so that bad input fails the task with the parser's own message."""

    @wraps(function)
    def run(text: Any, *arguments: Any, **options: Any) -> Any:
        if isinstance(text, Undefined):
            text._fail_with_undefined_error()  # names the variable
        try:
            return function(text, *arguments, **options)
        except InputError as error:
            raise AnsibleFilterError(f"{function.__name__}: {error}") from None

    return run


class FilterModule:
    def filters(self) -> dict[str, Any]:
        listings = (parse_amd_smi, parse_rocm_smi, parse_rocminfo)
        logs = (explain, parse_kernel_log, parse_perftest, parse_rccl_tests, parse_training_log)
        acceptance = (parse_rvs, parse_transferbench)
        return {function.__name__: as_filter(function) for function in (*listings, *logs, *acceptance)}
