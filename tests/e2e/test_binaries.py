"""Names come from the file that ran, whatever its path leads to, through both unwinders."""

import os
import shutil

import pytest

from tests.support.attach import ENDLESS, record_work, recorder, started
from tests.support.programs import FIRST
from tests.support.stacks import assert_only_work


@pytest.fixture(params=["deleted", "replaced"])
def redeploy(request, first, second):
    """Takes the program `first` away from its path."""
    return first.unlink if request.param == "deleted" else lambda: second.replace(first)


def test_redeployed_before_attaching(tmp_path, unwind, first, redeploy):
    with started(first, ENDLESS) as target:
        redeploy()
        recording = record_work(tmp_path / "recording", target, 100, "--unwind", unwind)
    assert_only_work(recording, "first_work", 50)


def test_redeployed_during_the_recording(tmp_path, unwind, first, redeploy):
    recording = tmp_path / "recording"
    with started(first, ENDLESS) as target:
        with recorder(recording, "-p", target.pid, "--unwind", unwind):
            redeploy()
            target.wait_for_work(100)
    assert_only_work(recording, "first_work", 50)


def test_redeployed_after_the_recording(profile, first, redeploy):
    recording = profile(first, 100)
    redeploy()
    assert_only_work(recording, "first_work", 50)


@pytest.mark.parametrize("replace", ["mv", "cp"], ids=["new_inode", "same_inode"])
def test_two_programs_run_from_one_path(profile, first, second, replace):
    script = f"ln -s first again && ./first 100 && {replace} second first && ./again 100"
    recording = profile("sh", "-c", script)
    assert_only_work(recording, "first_work", 50, "--comm", "first")
    assert_only_work(recording, "second_work", 50, "--comm", "again")


def test_a_program_in_a_memfd(profile_either_way, first):
    with os.fdopen(os.memfd_create("program"), "wb") as memory:
        memory.write(first.read_bytes())
        memory.flush()
        recording = profile_either_way(f"/proc/{os.getpid()}/fd/{memory.fileno()}")
    assert_only_work(recording, "first_work", 50)


def test_nested_pid_and_mount_namespaces(profile_either_way, first, second):
    # From outside, the path that runs leads to the other program.
    script = f'mount --bind {first} {second} && exec {second} "$0"'
    unshare = ["unshare", "--pid", "--fork", "--mount-proc"]
    assert_only_work(profile_either_way(*unshare, *unshare, "sh", "-c", script), "first_work", 50)


def test_chroot(build, tmp_path, profile_either_way, second):
    root = tmp_path / "root"
    inside = root / second.relative_to("/")
    inside.parent.mkdir(parents=True)
    shutil.copy(build("named.c", *FIRST, "-static"), inside)
    assert_only_work(profile_either_way("chroot", root, second), "first_work", 50)


@pytest.mark.parametrize("layer", ["lower", "upper"])
def test_overlayfs(tmp_path, small_disk, profile_either_way, first, layer):
    # With layers on two file systems, a file's device and inode depend on who asks.
    folders = {"lower": tmp_path / "low", "upper": small_disk / "up", "work": small_disk / "work"}
    for folder in (*folders.values(), tmp_path / "merged"):
        folder.mkdir()
    shutil.move(first, folders[layer])
    options = ",".join(f"{name}dir={folder}" for name, folder in folders.items())
    script = f'mount -t overlay -o {options} overlay merged && exec merged/first "$0"'
    assert_only_work(profile_either_way("unshare", "--mount", "sh", "-c", script), "first_work", 50)
