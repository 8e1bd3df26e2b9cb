"""Calling an address that may hold a secret. Only its host is ever shown."""

from typing import Any

import httpx

from oodit.errors import InputError


class RequestError(Exception):
    def __init__(self, problem: str, response: httpx.Response | None = None) -> None:
        super().__init__(problem)
        self.response = response

    @property
    def may_be_about_body(self) -> bool:
        return self.response is not None and self.response.status_code in (400, 409, 413, 422)


class Endpoint:
    def __init__(self, address: str, role: str, route: str = "") -> None:
        """`route` is added to its path, unless it is there."""
        try:
            url = httpx.URL(address)
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host:
            raise InputError(
                f"The address of {role} must start with http:// or https:// and a host."
            )
        if route:
            url = url.copy_with(path=url.path.rstrip("/").removesuffix(route) + route)
        self.name = f"{role} at {url.netloc.decode()}"
        # httpx logs each address that it calls, so a password goes apart from that.
        self._url = url.copy_with(userinfo=b"")
        login = (url.username, url.password) if url.userinfo else None
        self._client = httpx.Client(auth=login, timeout=httpx.Timeout(30, connect=5))

    def post(self, **request: Any) -> httpx.Response:
        try:
            response = self._client.post(self._url, **request)
        except httpx.HTTPError as error:  # its own words may quote the address
            raise RequestError(f"{self.name} does not answer ({type(error).__name__})") from None
        if not response.is_success:
            raise RequestError(f"{self.name} answered {response.status_code}", response)
        return response
