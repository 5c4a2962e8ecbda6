"""Records from Moodle's own tables, which come from its database or from a backup."""
