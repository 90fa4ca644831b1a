"""Finds the parts of a running smsguard from outside. Only a started process's own group is ever returned."""

import os
from contextlib import suppress

import psutil

from smsguard import worker_settings

# django-q2's workers, its monitor and its pusher, and the process that posts webhooks.
CLUSTER_CHILDREN = worker_settings.cluster(provider_timeout=1)["workers"] + 3


def living(process):
    """Everything in the process's group, orphans included."""
    return [member for member in psutil.process_iter() if _belongs(member, process.pid)]


def _belongs(member, group):
    with suppress(ProcessLookupError, psutil.Error):
        return os.getpgid(member.pid) == group and member.status() != psutil.STATUS_ZOMBIE
    return False


def is_gone(member):
    with suppress(psutil.NoSuchProcess):
        return not member.is_running() or member.status() == psutil.STATUS_ZOMBIE
    return True


def parent(process):
    return next((member for member in living(process) if member.pid == process.pid), None)


def web_worker(process):
    return next(iter(_running(process, "--multiprocessing-fork")), None)


def sentinel(process):
    """The cluster's first process, once it has forked the others."""
    cluster = _running(process, "qcluster")
    return next((member for member in cluster if len(_children(member)) >= CLUSTER_CHILDREN), None)


def cluster_children(process):
    return _children(found) if (found := sentinel(process)) else []


def webhook_poster(process):
    """The first that the sentinel forks."""
    with suppress(psutil.NoSuchProcess):
        return min(cluster_children(process), key=lambda child: (child.create_time(), child.pid), default=None)


def draining_worker(process):
    """Known by its threads: beside those that every worker has, one commits and the others send."""
    with suppress(psutil.NoSuchProcess):
        workers = set(cluster_children(process)) - {webhook_poster(process)}
        return max(workers, key=psutil.Process.num_threads, default=None)


def others_in_cluster(process):
    draining = draining_worker(process)
    return [child for child in cluster_children(process) if child != draining]


def _running(process, argument):
    found = []
    for member in living(process):
        with suppress(psutil.NoSuchProcess):
            found += [member] * (argument in member.cmdline())
    return found


def _children(member):
    with suppress(psutil.NoSuchProcess):
        return [child for child in member.children() if not is_gone(child)]
    return []
