"""TRANSITIONAL."""

from cutline.reading.layouts.file_per_class import stack_classes

as_one_table = stack_classes
