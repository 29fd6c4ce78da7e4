"""The networks. Importing this module lets `keras.saving.load_model` open a saved kzoo model."""

from kzoo.models.cbam_unet import CBAMUNet
from kzoo.models.segmenter import Segmenter
from kzoo.models.unet import AttentionUNet, ChanVeseAttentionUNet, UNet

ARCHITECTURES: dict[str, type[Segmenter]] = {
    model.__name__: model for model in (CBAMUNet, ChanVeseAttentionUNet, AttentionUNet, UNet)
}

__all__ = ["ARCHITECTURES", "AttentionUNet", "CBAMUNet", "ChanVeseAttentionUNet", "Segmenter", "UNet"]
