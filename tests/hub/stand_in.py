"""A stateful stand-in for the Hugging Face Hub on loopback, speaking what `huggingface_hub` sends."""

import base64
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import yaml

TOKEN = "hf_stand_in"
_REPO = r"([\w.-]+/[\w.-]+)"


@dataclass
class Repository:
    private: bool
    gated: bool = False
    commits: dict = field(default_factory=dict)
    refs: dict = field(default_factory=dict)

    @property
    def files(self):
        return self.commits.get(self.refs.get("main"), {})


class Refusal(Exception):
    pass


class Hub(ThreadingHTTPServer):
    """`fail_with` answers every request with that status. `drops` cuts so many downloads of a large file."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories, self.large_files, self.requests = {}, {}, []
        self.fail_with, self.drops = None, 0
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def handle_request(self):
        path = urlsplit(self.path).path
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, path))
        routes = {
            "/api/repos/create": self.create,
            "/api/validate-yaml": self.validate,
            f"/api/models/{_REPO}/preupload/(.+)": self.preupload,
            f"/api/models/{_REPO}/commit/(.+)": self.commit,
            f"/api/models/{_REPO}(?:/revision/.+)?": self.info,
            f"/{_REPO}.git/info/lfs/objects/batch": self.large_batch,
            "/storage/(\\w+)": self.storage,
            f"/{_REPO}/resolve/([^/]+)/(.+)": self.resolve,
        }
        try:
            if self.server.fail_with:
                raise Refusal(self.server.fail_with, "")
            for pattern, route in routes.items():
                if match := re.fullmatch(pattern, path):
                    return route(*map(unquote, match.groups()))
            raise Refusal(404, "")
        except Refusal as refusal:
            self.answer({"error": "refused"}, refusal.args[0], {"X-Error-Code": refusal.args[1]})

    do_GET = do_HEAD = do_POST = do_PUT = handle_request

    def answer(self, content, status=200, headers=(), cut=False):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content[: len(content) // 2] if cut else content)

    @property
    def is_owner(self):
        return self.headers.get("Authorization") == f"Bearer {TOKEN}"

    def repository(self, name, writing=False):
        found = self.server.repositories.get(name)
        if not found or ((found.private or writing) and not self.is_owner):
            raise Refusal(404 if self.is_owner else 401, "RepoNotFound")
        if found.gated and not self.is_owner:
            raise Refusal(401, "GatedRepo")
        return found

    def create(self):
        if not self.is_owner:
            raise Refusal(401, "")
        asked = json.loads(self.body)
        name = f"{asked['organization']}/{asked['name']}"
        status = 409 if name in self.server.repositories else 200
        self.server.repositories.setdefault(name, Repository(asked.get("visibility") == "private"))
        self.answer({"url": f"{self.server.url}/{name}"}, status)

    def validate(self):
        header = yaml.safe_load(json.loads(self.body)["content"].split("---\n")[1])
        self.answer({"errors": [], "warnings": []}, 200 if isinstance(header, dict) else 400)

    def info(self, name):
        found = self.repository(name)
        self.answer({"id": name, "private": found.private, "sha": found.refs.get("main")})

    def preupload(self, name, _):
        self.repository(name, writing=True)
        paths = [file["path"] for file in json.loads(self.body)["files"]]
        modes = {path: "lfs" if path.endswith(".safetensors") else "regular" for path in paths}
        self.answer({"files": [{"path": p, "uploadMode": mode, "shouldIgnore": False} for p, mode in modes.items()]})

    def large_batch(self, name):
        self.repository(name, writing=True)
        objects = json.loads(self.body)["objects"]
        for wanted in objects:
            if wanted["oid"] not in self.server.large_files:
                wanted["actions"] = {"upload": {"href": f"{self.server.url}/storage/{wanted['oid']}"}}
        self.answer({"transfer": "basic", "objects": objects})

    def storage(self, oid):
        assert hashlib.sha256(self.body).hexdigest() == oid
        self.server.large_files[oid] = self.body
        self.answer(b"")

    def commit(self, name, branch):
        found = self.repository(name, writing=True)
        files = dict(found.files)
        for line in map(json.loads, self.body.splitlines()):
            if line["key"] == "file":
                files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            elif line["key"] == "lfsFile":
                files[line["value"]["path"]] = self.server.large_files[line["value"]["oid"]]
        oid = hashlib.sha1(self.body + bytes(len(found.commits))).hexdigest()
        found.commits[oid], found.refs[branch] = files, oid
        self.answer({"commitOid": oid, "commitUrl": f"{self.server.url}/{name}/commit/{oid}"})

    def resolve(self, name, revision, path):
        found = self.repository(name)
        if (oid := found.refs.get(revision, revision)) not in found.commits:
            raise Refusal(404, "RevisionNotFound")
        if (content := found.commits[oid].get(path)) is None:
            raise Refusal(404, "EntryNotFound")
        cut = self.command == "GET" and path.endswith(".safetensors") and self.server.drops > 0
        self.server.drops -= cut
        self.answer(content, headers={"X-Repo-Commit": oid, "ETag": hashlib.sha256(content).hexdigest()}, cut=cut)
