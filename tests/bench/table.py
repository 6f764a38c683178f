"""The comparison as Markdown. Results are `{server: {(workload, figure): value}}`."""

from dataclasses import dataclass

from tests.bench.page import Row, against, markdown, number, numbers, verdict
from tests.bench.servers import SERVERS

CHATLOOM = SERVERS["chatloom"]
MEMORY = ("after", "memory_mb")


@dataclass(frozen=True)
class Column:
    key: tuple[str, str]
    title: str
    goal_ratio: float | None = None  # The best peer's figure over Chatloom's.
    goal_at_most: float | None = None
    charted: bool = True


COLUMNS = (
    Column(("stream", "cpu_ms"), "CPU ms a turn: stream", goal_ratio=3),
    Column(("chatty", "cpu_ms"), "CPU ms a turn: chatty", goal_ratio=2.5),
    Column(("solo", "cpu_ms"), "CPU ms a turn: solo"),
    Column(("crowd", "cpu_ms"), "CPU ms a turn: crowd", goal_ratio=4),
    Column(("long", "cpu_ms"), "CPU ms a turn: long", goal_ratio=4),
    Column(("long", "cpu_ms_second_third"), "CPU ms a turn: long, second third", charted=False),
    Column(("long", "cpu_ms_last_third"), "CPU ms a turn: long, last third", charted=False),
    Column(("long", "turns_in_context"), "Turns in context: long", charted=False),
    Column(("solo", "first_token_p50"), "First token ms: solo p50", goal_ratio=1),
    Column(("crowd", "first_token_p95"), "First token ms: crowd p95", goal_ratio=20),
    Column(("long", "disk_kb"), "Disk KB a turn: long", goal_at_most=2),
    Column(MEMORY, "Memory MB", goal_at_most=150),
)


def measured_columns(results):
    return [c for c in COLUMNS if all(c.key in figures for figures in results.values())]


def comparison(results):
    columns = measured_columns(results)
    rows = [
        [server.label, *(number(figures[column.key]) for column in columns)]
        for server, figures in results.items()
    ]
    return markdown(["Server", *(column.title for column in columns)], rows)


def page_rows(results):
    """Chatloom against the best peer on each line, then the same through each other protocol."""
    peers = [server for server in results if server.is_peer]
    if not peers or CHATLOOM not in results:
        return []
    columns = measured_columns(results)
    best = {c: min((results[peer][c.key], peer.label) for peer in peers) for c in columns}
    rows = []
    for column in columns:
        ours, (theirs, label) = results[CHATLOOM][column.key], best[column]
        goal = ""
        if column.goal_ratio:
            goal = against([theirs / ours], [column.goal_ratio])
        elif column.goal_at_most:
            goal = verdict(f"≤ {column.goal_at_most}", ours <= column.goal_at_most)
        rows.append(Row(column.title, number(ours), f"{number(theirs)}, {label}", goal))

    for server in (s for s in results if not s.module and s != CHATLOOM):
        for figure in ("CPU ms a turn", "First token ms"):
            if lines := [c for c in columns if c.goal_ratio and c.title.startswith(figure)]:
                ours = [results[server][c.key] for c in lines]
                ratios = [best[c][0] / ms for c, ms in zip(lines, ours, strict=True)]
                names = " / ".join(c.title.partition(": ")[2] for c in lines)
                goal = against(ratios, [c.goal_ratio for c in lines])
                rows.append(Row(f"`{server.dialect}`. {figure}: {names}", numbers(ours), goal=goal))
    return rows
