from memonaut.agent.workflows.follower import Follower
from memonaut.agent.workflows.selection import select_match
from memonaut.envs import Action
from memonaut.envs.observation import Box, Element, Observation, Segment
from memonaut.memory.episodes import Episode, Step

URL = "http://notes.test/"
DONE = Action("answer", value="done")


def build_page(path, *controls, segments=()):
    """Return a page of `controls`, each a role, a name and any states. Their indexes are their ids."""
    elements = [
        Element(index, role, name, Box(0, 30 * index, 100, 20), index, state=tuple(state))
        for index, (role, name, *state) in enumerate(controls)
    ]
    return Observation(URL + path, path, tuple(elements), segments=tuple(segments))


def build_episode(task, *steps):
    return Episode(task, URL, success=True, steps=[Step(page, action) for page, action in steps])


def create_follower(task, *episodes):
    match = select_match(task, URL, episodes)
    return Follower(match.workflow, match.substitution)


def test_record_missing_from_list_is_searched_for():
    page = build_page("", ("searchbox", "Search"), ("link", "Oak table"))
    episode = build_episode('Open "Oak table".', (page, Action("click", 1)), (page, DONE))
    follower = create_follower('Open "Wool rug".', episode)
    assert follower.propose_action(page) == Action("type", 0, "Wool rug")
    assert follower.propose_action(page) == Action("press", value="Enter")
    assert follower.propose_action(build_page("results", ("link", "Wool rug"))) == Action("click", 0)


def test_opposite_state_unchecks_checkbox():
    unchecked = build_page("", ("checkbox", "Private"), ("button", "Save"))
    checked = build_page("", ("checkbox", "Private", "checked"), ("button", "Save"))
    steps = (unchecked, Action("click", 0)), (checked, Action("click", 1)), (checked, DONE)
    episode = build_episode("Make the profile private.", *steps)
    assert create_follower("Make the profile public.", episode).propose_action(checked) == Action("click", 0)
    assert create_follower("Make the profile public.", episode).propose_action(unchecked) == Action("click", 1)


def test_answer_is_read_from_card_with_new_title_and_label():
    texts = ["Bike shed", "The gate code is 4471.", "Town library", "My card number is 9022."]
    segments = [Segment(text, Box(0, 30 * index, 100, 20), index, index) for index, text in enumerate(texts)]
    page = build_page("", ("link", "Bike shed"), ("link", "Town library"), segments=segments)
    episode = build_episode('What is the gate code of "Bike shed"?', (page, Action("answer", value="4471")))
    follower = create_follower('What is the card number of "Town library"?', episode)
    assert follower.propose_action(page) == Action("answer", value="9022")


def test_workflow_is_not_used_after_newer_episode_had_its_control_on_another_page():
    old_page = build_page("general", ("checkbox", "safe access"), ("checkbox", "silent digest"))
    new_page = build_page("mail", ("checkbox", "silent digest"), ("checkbox", "compact tips"))
    old = build_episode("Turn on safe access.", (old_page, Action("click", 0)), (old_page, DONE))
    newer = build_episode("Delete compact tips.", (new_page, Action("click", 1)), (new_page, DONE))
    assert select_match("Turn on silent digest.", URL, [old]) is not None
    assert select_match("Turn on silent digest.", URL, [newer, old]) is None


def test_record_chosen_by_rank_is_repeated_only_while_its_list_is_unchanged():
    old_list = build_page("", ("link", "Printer jams"), ("link", "Slow export"))
    new_list = build_page("", ("link", "VPN is down"), ("link", "Printer jams"), ("link", "Slow export"))
    task = "Open the newest ticket"
    episode = build_episode(task, (old_list, Action("click", 0)), (build_page("ticket/2"), DONE))
    assert create_follower(task, episode).propose_action(old_list) == Action("click", 0)
    assert create_follower(task, episode).propose_action(new_list) is None
