"""Cache compiled code and parsed YAML between the tests' Python processes, on lab hosts and under Ansible."""

import _imp
import atexit
import gc
import marshal
import os
import sys
import zipimport

SHARED = os.environ.get("TEST_BYTECODE", "/var/cache/lab-bytecode")  # light hosts all have the same one there
PLACE = SHARED if os.path.isdir(SHARED) else os.path.expanduser("~/.bytecode")
FOLDER = f"{PLACE}/{sys.implementation.cache_tag}-{os.getuid()}"


def _cached(source, make):
    """The result of ``make()``, cached on disk under the hash of ``source``."""
    path = f"{FOLDER}/{_imp.source_hash(0, source).hex()}"
    try:
        with open(path, "rb") as stream:
            return marshal.loads(stream.read())
    except (OSError, EOFError, ValueError):
        pass
    made = make()
    try:
        data = marshal.dumps(made)
        os.makedirs(FOLDER, exist_ok=True)
        with open(f"{path}.{os.urandom(8).hex()}", "wb") as stream:
            stream.write(data)
        os.rename(stream.name, path)
    except (OSError, ValueError):
        pass
    return made


def compiled(path, source, build=zipimport._compile_source):
    """Ansible compiles each file of a collection, and of a module's zip, anew in each process."""
    code = _cached(source, lambda: build(path, source))
    _imp._fix_co_filename(code, path)
    return code


def _cache_plain_yaml():
    """At each start Ansible parses its table of plugins, and ours of settings. Playbooks go through another loader."""
    import yaml

    def load(stream, Loader, real=yaml.load):
        if Loader.__name__ not in ("CBaseLoader", "CSafeLoader") or type(stream) not in (bytes, str):
            return real(stream, Loader)
        return _cached(f"{Loader} {stream!r}".encode(), lambda: real(stream, Loader))

    yaml.load = load


zipimport._compile_source = compiled
gc.set_threshold(100_000)  # importing torch or Ansible makes many objects, and no garbage
atexit.register(gc.freeze)
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy's threads spin while torch is imported
if any(word.endswith(("bin/ansible", "bin/ansible-playbook")) for word in getattr(sys, "orig_argv", ())[1:2]):
    _cache_plain_yaml()
