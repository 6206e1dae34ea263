"""From "more" and "less" to a target."""
