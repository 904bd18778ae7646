"""What the package relies on Polars to do, although Polars does not promise it."""

import subprocess
import sys
import textwrap

import polars as pl
import polars.selectors as cs
import pytest
from equiclust._polars_habits import mentions, with_dummy_rows


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
@pytest.mark.parametrize("grouped", [False, True])
def test_only_dummy_rows_arrive_without_a_keyword(engine, grouped):
    real, dummy = [], []

    def recording(seen):
        def total(inputs):
            seen.extend(inputs[0])
            return pl.Series([inputs[0].sum()])

        return total

    function = with_dummy_rows(recording(real), recording(dummy))
    expression = pl.map_batches(["x"], function, returns_scalar=True)
    table = pl.LazyFrame({"g": [0, 0, 1], "x": [101, 102, 103]})
    query = table.group_by("g").agg(expression) if grouped else table.select(expression)
    query.collect(engine=engine)
    assert sorted(real) == [101, 102, 103]
    assert dummy
    assert not set(dummy) & set(real)


def test_the_text_of_an_expression_quotes_its_names():
    names = [f"größe {number}" for number in range(100)]
    for expression in (pl.col(names), cs.float() | cs.by_name(names), pl.struct(names)):
        assert all(mentions(expression, name) for name in names)
    assert not mentions(cs.numeric(), "numeric")


@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal")
def test_a_call_on_a_querys_thread_notices_ctrl_c():
    script = """
        import os, signal, threading, time
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
        import polars as pl
        from equiclust._polars_habits import heed_interrupt

        once = threading.Lock()

        def wait_for_ctrl_c(rows):
            if threading.current_thread() is not threading.main_thread() and once.acquire(False):
                os.kill(os.getpid(), signal.SIGINT)
                try:
                    while True:
                        heed_interrupt(0)
                        time.sleep(0.01)
                except KeyboardInterrupt:
                    print("noticed", flush=True)
                    raise
            return rows

        expression = pl.col("x").map_batches(wait_for_ctrl_c, pl.Int64).over("x")
        try:
            pl.DataFrame({"x": range(4)}).select(expression)
        except KeyboardInterrupt:
            pass
    """
    command = [sys.executable, "-c", textwrap.dedent(script)]
    assert subprocess.check_output(command, text=True, timeout=300) == "noticed\n"


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_an_elementwise_function_of_lists_gets_many_groups_in_one_call(engine):
    calls = []
    lists = (
        pl.col("x")
        .implode()
        .map_batches(lambda s: calls.append(len(s)) or s, pl.List(pl.Int64), is_elementwise=True)
    )
    table = pl.LazyFrame({"x": range(3000)}).with_columns(g=pl.col("x") % 1000)
    result = table.select(lists.explode(empty_as_null=False).over("g")).collect(engine=engine)
    assert result["x"].to_list() == list(range(3000))
    assert sum(calls) == 1000 > len(calls)
