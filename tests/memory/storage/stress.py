"""Stresses a store with 100 kills at random moments, concurrent writers, or a full disk.

It forks, so it runs as a program of its own: python stress.py SCENARIO DIRECTORY
"""

import json
import os
import random
import resource
import signal
import sys
import threading
import time
import traceback
from pathlib import Path

import numpy as np
from PIL import Image
from tqdm import tqdm

from memonaut.envs import Action, Box, Observation, Segment, StoreError
from memonaut.memory import Episode, Step, Store
from memonaut.memory.ageing import age
from memonaut.memory.forgetting import execute_plan, plan
from memonaut.memory.ledger import search
from memonaut.memory.migration import migrate
from memonaut.memory.storage.integrity import find_problems
from memonaut.memory.storage.thumbnails import encode_jpeg

STORE_DIRECTORY = Path(sys.argv[2])
JOURNAL_PATH = STORE_DIRECTORY.with_name("journal")  # a line for each operation that a child has started or finished
KILL_COUNT = 100
MAX_FILE_BYTES = 1_000_000


class ConstantEmbedder:
    width = 4

    def __init__(self, name):
        self.name = str(name)

    def embed(self, tasks, screenshots):
        return np.ones((len(tasks), self.width))

    def compute_similarities(self, vectors, query):
        return np.zeros(len(vectors))


def append_journal(event, episode_id, step_count=0):
    with JOURNAL_PATH.open("a") as file:
        file.write(f"{event} {episode_id} {step_count}\n")


def write_episode(store):
    episode = Episode("Errand", "https://shop.test/")
    segments = (Segment(f"mark{episode.id}", Box(0, 0, 9, 9), 0, 0),)
    for index in range(3):
        screenshot = encode_jpeg(Image.new("RGB", (400, 40), tuple(os.urandom(3))))
        episode.steps.append(Step(Observation(episode.url, segments=segments, screenshot=screenshot), Action("back")))
        episode.status = "answered" if index == 2 else "running"
        store.save(episode, from_step=index)
        append_journal("saved", episode.id, index + 1)


def age_episodes(store):
    write_episode(store)
    store.configure(full_size=0)
    age(store)


def forget_episode(store):
    write_episode(store)
    search(store, "errand")
    episode_id = random.choice(store.headers()).id
    append_journal("forgetting", episode_id)
    execute_plan(store, plan(store, [episode_id]))
    append_journal("forgot", episode_id)


def migrate_store(store):
    migrate(store, f"model{random.randrange(3)}", load_embedder=ConstantEmbedder)


def fill_disk(store):
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (MAX_FILE_BYTES, MAX_FILE_BYTES))
    try:
        while True:
            write_episode(store)
    except StoreError as error:
        assert "disk space" in str(error)


def start_child(operation, repeat_count):
    """Run `operation` on the store `repeat_count` times in a child process, and return its process id."""
    if process_id := os.fork():
        return process_id
    try:
        with Store(STORE_DIRECTORY) as store:
            for _ in range(repeat_count):
                operation(store)
    except BaseException:  # noqa: BLE001
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def wait_for_exit(process_id):
    return os.waitstatus_to_exitcode(os.waitpid(process_id, 0)[1])


def check_store():
    """Assert that the store is intact and agrees with the journal. Return the counts of what was checked."""
    entries = [line.split() for line in JOURNAL_PATH.read_text().splitlines()] if JOURNAL_PATH.exists() else []
    saved_counts = {episode_id: int(count) for event, episode_id, count in entries if event == "saved"}
    requested_ids = {episode_id for event, episode_id, _ in entries if event == "forgetting"}
    forgotten_ids = {episode_id for event, episode_id, _ in entries if event == "forgot"}
    with Store(STORE_DIRECTORY) as store:
        assert list(find_problems(store)) == []
        stored_counts = store.count_steps()
        content = b"".join(path.read_bytes() for path in STORE_DIRECTORY.glob("*.db*"))
    removed_ids = forgotten_ids | (requested_ids - stored_counts.keys())
    for episode_id, saved_count in saved_counts.items():
        if episode_id in removed_ids:
            assert episode_id.encode() not in content, episode_id
        else:
            assert stored_counts[episode_id] >= saved_count, episode_id
    return {"steps": sum(saved_counts.values()), "forgotten": len(forgotten_ids)}


def run_kills():
    rng = random.Random(0)
    operations = [write_episode, age_episodes, forget_episode, migrate_store]
    for index in range(KILL_COUNT):
        operation = operations[index % len(operations)]
        process_id = start_child(operation, 10**6)
        time.sleep(rng.uniform(0.005, 0.06 if operation is write_episode else 0.2))
        os.kill(process_id, signal.SIGKILL)
        assert wait_for_exit(process_id) == -signal.SIGKILL
        check_store()


def run_writers():
    jobs = [(write_episode, 40), (write_episode, 40), (age_episodes, 20), (forget_episode, 5), (write_episode, 40)]
    process_ids = [start_child(operation, repeat_count) for operation, repeat_count in jobs]
    assert set(map(wait_for_exit, process_ids)) == {0}


def run_full_disk():
    assert wait_for_exit(start_child(fill_disk, 1)) == 0


if __name__ == "__main__":
    tqdm.set_lock(threading.RLock())  # its default lock is shared across a fork, and a killed child may hold it
    {"kills": run_kills, "writers": run_writers, "full_disk": run_full_disk}[sys.argv[1]]()
    print(json.dumps(check_store()))
