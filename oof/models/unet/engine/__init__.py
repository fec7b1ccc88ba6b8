"""The part of the U-Nets that touches Keras."""

import oof.models.networks.keras_engine  # noqa: F401 (imports Keras without its chatter)
