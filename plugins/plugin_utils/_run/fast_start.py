"""Cut the time that Python takes to start and end a module on a node, which is most of a short module's time.

Ansible sends a module as a zip of source files. Python's zipimport compiles each file twice: once to learn its name,
and again to run it. The garbage collector also searches the imported code again and again, and once more at the exit.
A few lines before Ansible's wrapper avoid both. They keep nothing on the node.
"""

from typing import Any

from ansible.plugins.action import ActionBase

# It imports only what is built into Python: Ansible has not yet taken the working folder off sys.path.
_PRELUDE = b"""
def _fast_start():
    import atexit, gc, zipimport

    gc.set_threshold(100000)
    atexit.register(gc.freeze)
    build, last = getattr(zipimport, "_compile_source", None), [None]

    def compile_source(*arguments):
        kept = last[0]
        if kept is None or kept[0] != arguments:
            kept = last[0] = arguments, build(*arguments)
        return kept[1]

    if build:
        zipimport._compile_source = compile_source

_fast_start()
"""
_WRAPPER_MAIN = b"\ndef _ansiballz_main("


def with_fast_start(data: bytes) -> bytes:
    """Add the prelude to Ansible's wrapper of a module. Any other data stays as it is."""
    if not data.startswith(b"#!"):
        return data
    return data.replace(_WRAPPER_MAIN, _PRELUDE + _WRAPPER_MAIN, 1)


class FastStart(ActionBase):
    """With pipelining, a module is the input of a command. Without it, modules run as Ansible packed them."""

    def _low_level_execute_command(self, *arguments: Any, **options: Any) -> dict[str, Any]:
        if isinstance(options.get("in_data"), bytes):
            options["in_data"] = with_fast_start(options["in_data"])
        result: dict[str, Any] = super()._low_level_execute_command(*arguments, **options)
        return result
