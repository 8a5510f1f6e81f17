"""A loopback stand-in for as much of the Hugging Face Hub as its own client needs for a dataset."""

import base64
import hashlib
import json
import re
from pathlib import PurePosixPath
from urllib.parse import unquote, urlsplit

from standins.loopback import Loopback


def sha1(content):
    return hashlib.sha1(content).hexdigest()


def as_json(value, status=200):
    return status, json.dumps(value).encode()


def _lacking(request, code):
    request.extra_headers = {"X-Error-Code": code}
    return as_json({"error": "not found"}, 404)


def _described(path, content):
    large = {"oid": hashlib.sha256(content).hexdigest(), "size": len(content), "pointerSize": 134}
    described = {"type": "file", "path": path, "size": len(content), "oid": sha1(content)}
    return described | ({"lfs": large} if path.endswith(".parquet") else {})


class HubServer(Loopback):
    def __init__(self):
        super().__init__()
        # Each repository has `private`, and `commits`: the files of each commit, oldest first.
        self.repos = {}
        self.large_files = {}
        # Bytes of files.
        self.sent = 0
        # Given a request's path, and the status and body that are right, what is sent.
        self.spoil = lambda path, *right: right

    def add(self, repo, files, commit=None):
        commits = self.repos.setdefault(repo, {"private": False, "commits": {}})["commits"]
        commits[commit or sha1(f"{repo} {len(commits)}".encode())] = files

    def files(self, repo):
        return list(self.repos[repo]["commits"].values())[-1]

    def respond(self, request, body):
        return self.spoil(request.path, *self._respond(request, body))

    def _respond(self, request, body):
        path = unquote(urlsplit(request.path).path)
        if path == "/api/validate-yaml":
            return as_json({})
        if path == "/api/repos/create":
            asked = json.loads(body)
            repo, private = f"{asked['organization']}/{asked['name']}", asked["visibility"] == "private"
            status = 409 if repo in self.repos else 200
            self.repos.setdefault(repo, {"private": private, "commits": {sha1(b""): {}}})
            return as_json({"url": f"{self.url}/datasets/{repo}"}, status)
        if path.startswith("/lfs/"):
            self.large_files[path[5:]] = body
            return as_json({})
        found = re.fullmatch(r"(?:/api)?/datasets/([^/]+/[^/]+?)(?:\.git)?(?:/(\w+)/([^/]+)(?:/(.*))?)?", path)
        if not found or found[1] not in self.repos:
            return _lacking(request, "RepoNotFound")
        repo, action, revision, name = found.groups()
        commits = self.repos[repo]["commits"]
        if re.fullmatch(r"[0-9a-f]{40}", revision or "") and revision not in commits:
            return _lacking(request, "RevisionNotFound")
        commit = revision if revision in commits else list(commits)[-1]
        return getattr(self, f"_{action or 'revision'}")(request, body, repo, commit, commits[commit], name)

    def _revision(self, request, body, repo, commit, files, name):
        siblings = [{"rfilename": name} for name in files]
        return as_json({"id": repo, "sha": commit, "private": self.repos[repo]["private"], "siblings": siblings})

    def _tree(self, request, body, repo, commit, files, name):
        root, is_recursive = PurePosixPath(name or ""), "recursive=true" in request.path.lower()
        below = [PurePosixPath(each) for each in files if root in PurePosixPath(each).parents]
        if name and not below:
            return _lacking(request, "EntryNotFound")
        folders = {each for path in below for each in path.parents if root in each.parents}
        listed = [{"type": "directory", "path": str(each), "size": 0, "oid": sha1(b"")} for each in sorted(folders)]
        listed += [_described(str(each), files[str(each)]) for each in below]
        return as_json([each for each in listed if is_recursive or PurePosixPath(each["path"]).parent == root])

    def _resolve(self, request, body, repo, commit, files, name):
        if name not in files:
            return _lacking(request, "EntryNotFound")
        content = files[name]
        request.extra_headers = {"X-Repo-Commit": commit, "ETag": f'"{sha1(content)}"'}
        if wanted := re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers.get("Range", "")):
            content = content[int(wanted[1]) : int(wanted[2]) + 1]
        self.sent += len(content) * (request.command == "GET")
        return 206 if wanted else 200, content

    def _preupload(self, request, body, *_):
        paths = [each["path"] for each in json.loads(body)["files"]]
        modes = {path: "lfs" if path.endswith(".parquet") else "regular" for path in paths}
        return as_json(
            {"files": [{"path": path, "uploadMode": mode, "shouldIgnore": False} for path, mode in modes.items()]}
        )

    def _info(self, request, body, *_):
        objects = json.loads(body)["objects"]
        return as_json(
            {
                "objects": [
                    {**each, "actions": {"upload": {"href": f"{self.url}/lfs/{each['oid']}"}}} for each in objects
                ]
            }
        )

    def _commit(self, request, body, repo, commit, files, name):
        files = dict(files)
        for change in map(json.loads, body.splitlines()):
            value = change["value"]
            if change["key"] == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            elif change["key"] == "lfsFile":
                files[value["path"]] = self.large_files[value["oid"]]
            elif change["key"] == "deletedFile":
                del files[value["path"]]
        new = sha1(commit.encode() + body)
        self.repos[repo]["commits"][new] = files
        return as_json({"commitUrl": f"{self.url}/datasets/{repo}/commit/{new}", "commitOid": new})
