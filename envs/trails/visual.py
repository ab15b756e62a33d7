"""The group `visual`: only an image shows which of five options is correct."""

import base64
import io

from PIL import Image

from memonaut.envs.experts import click_element
from memonaut.envs.tasks import Observe, Script
from memonaut.envs.trails.images import sample_puzzle
from memonaut.envs.trails.pages import Field, Form, Page
from memonaut.envs.trails.sampler import WordSampler
from memonaut.envs.trails.site import Site
from memonaut.envs.trails.task_spec import DONE, TaskSpec, submit_form


def _encode_data_url(image: Image.Image) -> str:
    png = io.BytesIO()
    image.save(png, "PNG")
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"


def generate_visual_task(site: Site, rng: WordSampler) -> TaskSpec:
    """Put a puzzle from `rng` on a record's page of `site`, and return the task of solving it in one attempt."""
    record = rng.choice(site.featured_records)
    puzzle = sample_puzzle(rng)
    form = Form(rng.sample_word("finish"), "thanks", (Field("radio", "Choice", tuple(puzzle.options)),))
    image_url = _encode_data_url(puzzle.image)
    site.pages[record.path] = Page(record.text, [puzzle.aspect.capitalize()], form=form, image_url=image_url)
    values = {"Choice": puzzle.answer}

    def sample_instruction(wording_rng: WordSampler) -> str:
        return wording_rng.sample_sentence("task_picture", item=site.format_record_name(record), aspect=puzzle.aspect)

    def check_visit(answer: str | None) -> bool | None:
        is_correct = site.visit.posts == [(record.path, values)]
        if site.visit.posts and not is_correct:
            return False
        return None if answer is None else is_correct

    def run_expert(observe: Observe) -> Script:
        yield click_element(observe, record.text, "link")
        yield from submit_form(observe, form, values)
        yield DONE

    return TaskSpec(puzzle.aspect, sample_instruction, check_visit, run_expert)
