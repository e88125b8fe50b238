"""What the command line opened. The server runs in its process, so the pages find it here; no visitor names a path."""

from collections.abc import Mapping
from dataclasses import dataclass

from cutline.errors import located
from cutline.rule.thresholds import Thresholds
from cutline.workspace.aim import Aim
from cutline.workspace.files import NO_OPTIONS, Files, Opened
from cutline.workspace.resuming import adopted, reading_of


@dataclass(frozen=True)
class Launch:
    files: Files
    thresholds: Thresholds | None

    @classmethod
    def of(cls, main: Opened, companions: Mapping[str, Opened], chosen: Thresholds | None) -> "Launch":
        """Whatever is wrong with the files is refused here, before a server starts."""
        files = Files.read(main, reading_of(chosen) if chosen else NO_OPTIONS)
        if chosen is not None:
            with located("the thresholds file"):
                files = adopted(files, chosen, Aim())[0].files
        for role, opened in companions.items():
            files = files.with_companion(role, opened)
        return cls(files, chosen)


launch: Launch | None = None
