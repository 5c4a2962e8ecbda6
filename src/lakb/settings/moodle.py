"""The `[moodle]` table: which part of a Moodle database is read."""

from pydantic import Field, field_validator

from lakb.settings.section import Section


class Moodle(Section):
    """Which part of a Moodle database is read. With neither categories nor courses, every course is."""

    prefix: str | None = Field(default=None, pattern=r"^\w*$")
    """The prefix of Moodle's tables, such as `mdl_`. Needed only if the database holds several sites."""
    categories: tuple[str, ...] = ()
    """Read the courses in these categories and those below them, by name, ID number or id."""
    courses: tuple[str, ...] = ()
    """Read these courses, by short name or id. `*` stands for any text."""

    @field_validator("categories", "courses", mode="before")
    @classmethod
    def _as_texts(cls, value: object) -> object:
        return [str(one) for one in (value if isinstance(value, list | tuple) else [value])]
