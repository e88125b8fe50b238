"""Summarizes data that is split into many files, without holding it in memory."""
