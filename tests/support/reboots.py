"""A reboot for lab hosts, which share the machine's kernel and may not have a real one."""

# Follows shutdown(8) and random(4): `-r now` returns at once, and the next boot has a new id and an empty /run state.
SHUTDOWN = """#!/bin/sh
[ "$1 $2" = "-r now" ] || exit 1
echo "$*" >> /var/lib/standin/reboots
rm -rf /run/gpuops-rocm
if [ -x /var/lib/standin/at-boot ]; then /var/lib/standin/at-boot || exit 0; fi
cat /proc/sys/kernel/random/uuid > /var/lib/standin/boot_id
"""
# A plain file is mounted over the boot id, in the host's own mount namespace.
INSTALL = """
mkdir -p /var/lib/standin && cd /var/lib/standin && : > reboots
rm /usr/local/bin/shutdown && cat > /usr/local/bin/shutdown && chmod 755 /usr/local/bin/shutdown
cat /proc/sys/kernel/random/uuid > boot_id && mount --bind boot_id /proc/sys/kernel/random/boot_id
"""


def stand_in_for_reboot(host, at_boot=None):
    """``at_boot`` is a shell script that simulates what a boot changes. If it fails, the host never goes down."""
    host.run(f"set -e{INSTALL}", stdin=SHUTDOWN)
    if at_boot:
        host.write("/var/lib/standin/at-boot", f"#!/bin/sh\n{at_boot}\n", 0o755)


def reboots(host):
    return len(host.run("cat /var/lib/standin/reboots").stdout.splitlines())
