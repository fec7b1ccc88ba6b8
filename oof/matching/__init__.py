"""Which images show the same ground, and how one lies on another. Geometry only."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
