"""Passes the files that were named on the command line to the dashboard.

The server runs in the same process as the command, so the command sets `launch` and the pages read it. This way, a
visitor to the dashboard never gets to choose a path on the server.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from cutline.errors import located
from cutline.reading.corrections_file import with_corrections_from
from cutline.reading.source import Source
from cutline.rule.read_options import NO_OPTIONS
from cutline.rule.thresholds import Thresholds
from cutline.workspace.files import InputFiles, OpenFiles
from cutline.workspace.goal_settings import GoalSettings
from cutline.workspace.images import ImageFolder
from cutline.workspace.saving import load_thresholds


@dataclass(frozen=True)
class Launch:
    """The files, the thresholds and the corrections that every new browser starts with."""

    files: OpenFiles
    thresholds: Thresholds | None
    corrections: Source | None = None

    @classmethod
    def of(
        cls,
        main: InputFiles,
        companions: Mapping[str, InputFiles],
        thresholds: Thresholds | None,
        corrections: Source | None = None,
    ) -> "Launch":
        """Read all the files now, so that any error is reported before the server starts."""
        files = OpenFiles.read(main, thresholds.record.reading if thresholds else NO_OPTIONS)
        if thresholds is not None:
            with located("the thresholds file"):
                state, _ = load_thresholds(files, thresholds, GoalSettings())
            files = state.files
        for role, opened in companions.items():
            files = files.with_companion(role, opened)
        if corrections is not None:
            with_corrections_from(files.study.data, corrections)
        return cls(files, thresholds, corrections)


launch: Launch | None = None
images: ImageFolder | None = None  # the folder of `--images`, which also serves files that are uploaded later
