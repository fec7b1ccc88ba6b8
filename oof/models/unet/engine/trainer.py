"""A compiled U-Net, whose loss can change between epochs."""

import keras
from keras import layers

from oof.models.networks.keras_engine.precision import building_in
from oof.models.networks.keras_engine.trainer import KerasTrainer
from oof.models.networks.losses import Loss
from oof.models.networks.spec import BackboneSpec
from oof.models.unet.engine.architecture import unet
from oof.models.unet.engine.fused import fuse_batch_norms
from oof.models.unet.engine.losses import mask_loss, presence_loss
from oof.models.unet.settings import UnetSettings


class UnetTrainer(KerasTrainer):
    """It trains on logits, and saves a model that gives probabilities.

    A classifier's probability caps those of the pixels. A product would shrink every mask that
    is in some doubt, where a cap keeps it whole or blanks it.
    """

    def __init__(self, spec: BackboneSpec, settings: UnetSettings) -> None:
        with building_in(spec.precision):
            keras.utils.set_random_seed(spec.seed)
            image, logits = unet(spec, settings)
        parts = [layers.Activation("sigmoid", dtype="float32")(each) for each in logits]
        plain = keras.Model(image, layers.Minimum()(parts) if settings.classifier else parts[0])
        fuse_batch_norms(plain)
        self._classifier, self._names = settings.classifier, settings.loss
        super().__init__(keras.Model(image, logits), plain, self._losses(), settings)

    def use(self, names: tuple[str, ...]) -> None:
        """Go on with these losses, and the same optimiser."""
        if names != self._names:
            self._names = names
            self._trained.compile(self._trained.optimizer, self._losses(), auto_scale_loss=False)

    def _losses(self) -> list[Loss]:
        if self._classifier:
            return [mask_loss(self._names, empty_weight=0), presence_loss]
        return [mask_loss(self._names)]
