"""TRANSITIONAL."""

from cutline.workspace.files import Opener as Opener
from cutline.workspace.files import Tray as Tray
