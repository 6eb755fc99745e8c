"""Read from one repository of a registry, by the OCI distribution protocol."""

from __future__ import annotations

import contextlib
import json
import re
import ssl
import urllib.parse

from ..._base import http
from .access import Access, certificates
from .reference import DOCKER_HUB, Reference

TIMEOUT_S = 15
MAX_BYTES = 4 << 20  # the limit that registries put on a manifest

MANIFEST_TYPES = (
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.v2+json",
)


class ImageError(Exception):
    """An image cannot be found or pulled. The message names the cause and the fix."""

    def __init__(self, message: str, transient: bool = False) -> None:
        super().__init__(message)
        self.transient = transient


class Client:
    def __init__(self, image: Reference, access: Access) -> None:
        self.image, self.access, self.host = image, access, image.registry
        self.insecure = access.is_insecure(self.host)
        self.schemes = ["https", "http"] if self.insecure else ["https"]
        self.authorization: str | None = None
        self.tls = ssl.create_default_context()
        if self.insecure:
            self.tls.check_hostname, self.tls.verify_mode = False, ssl.CERT_NONE
        for path in certificates(self.host):
            with contextlib.suppress(OSError):
                self.tls.load_verify_locations(path)

    def manifest(self, tag_or_digest: str) -> bytes:
        try:
            response = self._get_manifest(tag_or_digest)
            if response.status == 401:
                self.authorization = self._log_in(response.headers.get("WWW-Authenticate", ""), tag_or_digest)
                response = self._get_manifest(tag_or_digest)
        except OSError as error:
            raise self._unreachable(error) from None
        if response.status != 200:
            raise self._refusal(response.status, tag_or_digest)
        return response.body

    def _get_manifest(self, tag_or_digest: str) -> http.Response:
        host = "registry-1.docker.io" if self.host == DOCKER_HUB else self.host
        while True:
            url = f"{self.schemes[0]}://{host}/v2/{self.image.repository}/manifests/{tag_or_digest}"
            try:
                return self._get(url, self.authorization, ", ".join(MANIFEST_TYPES))
            except http.ConnectError:
                if len(self.schemes) == 1:
                    raise
                self.schemes.pop(0)

    def _log_in(self, challenge: str, wanted: str) -> str | None:
        """The Authorization header that meets the registry's challenge."""
        login = self.access.login(self.host)
        basic = f"Basic {login}" if login else None
        if not challenge.lower().startswith("bearer "):
            return basic
        fields = {key.lower(): value for key, value in re.findall(r'(\w+)="([^"]*)"', challenge)}
        realm = fields.get("realm", "")
        scheme = "https?" if self.insecure else "https"
        if not re.fullmatch(rf"{scheme}://[\w.:/?=&%~-]+", realm, re.ASCII):
            raise ImageError(
                f"{self.host} asks for a login at {realm[:200]!r}, which is not an HTTPS address. If that is meant, "
                "add the registry to container_images_insecure_registries."
            )
        query = {"service": fields.get("service"), "scope": f"repository:{self.image.repository}:pull"}
        encoded = urllib.parse.urlencode({key: text for key, text in query.items() if text})
        response = self._get(f"{realm}{'&' if '?' in realm else '?'}{encoded}", basic, "application/json")
        if response.status != 200:
            raise self._refusal(response.status, wanted)
        with contextlib.suppress(ValueError, AttributeError):
            grant = json.loads(response.body)
            token = grant.get("token") or grant.get("access_token")
            if isinstance(token, str) and re.fullmatch(r"[!-~]+", token):
                return f"Bearer {token}"
        raise ImageError(f"The login service of {self.host} gave no token. Is a proxy answering in its place?", True)

    def _get(self, url: str, authorization: str | None, accept: str) -> http.Response:
        headers = {"Accept": accept}
        response = http.request(url, TIMEOUT_S, MAX_BYTES, headers=headers, authorization=authorization, tls=self.tls)
        if response.truncated:
            raise ImageError(f"{self.host} sent more than {MAX_BYTES >> 20} MiB. Is it a registry?")
        return response

    def _refusal(self, status: int, wanted: str) -> ImageError:
        what = f"{self.image.repository}{'@' if ':' in wanted else ':'}{wanted}"
        if status == 404:
            return ImageError(f"{self.host} has no {what}. Check the name and the tag.")
        if status in (401, 403) and self.access.login(self.host):
            return ImageError(f"{self.host} refused the login for {what}. Check the name and container_images_logins.")
        if status in (401, 403):
            return ImageError(
                f"{self.host} wants a login for {what}, or has no such image. Check the name, or add the registry to "
                "container_images_logins."
            )
        if status == 429:
            fix = "Add a login (container_images_logins) or a mirror (container_images_mirrors)."
            return ImageError(f"{self.host} is rate-limiting our requests. {fix}", transient=True)
        return ImageError(f"{self.host} answered HTTP {status} for {what}.", transient=status >= 500)

    def _unreachable(self, error: OSError) -> ImageError:
        cause = error.args[0] if isinstance(error, http.ConnectError) else error
        if isinstance(cause, ssl.SSLCertVerificationError):
            fix = f"Put its authority in /etc/docker/certs.d/{self.host}/ca.crt (Podman: /etc/containers/certs.d)."
            return ImageError(f"The certificate of {self.host} is not trusted: {cause.verify_message}. {fix}")
        if isinstance(cause, ssl.SSLError) and cause.reason in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
            return ImageError(f"{self.host} has no TLS. To allow that, add it to container_images_insecure_registries.")
        why = getattr(cause, "strerror", None) or cause
        fix = "Check the name and https_proxy, or name a mirror in container_images_mirrors."
        return ImageError(f"{self.host} cannot be reached: {why}. {fix}", transient=True)
