"""Signed repositories laid out like AMD's, with small packages of our own.

Run as root on a lab host or a virtual machine, this file fills /srv/amd and prints the key's fingerprint. It needs
python3 and gpg, and with --rpm also rpm and createrepo-c. Names, versions, folders and links follow AMD's packages.
The driver is a kernel module that real DKMS builds, and that only makes /dev/kfd.
The driver of the release BROKEN does not compile.
"""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from email.utils import formatdate
from pathlib import Path
from typing import NamedTuple

TOP = Path("/srv/amd")
SUITE = "jammy"  # Debian 12 takes Ubuntu 22.04's packages
BROKEN = "30.30.2"
DRIVERS = {"30.20.1": ("6.16.6", 2255209), BROKEN: ("6.16.13", 2317211), "30.30.4": ("6.16.13", 2341068)}
ROCM = {"6.2.4": "6.2.4", "7.1.1": "7.1.1", "7.2.0": "7.2", "7.2.4": "7.2.4"}  # and each one's folder
MESA = "mesa-amdgpu-va-drivers"
CORE = ("10.0.0", "10.0.1")
KERNEL_PACKAGES = ("kernel-core", "kernel-modules-extra")
KEYS = ("rocm/rocm.gpg.key", "rocm/gpg/packages.gpg")
# If this file exists, the next ROCm package to be configured runs it, once. Among the RPMs, any with a script does.
HOOK = "/run/amd-repository-hook"
RUN_HOOK = f"if [ -e {HOOK} ]; then mv {HOOK} {HOOK}.ran; sh {HOOK}.ran; fi"
MAKE_KFD = """#include <linux/device.h>
#include <linux/fs.h>
static const struct file_operations nothing = { .owner = THIS_MODULE };
int init_module(void)
{
    int major = register_chrdev(0, "kfd", &nothing);
    return PTR_ERR_OR_ZERO(device_create(class_create(THIS_MODULE, "kfd"), NULL, MKDEV(major, 0), NULL, "kfd"));
}
"""


class Package(NamedTuple):
    name: str
    version: str
    files: dict = {}  # noqa: RUF012
    depends: tuple = ()
    after: str = ""  # what runs after it is installed, and before it is removed
    before: str = ""


def offer(host, *flags):
    """Build the repositories on a host, and return the modules' arguments that point at them."""
    host.install("--no-install-recommends", "gpg", "gpg-agent", *(["rpm", "createrepo-c"] if flags else []))
    fingerprint = host.run(f"python3 - {' '.join(flags)}", stdin=Path(__file__).read_text()).stdout.strip()
    return {"mirror": f"file://{TOP}", "key_fingerprint": fingerprint}


def run(*argv, **options):
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, **options)
    if done.returncode:
        sys.exit(f"{argv}: {done.stdout}{done.stderr}")
    return done.stdout


def driver(release, rpm=False):
    module, build = DRIVERS[release]
    code = "".join(f"{int(part):02}" for part in release.split(".")) + "00"
    tail = f"{build}.{'el9' if rpm else '22.04'}"
    source = f"{module}-{tail}"
    files = {
        "dkms.conf": f'PACKAGE_NAME=amdgpu\nPACKAGE_VERSION={source}\nBUILT_MODULE_NAME[0]=amdgpu\n'
        'DEST_MODULE_LOCATION[0]=/updates\nAUTOINSTALL=yes\n',
        "Makefile": "obj-m := amdgpu.o\n",
        "amdgpu.c": f'#include <linux/module.h>\nMODULE_LICENSE("GPL");\nMODULE_VERSION("{module}");\n'
        + ("int probe(void) { return drm_gone_in_this_kernel(); }\n" if release == BROKEN else "") + MAKE_KFD,
    }  # fmt: skip
    firmware = Package("amdgpu-dkms-firmware", f"{release}.0.{code}-{tail}", {"/usr/share/amdgpu/firmware": release})
    return [
        firmware,
        Package(
            "amdgpu-dkms",
            f"1:{source}" if rpm else f"1:{module}.{code}-{tail}",
            {f"/usr/src/amdgpu-{source}/{name}": text for name, text in files.items()},
            ("dkms", f"{firmware.name} (= {firmware.version})"),
            f"/usr/lib/dkms/common.postinst amdgpu {source}",
            f"dkms remove -m amdgpu -v {source} --all || true",
        ),
    ]


def rocm_tree(name, version, release, prefix, links):
    library = next(Path("/usr/lib").glob("*/libBrokenLocale.so.1"))  # any small one, for the linker to find
    files = {
        f"{prefix}/.info/version": f"{release}\n",
        f"{prefix}/bin/hipconfig": f"#!/bin/sh\necho {release}\n",
        f"{prefix}/lib/{library.name}": library.read_bytes(),
    }
    links = {**links, "hipconfig": ("/usr/bin/hipconfig", "/bin/hipconfig")}
    score = "".join(f"{int(part):02}" for part in release.split("."))
    after = [RUN_HOOK]
    after += [f"update-alternatives --install {at} {key} {prefix}{to} {score}" for key, (at, to) in links.items()]
    before = [f"update-alternatives --remove {key} {prefix}{to}" for key, (_at, to) in links.items()]
    return Package(name, version, files, (), "\n".join(after), "\n".join(before))


def tools(prefix):
    return {f"{prefix}/bin/hipcc": "#!/bin/sh\n", f"{prefix}/share/ballast": bytes(3 << 20)}


def rocm(release):
    prefix, version, links = f"/opt/rocm-{release}", f"{release}-1", {"rocm": ("/opt/rocm", "")}
    runtime, libraries = f"rocm-hip-runtime{release}", f"rocm-hip-libraries{release}"
    return [
        rocm_tree(f"rocm-core{release}", version, release, prefix, links),
        rocm_tree("rocm-core", version, release, prefix, links),  # of a single-version install
        Package(runtime, version, {f"{prefix}/lib/libamdhip64.so.7": ""}, (f"rocm-core{release}",)),
        Package(f"amd-smi-lib{release}", version, {}, (f"rocm-core{release}",)),
        Package(
            libraries, version, {f"{prefix}/lib/librocblas.so.5": "", f"{prefix}/lib/librccl.so.1": ""}, (runtime,)
        ),
        Package(f"rocm{release}", version, tools(prefix), (libraries, f"amd-smi-lib{release}", MESA)),
    ]


def graphics(release):
    """On Ubuntu 24.04, all of ROCm comes to depend on UCX. Here that is by way of Mesa, and only in ROCm 6."""
    ucx = [Package("libucx0", "99"), Package("ucx", "1")] if release.startswith("6.") else []
    return [Package(MESA, f"{release}-1", {}, tuple(each.name for each in ucx[:1])), *ucx]


def core(release):
    series, version = release.rpartition(".")[0], f"{release}-4"
    prefix, links = f"/opt/rocm/core-{series}", {"core": ("/opt/rocm/core", ""), "rocm-bin": ("/opt/rocm/bin", "/bin")}
    base = rocm_tree(f"amdrocm-base{series}", version, release, prefix, links)
    runtime = Package(f"amdrocm{series}-gfx950", version, {}, (f"{base.name} (= {version})",))
    full = Package(f"amdrocm-core-sdk{series}-gfx950", version, tools(prefix), (f"{runtime.name} (= {version})",))
    return [base, runtime, full]


def lay(root, files):
    for name, content in files.items():
        path = root / name.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        path.chmod(0o755 if path.read_bytes()[:2] == b"#!" else 0o644)


def digest(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def apt_repository(folder, suite, packages):
    (folder / "pool").mkdir(parents=True)
    entries = []
    for package in packages:
        size = sum(map(len, package.files.values())) // 1024
        control = (
            f"Package: {package.name}\nVersion: {package.version}\nArchitecture: all\nInstalled-Size: {size}\n"
            + (f"Depends: {', '.join(package.depends)}\n" if package.depends else "")
            + "Maintainer: lab\nDescription: stand-in\n"
        )
        scripts = {"DEBIAN/postinst": package.after, "DEBIAN/prerm": package.before}
        root, deb = Path(tempfile.mkdtemp()), f"pool/{package.name}_{package.version.rpartition(':')[2]}.deb"
        root.chmod(0o755)
        lay(root, {**package.files, "DEBIAN/control": control})
        lay(root, {name: f"#!/bin/sh\nset -e\n{text}\n" for name, text in scripts.items() if text})
        run("dpkg-deb", "-Zgzip", "--build", root, folder / deb)
        entries.append(
            f"{control}Filename: {deb}\nSize: {(folder / deb).stat().st_size}\nSHA256: {digest(folder / deb)}\n"
        )
    dists, name = folder / "dists" / suite, "main/binary-amd64/Packages"
    lay(dists, {name: "\n".join(entries)})
    (dists / "Release").write_text(
        f"Origin: repo.radeon.com\nSuite: {suite}\nComponents: main\nArchitectures: amd64\n"
        f"Date: {formatdate(usegmt=True)}\nSHA256:\n {digest(dists / name)} {(dists / name).stat().st_size} {name}\n"
    )
    run("gpg", "--clearsign", "--output", dists / "InRelease", dists / "Release")


def rpm_repository(folders, packages):
    """The packages' only script is the hook. It runs through Lua, since rpm on Debian knows of no shell."""
    first = folders[0]
    first.mkdir(parents=True)
    for package in packages:
        root = Path(tempfile.mkdtemp())
        epoch, _colon, rest = package.version.rpartition(":")
        version, release = rest.split("-")
        needs = [re.sub("[()]", "", each) for each in package.depends]
        head = {
            "Name": package.name,
            "Epoch": epoch,
            "Version": version,
            "Release": release,
            "Requires": ", ".join(needs),
        }
        lay(root / "files", package.files)
        (root / "spec").write_text(
            "".join(f"{key}: {value}\n" for key, value in head.items() if value)
            + "Summary: stand-in\nLicense: GPL\nBuildArch: noarch\nAutoReqProv: no\n%description\n%files\n"
            + "".join(f"{name}\n" for name in package.files)
            + (f'%post -p <lua>\nos.execute("{RUN_HOOK}")\n' if package.after else "")
        )
        macros = [f"_rpmdir {first}", f"_topdir {root}", "_binaries_in_noarch_packages_terminate_build 0"]
        flags = [f"--define={macro}" for macro in [*macros, "_build_id_links none"]]
        run("rpmbuild", "-bb", "--buildroot", root / "files", *flags, root / "spec")
    run("rpmsign", "--define=_gpg_name lab", "--define=__gpg /usr/bin/gpg", "--addsign", *first.glob("*/*.rpm"))
    run("createrepo_c", first)
    run("gpg", "--armor", "--detach-sign", first / "repodata/repomd.xml")
    for folder in folders[1:]:
        shutil.copytree(first, folder)


def offer_headers():
    """Offer Debian's kernel headers under the name of the machine's kernel, which Debian has no headers for."""
    kernel = os.uname().release
    if subprocess.run(["apt-cache", "show", f"linux-headers-{kernel}"], capture_output=True).returncode == 0:
        return
    link = f"mkdir -p /lib/modules/{kernel}\nln -sfn /usr/src/linux-headers-*-amd64 /lib/modules/{kernel}/build"
    headers = Package(f"linux-headers-{kernel}", "1", {}, ("linux-headers-amd64",), link)
    apt_repository(TOP / "system", "stable", [headers, Package("firmware-amd-graphics", "1")])
    shutil.copy(TOP / KEYS[0], TOP / "system/key.asc")
    Path("/etc/apt/sources.list.d/headers.list").write_text(
        f"deb [arch=amd64 signed-by={TOP}/system/key.asc] file:{TOP}/system stable main\n"
    )


def build_debs():
    for release in DRIVERS:
        apt_repository(TOP / f"amdgpu/{release}/ubuntu", SUITE, driver(release))
    for release, folder in ROCM.items():
        apt_repository(TOP / f"rocm/apt/{folder}", SUITE, rocm(release))
        top = "amdgpu" if release.startswith("6.") else "graphics"
        apt_repository(TOP / f"{top}/{folder}/ubuntu", SUITE, graphics(release))
    apt_repository(TOP / "rocm/core/packages/debian12", "stable", [each for release in CORE for each in core(release)])
    offer_headers()


def build_rpms():
    for release, rhel in (("30.20.1", "el/9.6"), ("30.30.4", "el/9")):
        folders = [TOP / f"amdgpu/{release}/{system}/main/x86_64" for system in (rhel, "sle/15.7")]
        rpm_repository(folders, driver(release, rpm=True))
    rpm_repository([TOP / f"rocm/{system}/7.2.4/main" for system in ("el9", "zyp")], rocm("7.2.4"))
    rpm_repository(
        [TOP / f"graphics/7.2.4/{system}/main/x86_64" for system in ("el/9.6", "sle/15.7")], graphics("7.2.4")
    )
    folders = [TOP / f"rocm/core/packages/{system}/x86_64" for system in ("rhel9", "sles15")]
    rpm_repository(folders, [each for release in CORE for each in core(release)[:2]])
    names = ("filesystem", "dkms", "libatomic", "libquadmath", "libatomic1", "libquadmath0")
    kernels = [Package(name, f"6.12.0-{build}.el10") for name in KERNEL_PACKAGES for build in (55, 211)]
    rpm_repository([TOP / "system"], [*(Package(name, "1-1") for name in names), *kernels])


def main():
    os.umask(0o022)
    with tempfile.TemporaryDirectory() as work:
        os.environ["GNUPGHOME"] = tempfile.tempdir = work
        run("gpg", "--batch", "--passphrase", "", "--quick-generate-key", "lab", "rsa2048", "sign", "never")
        lay(TOP, dict.fromkeys(KEYS, run("gpg", "--armor", "--export")))
        (build_rpms if "--rpm" in sys.argv else build_debs)()
        print(re.search(r"(?m)^fpr:+(\w+)", run("gpg", "--with-colons", "--list-keys"))[1])
        run("gpgconf", "--kill", "all")


if __name__ == "__main__":
    main()
