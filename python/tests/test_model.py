"""Random sequences of every operation, from Python, SQL and pylance, against a plain model.

Any step may run while another thread cleans up all old versions, again and again.
"""

import contextlib
import functools
import itertools
import shutil
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import lance
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import lance_nd
import table_model
from casts import assert_same, read
from effort import effort
from table_model import History, Row

VARIABLES = st.sampled_from(["a", "b", "c.d"])
TYPES = st.sampled_from([np.dtype(name) for name in ("int16", "int32", "float32", "float64")])
SQL_TYPES = {"int16": "SMALLINT", "int32": "INT", "float32": "FLOAT", "float64": "DOUBLE"}
CASTINGS = st.sampled_from(["no", "safe", "promote", "lossless"])
GROUPS = st.integers(0, 2)
VALUES = st.builds(np.array, st.lists(st.integers(-9, 9), max_size=3), TYPES)
CONTENTS = st.tuples(
    GROUPS, st.sampled_from([None, "p", "q"]), st.dictionaries(VARIABLES, VALUES, max_size=2)
)
ANY = st.integers(0, 1000)

has_table = precondition(lambda self: self.history.latest is not None)


def has_writer(machine):
    return bool(machine.writers)


def agree(model, real):
    """Run both. The real one must raise just when the model does, and the same class."""
    try:
        expected = model()
    except lance_nd.LanceNdError as refusal:
        with pytest.raises(lance_nd.LanceNdError) as raised:
            real()
        assert raised.type is type(refusal), raised.value
        return None
    return expected, real()


def step(when=lambda self: True, may_race=True, **arguments):
    """A rule that, one time in three, races clean-ups. It does nothing unless `when` holds.

    That cannot be a precondition: Hypothesis needs those to come out alike in every run, and who
    wins a race decides what the table holds.
    """

    def decorate(action):
        @functools.wraps(action, assigned=("__name__", "__qualname__"))
        def run(self, races, **given):
            if not when(self):
                return
            Machine.steps += 1
            with self.racing_clean_ups() if races and may_race else contextlib.nullcontext():
                action(self, **given)

        del run.__wrapped__
        return rule(races=st.sampled_from([False, False, True]), **arguments)(run)

    return decorate


class Machine(RuleBasedStateMachine):
    steps = races = changes = 0

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.uri = str(self.folder / "model.lance")
        self.history = History()
        self.writers = []
        self.names = (f"row{number}" for number in itertools.count())
        # An object that lags behind the table, as one does in a long-running program.
        self.held = None
        self.rival = None
        self.is_racing = self.may_leave_files = False

    @initialize(keyless=st.booleans(), size=st.sampled_from([3, 3, 3, 0]), data=st.data())
    def begin(self, keyless, size, data):
        """With few keys, writes replace each other. Most runs start with a table."""
        self.keys = itertools.cycle([None] if keyless else "klmknlom")
        if size:
            self.open_writer("create", "lossless", stats=data.draw(st.booleans()))
            self.write_to(-1, [data.draw(CONTENTS) for _ in range(size)])
            self.close_writer(-1, abort=False)

    def teardown(self):
        try:
            for _, writer in self.writers:
                writer.abort()
            if self.history.latest is not None:
                self.check_with_other_readers()
                for tag in list(self.history.tags):
                    self.untag(tag, in_sql=False)
                self.clean_up(in_sql=False)
                used = lance.dataset(self.uri).get_fragments()
                used = {file.path for fragment in used for file in fragment.data_files()}
                stored = {file.name for file in Path(self.uri).glob("data/*")}
                # What a clean-up has spared for a restore that then failed stays for seven days.
                assert stored >= used if self.may_leave_files else stored == used
        finally:
            shutil.rmtree(self.folder)

    @contextlib.contextmanager
    def racing_clean_ups(self):
        done, started = threading.Event(), threading.Event()

        def clean_up():
            while True:
                is_last = done.is_set()
                started.set()
                with contextlib.suppress(lance_nd.TableNotFoundError):
                    lance_nd.open(self.uri).cleanup_old_versions(timedelta(0))
                if is_last:
                    return

        Machine.races += 1
        with ThreadPoolExecutor() as pool:
            cleaner, self.is_racing = pool.submit(clean_up), True
            started.wait()
            try:
                yield
            finally:
                done.set()
                self.is_racing = False
                cleaner.result()
        self.history.clean_up()

    def table(self):
        self.held = self.held or lance_nd.open(self.uri)
        return self.held

    def sql(self, query):
        return lance_nd.sql(query.replace("URI", f"'{self.uri}'")).to_arrow().to_pylist()

    def open_writer(self, mode, casting, stats=False, fragment_bytes=None, group=None, merge=False):
        options = {"casting": casting, "target_fragment_bytes": fragment_bytes}

        def real():
            if mode != "append":
                return lance_nd.create(self.uri, mode, stats=stats, **options)
            replace = None if group is None else f"__global_attrs__.grp = {group}"
            return lance_nd.append(self.uri, replace=replace, merge_schema=merge, **options)

        group = group if mode == "append" else None
        pair = agree(
            lambda: table_model.Writer(self.history, mode, casting, stats, group, merge), real
        )
        self.writers += [pair] if pair else []
        return pair is not None

    @step(
        when=lambda self: len(self.writers) < 3,
        mode=st.sampled_from(["append", "append", "append", "create", "overwrite"]),
        casting=CASTINGS,
        stats=st.booleans(),
        fragment_bytes=st.sampled_from([None, 1]),
        group=st.none() | GROUPS,
        merge=st.booleans(),
        contents=st.lists(CONTENTS, max_size=2),
    )
    def start(self, contents, **options):
        if self.open_writer(**options):
            self.write_to(-1, contents)

    @step(has_writer, which=ANY, contents=st.lists(CONTENTS, min_size=1, max_size=3))
    def write(self, which, contents):
        self.write_to(which, contents)

    def write_to(self, which, contents):
        pair = model, writer = self.writers[which % len(self.writers)]
        for content in contents:
            row = Row(next(self.names), *content, next(self.keys))
            agree(
                lambda row=row: model.write(row),
                lambda row=row: writer.write(row.dataset(), key=row.key),
            )
            if model.closed:
                return self.writers.remove(pair)

    @step(has_writer, which=ANY, abort=st.sampled_from([False, False, False, True]))
    def close(self, which, abort):
        self.close_writer(which, abort)

    def close_writer(self, which, abort):
        model, writer = self.writers.pop(which % len(self.writers))
        if abort:
            writer.abort()
        else:
            agree(model.finish, writer.finish)

    @step(contents=st.lists(CONTENTS, min_size=1, max_size=3), stats=st.booleans())
    def write_at_once(self, contents, stats):
        self.open_writer("append" if self.history.latest else "create", "lossless", stats)
        self.write_to(-1, contents)
        self.close_writer(-1, abort=False)

    @has_table
    @step(group=GROUPS, name=VARIABLES, value=st.integers(-9, 9), kind=TYPES, casting=CASTINGS)
    def append_in_sql(self, group, name, value, kind, casting):
        row = Row(next(self.names), group, None, {name: np.array([value], kind)}, next(self.keys))
        values = f"CAST([{value}] AS {SQL_TYPES[kind.name]}[])"
        query = f"""SELECT nd_array({values}, ['along_{name}'], [1]) AS "{name}",
            {{'name': '{row.name}', 'grp': {group}}} AS __global_attrs__"""
        query += f", '{row.key}' AS _key" if row.key else ""
        # One statement makes one version, as lossless casting does.
        model = table_model.Writer(
            self.history, "append", casting.replace("promote", "lossless"), False
        )
        options = f"{{'mode': 'append', 'casting': '{casting}', 'replace_keys': {bool(row.key)}}}"
        agree(
            lambda: (model.write(row), model.finish()),
            lambda: self.sql(f"SELECT * FROM nd_write(URI, $${query}$$, {options})"),
        )

    @has_table
    @step(group=GROUPS, way=st.sampled_from(["python", "function", "statement"]))
    def delete_group(self, group, way):
        condition = f"__global_attrs__.grp = {group}"
        if way == "python":
            deleted = self.table().delete(condition)
        elif way == "function":
            deleted = self.sql(f"SELECT * FROM nd_delete(URI, '{condition}')")[0]["deleted"]
        else:
            create = "CREATE EXTERNAL TABLE t STORED AS LANCE_ND LOCATION URI"
            deleted = self.sql(f"{create}; DELETE FROM t WHERE {condition}")[0]["count"]
        assert deleted == self.history.delete(lambda row: row.group == group)

    @has_table
    @step(name=VARIABLES, bound=st.integers(0, 9))
    def delete_by_value(self, name, bound):
        if name in self.history.latest.types:
            query = f"""SELECT * FROM nd_delete(URI, '"{name}".values > {bound}')"""
            expected = self.history.delete(
                lambda row: any(row.variables.get(name, np.zeros(0)) > bound)
            )
            assert self.sql(query)[0]["deleted"] == expected

    @has_table
    @step(name=VARIABLES, to=TYPES, in_sql=st.booleans())
    def widen(self, name, to, in_sql):
        def model():
            stored = self.history.latest.types.get(name)
            if stored is None or not np.can_cast(stored, to):
                raise lance_nd.LanceNdError
            self.history.widen({name: to})

        if in_sql:
            agree(model, lambda: self.sql(f"SELECT * FROM nd_widen(URI, '{name}', '{to.name}')"))
        else:
            agree(model, lambda: self.table().widen(name, pa.from_numpy_dtype(to)))

    @has_table
    @step(
        fragment_bytes=st.sampled_from([600, 3000, 6000, 1 << 27]),
        fraction=st.sampled_from([0.1, 0.5, 1.0]),
        rewrite=st.booleans(),
        in_sql=st.booleans(),
    )
    def compact(self, fragment_bytes, fraction, rewrite, in_sql):
        options = {"target_fragment_bytes": fragment_bytes, "deleted_fraction": fraction}
        options |= {"rewrite": True} if rewrite else {}
        if in_sql:
            (result,) = self.sql(f"SELECT * FROM nd_compact(URI, {options})")
        else:
            result = self.table().compact(**options)
        for _ in range(2 if result["fragments_removed"] else 0):
            self.history.commit(self.history.latest)

    @has_table
    @step(which=ANY, in_sql=st.booleans())
    def restore(self, which, in_sql):
        number = list(self.history.versions)[which % len(self.history.versions)]
        self.may_leave_files |= self.is_racing
        try:
            if in_sql:
                self.sql(f"SELECT * FROM nd_restore(URI, {number})")
            else:
                self.table().restore(number)
        except lance_nd.LanceNdError as error:
            assert self.is_racing and "a clean-up has removed it" in str(error), error
        else:
            self.history.commit(self.history.versions[number])

    @has_table
    @step(
        variable=st.none() | VARIABLES,
        mark=st.sampled_from(["x", "y", None]),
        group=st.none() | GROUPS,
        in_sql=st.booleans(),
    )
    def set_attrs(self, variable, mark, group, in_sql):
        def change(row):
            marks = row.marks | {variable: mark}
            return replace(row, marks={owner: it for owner, it in marks.items() if it})

        def real():
            where = None if group is None else f"__global_attrs__.grp = {group}"
            if not in_sql:
                return self.table().set_attrs(variable, {"mark": mark}, where)
            texts = (f"'{it}'" if it else "NULL" for it in (variable, mark, where))
            call = "nd_set_attrs(URI, {}, {{'mark': {}}}, {})".format(*texts)
            return self.sql(f"SELECT * FROM {call}")[0]["edited"]

        edit = functools.partial(
            self.history.edit, variable, lambda row: group in (None, row.group)
        )
        assert len(set(agree(lambda: edit(change), real) or [0])) == 1

    @has_table
    @step(variable=VARIABLES, in_sql=st.booleans())
    def drop_variable(self, variable, in_sql):
        def change(row):
            variables, marks = (
                {name: it for name, it in own.items() if name != variable}
                for own in (row.variables, row.marks)
            )
            return replace(row, variables=variables, marks=marks)

        def real():
            if in_sql:
                return self.sql(f"SELECT * FROM nd_drop_variables(URI, '{variable}')")[0]["edited"]
            return self.table().drop_variables([variable])

        edit = functools.partial(self.history.edit, variable, lambda row: True, change, drops=True)
        assert len(set(agree(edit, real) or [0])) == 1

    @has_table
    @step(lambda self: self.history.latest.rows, may_race=False, which=ANY)
    def copy(self, which):
        version = self.history.latest
        group = version.rows[which % len(version.rows)].group
        target = self.folder / next(self.names)
        copy = lance_nd.open(self.uri).copy(target, f"__global_attrs__.grp = {group}")
        assert_holds(copy, version.without(lambda row: row.group != group))

    @has_table
    @step(tag=st.sampled_from("st"), which=ANY, in_sql=st.booleans())
    def tag_or_untag(self, tag, which, in_sql):
        if tag in self.history.tags:
            return self.untag(tag, in_sql)
        number = list(self.history.versions)[which % len(self.history.versions)]
        try:
            if in_sql:
                self.sql(f"SELECT * FROM nd_tag(URI, '{tag}', {number})")
            else:
                self.table().checkout(number).tag(tag)
        except lance_nd.LanceNdError as error:
            assert self.is_racing and "a clean-up" in str(error), error
        else:
            self.history.tags[tag] = number

    def untag(self, tag, in_sql):
        if in_sql:
            self.sql(f"SELECT * FROM nd_untag(URI, '{tag}')")
        else:
            self.table().untag(tag)
        del self.history.tags[tag]

    @has_table
    @step(lambda self: self.history.latest.rows, which=ANY, deletes=st.booleans())
    def change_with_pylance(self, which, deletes):
        """It copies a dataset without its stats, or deletes one. Its handle may lag behind."""
        version = self.history.latest
        row = version.rows[which % len(version.rows)]
        condition = f"__global_attrs__.name = '{row.name}'"
        latest = lance.dataset(self.uri)
        deletes |= row.key is not None
        # Lance's own append goes wrong if the fields have changed since it opened the table.
        if deletes or self.rival is None or self.rival.lance_schema != latest.lance_schema:
            self.rival = latest
        if deletes:
            self.rival.delete(condition)
            self.history.commit(version.without(lambda other: other.name == row.name))
            return
        columns = [name for name in latest.schema.names if not name.startswith("__stats__:")]
        copy = latest.to_table(columns).slice(which % len(version.rows), 1)
        try:
            self.rival.insert(pa.Table.from_pylist(copy.to_pylist(), copy.schema))
        except OSError as error:
            # It may refuse to follow an overwrite or a restore, but must not lose its commit.
            assert self.rival is not latest, error
            self.rival, self.may_leave_files = None, True
        else:
            self.history.commit(replace(version, rows=(*version.rows, row)))

    @has_table
    @step(lambda self: len(self.history.versions) > 4, may_race=False, in_sql=st.booleans())
    def clean_up_alone(self, in_sql):
        self.clean_up(in_sql)

    def clean_up(self, in_sql):
        if in_sql:
            (result,) = self.sql("SELECT * FROM nd_cleanup(URI, {'older_than': INTERVAL '0 days'})")
        else:
            result = self.table().cleanup_old_versions(timedelta(0))
        assert result["old_versions"] == self.history.clean_up()

    @invariant()
    def every_version_matches(self):
        if self.history.latest is None:
            with pytest.raises(lance_nd.TableNotFoundError):
                lance_nd.open(self.uri)
            return
        table = lance_nd.open(self.uri)
        assert [number for number, _ in table.versions()] == list(self.history.versions)
        for number, version in self.history.versions.items():
            found = table.checkout(number)
            assert (found.has_stats, set(found.variables())) == (version.stats, set(version.types))
            assert_holds(found, version)
        assert table.tags() == self.history.tags
        for name in self.history.latest.types:
            holders = [row for row in self.history.latest.rows if name in row.variables]
            attrs = [row.dataset()[name].attrs.items() for row in holders]
            result = lance_nd.sql(f'SELECT "{name}" FROM p', {"p": table.points(name)})
            found = {(k.decode(), v.decode()) for k, v in (result.schema[0].metadata or {}).items()}
            assert found == (set.intersection(*map(set, attrs)) if attrs else set())
        # Each pair of versions comes up here while the later of them is the latest.
        for number in self.history.versions:
            pair = [number, self.history.number][:: 1 if number % 3 else -1]
            query = "SELECT * FROM nd_changes(URI, {}, {})".format(*pair)
            model = functools.partial(self.history.changes, *pair)
            if outcome := agree(model, functools.partial(self.sql, query)):
                assert outcome[0] == {row["_key"]: row["change"] for row in outcome[1]}
                Machine.changes += len(outcome[0])

    def check_with_other_readers(self):
        table, version = lance_nd.open(self.uri), self.history.latest
        assert table.verify()["datasets"] == len(version.rows)
        for found, row in zip(read(table), version.rows, strict=True):
            # Datasets that were written losslessly come back in their own types.
            assert_same(found, row.dataset({name: found[name].dtype for name in found}))
        other = lance.dataset(self.uri)
        other.validate()
        for stored, row in zip(other.to_table().to_pylist(), version.rows, strict=True):
            assert stored["__global_attrs__"]["name"] == row.name
            for name in version.types.keys() & {"a", "b"}:
                expected = row.variables[name].tolist() if name in row.variables else None
                assert (stored[name] and stored[name]["values"]) == expected


def assert_holds(table, version):
    assert [contents(row) for row in table.scan()] == [
        (row.name, row.marks, {k: (version.types[k], v.tolist()) for k, v in row.variables.items()})
        for row in version.rows
    ]
    assert table.keys() == [row.key for row in version.rows if row.key]


def contents(row):
    variables = {name: row[name] for name in row.keys()}  # noqa: SIM118
    owners = {None: row} | variables
    marks = {name: it.attrs["mark"] for name, it in owners.items() if "mark" in it.attrs}
    arrays = {name: it.to_numpy() for name, it in variables.items()}
    return row.attrs["name"], marks, {name: (a.dtype, a.tolist()) for name, a in arrays.items()}


@pytest.mark.timeout(7200)
def test_the_table_follows_the_model():
    run_state_machine_as_test(
        Machine,
        settings=settings(
            max_examples=effort(24, 1400),
            stateful_step_count=30,
            derandomize=True,
            database=None,
            # Shrinking takes minutes here, and the failing steps are printed anyway.
            phases=[Phase.generate],
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
    assert Machine.changes
    print(f"{Machine.steps} steps, {Machine.races} beside clean-ups; {Machine.changes} changes")
