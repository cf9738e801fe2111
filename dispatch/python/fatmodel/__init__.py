"""Pack a model once for several microarchitectures, and run the best one on each host.

fatmodel.pack(booster, "model.fatm")   # on the build machine
model = fatmodel.load("model.fatm")    # anywhere
model.predict(rows)
"""

from fatmodel import _native
from fatmodel._binding import Binding
from fatmodel._errors import ArchiveError, Error, FallbackWarning, NoVariantError, PackError
from fatmodel._host import Host, host
from fatmodel._model import Model, load
from fatmodel._pack import export, pack
from fatmodel._tensors import TensorSpec

__version__: str = _native.version

__all__ = [
    "ArchiveError",
    "Binding",
    "Error",
    "FallbackWarning",
    "Host",
    "Model",
    "NoVariantError",
    "PackError",
    "TensorSpec",
    "export",
    "host",
    "load",
    "pack",
]
