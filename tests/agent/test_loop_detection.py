from memonaut.agent.loop_detection import LoopDetector
from memonaut.envs import Action, Observation
from memonaut.envs.observation import Box, Element


def test_a_link_that_only_reloads_the_page_is_ineffective_under_its_new_id():
    before, after = (Observation("/", elements=(Element(n, "link", "Home", Box(0, 0, 9, 9), 0),)) for n in (1, 8))
    detector = LoopDetector()
    detector.record_step(before, Action("click", 1), after)
    assert detector.ineffective_actions == [Action("click", 8)]
