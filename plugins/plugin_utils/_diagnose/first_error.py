"""Find the first real error in a job's log, as opposed to its effects and the errors that the job survived."""

import re
from typing import NamedTuple

from .error_lines import ECHO, ENDING, FATAL, HINT, LOGGED, SUSPECT
from .errors.known import KnownError
from .job_log import ERRORS, FAR, NEAR, JobLog, Line

PASTE = 100  # lines; a text this short is probably an excerpt that someone chose


class Error(NamedTuple):
    line: Line
    known: KnownError | None
    kind: str | None = None  # set if no known wording matched
    is_survived: bool = False  # the job went on after it

    @property
    def is_failure(self) -> bool:
        return not self.is_survived and (self.known is None or self.known.severity == "fail")

    @property
    def is_vague(self) -> bool:
        return bool(self.known and self.known.is_vague)


def known_errors(log: JobLog) -> list[Error]:
    """The errors with a known cause, except those that another one explains."""
    first = _first_error(log, matched := _matched_errors(log))
    is_new = first and first.known and first.known not in [each.known for each in matched]
    return _without_effects([*([first] if first and is_new else []), *matched])


def errors_to_report(log: JobLog) -> tuple[list[Error], bool]:
    """The errors worth reporting, in the log's order, and whether later ones were left out as their effects."""
    first = _first_error(log, matched := _matched_errors(log))
    found = _without_effects([*filter(None, [first]), *(e for e in matched if not first or e.known != first.known)])
    failures = [each for each in found if each.is_failure and not each.is_vague]
    # A known cause explains every vague error. An exception explains the vague errors after it.
    explained = [0 if each.known else each.line.number for each in failures if each.known or each.kind == FATAL]
    found = [e for e in found if not (e.is_vague and explained and e.line.number >= min(explained))]
    found.sort(key=lambda each: each.line.number)
    start = min((each.line.number for each in found if each.is_failure), default=log.lines_read)
    others = [*log.known.values(), *(line for kind in (FATAL, ECHO, ENDING) for line in log.lines[kind])]
    later = {line.number for line in others} - {each.line.number for each in found}
    return found, any(number > start for number in later)


def _matched_errors(log: JobLog) -> list[Error]:
    """The errors that match a known wording.

    An error counts as survived if progress follows it. In a failed job that must be far later, since other ranks may go
    on briefly after one has died.
    """
    is_failed = any(log.lines[kind] for kind in (FATAL, ECHO, ENDING))
    is_failed |= any(error.is_vague and not log.is_past(line) for error, line in log.known.items())
    found = []
    for error in (error for error in ERRORS if error in log.known and log.words.isdisjoint(error.unless)):
        line = log.known[error]
        if not error.only_with or (error.only_with in log.words and not log.is_past(line)):
            found.append(Error(line, error, is_survived=line.number < log.progress - FAR * is_failed))
    return found


def _first_error(log: JobLog, matched: list[Error]) -> Error | None:
    """The first real error, unless a known wording matched it. A ``subject`` pattern may still give its cause."""
    failures = [each for each in matched if each.is_failure and not log.is_past(each.line)]
    causes = [each.line for each in failures if not each.is_vague]
    if causes:  # only an exception well before a known cause takes priority over it
        earlier = [each for each in log.lines[FATAL] if each.number < min(causes).number - NEAR]
        found = Error(earlier[0], None, FATAL) if earlier else None
    else:
        found = _best_guess(log, [each.line for each in failures], any(each.is_failure for each in matched))
    if not found or found.kind in (ECHO, SUSPECT):
        return found
    said = f"{found.line.text} {found.line.frame}".lower()
    return found._replace(known=next((e for e in ERRORS if e.subject and re.search(e.subject, said)), None))


def _best_guess(log: JobLog, vague: list[Line], is_explained: bool) -> Error | None:
    """The first line of the most informative kind, searching back from where the job fails."""
    lines = log.lines
    ends = sorted([*vague, *lines[ECHO], *lines[ENDING]])
    end = ends[0].number if ends else log.lines_read

    def near(kind: str, back: int, ahead: int = 0) -> list[Line]:
        return [each for each in lines[kind] if end - back <= each.number <= end + ahead]

    is_short = log.lines_read <= PASTE
    choices = [
        (FATAL, lines[FATAL]),
        (FATAL, [each for each in log.survived if ends and each.number >= log.progress - FAR]),
    ]
    if vague or not is_explained:
        choices.append((LOGGED, near(LOGGED, NEAR, 0 if vague else NEAR) or near(LOGGED, FAR)))
    if not is_explained:
        choices += [
            (LOGGED, lines[LOGGED]),
            (ECHO, lines[ECHO]),
            (HINT, near(HINT, PASTE if is_short and not ends else NEAR)),
            (ENDING, [each for each in lines[ENDING] if "Traceback" not in each.text] or lines[ENDING]),
            (SUSPECT, lines[SUSPECT] if is_short and not log.progress else []),
        ]
    found = next((Error(some[0], None, kind) for kind, some in choices if some), None)
    return found or (Error(log.survived[0], None, FATAL, True) if log.survived and not is_explained else None)


def _without_effects(errors: list[Error]) -> list[Error]:
    """Drop the errors that another one caused. An error that the job survived cannot cause one that it did not."""
    causes = {each.known.id: each.is_survived for each in errors if each.known}
    return [
        each
        for each in errors
        if not any(
            cause in causes and causes[cause] <= each.is_survived
            for cause in (each.known.effect_of if each.known else ())
        )
    ]
