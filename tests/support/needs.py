"""What to do when a test's system package is not there."""

import os
import shutil
import subprocess

import pytest

from tests.virtual.pcsc import UNSHARE


def missing(what):
    if os.environ.get("CI", "").lower() == "true":
        pytest.fail(f"CI may not skip: {what}", pytrace=False)
    pytest.skip(what)


def program(name, package):
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin:/sbin")
    return found or missing(f"{name} is not installed (Debian package {package})")


def need_namespaces():
    if subprocess.run([*UNSHARE, "true"], capture_output=True).returncode:
        missing("this user may not make network and mount namespaces (unshare)")
