"""Between an optimizer's vectors and hyperparameters, panels and masks."""

from raymeta.spaces.box import shifted_unit_box
from raymeta.spaces.construction import as_space, space_from_data
from raymeta.spaces.dimensions import Categorical, Dimension, Integer, Real
from raymeta.spaces.joined import JoinedSpace
from raymeta.spaces.masks import MaskSpace
from raymeta.spaces.panels import PanelSpace, SlotSpace, panel_space
from raymeta.spaces.settings import SettingsSpace

__all__ = [
    "Categorical",
    "Dimension",
    "Integer",
    "JoinedSpace",
    "MaskSpace",
    "PanelSpace",
    "Real",
    "SettingsSpace",
    "SlotSpace",
    "as_space",
    "panel_space",
    "shifted_unit_box",
    "space_from_data",
]
