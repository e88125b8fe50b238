"""The state and widgets that the pages share."""
