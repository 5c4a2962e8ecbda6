"""The log report, in any language. Its Description column stays English and holds the ids."""

import html
from collections.abc import Iterator
from dataclasses import dataclass, field

import polars as pl

from lakb.errors import LakbError
from lakb.sources.moodle import actions, descriptions, events, modules, site_log
from lakb.sources.moodle.context import Context
from lakb.sources.moodle.log_layout import Layout, course, layout, recognise
from lakb.sources.moodle.log_table import LoggedCourse
from lakb.sources.reader import Batch, Tally
from lakb.sources.table import Rows, Table
from lakb.sources.table.times import each_distinct

__all__ = ["NAME", "all_courses", "course", "read", "recognise"]

NAME = "log"
TWO_NAMES = r" (as|como|com a|come|als|en tant que|som|jako|как|بصفة) |代替ログイン"
"""What joins the names of someone who is logged in as another user."""
GUEST = r"(?i)guest|invit|convid|visitant|gast|gäst|gæst|ospite|vieras|gość|гость|ゲスト|访客|訪客|ضيف|زائر"
NAME_AND_ID = ("name", "person")


def read(table: Table, context: Context, tally: Tally) -> Iterator[Batch]:
    log = _Log(table, layout(table), context)
    rows = table.batches(tally, vars(log.at).values(), [log.at.time])
    yield from actions.records(log.actions(rows, tally), context)
    if not tally.read and tally.left_out.get("no user named"):
        raise LakbError(
            f"{table.where}: neither the names nor the descriptions tell people apart. "
            "Download the log again, or give each person a pseudonym."
        )
    if tally.read and (
        log.at.description is None or not any(row[log.at.description] for row in table.sample)
    ):
        tally.notes.append(
            "The log has no descriptions, so people go by their names, and withdrawals, posts and "
            "some submissions and staff are missed. Use the log as Moodle gives it."
        )
    if not log.site and (title := course(table)[1]):
        yield "runs", pl.DataFrame({"run": [context.run], "course": [html.unescape(title)]})


def all_courses(table: Table) -> list[LoggedCourse]:
    """The courses of a site-wide log with no Course column. If its first rows look like one, this reads it all."""
    at = layout(table)
    first = pl.Series(
        [row[at.description] for row in table.sample if at.description is not None], dtype=pl.String
    )
    site = site_log.site_courses(table, at) if site_log.may_be_site_wide(first) else None
    return [LoggedCourse(id_, name) for id_, name in site.names.items()] if site else []


@dataclass
class _Log:
    """One file's reading, and what its rows so far have shown."""

    table: Table
    at: Layout
    context: Context
    by_name: bool | None = None
    """Whether the ids are masked, so that names tell people apart. The first rows decide."""
    site: site_log.SiteCourses | None = None
    modules: dict[str, str] = field(default_factory=dict)
    """The English name of each kind of module, by the translated word with which its contexts start."""

    def actions(self, batches: Iterator[Rows], tally: Tally) -> Iterator[pl.DataFrame]:
        """Some plug-ins give no id. Their rows wait until the rest have shown whose name it is."""
        waiting, ids = [], []
        for rows in batches:
            found = self._actions(rows)
            ids.append(found.select(NAME_AND_ID).drop_nulls().unique())
            waits = pl.col("person").is_null() & pl.col("name").is_not_null()
            waiting.append(found.filter(waits))
            yield found.filter(~waits)
        if waiting and len(late := pl.concat(waiting)):
            owners = pl.concat(ids).unique().group_by("name").agg(owner=pl.first("person"), owners=pl.len())
            late = late.join(owners, on="name", how="left", maintain_order="left")
            clear = late.filter(pl.col("owners").fill_null(1) == 1)
            tally.read -= len(late) - len(clear)
            tally.leave_out("no id, and two people have the name", len(late) - len(clear))
            yield clear.with_columns(person=pl.coalesce("owner", "name"))

    def _actions(self, rows: Rows) -> pl.DataFrame:
        at, texts = self.at, rows.text(self.at.description)
        said = descriptions.parse(texts, rows.text(at.event))
        name, affected = (rows.text(column).replace("-", None) for column in (at.name, at.affected))
        if self.by_name is None:
            self.by_name = _ids_are_masked(name, said["person"])
            self.site = site_log.site_courses(self.table, at) if site_log.may_be_site_wide(texts) else None
        guest = (said["person"] == str(events.GUEST_ID)).fill_null(False)
        guest &= name.set(~guest, None).str.contains(GUEST).fill_null(True)
        if self.by_name:
            said = said.with_columns(person=name, target=pl.lit(None, pl.String))
        run = self._runs(rows, texts)
        rows.leave_out(run.is_null() & said["cmid"].is_not_null(), "in a module whose course is not known")
        rows.leave_out(run.is_null(), "outside any course")
        time = rows.time(at.time, required=True)
        dated = rows.alive
        automatic = rows.text(at.origin).str.to_lowercase().is_in(events.AUTOMATIC_ORIGINS)
        rows.leave_out(automatic | said["person"].is_in(["0", "-1"]), "system")
        rows.leave_out(guest | (name.str.strip_chars() == "Guest user"), "guest")
        rows.leave_out(name.str.contains(TWO_NAMES), events.LOGGED_IN_AS)
        rows.leave_out(said["person"].is_null() & name.is_null(), "no user named")
        # An enrolment counts even if the system made it.
        own = pl.when(rows.alive)
        frame = said.with_columns(
            run=run,
            time=time,
            context=rows.text(at.context),
            component=rows.text(at.component),
            described=pl.col("person").is_not_null() & texts.is_not_null(),
            person=own.then("person"),
            name=own.then(name),
            target_name=affected,
        )
        counts = dated & (rows.alive | said["target"].is_not_null())
        return self._with_resources(frame).select(actions.ACTIONS.names()).filter(counts)

    def _runs(self, rows: Rows, texts: pl.Series) -> pl.Series:
        if self.at.course is not None:
            return rows.text(self.at.course).replace("-", None)
        if self.site:
            return self.site.runs(texts, rows.text(self.at.context))
        return pl.repeat(self.context.run, len(rows), eager=True)

    def _with_resources(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Add the resource. Only a module's context becomes a title: a user's context is their name."""
        keys = ["run", "context", "component", "cmid", "module", "place", "described"]
        places = frame.select(keys).unique().with_columns(word=pl.col("context").str.extract(modules.PREFIX))
        self._learn_module_words(places)
        module = pl.col("word").replace_strict(self.modules, default=None, return_dtype=pl.String)
        names = each_distinct(
            places["context"].str.replace(modules.PREFIX, ""),
            lambda texts: pl.Series(map(html.unescape, texts), dtype=pl.String),
        )
        titles = self.context.outline.titles if self.context.outline else {}
        one_id = (
            pl.when(pl.col("cmid").drop_nulls().n_unique() == 1).then(pl.max("cmid")).over("run", "context")
        )
        cmid = pl.coalesce("cmid", pl.when(module.is_not_null()).then(one_id))
        title = pl.coalesce(
            cmid.replace_strict(titles, default=None, return_dtype=pl.String),
            pl.concat_str(module, pl.lit(": "), names),
        )
        home = pl.when(pl.col("place") == events.COURSE)
        # A component's name is translated, so it is the last resort.
        outside = pl.coalesce("place", pl.when("described").then(pl.lit(events.ELSEWHERE)), "component")
        places = places.select(
            *keys,
            resource=pl.coalesce(cmid, title, home.then(pl.lit("course"))),
            title=pl.coalesce(title, home.then(pl.lit("Course page"))),
            activity=modules.with_news(pl.coalesce(module, outside), title),
        )
        # Hashing a key that has one value is wasted time.
        constant = [key for key in keys if key != "context" and places[key].n_unique() == 1]
        varying = [key for key in keys if key not in constant]
        return frame.join(
            places.drop(constant), on=varying, how="left", nulls_equal=True, maintain_order="left"
        )

    def _learn_module_words(self, places: pl.DataFrame) -> None:
        for word, module in places.select("word", "module").drop_nulls().unique().sort(pl.all()).iter_rows():
            self.modules[word] = modules.module_name(module)
        is_module = (pl.col("word") == pl.col("component")) | pl.col("word").is_in(list(modules.TRANSLATED))
        for word in places.filter(is_module)["word"].unique():
            self.modules.setdefault(word, modules.TRANSLATED.get(word, word))
        for word in ("User", "Course", "Category", "Block"):
            self.modules.pop(word, None)


def _ids_are_masked(names: pl.Series, ids: pl.Series) -> bool:
    pairs = pl.DataFrame([names, ids], NAME_AND_ID).drop_nulls().unique()
    return not ids.count() or (pairs["name"].n_unique() >= 2 * pairs["person"].n_unique() and len(pairs) > 0)
