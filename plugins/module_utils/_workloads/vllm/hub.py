"""Ask a Hugging Face hub what a model consists of, without downloading it."""

from __future__ import annotations

import contextlib
import json
import re
import time
import urllib.parse
from typing import Any

from ..._base import http
from ..._system.changes import SetupError

DEFAULT_URL = "https://huggingface.co"
TIMEOUT_S = 30
MAX_BYTES = 16 << 20
MAX_PAGES = 20
PAUSES_S = (1, 4)


class Hub:
    def __init__(self, url: str, token: str | None) -> None:
        self.url, self.token = url.rstrip("/"), token

    def commit(self, model: str, revision: str) -> str:
        path = f"api/models/{model}/revision/{urllib.parse.quote(revision, safe='')}"
        answer = self._get(f"{self.url}/{path}", f"{model} at {revision}")[0]
        commit = answer.get("sha") if isinstance(answer, dict) else None
        if not isinstance(commit, str) or not re.fullmatch(r"[0-9a-f]{40}", commit):
            raise self._not_a_hub()
        return commit

    def files(self, model: str, commit: str) -> dict[str, int]:
        """Each file's size."""
        url, sizes = f"{self.url}/api/models/{model}/tree/{commit}?recursive=true", {}
        for _page in range(MAX_PAGES):
            listing, links = self._get(url, model)
            try:
                sizes.update({str(item["path"]): int(item["size"]) for item in listing if item["type"] == "file"})
            except (KeyError, TypeError, ValueError):
                raise self._not_a_hub() from None
            following = re.search(r'<[^>?]*\?([^>]*)>;\s*rel="next"', links)
            if not following:
                return sizes
            url = f"{url.partition('?')[0]}?{following[1]}"  # a mirror's link may name the hub behind it
        raise SetupError(f"{model} has more than {len(sizes)} files, too many for a model. Check the name.")

    def document(self, model: str, commit: str, name: str) -> Any:
        return self._get(f"{self.url}/{model}/resolve/{commit}/{name}", model)[0]

    def _get(self, url: str, what: str) -> tuple[Any, str]:
        """The JSON document, and its Link header."""
        response = self._request(url)
        if response.status != 200:
            raise self._refusal(response, what)
        if response.truncated:
            raise self._not_a_hub()
        try:
            return json.loads(response.body), response.headers.get("Link", "")
        except (ValueError, RecursionError):
            raise self._not_a_hub() from None

    def _request(self, url: str) -> http.Response:
        authorization = f"Bearer {self.token}" if self.token else None
        for pause in PAUSES_S:
            with contextlib.suppress(OSError):
                response = http.request(url, TIMEOUT_S, MAX_BYTES, authorization=authorization)
                if response.status != 429 and response.status < 500:
                    return response
            time.sleep(pause)
        try:
            return http.request(url, TIMEOUT_S, MAX_BYTES, authorization=authorization)
        except OSError as error:
            raise SetupError(
                f"{self.url} cannot be reached from the node: {error}. Check https_proxy, name a mirror in "
                "vllm_hub_url, or give a folder on the node as the model."
            ) from None

    def _refusal(self, response: http.Response, what: str) -> SetupError:
        token = "Set vllm_hf_token from Vault, or HF_TOKEN on the controller."
        if self.token:
            token = "Check that the token is valid, and that its account has access."
        if response.headers.get("X-Error-Code") == "GatedRepo":
            return SetupError(f"{what} is gated. Accept its terms on its page at {self.url}. {token}")
        if response.status in (401, 403, 404):  # a private model looks like a missing one
            return SetupError(f"{self.url} has no {what}, or it is private. Check the name. If it is right: {token}")
        return SetupError(f"{self.url} answered HTTP {response.status} for {what}. Try again later.")

    def _not_a_hub(self) -> SetupError:
        return SetupError(f"{self.url} does not answer as a model hub does. Check vllm_hub_url and the proxy.")
