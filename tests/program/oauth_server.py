"""An MCP server behind OAuth, which is its own issuer and takes each refresh token once."""

import base64
import hashlib
import secrets
import threading
from urllib.parse import parse_qsl, urlencode, urlsplit

from loopback import Loopback, Response
from mcp_servers import response, text


class Guarded:
    def __init__(self):
        self.server = Loopback(self.answer)
        self.url = self.server.url
        self.entry = {"type": "http", "url": self.url + "/mcp"}
        self.lock = threading.Lock()
        self.codes, self.access, self.refresh = {}, {}, {}
        self.issued = []
        self.asked_scopes = []
        self.renewals = 0
        self.is_down = False  # Only its token endpoint.
        self.scope_of_calls = "read"
        self.metadata = {
            "issuer": self.url,
            **{f"{each}_endpoint": f"{self.url}/{each}" for each in ENDPOINTS},
            "code_challenge_methods_supported": ["S256"],
        }

    def answer(self, request):
        place = urlsplit(request.path)
        fields = dict(parse_qsl(place.query or request.text))
        with self.lock:
            if place.path == "/mcp":
                return self.mcp(request)
            if place.path[1:] in ENDPOINTS:
                return getattr(self, place.path[1:])(fields)
            if place.path == "/resource":
                return Response(
                    {"resource": self.url + "/mcp", "authorization_servers": [self.url]}
                )
            return (
                Response(self.metadata)
                if "authorization-server" in place.path
                else Response("", 404)
            )

    def registration(self, _):
        return Response({"client_id": "registered"}, 201)

    def authorization(self, fields):
        code = secrets.token_hex()
        self.codes[code] = fields
        self.asked_scopes.append(fields["scope"])
        query = urlencode({"code": code, "state": fields["state"]})
        return Response("", 302, {"location": f"{fields['redirect_uri']}?{query}"})

    def token(self, fields):
        if self.is_down:
            return Response("", 503)
        if fields["grant_type"] == "refresh_token":
            self.renewals += 1
            scope = self.refresh.pop(fields["refresh_token"], None)
        else:
            asked = self.codes.pop(fields["code"])
            digest = hashlib.sha256(fields["code_verifier"].encode()).digest()
            proven = base64.urlsafe_b64encode(digest).decode()[:-1] == asked["code_challenge"]
            scope = proven and asked["scope"]
        if not scope or fields["resource"] != self.url + "/mcp":
            return Response({"error": "invalid_grant"}, 400)
        access, refresh = secrets.token_hex(), secrets.token_hex()
        self.access[access] = self.refresh[refresh] = scope
        self.issued += [access, refresh]
        return Response({"access_token": access, "refresh_token": refresh, "expires_in": 3600})

    def revocation(self, fields):
        del self.refresh[fields["token"]]
        return Response({})

    def refusal(self, status, more):
        challenge = f'Bearer resource_metadata="{self.url}/resource", {more}'
        return Response("", status, {"www-authenticate": challenge})

    def mcp(self, request):
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        if token not in self.access:
            return self.refusal(401, 'scope="read"')
        method = request.body["method"]
        if method == "tools/call" and self.scope_of_calls not in self.access[token].split():
            return self.refusal(403, f'error="insufficient_scope", scope="{self.scope_of_calls}"')
        results = {
            "server/discover": {"supportedVersions": ["2026-07-28"]},
            "tools/list": {"tools": [{"name": "pay"}]},
            "tools/call": text(f"paid with {token}"),
        }
        return Response(response(request, results[method]))


ENDPOINTS = ("authorization", "token", "registration", "revocation")
