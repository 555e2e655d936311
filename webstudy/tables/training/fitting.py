"""Trains the model's trees with LightGBM.

The trees are small, and have monotone constraints wherever it is plain whether a feature speaks for
data or for layout. About one label in a hundred is wrong, and freer trees overfit to those and to
the templates of single sites.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy

from webstudy.runs.errors import BadInput
from webstudy.runs.launching.program import install_command
from webstudy.tables.classifier.data_patterns import KINDS
from webstudy.tables.classifier.features import feature_names
from webstudy.tables.classifier.model import DecisionTree, Model
from webstudy.tables.training.corpus import LabelledTable

QUICK_STAGE = {"num_iterations": 60, "learning_rate": 0.2, "feature_fraction": 0.3}
FULL_STAGE = {
    "num_iterations": 800,
    "learning_rate": 0.05,
    "feature_fraction": 0.2,
    "extra_trees": True,  # random thresholds cannot overfit to single sites
}
MIN_OF_EACH_CLASS = 10
MIN_OF_A_KIND = 20
MIN_KIND_AGREEMENT = 0.95
"""The share of a kind's tables that must be labelled data for the kind alone to settle a table."""

_EVIDENCE_OF_DATA = """
    alike_down blank_corner border columns decimals digits down_minus_across entries entry_share
    figures first_column_same_kind has_caption has_thead least_column_same_shape measure_cells
    most_column_figures most_column_same_shape number_cells other_columns_figures
    other_columns_same_kind other_columns_same_shape plain_texts record_share records regular_rows
    right_aligned striped texts texts_in_usual_row th_share title_stands_out top_coloured
    top_column_names top_emphasis_over_rest top_labels_over_rest top_th units usual_rows
    fullness text_share
""".split()  # noqa: SIM905
_EVIDENCE_OF_LAYOUT = """
    contact_words control_cells ends_with_colon enumerated first_column_colons first_column_controls
    first_column_spread frames_on_page greatest_length has_colon in_form least_column_links
    linked_asides linked_text links_per_cell navigation_words opens_with_bullet
    other_columns_controls other_columns_links other_columns_spread picture_cells prose_cells
    separators stray_columns top_length top_links with_block with_button with_field with_heading
    with_image with_link
""".split()  # noqa: SIM905


def fit(examples: Sequence[LabelledTable]) -> Model:
    """Trains both stages on the tables that no rule settles. Too few raise `BadInput`."""
    try:
        import lightgbm
    except ImportError:
        raise BadInput(f"training needs LightGBM: {install_command('lightgbm')}") from None
    cases = [(example, example.case) for example in examples if isinstance(example.case, dict)]
    classes = Counter(example.is_data for example, _ in cases)
    if min(classes[True], classes[False]) < MIN_OF_EACH_CLASS:
        raise BadInput(
            f"too few tables to learn from: {classes[True]} data and {classes[False]} layout, "
            f"obvious ones aside, where {MIN_OF_EACH_CLASS} of each are needed"
        )
    # The tables of one site and class share one weight, as sites repeat their templates.
    group_sizes = Counter((example.site, example.is_data) for example, _ in cases)
    weights = numpy.array(
        [group_sizes[example.site, example.is_data] ** -1.0 for example, _ in cases]
    )

    def fit_stage(names: list[str], stage_settings: dict[str, float]) -> list[DecisionTree]:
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
            "monotone_constraints": [
                _monotone_constraint(name.removeprefix("glance_")) for name in names
            ],
            "use_missing": False,
            "deterministic": True,
            "num_threads": 1,
            "verbose": -1,
        }
        dumped = lightgbm.train(settings | stage_settings, data).dump_model()["tree_info"]
        return [_to_json_tree(tree["tree_structure"], names) for tree in dumped]

    quick, added = feature_names()
    return Model(
        fit_stage(quick, QUICK_STAGE),
        fit_stage(quick + added, FULL_STAGE),
        kinds=_kind_probabilities(examples),
    )


def _kind_probabilities(examples: Sequence[LabelledTable]) -> dict[str, float]:
    """Returns a fixed probability for each kind of table that is nearly always data.

    The trees would misjudge those of such a kind that are full of links.
    """
    shares = {}
    for kind in KINDS:
        labels = [example.is_data for example in examples if example.kind == kind]
        if len(labels) >= MIN_OF_A_KIND and sum(labels) >= MIN_KIND_AGREEMENT * len(labels):
            shares[kind] = round((sum(labels) + 1) / (len(labels) + 2), 3)  # Laplace smoothing
    return shares


def _monotone_constraint(name: str) -> int:
    """Returns 1 if a larger value may only favour data, -1 if only layout, and 0 if either."""
    return (name in _EVIDENCE_OF_DATA) - (name in _EVIDENCE_OF_LAYOUT)


def _to_json_tree(node: dict[str, Any], names: list[str]) -> DecisionTree:
    """Converts a node of LightGBM's dump to the nested lists of a model file."""
    if "leaf_value" in node:
        return round(float(node["leaf_value"]), 4)
    branches = (_to_json_tree(node[side], names) for side in ("left_child", "right_child"))
    return [names[node["split_feature"]], round(float(node["threshold"]), 5), *branches]
