"""Fits the trees.

They are small, and bound to the direction in which a feature plainly speaks: about one label in a
hundred is wrong, and freer trees learn those, and the templates of single sites.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy

from webstudy.runs.errors import BadInput
from webstudy.tables.features import feature_names
from webstudy.tables.forest import Tree
from webstudy.tables.model import Model
from webstudy.tables.records import KINDS
from webstudy.tables.training.corpus import Example

GLANCE = {"num_iterations": 60, "learning_rate": 0.2, "feature_fraction": 0.3}
CLOSER_LOOK = {
    "num_iterations": 800,
    "learning_rate": 0.05,
    "feature_fraction": 0.2,
    "extra_trees": True,  # thresholds drawn by lot cannot hug single sites
}
MIN_OF_EACH_CLASS = 10
MIN_OF_A_KIND = 20
AGREEMENT = 0.95
"""The share of a kind's tables that must be labelled data for the kind alone to settle a table."""

_FOR_DATA = """
    alike_down blank_corner border columns decimals digits down_minus_across entries entry_share
    figures first_column_same_kind has_caption has_thead least_column_same_shape measure_cells
    most_column_figures most_column_same_shape number_cells other_columns_figures
    other_columns_same_kind other_columns_same_shape plain_texts record_share records regular_rows
    right_aligned striped texts texts_in_usual_row th_share title_stands_out top_coloured
    top_column_names top_emphasis_over_rest top_labels_over_rest top_th units usual_rows
    fullness text_share
""".split()  # noqa: SIM905
_FOR_LAYOUT = """
    contact_words control_cells ends_with_colon enumerated first_column_colons first_column_controls
    first_column_spread frames_on_page greatest_length has_colon in_form least_column_links
    linked_asides linked_text links_per_cell navigation_words opens_with_bullet
    other_columns_controls other_columns_links other_columns_spread picture_cells prose_cells
    separators stray_columns top_length top_links with_block with_button with_field with_heading
    with_image with_link
""".split()  # noqa: SIM905


def fit(examples: Sequence[Example]) -> Model:
    try:
        import lightgbm
    except ImportError:
        raise BadInput("training needs LightGBM: pip install lightgbm") from None
    cases = [(example, example.case) for example in examples if isinstance(example.case, dict)]
    classes = Counter(example.is_data for example, _ in cases)
    if min(classes[True], classes[False]) < MIN_OF_EACH_CLASS:
        raise BadInput(
            f"too few tables to learn from: {classes[True]} data and {classes[False]} layout, "
            f"obvious ones aside, where {MIN_OF_EACH_CLASS} of each are needed"
        )
    # A site that repeats one template fifty times has not taught us fifty things.
    alike = Counter((example.site, example.is_data) for example, _ in cases)
    weights = numpy.array([alike[example.site, example.is_data] ** -1.0 for example, _ in cases])

    def trees(names: list[str], own_settings: dict[str, float]) -> list[Tree]:
        data = lightgbm.Dataset(
            numpy.array([[case[name] for name in names] for _, case in cases], dtype=float),
            numpy.array([example.is_data for example, _ in cases]),
            weight=weights / weights.mean(),
        )
        settings = {
            "objective": "binary",
            "num_leaves": 4,
            "max_bin": 31,
            "min_data_in_leaf": min(10, len(cases) // 10),
            "monotone_constraints": [_direction(name.removeprefix("glance_")) for name in names],
            "use_missing": False,
            "deterministic": True,
            "num_threads": 1,
            "verbose": -1,
        }
        grown = lightgbm.train(settings | own_settings, data).dump_model()["tree_info"]
        return [_plain(tree["tree_structure"], names) for tree in grown]

    first, closer = feature_names()
    return Model(trees(first, GLANCE), trees(first + closer, CLOSER_LOOK), kinds=_kinds(examples))


def _kinds(examples: Sequence[Example]) -> dict[str, float]:
    """Finds the kinds that are nearly always data. Trees would hold links against those too."""
    shares = {}
    for kind in KINDS:
        labels = [example.is_data for example in examples if example.kind == kind]
        if len(labels) >= MIN_OF_A_KIND and sum(labels) >= AGREEMENT * len(labels):
            shares[kind] = round((sum(labels) + 1) / (len(labels) + 2), 3)
    return shares


def _direction(name: str) -> int:
    return (name in _FOR_DATA) - (name in _FOR_LAYOUT)


def _plain(node: dict[str, Any], names: list[str]) -> Tree:
    if "leaf_value" in node:
        return round(float(node["leaf_value"]), 4)
    branches = (_plain(node[side], names) for side in ("left_child", "right_child"))
    return [names[node["split_feature"]], round(float(node["threshold"]), 5), *branches]
