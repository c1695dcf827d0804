"""FOIL-disagreement, as the shared stages see it."""

from builders.foil_disagreement import settings, stimuli, tables
from builders.foil_disagreement.assemble import assemble
from builders.foil_disagreement.story import STORY
from builders.foil_disagreement.synthetic import write_example
from builders.pipeline.dataset import Dataset

DATASET = Dataset(
    name="foil_disagreement",
    settings=settings.Settings,
    template=settings.TEMPLATE,
    paper_values=settings.paper_values,
    tables=tables.ALL,
    story=STORY,
    checks=(),
    prepare=stimuli.prepare,
    load_stimuli=stimuli.load_stimuli,
    assemble=assemble,
    write_example=write_example,
)
