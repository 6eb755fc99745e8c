"""The real Apptainer, from conda-forge, for lab hosts."""

import functools

from tests.lab import TEST_PYTHON

from . import tools

VERSION = "1.4.5"


@functools.cache
def prefix():
    return tools.conda(f"apptainer-{VERSION}", f"apptainer={VERSION}")


def mounts():
    return {prefix(): str(prefix())}


def offer(host):
    """Give the host's apt a package named apptainer. It mounts our torch in each image, as a site might."""
    lent = ",".join(f"{path}:{path}:ro" for path in TEST_PYTHON.values())
    program = f'#!/bin/sh\nPATH=$PATH:{prefix()}/bin APPTAINER_BIND={lent} exec {prefix()}/bin/apptainer "$@"\n'
    control = f"Package: apptainer\nVersion: {VERSION}\nArchitecture: all\nMaintainer: lab\nDescription: Apptainer\n"
    host.write("/srv/apptainer/files/usr/bin/apptainer", program, 0o755)
    host.write("/srv/apptainer/files/DEBIAN/control", control)
    host.run(
        """set -e; cd /srv/apptainer; dpkg-deb --build files apptainer.deb
        { cat files/DEBIAN/control; echo Filename: ./apptainer.deb; echo "Size: $(wc -c < apptainer.deb)"
          echo "SHA256: $(sha256sum apptainer.deb | cut -c-64)"; } > Packages
        echo 'deb [trusted=yes] file:/srv/apptainer ./' > /etc/apt/sources.list.d/apptainer.list"""
    )
