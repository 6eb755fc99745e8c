"""Variables that are encrypted with Ansible Vault."""

import textwrap

from ansible.parsing.vault import VaultLib, VaultSecret

PASSWORD = "a password"


def vaulted(text):
    """The text as an encrypted YAML value."""
    encrypted = VaultLib().encrypt(text, VaultSecret(PASSWORD.encode())).decode()
    return "!vault |\n" + textwrap.indent(encrypted, " " * 6)


def vault_flags(folder, variables):
    """Write this YAML and the password into the folder, and return the flags that give both to ansible-playbook."""
    (folder / "secrets.yml").write_text(variables)
    (folder / "password").write_text(f"{PASSWORD}\n")
    return ["-e", f"@{folder}/secrets.yml", "--vault-password-file", folder / "password"]
