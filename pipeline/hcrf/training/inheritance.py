"""What a new model takes over from the model given with `--init`."""

import os
from typing import Any

from hcrf.inference.model import Model
from hcrf.settings.training import Settings
from hcrf.training.encoder import word_vectors
from hcrf.training.feature_file import choose_features
from hcrf_core.features.templates import FeatureSet
from hcrf_core.features.word_vectors import WordVectors
from hcrf_core.model import CoreModel


def inherited_settings(old: Model | None) -> dict[str, Any]:
    """Return the old model's structural settings, which are the defaults for the new one."""
    kinds = ("segment", "structure", "link", "full_product", "exact_lengths", "features")
    return {name: old.engine.about["settings"][name] for name in kinds} if old else {}


def features_from(settings: Settings, old: Model | None, first: bool = False) -> FeatureSet:
    """Choose the features, keeping the old model's if both use the same built-in set."""
    same_kind = old and all(
        inherited_settings(old)[key] == getattr(settings, key) for key in ("features", "segment")
    )
    return choose_features(
        settings, old.engine.layout.design.features if old and same_kind else None, first
    )


def vectors_from(settings: Settings, old: CoreModel | None) -> WordVectors | None:
    """Return the word vectors that the settings name. By default an old model keeps its own."""
    if old and "vectors" in old.about and settings.vectors == "default":
        return old.vectors
    return word_vectors(os.fspath(settings.vectors))
