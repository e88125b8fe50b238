"""One reader a format, then the steps that decide what each column means."""
