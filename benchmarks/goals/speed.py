"""One check call against the floor and the peers."""

from functools import partial

from benchmarks.harness.bench import DQ, FLOOR
from benchmarks.harness.table import ENGINES, Row, count, peer_ratios
from benchmarks.workload import DIRTY, HALF_BAD

VARIANTS = {0: "clean", DIRTY: "dirty, with samples", HALF_BAD: "half the rows bad"}
WIDE_ROWS = 100_000
# Four times the work takes 4 times as long when it is linear, and 16 times when it is quadratic.
MAX_GROWTH = 6


def against_floor(bench, engine, rows, bad_rate, max_ratio, *, must_beat_peers):
    case = bench.data.case(engine, bench.rows(rows), bad_rate)
    # At ten million rows the peers take minutes, so they run there only where the goal names them.
    peers = bench.peers(engine) if must_beat_peers or rows <= 10**6 else []
    best = bench.race(case, [FLOOR, DQ, *peers])
    met = best[DQ] <= max_ratio * best[FLOOR]
    if met and must_beat_peers:
        met = all(best[DQ] < best[name] for name in peers) if peers else None
    goal = f"at most {max_ratio}" + (", and ahead of every peer" if must_beat_peers else "")
    return Row(_work(case), _figure(best), goal, met, peer_ratios(best, best[DQ]))


def against_pandera(bench, bad_rate, speedup):
    case = bench.data.case("pandas", bench.rows(10**6), bad_rate)
    # Great Expectations takes tens of seconds on a frame and the goal does not name it, so it runs on one variant.
    peers = [name for name in bench.peers("pandas") if name == "pandera" or bad_rate == DIRTY]
    best = bench.race(case, [FLOOR, DQ, *peers])
    met = speedup * best[DQ] < best["pandera"] if bench.with_peers else None
    goal = f"{'ahead of' if speedup == 1 else f'{speedup} times faster than'} pandera"
    return Row(_work(case), _figure(best), goal, met, peer_ratios(best, best[DQ]))


def wide(bench, engine):
    case = bench.data.case(engine, bench.rows(WIDE_ROWS), DIRTY, suite="wide")
    best = bench.race(case, [FLOOR, DQ])
    work = f"{ENGINES[engine]}, 500 columns, 2,500 checks, {count(case.rows)} rows"
    return Row(work, _figure(best), "correct, and at most 2", best[DQ] <= 2 * best[FLOOR])


def reference(bench, engine):
    few, many = sizes = bench.rows(250_000), bench.rows(10**6)
    cases = [bench.data.case(engine, size, DIRTY, suite="reference", customers=size) for size in sizes]
    timers = {f"{name} {case.rows}": partial(bench.seconds, name, case) for case in cases for name in (FLOOR, DQ)}
    best = bench.best(timers)
    growth, floor_growth = (best[f"{name} {many}"] / best[f"{name} {few}"] for name in (DQ, FLOOR))
    work = f"{ENGINES[engine]}, {count(many)} rows that refer to {count(many)} keys"
    figure = f"{best[f'{DQ} {many}']:.2f} s, {growth:.1f} times a quarter of both (the floor: {floor_growth:.1f})"
    return Row(work, figure, f"linear: at most {MAX_GROWTH}, where quadratic is 16", growth <= MAX_GROWTH)


def _work(case):
    return f"{ENGINES[case.engine]}, {count(case.rows)} rows, {VARIANTS[case.bad_rate]}"


def _figure(best):
    return f"{best[DQ]:.2f} s, {best[DQ] / best[FLOOR]:.2f} times the floor"
