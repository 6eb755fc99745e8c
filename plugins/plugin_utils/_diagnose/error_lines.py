"""Classify one line of any program's log: does it report an error, or show that the job is making progress?"""

import re

from ...module_utils._parse.gpu_messages import HARMLESS

FATAL = "fatal"  # an exception, an assertion or the like, which ends a process
LOGGED = "logged"  # a message at the level of an error
ECHO = "echo"  # one rank has noticed that another is gone
HINT = "hint"  # it has no log level, but is worded like a failure
ENDING = "ending"  # it says only that a process has ended badly
SUSPECT = "doubt"  # a warning or kernel line that is worded like a failure; healthy runs have many
KINDS = (FATAL, LOGGED, ECHO, HINT, ENDING, SUSPECT)


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


# Every error line contains one of these, so other lines can be skipped quickly.
STEMS = (
    *("err", "fail", "fatal", "exception", "assert", "abort", "panic", "critical", "what()", "terminate", "traceback"),
    *("cannot", "can't", "could not", "couldn't", "unable", "not found", "no such", "denied", "refused", "invalid"),
    *("unsupported", "not support", "not permitted", "timeout", "timed out", "kill", "signal", "fault", "dumped"),
    *("exit", "died", "crash", "closed", "reset by", "broken", "undefined", "illegal", "out of", "missing", "hang"),
    *("[e", "[f", ".cpp", ".cc:", "stuck", "unreachable", "available", "cancel", "_status_", "call trace"),
    *("not ready", "down", "should not", "***", "stopped", "nccl work", "sigabrt", "sigquit", "non-zero", "no module"),
)
_FATAL = _any_of(
    r"(?:^|[\s\]|>])(?:\w+\.){0,9}\w{1,60}(?:Error|Exception|Interrupt|Failure)(?:\([\w.]*\))?(?:: ?\S|:?$)",
    r"(?:^|\] )Exception: |^\S+: No module named",
    r"what\(\):|terminate called without|terminated with exception",
    r"\b(?:FATAL|CRITICAL|LLVM ERROR|panicked at)|\b[Ff]atal(?: \w+)?(?: error)?(?::| in )|^\[?F\d{3,4} |\d: F \S+:\d",
    r"Assertion .*failed|[Cc]heck failed|Queue .* aborting",
)
_LOGGED = _any_of(
    r"\b(?:ERROR|ERR|FAILED|FAILURE)\b|^Error\b|: Error \[|^E: |^\[?E\d{3,4} |\d: E \S+:\d",
    r"(?i:\berror(?: ?#?-?\d+| \(\w+\))?(?:: |:$|!)|\[error\]|(?:hip|cuda|[nr]ccl) (?:error|failure))",
    r"\b(?:hip|cuda|nccl)(?:Error|\w*Error\b)|_STATUS_(?!SUCCESS)[A-Z_]+",
    r"^:[01]:\w+\.\w+ ?:",  # the errors of AMD_LOG_LEVEL
)
_HINT = re.compile(
    r"(?i)(?<![\w./=-])(?:errors?|fail(?:s|ed|ure)?|cannot|can't|could not|couldn't|unable|not found|no such|denied"
    r"|refused|invalid|unsupported|not supported|not permitted|timed out|undefined|illegal|out of memory"
    r"|abort(?:ed|ing)?|crash(?:ed)?|hang|stuck|unreachable|unavailable|not available|missing"
    r"|errno ?[=:]? ?[1-9]\d*|(?:state|link|port)(?: is|:)? down)"
    r"(?![\w/=-]|\.\w| ?\.\.\.)"
)
_ECHO = _any_of(
    r"(?i)connection (?:closed|reset) by (?:remote )?peer|broken ?pipe|connection was likely closed|failed to recv",
    r"ncclRemoteError|remote process exit|communicator was aborted|timed out waiting",
    r"collective operation timeout|dump signal|last enqueued (?:nccl )?work|taking the entire process down",
    r"nccl operations have failed|stack trace of the failed collective|watchdog got stuck",
    r"ActorDiedError|EOFError$|Error: cancelled$|CancelledError",
)
_ENDING = _any_of(
    # torchrun, Python and C++
    r"ChildFailedError|SignalException|Process(?:Exited|Raised)Exception|CalledProcessError|Exception raised from",
    r"failed \(exitcode|\bexitcode ?: -?[1-9]|^\S+ FAILED$|^Failures:|error_file:|Traceback \(most recent",
    r"terminate called after",
    # Signals and exit statuses
    r"(?:^|: |\d )(?:Aborted|Killed|Bus error|Segmentation fault)\b|\(core dumped\)|\bSIG(?:ABRT|SEGV|BUS|KILL)\b",
    r"(?:[Rr]eceived|[Cc]aught|exited on) signal(?! (?:2|15|SIGINT|SIGTERM)\b)|(?i:non-zero (?:exit|status|code))",
    r"(?i:(?:exit(?:ed|s|ing)?|terminated|returned)(?: with)?(?: exit| return| error)? (?:code|status)\W{1,4}[1-9])",
    # Slurm, and builds
    r"srun: error: \S+ tasks? \d|(?:STEP|JOB) \S+ ON \S+ CANCELLED",
    r"^g?make(?:\[\d+\])?: \*\*\*|ninja: build stopped|^FAILED: |subprocess-exited-with-error",
    # vLLM and SGLang
    r"EngineDeadError|died unexpectedly|See root cause above|Error executing method|Received sigquit|hit an exception",
    r"(?i:(?:engine ?core|worker ?proc|engine process) (?:initialization )?(?:failed|encountered))",
)
_WARNING = _any_of(r"(?<!NCCL )\bWARN(?:ING)?\b|[Ww]arning[:\]]|\[warn\]|^\[?W\d{3,4} |level=warn|\d: W \S+:\d")
_QUIET = _any_of(
    r"\b(?:INFO|DEBUG|TRACE|NOTICE)\b|\[(?:info|debug)\]|^\[?I\d{3,4} |\d: I \S+:\d|^:[2-5]:\w|level=(?:info|debug)",
    r"^:::MLLOG|^\+ |^-- |^checking |\.{5} \S+$",  # a setting, or a command
    r'File ".*", line \d|^frame #\d|(?:^|\] )(?:raise|except|assert|return|def|if|with|try|self\.\S+|[\w.]+ =) ',
    r"kernel errors might be async|During handling of the above|direct cause of the following|^Last error:$",
    r"Exception ignored|ignored\.?$|(?i:falling back)|NCCL WARN (?:MSCCL|Could not read node)",
    r"(?i:\b(?:0|no|zero|without) (?:errors?|failed|failures?)\b|(?:errors?|fail\w*)\W{1,3}(?:0|none|false)(?![\w.]))",
)
_KERNEL = _any_of(
    r"^(?:<\d>)?\[ ?\d+\.\d{6}\] (?!\[[\w.-]+:\d)|^\d,\d+,\d+,|\bkernel: |^\[\w{3} \w{3} \d+ [\d:]+ \d{4}\] ",
    r"^(?:amdgpu|kfd|pci|pcieport|mlx5_core|bnxt_\w+|ionic)(?: \S+)?: |^\[drm",
)
# Healthy boots log many failures of devices that no job needs.
_KERNEL_SUSPECT = _any_of(
    r"segfault|traps: |Call Trace",
    r"(?i:(?:amdgpu|kfd|drm|pci|mlx5|bnxt|ionic|infiniband|vfio|AMD-Vi|DMAR|nvme)"
    r".*(?:error|fail|timeout|timed out|invalid|cannot|can't|unable|not ready|should not))",
)

PROGRESS_STEMS = ("loss", "complete", "success", "finished", "throughput", '"post', "pass", "ready", "bandwidth", "/s")
_PROGRESS = _any_of(
    r"(?i)(?<![a-z])loss['\"]? ?[:=]? ?\d|\d tokens?/s|tokens/s(?:ec)?(?:/gpu)?\W{1,3}[1-9]",
    r'startup complete|ready to roll|"POST \S+ HTTP/[\d.]+" 200|Avg bus bandwidth',
    r'"status": "success"|(?:training|benchmark|job|run|build) (?:has |is )?(?:completed?|finished)\b(?! with)',
    r"(?:completed|finished) successfully|successfully (?:installed|built)|^=+ \d+ passed|tests? passed",
)


def kind_of(line: str) -> str | None:
    """The kind of error that a squeezed line without its launcher's prefix reports, if any."""
    if "NCCL INFO" in line:  # most lines of a long log
        return None
    if _KERNEL.search(line):
        return (
            SUSPECT if "*ERROR*" in line or (_KERNEL_SUSPECT.search(line) and not re.search(HARMLESS, line)) else None
        )
    fatal, quiet, warning = _FATAL.search(line), _QUIET.search(line), _WARNING.search(line)
    level = min(filter(None, (fatal, quiet, warning)), key=lambda found: found.start(), default=None)
    if quiet and level is not fatal:
        return None
    if warning and level is warning:
        return SUSPECT if _HINT.search(line) else None
    if _ENDING.search(line):
        return ENDING
    if is_echo(line):
        return ECHO
    if fatal:
        return FATAL
    is_hint = _HINT.search(line)
    if _LOGGED.search(line) or (is_hint and "NCCL WARN" in line):
        return LOGGED
    return HINT if is_hint else None


def is_echo(line: str) -> bool:
    return _ECHO.search(line) is not None


def is_progress(line: str) -> bool:
    """Whether the job has trained, served or finished."""
    return _PROGRESS.search(line) is not None and kind_of(line) is None
