import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from memonaut.agent import Agent, Situation
from memonaut.agent.model.batching import Batcher


def submit_during_first_batch(numbers):
    """Request the reciprocal of each of `numbers` while the first is running. Returns the batches and the futures."""
    batches = []
    all_submitted = threading.Event()

    def compute_reciprocals(batch):
        batches.append(list(batch))
        all_submitted.wait()
        return [1 / number for number in batch]

    batcher = Batcher(compute_reciprocals, lambda number: number, max_batch_size=6)
    futures = []
    with ThreadPoolExecutor(len(numbers)) as pool:
        for number in numbers:
            futures.append(pool.submit(batcher, number))
            while not batches or len(batcher._queue) + 1 < len(futures):
                time.sleep(0.001)
        all_submitted.set()
    return batches, futures


def test_queued_requests_are_batched_up_to_the_size_limit():
    batches, futures = submit_during_first_batch([1, 2, 4, 5, 8])
    assert batches == [[1], [2, 4], [5], [8]]
    assert [future.result() for future in futures] == [1, 0.5, 0.25, 0.2, 0.125]


def test_exception_reaches_each_request_of_its_batch():
    _, (first_future, *failed_futures) = submit_during_first_batch([1, 5, 0])
    assert first_future.result() == 1
    for future in failed_futures:
        with pytest.raises(ZeroDivisionError):
            future.result()


def test_concurrent_decisions_share_passes_and_equal_serial_ones(working_episodes):
    agent = Agent(memory="none")
    episode = working_episodes[0]
    situations = [
        Situation(episode.task, episode.steps[index].observation, episode.steps[:index]) for index in range(6)
    ]

    def decide_action(situation):
        return agent.policy.decide(situation, None).action

    serial_actions = list(map(decide_action, situations))
    with ThreadPoolExecutor(len(situations)) as pool:
        concurrent_actions = list(pool.map(decide_action, situations))
    assert concurrent_actions == serial_actions
    assert agent.backbone.batcher.batch_count < agent.backbone.batcher.request_count
