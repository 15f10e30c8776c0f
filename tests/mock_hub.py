"""A stand-in for Hugging Face on loopback, and the fixture `hub` that points the client at it."""

import base64
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

TOKEN = "may-write"


def sha256(content):
    return hashlib.sha256(content).hexdigest()


class Hub(BaseHTTPRequestHandler):
    """One repository. The server has its `commits`, oldest first, and may have a `refusal`."""

    def do_GET(self):
        state = self.server.state
        if "someone/" not in self.path or not state.commits:
            return self.answer(404, b"", {"X-Error-Code": "RepoNotFound"})
        state.requests.append((self.command, self.path))
        parts = self.path.partition("?")[0].removeprefix("/api/models").split("/")
        kind, revision, file = (*parts[3:], "", "", "")[:3]
        commit = revision if revision in state.commits else list(state.commits)[-1]
        files, status, headers = state.commits[commit], 200, {"X-Repo-Commit": commit}
        if state.refusal and state.refusal[0] in self.path:
            status, headers, body = *state.refusal[1:], b""
        elif kind == "resolve":
            body = files[file]
            headers["ETag"] = f'"{sha256(body)}"'
        else:
            body = json.dumps(self.listing(kind, commit, files)).encode()
        return self.answer(status, body, headers)

    def do_POST(self):
        state, sent = self.server.state, self.rfile.read(int(self.headers["Content-Length"]))
        if state.refusal and state.refusal[0] in self.path:
            return self.answer(state.refusal[1], b"{}")
        if self.command == "PUT":
            state.large[sha256(sent)] = sent
            return self.answer(200, b"")
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            return self.answer(401, b"{}")
        status, reply = 200, {"url": f"{state.url}/someone/model"}
        if self.path.endswith("/create") and state.commits:
            status = 409
        elif self.path.endswith("/create"):
            asked = json.loads(sent)
            state.private = asked.get("private", asked.get("visibility") == "private")
            state.push({".gitattributes": b""})
        elif "/preupload/" in self.path:
            reply["files"] = [
                file
                | {"uploadMode": "lfs" if "safet" in file["path"] else "regular"}
                | {"shouldIgnore": False}
                for file in json.loads(sent)["files"]
            ]
        elif self.path.endswith("/batch"):
            upload = {"actions": {"upload": {"href": f"{state.url}/large"}}}
            reply["objects"] = [large | upload for large in json.loads(sent)["objects"]]
        elif "/commit/" in self.path:
            commit = state.push(self.changed(map(json.loads, sent.splitlines())))
            reply = {"commitOid": commit, "commitUrl": f"{reply['url']}/commit/{commit}"}
        return self.answer(status, json.dumps(reply).encode())

    def changed(self, operations):
        files = dict([*self.server.state.commits.values()][-1])
        for kind, value in ((line["key"], line["value"]) for line in operations):
            if kind == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            elif kind == "lfsFile":
                files[value["path"]] = self.server.state.large[value["oid"]]
            elif kind == "deletedFile":
                del files[value["path"]]
        return files

    def answer(self, status, body, headers=None):
        self.send_response(status)
        for name, value in ((headers or {}) | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    do_HEAD, do_PUT = do_GET, do_POST  # noqa: N815

    def listing(self, kind, commit, files):
        if kind == "commits":
            rest = {"authors": [], "date": "2025-01-01T00:00:00.000Z", "title": "", "message": ""}
            return [{"id": known} | rest for known in reversed(self.server.state.commits)]
        if kind != "tree":
            return {
                "id": "someone/model",
                "sha": commit,
                "private": self.server.state.private,
                "siblings": [{"rfilename": f} for f in files],
            }
        entries = []
        for name, body in files.items():
            entry = {"type": "file", "path": name, "size": len(body), "oid": sha256(body)[:40]}
            large = {"lfs": {"oid": sha256(body), "size": len(body), "pointerSize": 1}}
            entries.append(entry if name.endswith(".json") else entry | large)
        return entries

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    from huggingface_hub import constants, hf_api

    def push(files):
        if not isinstance(files, dict):
            files = {file.name: file.read_bytes() for file in files.iterdir()}
        commit = sha256(f"{tmp_path}{len(state.commits)}".encode())[:40]
        state.commits[commit] = files
        return commit

    state = SimpleNamespace(
        commits={}, requests=[], refusal=None, push=push, cache=tmp_path / "hub"
    )
    state.large, state.private = {}, False
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.state = state
        state.url = url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(hf_api.api, "endpoint", url)
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(state.cache))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield state
        server.shutdown()
